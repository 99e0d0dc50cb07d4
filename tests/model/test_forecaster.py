"""Forecasts with no network: a site's first days."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model.backtest import backtest
from model.forecaster import forecast
from model.scores import HEIGHT_CM, MASS_G, score
from model.training import train
from tests.model.crops import ahead, day, history, logistic_site, planting, scans


def test_one_scan_gives_a_height_and_no_mass():
    height, mass, row = ahead(history([planting("A", 0)], scans("A", 12, [8])), 12, 5)
    assert 8 < height.value < 14
    assert height.low < height.value < height.high
    assert np.isnan(mass).all()
    assert row["last_scan_on"] == day(12)
    assert any("no harvest has been weighed" in note for note in row["notes"])


def test_a_site_with_no_scans_has_no_height_but_weights_give_a_mass():
    height, mass, row = ahead(history([planting("A", 0, 20, 1000.0), planting("B", 10)]), 25, 5)
    assert np.isnan(height).all()
    assert mass.value == pytest.approx(1000, rel=0.01)
    assert row["last_scan_on"] is None


def test_steady_growth_is_carried_on():
    height, _, _ = ahead(history([planting("A", 0)], scans("A", 0, 2 + np.arange(15))), 14, 5)
    assert height.value == pytest.approx(21, abs=1)


@pytest.mark.parametrize("wild", [0, 60])
def test_one_wild_scan_hardly_moves_the_forecast(wild):
    plantings, days = logistic_site(count=30)
    spoilt = [
        row | {"height_cm": float(wild)} if (row["tray_id"], row["date"]) == ("T15", day(30)) else row
        for row in days
    ]
    clean, dirty = (ahead(history(plantings, rows), 30, 5, tray_id="T15")[0] for rows in (days, spoilt))
    assert dirty.value == pytest.approx(clean.value, abs=0.7)


def test_a_lasting_collapse_is_believed():
    plantings, days = logistic_site(count=30)
    days = [
        row | {"height_cm": 2.0} if row["tray_id"] == "T15" and row["date"] >= day(28) else row
        for row in days
    ]
    assert ahead(history(plantings, days), 30, 0, tray_id="T15")[0].value == pytest.approx(2, abs=1)


def test_a_tray_never_scanned_follows_the_others_with_a_wider_interval():
    plantings, days = logistic_site(count=30)
    site = history([*plantings, planting("blind", 15, variety="New")], days)
    (blind, mass, row), (seen, _, _) = (ahead(site, 30, 5, tray_id=name) for name in ("blind", "T15"))
    assert blind.value == pytest.approx(16 / (1 + np.exp(-2)), rel=0.15)
    assert blind.high - blind.low > 2 * (seen.high - seen.low)
    assert mass.value == pytest.approx(150 * blind.value, rel=0.15)
    assert len(row["notes"]) == 3


def weighed_batch_then_a_scanned_one():
    """Eight trays of 2 kg, never scanned, and eight that grow as `logistic_site`'s from day 60."""
    old = [planting(f"old{number}", 0, 20, 2000.0, cut_height_cm=3.0) for number in range(8)]
    new = [planting(f"T{number}", 60, cut_height_cm=3.0) for number in range(8)]
    heights = 16 / (1 + np.exp((12 - np.arange(21)) / 4))
    return history(old + new, [row for tray in new for row in scans(tray["tray_id"], 60, heights)])


@pytest.mark.parametrize(("trained_on", "as_of"), [(59, 61), (59, 78), (62, 62), (62, 68), (62, 78)])
def test_imported_weights_give_the_usual_mass_while_the_first_scanned_crop_grows(trained_on, as_of):
    site = weighed_batch_then_a_scanned_one()
    forecaster = train(site, as_of=day(trained_on)).forecaster
    height, mass, row = ahead(site, as_of, 80 - as_of, forecaster=forecaster)
    assert np.isfinite(height).all()
    assert mass.value == pytest.approx(2000, rel=0.01)
    assert any("the variety's usual one" in note for note in row["notes"])


def test_a_slow_variety_keeps_its_usual_mass_while_only_a_quick_one_has_been_scanned_ripe():
    plantings, days = logistic_site(count=45)
    old = [planting(f"Kale{number}", 0, 50, 9000.0, variety="Kale", cut_height_cm=3.0) for number in range(8)]
    young = planting("young", 40, variety="Kale", cut_height_cm=3.0)
    site = history([*plantings, *old, young], days + scans("young", 40, 1 + 1.6 * np.arange(16)))
    forecaster = train(site, as_of=day(55)).forecaster
    assert forecaster.knowledge.members
    assert ahead(site, 55, 35, forecaster=forecaster, tray_id="young")[1].value == pytest.approx(
        9000, rel=0.05
    )
    height, mass, row = ahead(site, 55, 5, forecaster=forecaster, tray_id="T40")
    assert mass.value == pytest.approx(150 * (height.value - 3), rel=0.1)
    assert row["notes"] == []


def test_a_crop_that_yields_although_it_scans_under_the_blade_keeps_its_usual_mass():
    trays = [planting(f"T{start}", start, start + 10, 300.0, cut_height_cm=3.0) for start in range(20)]
    days = [row for start in range(20) for row in scans(f"T{start}", start, np.linspace(0, 2.5, 11))]
    assert ahead(history(trays, days), 24, 5, tray_id="T19")[1].value == pytest.approx(300, rel=0.01)


