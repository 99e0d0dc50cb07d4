"""A run as the tables that a grower would have, and as the truth behind them."""

import numpy as np
import polars as pl

from simulator import chance, growth, sensors
from simulator.arrays import Flags, Floats, Indices
from simulator.crops import VARIETIES
from simulator.floor import HUMIDITY_PCT_PER_C
from simulator.world import World

DECILES = tuple(f"decile_{n}_cm" for n in range(1, 11))
ORDER_BOOK_DAYS = 14
CUSTOMERS = {"Wholesale": 0.6, "Farm shop": 0.4}


def planting_keys(world: World, planting: Indices) -> dict[str, pl.Series]:
    return {
        "tray_id": _tray_ids(world, world.crops.tray[planting]),
        "transplanted_on": _dates(world, world.crops.transplanted[planting]),
    }


def plantings(world: World, first: int, rng: np.random.Generator) -> pl.DataFrame:
    crops, last = world.crops, len(world.occupant) - 1
    planting = np.flatnonzero(crops.ended >= first)
    ended, discarded = crops.ended[planting], crops.discarded[planting]
    harvested = pl.Series((ended <= last) & ~discarded)
    true_g = growth.mass_g(world.plants_at(np.minimum(ended, last), crops.tray[planting]), crops, planting)
    blunder = _sometimes(chance.WEIGHING_OUTLIER_SHARE, chance.WEIGHING_OUTLIER_SD, len(planting), rng)
    weighed_g = np.maximum(rng.normal(true_g * np.exp(blunder), chance.WEIGHING_SD_G), 0).round()
    keys = planting_keys(world, planting)
    return pl.select(
        tray_id=keys["tray_id"],
        variety=_variety_names(crops.variety[planting]),
        transplanted_on=keys["transplanted_on"],
        cut_number=pl.repeat(1, len(planting), dtype=pl.Int32),
        planned_harvest_on=_dates(world, crops.planned[planting]),
        cut_height_cm=pl.Series(crops.cut_height_cm[planting]),
        harvested_on=pl.when(harvested).then(_dates(world, ended)),
        harvest_mass_g=pl.when(harvested).then(pl.Series(weighed_g)),
        discarded_on=pl.when(pl.Series((ended <= last) & discarded)).then(_dates(world, ended)),
    )


def days(world: World, first: int, rng: np.random.Generator) -> pl.DataFrame:
    """The dataset's days, then the time and place of each scan."""
    day, tray, planting = _occupied(world, first)
    weather, count = world.weather, len(day)
    minutes = sensors.scan_minutes(world, day, tray, rng)
    sun_up = weather.sun_up[minutes.astype(np.int64)]
    seen_cm = _scan(
        growth.deciles_cm(world.plants_at(day, tray), growth.health(world.crops, planting, day)),
        sun_up & world.sun,
        rng,
    )
    moved = minutes - weather.day_starts[day] >= world.places.moved_at[day, tray]
    slot = np.where(moved, world.places.after[day, tray], world.places.before[day, tray])
    warmth_c = world.exposure.warmth_c[day, tray]
    scan = {
        "height_cm": seen_cm[:, growth.MEDIAN],
        **dict(zip(DECILES, seen_cm.T, strict=True)),
        "sun_up": sun_up,
        "taken_at": sensors.moments(world, minutes).dt.truncate("1s"),
        "x_m": world.floor.x_m[slot],
        "y_m": world.floor.y_m[slot],
    }
    scanned = pl.Series(rng.random(count) >= chance.MISSED_SCAN_SHARE)
    return pl.DataFrame(
        {
            "tray_id": _tray_ids(world, tray),
            "date": _dates(world, day),
            **_extremes(world, "temp_{}_c", weather.temp_c, day, warmth_c),
            **_extremes(world, "humidity_{}_pct", weather.humidity_pct, day, HUMIDITY_PCT_PER_C * warmth_c),
            **{name: dli.round(2) for name, dli in _dli(world, day, tray).items()},
            **scan,
        }
    ).with_columns(pl.when(scanned).then(pl.col(list(scan))))


def truth(world: World, first: int) -> pl.DataFrame:
    day, tray, planting = _occupied(world, first)
    plants = world.plants_at(day, tray)
    return pl.DataFrame(
        {
            **planting_keys(world, planting),
            "date": _dates(world, day),
            "height_cm": growth.height_cm(plants),
            "mass_g": growth.mass_g(plants, world.crops, planting),
            **_dli(world, day, tray),
            "sick": day >= world.crops.sick_since[planting],
        }
    )


def sick(world: World, first: int) -> pl.DataFrame:
    crops = world.crops
    planting = np.flatnonzero((crops.ended >= first) & (crops.sick_since < len(world.occupant)))
    return pl.DataFrame(
        {**planting_keys(world, planting), "since": _dates(world, crops.sick_since[planting])}
    )


