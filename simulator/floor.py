"""The floor: a grid of slots with uneven light and air, and the trays that swap places on it."""

from dataclasses import dataclass

import numpy as np

from simulator import chance
from simulator.arrays import Floats, Indices
from simulator.weather import Weather

ALONG_ROW_M = 1.1
BETWEEN_ROWS_M = 1.5
HUMIDITY_PCT_PER_C = -3.5


@dataclass(frozen=True)
class Floor:
    """One value a slot. Slots are numbered along the robot's route, up one row and down the next."""

    x_m: Floats
    y_m: Floats
    sun: Floats  # relative to the floor's mean
    moving_shade: Floats
    seasonal_shade: Floats
    led: Floats
    warmth_c: Floats

    def sun_share(self, slot: Indices, *, sway: Floats, season: Floats | float) -> Floats:
        return self.sun[slot] + self.moving_shade[slot] * sway + self.seasonal_shade[slot] * season


@dataclass(frozen=True)
class Places:
    """For each [day, tray], its slots at the day's start and end, and the minute of the day when it moved."""

    before: Indices
    after: Indices
    moved_at: Indices


@dataclass(frozen=True)
class Exposure:
    """What a day brings to a tray, relative to the floor's mean."""

    sun: Floats
    led: Floats
    warmth_c: Floats


def make_floor(slots: int, rng: np.random.Generator) -> Floor:
    per_row = int(np.ceil(np.sqrt(slots * BETWEEN_ROWS_M / ALONG_ROW_M)))
    row, step = np.divmod(np.arange(slots), per_row)
    x_m = np.round((np.where(row % 2, per_row - 1 - step, step) + 0.5) * ALONG_ROW_M, 2)
    y_m = (row + 0.5) * BETWEEN_ROWS_M

    def waves(shortest_m: float, longest_m: float) -> Floats:
        count = 12
        wavenumber = 2 * np.pi / np.exp(rng.uniform(np.log(shortest_m), np.log(longest_m), count))
        heading, phase = rng.uniform(0, 2 * np.pi, (2, count))
        along = np.outer(x_m, np.cos(heading)) + np.outer(y_m, np.sin(heading))
        total: Floats = np.cos(along * wavenumber + phase).sum(axis=1) * np.sqrt(2 / count)
        return np.asarray(total - total.mean())

    def light(fittings: Floats) -> Floats:
        pattern = 0.7 * waves(10, 80) + 0.4 * fittings + 0.2 * rng.standard_normal(slots)
        share: Floats = 1 + chance.LIGHT_SPREAD * np.tanh(pattern)
        return np.asarray(share / share.mean())

    return Floor(
        x_m=x_m,
        y_m=y_m,
        sun=light(np.cos(2 * np.pi * y_m / 8.0)),  # a gutter every 8 m
        moving_shade=chance.MOVING_SHADE_SD * waves(6, 60),
        seasonal_shade=chance.SEASONAL_SHADE_SD * waves(6, 60),
        led=light(np.cos(2 * np.pi * x_m / 4.0)),  # a line of lamps every 4 m
        warmth_c=chance.TEMPERATURE_SPREAD_C * np.tanh(waves(40, 200)),
    )


def move_trays(trays: int, days: int, rng: np.random.Generator) -> Places:
    slots = np.tile(np.arange(trays), (days + 1, 1))
    moved_at = np.zeros((days, trays), dtype=np.int64)
    for day in range(days):
        pairs = rng.choice(trays, (rng.binomial(trays // 2, chance.MOVES_PER_DAY), 2), replace=False)
        slots[day + 1] = slots[day]
        slots[day + 1, pairs] = slots[day, pairs[:, ::-1]]
        moved_at[day, pairs] = rng.integers(7 * 60, 17 * 60, (len(pairs), 1))
    return Places(before=slots[:-1], after=slots[1:], moved_at=moved_at)


def exposure(floor: Floor, places: Places, weather: Weather, day: int) -> Exposure:
    """Each tray's day, split between its two slots at the minute of its move."""
    minutes = weather.minutes_of(day)
    before, after, moved_at = places.before[day], places.after[day], places.moved_at[day]
    sun = weather.sun_umol[minutes] + 1e-9

    def mixed(by_slot: Floats, weight: Floats, total: float) -> Floats:
        so_far = np.concatenate([[0], np.cumsum(weight)]) / total
        return np.asarray(
            by_slot[before] * so_far[moved_at] + by_slot[after] * (so_far[-1] - so_far[moved_at])
        )

    led = weather.led_umol[minutes] + 1e-9
    return Exposure(
        sun=mixed(floor.sun + floor.seasonal_shade * weather.season(day), sun, sun.sum())
        + mixed(floor.moving_shade, sun * weather.sway[minutes], sun.sum()),
        led=mixed(floor.led, led, led.sum()),
        warmth_c=mixed(floor.warmth_c, np.ones(len(sun)), len(sun)),
    )
