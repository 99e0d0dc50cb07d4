from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ingest.columns import CLIMATE
from ingest.site import Site
from tests.ingest.climate_logs import (
    DAY,
    LAMP_DLI,
    SITE,
    SUN_DLI,
    derive,
    lamps_on,
    led_pct,
    log,
    one_tray,
    place,
    sun,
    sun_and_lamps,
)
from tests.real_data import REAL_DATA, needs_real_data


def dli(*logs, **options):
    row = one_tray(*logs, **options)
    return [row["dli_sun"], row["dli_led"]]


@pytest.mark.parametrize("minutes", [1, 5, 60])
def test_one_fixed_sensor_splits_sun_from_lamps(minutes):
    found = dli(log(minutes=minutes, par_umol=sun_and_lamps, led_pct=led_pct))
    assert found == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.02)


def test_the_lamp_level_may_come_from_another_sensor():
    found = dli(log(par_umol=sun_and_lamps), log("controller", minutes=15, led_pct=led_pct))
    assert found == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.01)


@pytest.mark.parametrize("reported", [None, 100, 0])
def test_lamps_are_found_from_par_when_their_level_is_unreported_or_wrong(reported):
    assert dli(log(par_umol=sun_and_lamps, led_pct=reported)) == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.02)


def test_lamps_that_only_shine_by_day_are_measured_by_their_switching():
    def on(hour):
        return (hour >= 10) & (hour < 15)

    found = dli(
        log(minutes=1, par_umol=lambda hour: sun(hour) + 150 * on(hour), led_pct=lambda hour: 100 * on(hour))
    )
    assert found == pytest.approx([SUN_DLI, LAMP_DLI / 2], rel=0.03)


def test_a_site_without_lamps_has_no_lamp_light_despite_a_sensors_offset():
    assert dli(log(par_umol=lambda hour: sun(hour) + 1.5)) == [pytest.approx(SUN_DLI, rel=0.01), 0]


@pytest.mark.parametrize("reports", [True, False])
def test_an_indoor_farm_has_no_sun(reports):
    def on(hour):
        return (hour >= 6) & (hour < 22)

    readings = log(
        par_umol=lambda hour: 250 * on(hour), led_pct=(lambda hour: 100 * on(hour)) if reports else None
    )
    assert dli(readings) == [0, pytest.approx(250 * 16 * 0.0036, rel=0.005)]


def test_a_sensor_on_the_roof_does_not_dim_the_lamps_or_brighten_the_floor():
    roof = log("roof", minutes=1, par_umol=lambda hour: 1.6 * sun(hour))
    floor = log("floor", at=(0, 0), par_umol=sun_and_lamps, led_pct=led_pct)
    assert dli(roof, floor, placed=[place("a")]) == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.02)


def test_a_moved_tray_gets_each_zones_light_for_the_time_it_stood_there():
    found = dli(
        log("bright", zone="bright", par_umol=300),
        log("dim", zone="dim", par_umol=100),
        placed=[place("a", zone="bright"), place("a", zone="dim", hour=6.1)],
    )
    assert found == [0, pytest.approx((300 * 6.1 + 100 * 17.9) * 0.0036, abs=0.001)]


def test_each_tray_gets_the_light_of_the_fixed_sensor_beside_it():
    days = derive(
        log("west", at=(0, 0), par_umol=lambda hour: 0.8 * sun(hour) + 180 * lamps_on(hour), led_pct=led_pct),
        log(
            "east", at=(50, 0), par_umol=lambda hour: 1.2 * sun(hour) + 120 * lamps_on(hour), led_pct=led_pct
        ),
        placed=[place("a", 0), place("b", 50)],
        trays=["a", "b", "unplaced"],
    ).days
    assert (days["dli_sun"] / SUN_DLI).to_list() == pytest.approx([0.8, 1.2, 1], abs=0.02)
    assert (days["dli_led"] / LAMP_DLI).to_list() == pytest.approx([1.2, 0.8, 1], abs=0.02)


@pytest.mark.parametrize("at_hour", [1, 5, 13])
@pytest.mark.parametrize("minutes", [1, 15])
def test_a_spike_adds_no_light(at_hour, minutes):
    readings = log(
        minutes=minutes,
        par_umol=lambda hour: np.where(hour == at_hour, 4000, sun_and_lamps(hour)),
        led_pct=led_pct,
    )
    assert dli(readings) == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.01)


@pytest.mark.parametrize("stuck_at", [0, 600])
def test_a_stuck_sensor_gives_way_to_one_that_works(stuck_at):
    found = dli(log("stuck", par_umol=stuck_at), log("good", par_umol=sun_and_lamps, led_pct=led_pct))
    assert found == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.01)


@pytest.mark.parametrize("stuck_at", [0, 600])
def test_a_sunlit_sites_only_sensor_stuck_all_day_gives_no_sun_figure(stuck_at):
    yesterday = DAY - timedelta(1)
    evidence = derive(log(day=yesterday, par_umol=sun), day=yesterday).evidence
    assert dli(log(par_umol=stuck_at), earlier=[evidence])[0] is None


def test_a_short_gap_is_bridged_and_not_counted_as_darkness():
    logs = [log(hours=hours, par_umol=sun_and_lamps, led_pct=led_pct) for hours in ((-1, 11), (13.5, 25))]
    assert dli(*logs) == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.01)
    assert one_tray(*logs)["light_coverage"] == pytest.approx(22.5 / 24, abs=0.01)


@pytest.mark.parametrize(
    "spells", [[(-1, 2)], [(-1, 13)], [(12, 25)], [(-1, 2), (22, 25)], [(-1, 8), (18, 25)]]
)
def test_a_day_with_too_few_readings_is_missing_and_not_low(spells):
    assert dli(*(log(hours=hours, par_umol=sun_and_lamps, led_pct=led_pct) for hours in spells)) == [
        None,
        None,
    ]


