"""A tray's temperature or humidity, from the stations near it.

A station is a fixed sensor, or a robot within one patch of floor. Each follows the zone's common course at
its own offset, so a sensor that falls silent or a patch seldom passed still has a value all day.
"""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ingest.climate.arrays import Floats, Indices, means
from ingest.climate.drift import Drift, Effects, fit_effects
from ingest.climate.samples import CELL_BITS, Samples, average_passes, cell_of
from ingest.climate.stays import Stays
from ingest.climate.timeline import STEP_SECONDS, Timeline, bridge, interpolate, long_gaps, step_of

PATCH_M = 5.0
MAX_STATIONS = 4000
NEIGHBOURS = 6
SAME_PLACE_M = 0.5
NO_POSITION_M = 10.0  # a sensor that holds for the whole zone counts as if it were this far from every tray
MAX_GAP_SHARE = 0.3
# In units of a reading's noise: how much stations differ, and how far the air wanders in an hour.
OFFSET_SD = 10.0
WANDER_SD = 5.0


def tray_air(samples: Samples, stays: Stays, timeline: Timeline) -> Floats:
    """[minimum, mean, maximum] × stay. NaN where too much of the day is missing; daylight counts double."""
    daylight = 1 + timeline.clear_umol / max(timeline.clear_umol.max(), 1)
    if timeline.share(long_gaps(timeline.measured(samples.second)), daylight) > MAX_GAP_SHARE:
        return np.full((3, len(stays.tray)), np.nan)

    passes, _ = average_passes(samples, PATCH_M)
    station = _stations(passes)
    count = int(station.max()) + 1
    x_m, y_m = means(station, passes.x_m, count), means(station, passes.y_m, count)
    # Two more rows stand for all stations without a position, and for all stations.
    unplaced = np.isnan(x_m) if np.isnan(x_m).any() else np.ones(count, dtype=bool)
    low, mean, high = (
        np.vstack([series, series[unplaced].mean(axis=0), series.mean(axis=0)])[:, timeline.day]
        for series in _station_series(passes, station, timeline)
    )

    near, weight = _neighbours(x_m, y_m, stays)
    first = (step_of(stays.start) - timeline.day.start)[:, None]
    last = (np.ceil(stays.end / STEP_SECONDS).astype(np.int64) - timeline.day.start)[:, None]
    so_far = np.pad(np.cumsum(mean, axis=1), ((0, 0), (1, 0)))
    by_station = (
        _lowest(low, near, first, last),
        (so_far[near, last] - so_far[near, first]) / (last - first),
        -_lowest(-high, near, first, last),
    )
    return np.stack([(values * weight).sum(axis=1) for values in by_station])


def _stations(passes: Samples) -> Indices:
    sensor, patch_m = np.unique(passes.sensor, return_inverse=True)[1], PATCH_M
    while True:
        key = (sensor << 2 * CELL_BITS) + cell_of(passes.x_m, passes.y_m, patch_m)
        distinct, station = np.unique(key, return_inverse=True)
        if len(distinct) <= MAX_STATIONS:
            return station
        sensor, patch_m = 0 * sensor, 2 * patch_m


def _station_series(passes: Samples, station: Indices, timeline: Timeline) -> tuple[Floats, Floats, Floats]:
    """The lowest, mean and highest value for each [station, step]."""
    offset = _offsets(passes, station)
    step, shape = step_of(passes.second), (len(offset), timeline.steps)
    expected = offset[:, None] + interpolate(means(step, passes.value - offset[station], timeline.steps))
    cell = station * timeline.steps + step
    mean = expected + bridge(means(cell, passes.value, expected.size).reshape(shape) - expected)
    low, high = mean.flatten(), mean.flatten()
    np.minimum.at(low, cell, passes.value)
    np.maximum.at(high, cell, passes.value)
    return low.reshape(shape), mean, high.reshape(shape)


def _offsets(passes: Samples, station: Indices) -> Floats:
    count, ones = int(station.max()) + 1, np.ones(len(passes))
    if count == 1:
        return np.zeros(1)
    hours = np.diff(passes.second, prepend=-1e7) / 3600
    return fit_effects(
        passes.value - passes.value.mean(),
        noise=ones,
        design=sparse.csr_array((ones, station, np.arange(len(passes) + 1))),
        drift=Drift(kept=ones, news=WANDER_SD**2 * hours + 1e-6, loading=ones),
        effects=Effects(
            sparse.eye_array(count, format="csr"), np.full(count, OFFSET_SD), np.zeros(count, int)
        ),
        start=np.zeros(count),
        iterations=25,
    )[0]


def _neighbours(x_m: Floats, y_m: Floats, stays: Stays) -> tuple[Indices, Floats]:
    """For each stay, some rows of the stations' series, and their weights by inverse squared distance."""
    count, placed = len(x_m), np.flatnonzero(~np.isnan(x_m))
    neighbours = min(NEIGHBOURS, len(placed))
    near = np.full((len(stays.tray), neighbours + 1), count + 1)
    weight = np.ones(near.shape)
    known = ~np.isnan(stays.x_m)
    if neighbours and known.any():
        tree = KDTree(np.column_stack([x_m[placed], y_m[placed]]))
        distance, index = tree.query(np.column_stack([stays.x_m, stays.y_m])[known], range(1, neighbours + 1))
        near[known, 0], weight[known, 0] = count, (len(placed) < count) / NO_POSITION_M**2
        near[known, 1:], weight[known, 1:] = placed[index], 1 / (distance**2 + SAME_PLACE_M**2)
    return near, weight / weight.sum(axis=1, keepdims=True)


def _lowest(series: Floats, row: Indices, first: Indices, last: Indices) -> Floats:
    """The minimum of series[row, first:last], from two overlapping windows whose width is a power of two."""
    lowest = np.empty(row.shape)
    power = np.log2(last - first).astype(np.int64)[:, 0]
    for doubling in range(int(power.max()) + 1):
        width, fits = 2**doubling, power == doubling
        lowest[fits] = np.minimum(series[row[fits], first[fits]], series[row[fits], last[fits] - width])
        series = np.minimum(series[:, :-width], series[:, width:])
    return lowest
