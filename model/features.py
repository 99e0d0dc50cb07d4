"""What the network sees of each day: ratios and standard scores, and nothing from a later day."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from model.anchor import Habit, Track
from model.forecast import Floats, Ints
from model.history import CLIMATE
from model.timeline import Timeline, group_mean


class Source(IntEnum):
    """Training hides and blurs features by their source."""

    SCANS = 0
    DECILES = 1
    BATCH = 2
    POSITION = 3  # the tray's climate against the site's
    SITE = 4
    WEATHER = 5


class _Shared(NamedTuple):
    """What several groups of features use, with a value a row."""

    size: Floats
    unit_cm: Floats  # a day's growth and a scan's noise, at that size
    stature: Floats  # the logarithm of the size against the usual one at that age
    batch: Ints


def describe(timeline: Timeline, habit: Habit, track: Track) -> tuple[Floats, Ints]:
    """Features [features, rows], NaN where missing, and each one's Source."""
    size = habit.size(track.level_cm)
    shared = _Shared(
        size=size,
        unit_cm=(habit.pace_cm + habit.noise_cm) * size,
        stature=np.log(size / habit.size(habit.height_cm[timeline.age])),
        batch=_same_age(timeline, timeline.transplanted * len(timeline.varieties) + timeline.variety),
    )
    parts = [
        *_own(timeline, habit, track, shared),
        *_canopy(timeline, habit, track, shared),
        *_neighbours(timeline, track, shared),
        *_climate(timeline),
    ]
    return np.array([values for _, values in parts], np.float32), np.array([source for source, _ in parts])


def learn_scaling(features: Floats) -> Floats:
    """Each feature's centre and inverse spread. One that never varied in training is switched off."""
    scaling = np.zeros((2, len(features)), np.float32)
    for index, values in enumerate(features):
        known = values[np.isfinite(values)].astype(float)
        if len(known) and known.std() > 1e-4:
            scaling[:, index] = known.mean(), 1 / known.std()
    return scaling


def standardise(features: Floats, scaling: Floats) -> Floats:
    """Standard scores [rows, features], with 0 for what is missing. Overwrites `features`."""
    for values, (centre, gain) in zip(features, scaling.T, strict=True):
        scores = np.clip((values - centre) * gain, -4, 4)
        values[:] = np.where(np.isnan(scores), 0, scores)
    return np.ascontiguousarray(features.T)


def _own(timeline: Timeline, habit: Habit, track: Track, shared: _Shared) -> Iterator[tuple[Source, Floats]]:
    level, age, scan = track.level_cm, timeline.age, timeline.height_cm
    unit, stature, grown = shared.unit_cm, shared.stature, np.cumsum(habit.growth_cm)
    seen_age = np.minimum(age, habit.oldest_age)
    latest = timeline.last_scan
    previous = np.where((latest >= 0) & (age[latest] > 0), latest[latest - 1], -1)
    third = np.where((previous >= 0) & (age[previous] > 0), latest[previous - 1], -1)
    a, b, c = (np.where(rows >= 0, scan[rows], level) for rows in (latest, previous, third))
    middle = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    peak, setback = level.copy(), np.zeros_like(level)
    for day, rows in timeline.by_age():
        if day:
            peak[rows] = np.maximum(peak[rows - 1], level[rows])
            setback[rows] = np.maximum(setback[rows - 1], peak[rows] - level[rows])
    own: list[np.ndarray] = [
        seen_age,
        habit.growth_cm[seen_age],
        grown[seen_age + 5] - grown[seen_age],
        np.log(shared.size),
        stature,
        *(timeline.running_mean(stature, keep) for keep in (0.85, 0.97)),
        *(np.arcsinh((a - earlier) / unit) for earlier in (b, a[timeline.earlier(3)])),
        np.arcsinh(track.excess_cm / unit * 3),
        np.log(track.doubt_cm / unit + 0.01),
        np.arcsinh(track.surprise_cm / unit),
        np.isfinite(scan),
        np.log1p(np.where(latest >= 0, age - age[latest], 30)),
        timeline.sun_up,
        timeline.regrown[timeline.planting],
        *(np.arcsinh((height - level) / unit) for height in (a, middle)),
        *(np.arcsinh(drop / unit) for drop in (peak - level, setback)),
    ]
    for days in (3, 7, 14):
        rows = timeline.earlier(days)
        own.append(np.arcsinh((level - level[rows] - grown[age] + grown[age[rows]]) / unit / np.sqrt(days)))
    yield from ((Source.SCANS, values) for values in own)