def test_a_robot_that_drives_by_day_gives_the_sun_and_needs_a_controller_for_the_lamps():
    robot = log(hours=(6, 20), par_umol=sun_and_lamps, led_pct=led_pct)
    assert dli(robot) == [pytest.approx(SUN_DLI, rel=0.01), None]
    assert dli(robot, log("controller", led_pct=led_pct)) == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.01)


def test_a_robot_parked_while_the_lamps_are_off_misses_nothing():
    robot = log(hours=(2.75, 21.25), par_umol=sun_and_lamps, led_pct=led_pct)
    assert dli(robot) == pytest.approx([SUN_DLI, LAMP_DLI], rel=0.01)


def test_a_polar_night_is_all_lamp_light():
    site, day = Site(ZoneInfo("Arctic/Longyearbyen"), 78.2, 15.6), date(2025, 12, 20)
    readings = log(site=site, day=day, par_umol=lambda hour: 150 * lamps_on(hour))
    assert dli(readings, site=site, day=day) == [0, pytest.approx(LAMP_DLI)]


def test_evidence_is_the_days_alone_and_row_order_changes_nothing():
    robot = log(
        at=(lambda hour: hour * 7 % 20, 0), minutes=1, par_umol=sun_and_lamps, temp_c=lambda hour: hour
    )
    readings = pl.concat([robot, log("fixed", par_umol=sun_and_lamps, zone="north")])
    first = derive(readings, placed=[place("a", 3)])
    shuffled = derive(readings.sample(fraction=1, shuffle=True, seed=1), placed=[place("a", 3)])
    assert_frame_equal(first.days, shuffled.days, check_exact=True)
    elsewhere = derive(readings, trays=["b"], earlier=[b"", first.evidence, b"some later format"])
    assert first.evidence == shuffled.evidence == elsewhere.evidence != b""


@pytest.mark.parametrize("seed", range(40))
def test_any_readings_within_the_limits_give_figures_within_the_limits(seed):
    rng = np.random.default_rng(seed)

    def anything(low, high):
        kinds = [
            None,
            rng.choice([low, 0, high]),
            lambda hour: rng.uniform(low, high * rng.random(), len(hour)),
        ]
        return kinds[rng.choice(3, p=[0.2, 0.2, 0.6])]

    reach, zones = rng.choice([1, 50, 100_000]), [None, None, "north"]
    logs = [
        log(
            f"s{number}",
            minutes=rng.choice([3, 40, 170, 2000]),
            hours=(rng.choice([-1, -1, 9]), rng.choice([10, 26, 26])),
            at=(anything(-reach, reach), anything(-reach, reach)),
            zone=rng.choice(zones),
            par_umol=anything(-50, rng.choice([20, 1500])),
            temp_c=anything(-50, 80),
            humidity_pct=anything(0, 105),
            led_pct=anything(0, 100),
        )
        for number in range(rng.integers(1, 4))
    ]
    placed = [
        place("a", *rng.uniform(-reach, reach, 2), zone=rng.choice(zones), hour=hour)
        for hour in (-5, 7.01, 7.02)
    ]
    with np.errstate(all="raise", under="ignore"):
        earlier = [derive(*logs).evidence]
        days = derive(*logs, placed=placed, trays=["a", "b"], earlier=earlier).days
    assert days.select(pl.col(CLIMATE).is_finite().all()).row(0) == (True,) * len(CLIMATE)
    assert days.select(
        pl.all_horizontal(
            pl.col("dli_sun", "dli_led").is_between(0, 150),
            pl.col("temp_mean_c").is_between("temp_min_c", "temp_max_c"),
            pl.col("^temp_.*$").is_between(-50, 80),
            pl.col("^humidity_.*$").is_between(0, 105),
            pl.col("^.*_coverage$").is_between(0, 1),
        ).all()
    ).item()


@needs_real_data
@pytest.mark.parametrize("with_level", [True, False])
def test_the_koala_log_gives_its_published_figures(with_level):
    readings = pl.read_csv(REAL_DATA / "climate" / "agc2022-koala.csv", infer_schema_length=None).select(
        measured_at=pl.col("Date")
        .str.to_datetime("%m/%d/%Y %H:%M", time_zone=SITE.timezone.key)
        .dt.convert_time_zone("UTC"),
        sensor_id=pl.lit("koala"),
        x_m=pl.lit(None, pl.Float64),
        y_m=pl.lit(None, pl.Float64),
        zone=pl.lit(None, pl.String),
        par_umol="PARin",
        temp_c="Tair",
        humidity_pct="Rhair",
        led_pct=pl.when(with_level).then("AssimLight"),
    )
    earlier, rows = [], {}
    for day in pl.date_range(date(2022, 2, 15), date(2022, 3, 10), eager=True):
        result = derive(readings, day=day, earlier=earlier)
        earlier.insert(0, result.evidence)
        rows[day] = result.days.row(0, named=True)
    first, second = rows[date(2022, 2, 25)], rows[date(2022, 3, 10)]
    air = [first[name] for name in ("temp_min_c", "temp_mean_c", "temp_max_c", "humidity_mean_pct")]
    assert air == pytest.approx([12.2, 18.9, 25.7, 77.7], abs=0.05)
    assert [row["dli_sun"] + row["dli_led"] for row in (first, second)] == pytest.approx(
        [15.5, 16.6], abs=0.05
    )
    assert all(row["dli_sun"] > 0 and row["dli_led"] > 0 for row in rows.values())  # a lit greenhouse
