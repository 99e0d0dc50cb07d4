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