def placements(world: World, first: int) -> pl.DataFrame:
    """Where each tray stood when the record began, and each move since."""
    places, trays = world.places, np.arange(len(world.floor.x_m))
    day, tray = np.nonzero(places.before[first:] != places.after[first:])
    day = day + first
    starts = world.weather.day_starts
    minutes = np.concatenate([np.full(len(trays), starts[first]), starts[day] + places.moved_at[day, tray]])
    slot = np.concatenate([places.before[first], places.after[day, tray]])
    return pl.DataFrame(
        {
            "tray_id": _tray_ids(world, np.concatenate([trays, tray])),
            "placed_at": sensors.moments(world, minutes.astype(float)),
            "x_m": world.floor.x_m[slot],
            "y_m": world.floor.y_m[slot],
        }
    ).with_columns(zone=pl.lit(None, pl.String))


def orders(world: World, first: int, rng: np.random.Generator) -> pl.DataFrame:
    """Sales take about 85 % of what a batch would usually give, and one time in six more than all of it."""
    crops, length = world.crops, len(world.occupant)
    cut = np.flatnonzero((crops.ended < length) & ~crops.discarded)
    cut_g = growth.mass_g(world.plants_at(crops.ended[cut], crops.tray[cut]), crops, cut)
    nearness = np.exp(-np.abs(np.arange(length + ORDER_BOOK_DAYS)[:, None] - np.arange(length)) / 7)
    usual_g = (nearness @ np.bincount(crops.ended[cut], cut_g, length)) / np.maximum(
        nearness @ np.bincount(crops.ended[cut], minlength=length), 1e-9
    )
    due = np.flatnonzero((crops.planned >= first) & (crops.planned < length + ORDER_BOOK_DAYS))
    lots, lot = np.unique(crops.planned[due] * len(VARIETIES) + crops.variety[due], return_inverse=True)
    day, variety = np.divmod(lots, len(VARIETIES))
    saleable_kg = np.bincount(lot, crops.of_variety("packout_pct", due) / 100) * usual_g[day] / 1000
    ordered_kg = saleable_kg * np.exp(rng.normal(np.log(0.85), 0.16, len(lots)))
    due_on = _dates(world, day)
    return pl.concat(
        pl.DataFrame(
            {
                "order_id": due_on.dt.strftime(f"SO-%Y%m%d-{number}"),
                "due_on": due_on,
                "variety": _variety_names(variety),
                "mass_kg": np.maximum(share * ordered_kg, 0.1).round(1),
            }
        ).with_columns(customer=pl.lit(customer))
        for number, (customer, share) in enumerate(CUSTOMERS.items(), start=1)
    ).sort("order_id", "variety")


def _occupied(world: World, first: int) -> tuple[Indices, Indices, Indices]:
    day, tray = np.nonzero(world.occupant[first:] >= 0)
    return day + first, tray, world.occupant[day + first, tray]


def _scan(true_cm: Floats, sunlit: Flags, rng: np.random.Generator) -> Floats:
    count = len(true_cm)
    scale = rng.normal(1, chance.SCAN_SD, count) + chance.SUN_UP_DROOP * (0.5 - sunlit)
    shift_cm = rng.normal(0, chance.SCAN_SD_CM, count)
    shift_cm += _sometimes(chance.SCAN_OUTLIER_SHARE, chance.SCAN_OUTLIER_SD_CM, count, rng)
    seen_cm = true_cm * rng.normal(scale[:, None], chance.DECILE_SD, true_cm.shape) + shift_cm[:, None]
    return np.maximum(np.sort(seen_cm, axis=1), 0).round(2)


def _sometimes(share: float, sd: float, count: int, rng: np.random.Generator) -> Floats:
    return np.where(rng.random(count) < share, rng.normal(0, sd, count), 0)


def _extremes(world: World, name: str, by_minute: Floats, day: Indices, offset: Floats) -> dict[str, Floats]:
    starts = world.weather.day_starts
    by_day = {
        "min": np.minimum.reduceat(by_minute, starts[:-1]),
        "mean": np.add.reduceat(by_minute, starts[:-1]) / np.diff(starts),
        "max": np.maximum.reduceat(by_minute, starts[:-1]),
    }
    return {name.format(kind): (values[day] + offset).round(2) for kind, values in by_day.items()}


def _dli(world: World, day: Indices, tray: Indices) -> dict[str, Floats]:
    weather = world.weather
    sun, led = (
        np.add.reduceat(umol, weather.day_starts[:-1]) * 60 / 1e6
        for umol in (weather.sun_umol, weather.led_umol)
    )
    return {
        "dli_sun": sun[day] * world.exposure.sun[day, tray],
        "dli_led": led[day] * world.exposure.led[day, tray],
    }


def _tray_ids(world: World, tray: Indices) -> pl.Series:
    return pl.Series([f"T{n + 1:04d}" for n in range(len(world.floor.x_m))]).gather(tray)


def _variety_names(variety: Indices) -> pl.Series:
    return pl.Series([each.name for each in VARIETIES]).gather(variety)


def _dates(world: World, day: Indices) -> pl.Series:
    return pl.Series(np.datetime64(world.weather.first_day) + day)
