from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.ingest.climate_logs import derive, log, one_tray, place, warm_afternoon


def temperatures(row):
    return [row["temp_min_c"], row["temp_mean_c"], row["temp_max_c"]]


def jittery(hour):
    return warm_afternoon(hour) + np.random.default_rng(0).normal(0, 0.1, len(hour))


@pytest.mark.parametrize("minutes", [0.5, 5, 60])
def test_one_sensor_gives_its_minimum_mean_and_maximum(minutes):
    row = one_tray(log(minutes=minutes, temp_c=warm_afternoon, humidity_pct=70))
    assert temperatures(row) == pytest.approx([16, 20, 24], abs=0.02)
    assert (row["humidity_min_pct"], row["humidity_max_pct"], row["climate_coverage"]) == (70, 70, 1)


def test_readings_count_by_time_and_not_by_number():
    often, seldom = log(minutes=0.25, hours=(0, 12), temp_c=10), log(minutes=10, hours=(12, 24), temp_c=30)
    assert one_tray(often, seldom)["temp_mean_c"] == pytest.approx(20, abs=0.05)


def test_a_fast_sensor_counts_no_more_than_a_slow_one():
    assert one_tray(log("fast", minutes=0.2, temp_c=18), log("slow", minutes=30, temp_c=22))[
        "temp_mean_c"
    ] == pytest.approx(20, abs=0.02)


def test_a_tray_follows_the_sensor_beside_it_and_an_unplaced_one_the_mean():
    days = derive(
        log("west", at=(0, 0), temp_c=18),
        log("east", at=(40, 0), temp_c=24),
        placed=[place("a", 1), place("b", 20), place("c", 39)],
        trays=["c", "b", "a", "unplaced"],
    ).days
    assert days["temp_mean_c"].to_list() == pytest.approx([24, 21, 18, 21], abs=0.05)


def test_a_moved_tray_gets_each_place_for_the_time_it_stood_there():
    row = one_tray(
        log("cold", zone="cold", temp_c=lambda hour: 10 + hour / 6),
        log("warm", zone="warm", temp_c=lambda hour: 20 + hour / 6),
        placed=[place("a", zone="cold"), place("a", zone="warm", hour=6), place("a", zone="cold", hour=30)],
    )
    assert temperatures(row) == pytest.approx([10, 12 + 10 * 18 / 24, 24], abs=0.02)


def test_a_tray_first_placed_at_noon_stood_there_all_day():
    row = one_tray(log(zone="north", temp_c=warm_afternoon), placed=[place("a", zone="north", hour=12)])
    assert temperatures(row) == pytest.approx([16, 20, 24], abs=0.02)


def test_a_zones_readings_never_inform_another_zone():
    days = derive(
        log(zone="north", at=(0, 0), temp_c=25, par_umol=100),
        placed=[place("a", zone="north"), place("b", zone="south"), place("c")],
        trays=["a", "b", "c", "unplaced"],
    ).days
    assert days["temp_mean_c"].to_list() == [25, None, None, None]
    assert days["dli_led"].to_list() == [pytest.approx(8.64), None, None, None]
    assert days["climate_coverage"].to_list() == [1, 0, 0, 0]


def test_a_reading_with_no_zone_or_position_holds_where_a_zone_has_none_of_its_own():
    days = derive(
        log("site", temp_c=19, humidity_pct=60),
        log("north", zone="north", temp_c=25),
        placed=[place("a", zone="north"), place("b", zone="south")],
        trays=["a", "b"],
    ).days
    assert days.select("temp_mean_c", "humidity_mean_pct").rows() == [(25, 60), (19, 60)]


@pytest.mark.parametrize(("day", "hours"), [(date(2025, 3, 30), 23), (date(2025, 10, 26), 25)])
def test_days_when_the_clocks_change_have_their_true_length(day, hours):
    row = one_tray(log(day=day, minutes=1, temp_c=lambda hour: hour, par_umol=100), day=day)
    assert temperatures(row) == pytest.approx([0, hours / 2, hours], abs=0.05)
    assert row["dli_sun"] + row["dli_led"] == pytest.approx(0.36 * hours)


@pytest.mark.parametrize(("minutes", "length"), [(1, 1), (5, 2), (60, 1)])
@pytest.mark.parametrize("spike_c", [-40, 79])
def test_a_spike_changes_nothing(minutes, length, spike_c):
    def spiky(hour):
        return np.where(
            (hour >= 10) & (hour < 10 + (length - 0.5) * minutes / 60), spike_c, warm_afternoon(hour)
        )

    assert temperatures(one_tray(log(minutes=minutes, temp_c=spiky))) == pytest.approx([16, 20, 24], abs=0.02)


def test_a_cold_half_hour_is_not_a_spike():
    vents_open = log(temp_c=lambda hour: np.where((hour >= 10) & (hour < 10.5), 8, 20))
    assert one_tray(vents_open)["temp_min_c"] == 8


def test_a_stuck_sensor_gives_way_to_one_that_works():
    row = one_tray(
        log("stuck", at=(0, 0), temp_c=31),
        log("good", at=(30, 0), temp_c=warm_afternoon),
        placed=[place("a")],
    )
    assert temperatures(row) == pytest.approx([16, 20, 24], abs=0.02)


def test_a_lone_sensor_that_freezes_leaves_the_day_missing():
    row = one_tray(log(temp_c=lambda hour: np.where(hour < 8, jittery(hour), 19.0)))
    assert temperatures(row) == [None, None, None]


def test_a_steady_night_setpoint_is_not_a_stuck_sensor():
    row = one_tray(log(temp_c=lambda hour: np.maximum(warm_afternoon(hour), 20)))
    assert temperatures(row) == pytest.approx([20, 20 + 4 / np.pi, 24], abs=0.02)
    assert row["climate_coverage"] == 1


def test_a_sensor_that_falls_silent_keeps_its_offset_from_the_others():
    silent = log("silent", at=(0, 0), hours=(-1, 6), temp_c=lambda hour: warm_afternoon(hour) + 2)
    row = one_tray(silent, log("good", at=(30, 0), temp_c=warm_afternoon), placed=[place("a")])
    assert temperatures(row) == pytest.approx([18, 22, 26], abs=0.05)


def test_a_half_finished_day_is_missing_and_says_how_much_was_measured():
    row = one_tray(log(hours=(-1, 11.5), temp_c=warm_afternoon))
    assert temperatures(row) == [None, None, None]
    assert row["climate_coverage"] == pytest.approx(0.5, abs=0.01)


def test_no_readings_give_a_row_of_nulls_and_no_trays_give_no_rows():
    result = derive(log().clear())
    assert result.days.drop("tray_id", "climate_coverage", "light_coverage").row(0) == (None,) * 8
    assert result.evidence == b""
    empty = derive(log(temp_c=20, par_umol=50), trays=[]).days
    assert (len(empty), empty.schema) == (0, result.days.schema)
    assert set(empty.drop("tray_id").dtypes) == {pl.Float64}
