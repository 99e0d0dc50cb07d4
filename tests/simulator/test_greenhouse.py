from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ingest import columns
from simulator.greenhouse import simulate
from simulator.oracle import oracle

END = date(2025, 4, 30)
PLANTING = ["tray_id", "transplanted_on"]


@pytest.fixture(scope="module")
def greenhouse():
    return simulate(trays=600, days=90, end=END)


@pytest.fixture(scope="module")
def harvests(greenhouse):
    on_the_day = greenhouse.truth.rename({"date": "harvested_on"})
    return greenhouse.plantings.join(on_the_day, on=[*PLANTING, "harvested_on"])


@pytest.mark.parametrize(
    "layout",
    [columns.PLANTINGS, columns.DAYS, columns.PLACEMENTS, columns.ORDERS, columns.READINGS],
    ids=lambda layout: layout.name,
)
def test_tables_have_the_interfaces_columns_and_limits(greenhouse, layout):
    table = greenhouse.readings(END) if layout is columns.READINGS else getattr(greenhouse, layout.name)
    assert tuple(table.columns) == layout.columns
    for name in layout.columns:
        column = columns.COLUMNS[name]
        assert name not in layout.required or not table[name].has_nulls()
        assert column.low is None or table[name].is_between(column.low, column.high).all()


def test_the_same_seed_gives_the_same_greenhouse_and_another_year_other_weather():
    first, again, later = (simulate(trays=20, days=10, end=end) for end in (END, END, END.replace(year=2026)))
    assert_frame_equal(first.days, again.days)
    assert_frame_equal(first.readings(END), again.readings(END))
    assert (first.days["dli_sun"] - later.days["dli_sun"]).abs().mean() > 1


def test_trays_give_about_14_cm_and_2_kg_in_three_to_four_weeks(harvests):
    assert harvests["height_cm"].mean() == pytest.approx(14, abs=1)
    assert harvests["harvest_mass_g"].mean() == pytest.approx(2000, abs=250)
    assert 21 <= (harvests["harvested_on"] - harvests["transplanted_on"]).dt.total_days().mean() <= 28


def test_light_changes_mass_more_than_height():
    lit, unlit = (simulate(trays=200, days=20, end=date(2025, 1, 20), lamps=lamps) for lamps in (True, False))
    tall = lit.truth["height_cm"] > 12
    height, mass = (
        lit.truth[name].filter(tall).mean() / unlit.truth[name].filter(tall).mean()
        for name in ("height_cm", "mass_g")
    )
    assert mass - 1 > 2 * (height - 1) > 0


def test_trays_are_reused_without_overlap_and_mostly_on_the_day_of_the_cut(greenhouse):
    ended_on = pl.coalesce("harvested_on", "discarded_on")
    idle = (
        greenhouse.plantings.sort(PLANTING)
        .select((pl.col("transplanted_on").shift(-1).over("tray_id") - ended_on).dt.total_days())
        .to_series()
        .drop_nulls()
    )
    assert idle.min() == 0
    assert (idle == 0).mean() > 0.5
    assert not greenhouse.days.select("tray_id", "date").is_duplicated().any()


def test_nothing_after_the_end_is_known_but_plans_and_orders(greenhouse):
    known = greenhouse.plantings.select(pl.max_horizontal("transplanted_on", "harvested_on", "discarded_on"))
    assert known.max().item() == greenhouse.days["date"].max() == END
    assert greenhouse.days["date"].n_unique() == 90
    assert greenhouse.orders["due_on"].max() == END + timedelta(14)


def test_sick_trays_weigh_less_and_only_they_are_discarded(greenhouse, harvests):
    mass = dict(harvests.group_by("sick").agg(pl.col("mass_g").mean()).rows())
    assert mass[True] < 0.7 * mass[False]
    discarded = greenhouse.plantings.drop_nulls("discarded_on")
    assert len(discarded.join(greenhouse.sick, on=PLANTING)) == len(discarded) > 0


def test_visits_are_the_days_scans_at_the_trays_places(greenhouse):
    visits = greenhouse.visits(END)
    scanned = greenhouse.days.filter(date=END).drop_nulls("height_cm")
    assert dict(visits.select("tray_id", "height_cm").rows()) == dict(
        scanned.select("tray_id", "height_cm").rows()
    )
    placed = visits.join_asof(
        greenhouse.placements.sort("placed_at"),
        left_on="taken_at",
        right_on="placed_at",
        by="tray_id",
        check_sortedness=False,
    )
    assert placed.select("x_m", "y_m").rows() == placed.select("x_m_right", "y_m_right").rows()


@pytest.mark.parametrize(("day", "hours"), [(date(2025, 3, 9), 23), (date(2025, 11, 2), 25)])
def test_the_robots_readings_add_up_to_the_floors_light(day, hours):
    greenhouse = simulate(trays=100, days=1, end=day)
    readings = greenhouse.readings(day, count=20_000, laps=100)
    assert len(readings.filter(sensor_id="climate-1")) == hours * 12
    true = greenhouse.truth.select((pl.col("dli_sun") + pl.col("dli_led")).mean()).item()
    assert readings["par_umol"].mean() * hours * 0.0036 == pytest.approx(true, rel=0.02)


def test_a_site_may_lack_sun_or_lamps_and_be_a_single_tray():
    indoor, unlit = (
        simulate(trays=1, days=5, end=END, sun=False),
        simulate(trays=1, days=5, end=END, lamps=False),
    )
    assert indoor.days["dli_sun"].max() == unlit.days["dli_led"].max() == 0
    assert unlit.readings(END)["led_pct"].is_null().all()


def test_the_oracle_is_exact_on_the_day_and_worse_further_ahead(greenhouse, harvests):
    errors = []
    for lead in (0, 5, 14):
        both = oracle(greenhouse, lead=lead, harvested_from=date(2025, 4, 1)).join(harvests, on=PLANTING)
        assert len(both) == (harvests["harvested_on"] >= date(2025, 4, 1)).sum()
        errors.append((both["mass_g"] - both["mass_g_right"]).abs().mean())
    assert errors[0] == pytest.approx(0, abs=1e-6)
    assert 10 < errors[1] < errors[2]