@pytest.mark.parametrize("as_of", [62, 66, 70])
def test_the_interval_is_wide_past_the_oldest_age_ever_scanned(as_of):
    height, _, _ = ahead(weighed_batch_then_a_scanned_one(), as_of, 80 - as_of)
    assert height.low < 16 / (1 + np.exp(-2)) < height.high


def test_the_first_days_scans_show_growth_by_the_trays_of_other_ages():
    trays = [planting(f"T{age}", 20 - age) for age in range(21)]
    heights = 16 / (1 + np.exp((12 - np.arange(21)) / 4))
    site = history(trays, [row for age in range(21) for row in scans(f"T{age}", 20, [heights[age]])])
    assert ahead(site, 20, 10, tray_id="T8")[0].value == pytest.approx(heights[18], rel=0.05)


def test_heights_measured_only_at_harvest_tell_the_varieties_apart():
    kinds = {"Low": (10, 700.0), "Tall": (20, 1700.0)}
    plantings, days = [], []
    for variety, (height, mass) in kinds.items():
        for start in range(30):
            plantings.append(planting(f"{variety}{start}", start, start + 20, mass, variety=variety))
            days += scans(f"{variety}{start}", start + 20, [height])
    for variety, (height, mass) in kinds.items():
        bands = ahead(history(plantings, days), 44, 5, tray_id=f"{variety}29")[:2]
        assert [band.value for band in bands] == pytest.approx([height, mass], rel=0.15)


def test_a_first_recorded_cut_height_is_taken_to_be_that_of_the_earlier_harvests():
    plantings, days = logistic_site(count=40)
    blank = [
        row | {"cut_height_cm": row["cut_height_cm"] if row["tray_id"] == "T30" else None}
        for row in plantings
    ]
    height, mass, _ = ahead(history(blank, days), 45, 5, tray_id="T30")
    assert mass.value == pytest.approx(150 * (height.value - 3), rel=0.07)


@pytest.mark.parametrize("odd", [{"harvest_mass_g": 0.0}, {"harvest_mass_g": 6000.0, "variety": "Kale"}])
def test_lost_crops_and_a_new_variety_do_not_stretch_the_interval_of_the_others(odd):
    plantings, _ = logistic_site(count=90)
    plantings[58:66] = [
        row | odd | {"transplanted_on": day(55), "harvested_on": day(80)} for row in plantings[58:66]
    ]
    site = history(plantings)
    _, mass, _ = ahead(site, 90, 5, forecaster=train(site, as_of=day(90)).forecaster, tray_id="T75")
    assert 1.15 < mass.high / mass.value < 1.4  # 1.28 deviations of 16 %


def test_a_new_varietys_first_harvests_set_its_mass_before_the_next_training():
    old = [planting(f"Oak{number}", number, number + 20, 1000.0) for number in range(10)]
    new = [planting(f"Kale{number}", 20, 40, 4000.0, variety="Kale") for number in range(6)]
    site = history([*old, *new, planting("next", 35, variety="Kale")])
    _, mass, _ = ahead(site, 50, 5, forecaster=train(site, as_of=day(30)).forecaster)
    assert mass.value == pytest.approx(4000, rel=0.1)


def test_nothing_assumes_a_crops_size():
    lettuce, tall = (
        ahead(history(*logistic_site(cm=cm, g=g)), 50, 5, tray_id="T35") for cm, g in ((1, 1), (8, 0.05))
    )
    assert np.array(tall[0]) == pytest.approx(8 * np.array(lettuce[0]), rel=0.01)
    assert np.array(tall[1]) == pytest.approx(0.05 * np.array(lettuce[1]), rel=0.01)


def test_a_planting_left_open_for_a_year_gets_no_number():
    height, _, row = ahead(history([planting("A", 0)], scans("A", 0, range(20))), 400, 5)
    assert np.isnan(height.value)
    assert "record its harvest" in row["notes"][0]


def test_an_empty_floor_gets_no_forecasts_and_no_model():
    site = history([planting("A", 10)])
    issued = forecast(None, site, as_of=day(0))
    assert (len(issued.plantings), len(issued.curves), len(issued.baseline)) == (0, 0, 0)
    assert train(site, as_of=day(0)) is None


def test_twenty_harvests_beat_every_baseline():
    forecasts = backtest(history(*logistic_site(count=60)), start=day(44)).forecasts
    for quantity in (HEIGHT_CM, MASS_G):
        assert score(forecasts, quantity).sort("mae")["method"][0] == "default"


_heights = st.lists(st.none() | st.floats(-10, 1000, width=32), max_size=12)
_trays = st.tuples(
    st.integers(0, 12), st.integers(1, 20), st.none() | st.floats(0, 1e6), st.floats(0, 500), _heights
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(_trays, min_size=1, max_size=5))
def test_any_legal_history_gives_ordered_finite_bands_or_none(trays):
    plantings, days = [], []
    for number, (start, life, mass, cut, heights) in enumerate(trays):
        plantings.append(planting(f"T{number}", start, start + life, mass, cut_height_cm=cut))
        days += scans(f"T{number}", start, heights)
    site = history(plantings, days)
    trained = train(site, as_of=day(10))
    curves = forecast(trained and trained.forecaster, site, as_of=day(12)).curves
    for value, low, high in curves.at(
        np.tile([-30, 0, 5, 200], (len(curves), 1)), np.full(len(curves), np.nan)
    ):
        known = ~np.isnan(value)
        assert np.isfinite(high[known]).all()
        assert ((low >= 0) & (low <= value) & (value <= high))[known].all()
