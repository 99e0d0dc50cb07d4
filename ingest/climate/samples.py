"""Readings as arrays: one quantity in one zone at a time."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ingest.climate.arrays import Flags, Floats, Indices, changes
from ingest.climate.timeline import STEP_SECONDS, Timeline
from ingest.columns import QUANTITIES

NO_ZONE = ""
CELL_BITS = 19  # for each axis: room for ±100 km in cells of half a metre


@dataclass(frozen=True)
class Samples:
    """In order of sensor, then time."""

    sensor: Indices  # made from its id, so the same on every day
    second: Floats
    x_m: Floats  # NaN, like y_m, for a reading with no position
    y_m: Floats
    value: Floats

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, rows: Flags | Indices) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        return type(self)(*(column[rows] for column in vars(self).values()))


NO_SAMPLES = Samples(np.empty(0, np.int64), *np.empty((4, 0)))


def split_readings(readings: pl.DataFrame, timeline: Timeline) -> dict[str, dict[str, Samples]]:
    """By quantity, then zone. The order of the rows makes no difference."""
    sensors, sensor = encode(readings["sensor_id"])
    zones, zone = encode(readings["zone"].fill_null(NO_ZONE))
    microsecond = readings["measured_at"].dt.epoch("us").to_numpy() - int(timeline.origin.timestamp()) * 10**6
    span = timeline.steps * STEP_SECONDS * 10**6
    rows = np.flatnonzero((microsecond >= 0) & (microsecond < span))
    rows = rows[np.argsort((sensor * span + microsecond)[rows])]
    if len(zones) > 1:
        rows = rows[np.argsort(zone[rows], kind="stable")]

    def numbers(column: str) -> Floats:
        return readings[column].cast(pl.Float64).to_numpy()

    x_m, y_m = numbers("x_m"), numbers("y_m")
    x_m, y_m = x_m + 0 * y_m, y_m + 0 * x_m  # half a position is none
    checksums = np.array([zlib.crc32(name.encode()) for name in sensors], dtype=np.int64)
    bounds = np.searchsorted(zone[rows], np.arange(len(zones) + 1))
    split: dict[str, dict[str, Samples]] = {quantity: {} for quantity in QUANTITIES}
    values = {quantity: numbers(quantity) for quantity in QUANTITIES}
    for name, first, last in zip(zones, bounds[:-1], bounds[1:], strict=True):
        own = rows[first:last]
        where = checksums[sensor[own]], microsecond[own] / 1e6, x_m[own], y_m[own]
        for quantity in QUANTITIES:
            samples = Samples(*where, values[quantity][own])
            if samples := samples[~np.isnan(samples.value)]:
                split[quantity][name] = samples
    return split


def encode(names: pl.Series) -> tuple[list[str], Indices]:
    """The distinct names in order, and each row's place among them."""
    names = names.cast(pl.String)
    distinct = names.unique().sort()
    return distinct.to_list(), names.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)


def joined(parts: Sequence[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def cell_of(x_m: Floats, y_m: Floats, size_m: float) -> Indices:
    """A number for each square of the floor, and 0 for no position."""
    # Rows tend to lie at round numbers, where an edge would split their readings between two cells.
    shift = 2 ** (CELL_BITS - 1) + 0.37
    cell = np.floor(x_m / size_m + shift) * 2**CELL_BITS + np.floor(y_m / size_m + shift)
    return np.where(np.isnan(cell), 0, cell).astype(np.int64)


def average_passes(samples: Samples, cell_m: float, *others: Floats) -> tuple[Samples, list[Floats]]:
    """One sample for each sensor, minute and cell, so that fast sensors count no more than slow ones.

    The result is in order of time, and `others` are averaged with it.
    """
    minute = np.cumsum(changes(samples.sensor, (samples.second / 60).astype(np.int64)))
    key = (minute << 2 * CELL_BITS) + cell_of(samples.x_m, samples.y_m, cell_m)
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(changes(key[order]))
    size = np.diff(starts, append=len(order))
    columns = (samples.second, samples.x_m, samples.y_m, samples.value, *others)
    second, x_m, y_m, value, *rest = (np.add.reduceat(column[order], starts) / size for column in columns)
    by_time = np.argsort(second, kind="stable")
    passes = Samples(samples.sensor[order[starts]], second, x_m, y_m, value)
    return passes[by_time], [column[by_time] for column in rest]