def _canopy(
    timeline: Timeline, habit: Habit, track: Track, shared: _Shared
) -> Iterator[tuple[Source, Floats]]:
    """The canopy's shape. How soon its low parts catch up tells of its mass, where height does not."""
    deciles, (size, unit, _, batch) = timeline.deciles_cm, shared
    for decile in (0, 2, 6, 8, 9):
        shape = np.clip((deciles[:, decile] - timeline.height_cm) / (size * habit.scale_cm), -1, 1)
        yield Source.DECILES, timeline.running_mean(shape, 0.5)
    yield Source.DECILES, np.arcsinh((deciles[:, 2:7].mean(axis=1) - track.level_cm) / unit)
    low, high = (np.maximum(deciles[:, at : at + 3].mean(axis=1), 0) + 0.02 * habit.scale_cm for at in (0, 6))
    now, lately, so_far = (timeline.running_mean(np.log(low / high), keep) for keep in (0.3, 0.7, 0.93))
    in_batch = group_mean(lately, batch)[batch]
    yield from ((Source.DECILES, closure) for closure in (now, lately, so_far, in_batch, lately - in_batch))


def _neighbours(timeline: Timeline, track: Track, shared: _Shared) -> Iterator[tuple[Source, Floats]]:
    """How the rest of the batch, of the day's transplants and of the site are doing."""
    _, unit, stature, batch = shared
    fresh = np.where(np.isfinite(timeline.height_cm), np.float32(1), np.float32(np.nan))
    excess, surprise = np.arcsinh(track.excess_cm / unit * 3) * fresh, np.arcsinh(track.surprise_cm / unit)
    batch_stature = group_mean(np.where(timeline.last_scan >= 0, stature, np.nan), batch)[batch]
    yield Source.BATCH, batch_stature
    yield Source.BATCH, stature - batch_stature
    for values in (excess, surprise):
        yield Source.BATCH, group_mean(values, batch, prior_count=2)[batch]
    for group in (_same_age(timeline, timeline.transplanted), timeline.day - timeline.day.min()):
        for values in (excess, surprise):
            yield Source.SITE, group_mean(values, group, prior_count=5)[group]


def _same_age(timeline: Timeline, key: Ints) -> Ints:
    """A group for each row: those of one age whose plantings share a key."""
    keys, group = np.unique(key, return_inverse=True)
    longest = np.zeros(len(keys), int)
    np.maximum.at(longest, group, timeline.length)
    groups: Ints = (np.cumsum(longest) - longest)[group][timeline.planting] + timeline.age
    return groups


def _climate(timeline: Timeline) -> Iterator[tuple[Source, Floats]]:
    column = dict(zip(CLIMATE, timeline.climate.T, strict=True))
    day = timeline.day - timeline.day.min()
    for values in (np.sqrt(timeline.dli), column["temp_mean_c"], column["humidity_mean_pct"]):
        site = group_mean(values, day)[day]
        yield Source.POSITION, timeline.running_mean(values - site, 0.8)
        yield Source.WEATHER, values
        yield Source.WEATHER, timeline.running_mean(values, 0.75)
        yield Source.WEATHER, timeline.running_mean(values, 0.95)
    yield Source.WEATHER, timeline.running_mean(column["dli_led"], 0.8)
    yield Source.WEATHER, timeline.running_mean(column["temp_max_c"] - column["temp_min_c"], 0.8)
