"""What the robot and the fixed sensors report."""

import numpy as np
import polars as pl

from simulator import chance
from simulator.arrays import Floats, Indices
from simulator.floor import HUMIDITY_PCT_PER_C
from simulator.world import World

LAPS_A_DAY = 5.7  # not whole, so the robot meets a tray at other hours each day
FIXED_SENSOR_SECONDS = 300
FIXED_SENSOR_PLACES = ((0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75))


def scan_minutes(world: World, day: Indices, tray: Indices, rng: np.random.Generator) -> Floats:
    """When the camera takes a tray's frame, in minutes of the run: on any one of the day's laps."""
    lap_minutes = 1440 / LAPS_A_DAY
    start = world.weather.day_starts[day]
    on_route = (world.places.before[day, tray] + 0.5) / len(world.floor.x_m)
    first_pass = (on_route * lap_minutes - start) % lap_minutes
    return start + first_pass + lap_minutes * rng.integers(0, int(LAPS_A_DAY), len(day))


def moments(world: World, minutes: Floats) -> pl.Series:
    """Minutes of the run as times, to the millisecond."""
    milliseconds = world.weather.first_minute * 60_000 + (minutes * 60_000).astype(np.int64)
    return pl.Series(milliseconds * 1000).cast(pl.Datetime("us", "UTC"))


def read_day(
    world: World, day: int, *, count: int, laps: float, hours: tuple[float, float], fixed_par: bool
) -> pl.DataFrame:
    rng = np.random.default_rng([world.seed, day, 1])
    floor = world.floor
    start, end = world.weather.day_starts[day : day + 2]

    driven = (np.arange(count) + 0.5) / count
    minutes = start + (end - start) * (hours[0] + driven * (hours[1] - hours[0])) / 24
    on_route = (start / 1440 + driven) * laps % 1 * len(floor.x_m)
    slot = on_route.astype(np.int64)
    # Along its row only: the robot turns between two readings.
    x_m = floor.x_m[slot] + (on_route - slot - 0.5) * (
        np.gradient(floor.x_m)[slot] if len(floor.x_m) > 1 else 0
    )
    robot = _read(world, day, minutes, slot, rng).with_columns(
        sensor_id=pl.lit("robot-1"),
        x_m=pl.Series(x_m + rng.normal(0, chance.POSITION_SD_M, count)).round(2),
        y_m=pl.Series(floor.y_m[slot] + rng.normal(0, chance.POSITION_SD_M, count)).round(2),
    )

    tables = [robot]
    minutes = np.arange(start, end, FIXED_SENSOR_SECONDS / 60, dtype=float)
    for number, (across, along) in enumerate(FIXED_SENSOR_PLACES, start=1):
        nearest = np.argmin(
            np.hypot(floor.x_m - across * floor.x_m.max(), floor.y_m - along * floor.y_m.max())
        )
        tables.append(
            _read(world, day, minutes, np.full(len(minutes), nearest), rng).with_columns(
                par_umol=pl.when(fixed_par and number == 1).then("par_umol"),
                led_pct=pl.lit(None, pl.Float64),
                sensor_id=pl.lit(f"climate-{number}"),
                x_m=floor.x_m[nearest],
                y_m=floor.y_m[nearest],
            )
        )
    return (
        pl.concat(tables)
        .select(
            *("sensor_id", "measured_at", "x_m", "y_m"),
            pl.lit(None, pl.String).alias("zone"),
            *("par_umol", "temp_c", "humidity_pct", "led_pct"),
        )
        .sort("measured_at", "sensor_id")
    )


def _read(world: World, day: int, minutes: Floats, slot: Indices, rng: np.random.Generator) -> pl.DataFrame:
    weather, floor = world.weather, world.floor
    minute = minutes.astype(np.int64)
    sun_share = floor.sun_share(slot, sway=weather.sway[minute], season=weather.season(day))
    par_umol = weather.sun_umol[minute] * sun_share + weather.led_umol[minute] * floor.led[slot]
    par_umol = par_umol * rng.normal(1, chance.PAR_SD, len(slot)) + rng.normal(
        0, chance.PAR_SD_UMOL, len(slot)
    )
    humidity_pct = weather.humidity_pct[minute] + HUMIDITY_PCT_PER_C * floor.warmth_c[slot]
    return pl.DataFrame(
        {
            "measured_at": moments(world, minutes),
            "par_umol": par_umol.round(1),
            "temp_c": rng.normal(
                weather.temp_c[minute] + floor.warmth_c[slot], chance.TEMPERATURE_SD_C
            ).round(2),
            "humidity_pct": np.minimum(rng.normal(humidity_pct, chance.HUMIDITY_SD_PCT), 100).round(1),
            "led_pct": weather.led_pct[minute].round(),
        }
    ).with_columns(led_pct=pl.when(world.lamps).then("led_pct"))
