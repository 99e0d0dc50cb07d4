"""The anchor: a robust Kalman filter that follows each tray's scans along the site's usual growth.

It forecasts by itself on a site with no model, and the network only corrects it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from model.forecast import AHEAD, Floats, Ints
from model.limits import MAX_AGE_DAYS
from model.timeline import Timeline, group_mean, group_median, median

AGES = np.arange(MAX_AGE_DAYS + AHEAD[-1] + 2)
_OUTLIER_SD = 3.0
_SLOWING = 0.96  # a day, beyond the oldest age seen: every crop levels off
_TUNING_PLANTINGS = 400
_TUNING_LEADS = np.array([2, 5, 10])
_CHOICES = {"agility": (0.1, 0.3, 0.9), "persistence": (0.5, 0.8, 0.93), "size_effect": (0.0, 0.5, 1.0)}


@dataclass(frozen=True)
class Habit:
    """How this site's crops grow, and how well they are scanned."""

    height_cm: Floats  # the usual height at each of AGES
    growth_cm: Floats  # the usual growth in the day up to each of AGES
    varieties: list[str]
    variety_gain_cm: Floats  # [variety, age]: growth so far beyond the usual; the last row is any other's
    oldest_age: int
    scale_cm: float  # a grown crop's height
    pace_cm: float  # a usual day's growth
    noise_cm: float  # a scan's deviation, on a grown crop
    sun_effect: float  # the relative excess of a scan by day over one by night
    usual_sun: float
    agility: float = 0.3  # how far a tray's growth wanders in a day, in paces
    persistence: float = 0.8  # how much of a tray's excess growth is left a day later
    size_effect: float = 0.5  # how growth rises with a tray's size for its age

    def size(self, height_cm: Floats) -> Floats:
        """What errors are proportional to: 1 for a grown crop, and less for a seedling."""
        return (np.maximum(height_cm, 0) / self.scale_cm + 0.4) / 1.4

    def gain(self, variety: Ints, age: Ints | int) -> Floats:
        return self.variety_gain_cm[variety, np.minimum(age, self.oldest_age)]

    def vigour(self, height_cm: Floats, age: Ints | int) -> Floats:
        ratio: Floats = np.clip(self.size(height_cm) / self.size(self.height_cm[age]), 0.3, 3)
        return ratio**self.size_effect


class Track(NamedTuple):
    """The filter's state at the end of each row's day."""

    level_cm: Floats
    excess_cm: Floats  # daily growth beyond the usual
    doubt_cm: Floats  # the level's deviation
    surprise_cm: Floats  # the scan less what was expected; NaN with no scan
    variety: Ints  # the place in the habit's varieties


def follow(timeline: Timeline, habit: Habit) -> Track:
    """Filter every planting's scans. A lone wild scan is ignored, and a second one like it believed."""
    sun = np.nan_to_num(timeline.sun_up - habit.usual_sun)
    scans = timeline.height_cm / (1 + habit.sun_effect * sun)
    variety = timeline.places_in(habit.varieties)[timeline.planting]
    series = np.empty((4, len(scans)), np.float32)
    keep, wander = habit.persistence, (habit.agility * habit.pace_cm) ** 2
    start = [habit.height_cm[0], 0, (0.3 * habit.scale_cm) ** 2, 0, wander, 0]
    state = np.repeat(np.array(start, np.float32)[:, None], len(timeline.length), axis=1)
    unscanned = np.isnan(scans) & (timeline.last_scan < 0)
    for age, rows in timeline.by_age():
        level, excess, level_var, covariance, excess_var, last_wild = state[:, : len(rows)]
        size = habit.size(level)
        if age:
            excess *= keep
            covariance *= keep
            excess_var[:] = keep**2 * excess_var + wander * size**2 / 4
            level += habit.growth_cm[age] * habit.vigour(level, age - 1) + excess
            level += habit.gain(variety[rows], age) - habit.gain(variety[rows], age - 1)
            level_var += 2 * covariance + excess_var + wander * size**2
            covariance += excess_var
        surprise = scans[rows] - level
        scanned, miss = np.isfinite(surprise), np.nan_to_num(surprise)
        noise_var = (habit.noise_cm * size) ** 2
        wildness = miss**2 / (level_var + noise_var) / _OUTLIER_SD**2
        wild = np.sign(miss) * (wildness > 1)
        believed = (wild * last_wild > 0) | (scanned & (unscanned[rows - 1] if age else True))
        level_var += believed * miss**2
        total_var = (level_var + noise_var) * np.where(believed, 1, np.maximum(wildness, 1))
        level_gain, excess_gain = scanned * level_var / total_var, scanned * covariance / total_var
        level[:] = np.maximum(level + level_gain * miss, 0)
        excess += excess_gain * miss
        excess_var -= excess_gain * covariance
        covariance *= 1 - level_gain
        level_var *= 1 - level_gain
        last_wild[:] = np.where(scanned, wild * ~believed, last_wild)
        series[:, rows] = level, excess, np.sqrt(level_var), surprise
    return Track._make([*series, variety])


def extrapolate(habit: Habit, track: Track, age: Ints, rows: Ints, leads: Ints = AHEAD) -> Floats:
    """Heights [rows, leads]: the usual growth for the tray's vigour, and its fading excess."""
    level, age = track.level_cm[rows], age[rows]
    grown, ages = np.cumsum(habit.growth_cm), AGES[: MAX_AGE_DAYS + 1, None]
    usual = (grown[ages + leads] - grown[ages])[age]
    keep = habit.persistence
    fading = (keep * (1 - keep**leads) / (1 - keep)).astype(np.float32)
    growth = usual * habit.vigour(level, age)[:, None] + track.excess_cm[rows, None] * fading
    variety, age = track.variety[rows, None], age[:, None]
    growth += habit.gain(variety, age + leads) - habit.gain(variety, age)
    heights: Floats = np.maximum(level[:, None] + growth, 0)
    return heights


def learn_habit(timeline: Timeline) -> Habit | None:
    """None where nothing was ever scanned."""
    scans = np.flatnonzero(np.isfinite(timeline.height_cm))
    if not len(scans):
        return None
    height, age = timeline.height_cm[scans], timeline.age[scans]
    scale = max(float(np.quantile(height, 0.85)), 0.5)
    counts = np.bincount(age, minlength=len(AGES))
    oldest = int(np.sort(age)[-1 - min(len(age) // 200, 20)])  # a few stragglers say little
    changes = _daily_changes(timeline, scans)
    growth = _usual_growth(timeline, scans, changes, oldest)
    usual = _smooth(group_median(height, age, len(AGES)), counts, 1.0)
    followed = np.isfinite(changes).any()
    if not followed:  # no tray was scanned twice, so only trays of different ages show growth
        growth[age.min() + 1 : oldest + 1] = np.diff(np.maximum.accumulate(usual[age.min() : oldest + 1]))
    # Outside the ages seen, the usual height follows the usual growth.
    seen, grown = np.clip(AGES, age.min(), oldest), np.cumsum(growth)
    usual = np.maximum(usual[seen] + grown - grown[seen], 0)
    pace = max(float(np.abs(growth[age.min() : oldest + 1]).mean()), scale / 200)
    if followed:
        gain = _variety_gain(timeline, changes - growth[timeline.age], oldest)
    else:
        gain = _variety_stature(timeline, scans, usual[: oldest + 1])
    habit = Habit(usual, growth, timeline.varieties, gain, oldest, scale, pace, 0.03 * scale, 0.0, 0.0)
    return _tune(timeline, _with_scan_quality(timeline, habit, scans))


def _smooth(values: Floats, counts: Ints, bandwidth: float) -> Floats:
    """A kernel average over age, which the nearest known ages fill where there is none."""
    known = np.flatnonzero(np.isfinite(values))
    closeness = -0.5 * ((AGES[:, None] - known) / bandwidth) ** 2
    weights = np.exp(closeness - closeness.max(axis=1, keepdims=True)) * np.sqrt(counts[known])
    smoothed: Floats = (weights @ values[known] / weights.sum(axis=1)).astype(np.float32)
    return smoothed


def _daily_changes(timeline: Timeline, scans: Ints) -> Floats:
    """Each row's growth since the day before, shared evenly over missed scans. NaN outside the scans."""
    filled = np.interp(np.arange(len(timeline.age)), scans, timeline.height_cm[scans])
    before = timeline.last_scan[timeline.earlier(1)]
    final = timeline.last_scan[timeline.last_row][timeline.planting]
    between = (timeline.age > 0) & (before >= 0) & (np.arange(len(filled)) <= final)
    return np.where(between, np.diff(filled, prepend=0), np.nan)


def _variety_gain(timeline: Timeline, excess: Floats, oldest: int) -> Floats:
    """Each variety's own curve, trusted as far as two halves of its plantings agree on it."""
    rows = np.flatnonzero(np.isfinite(excess) & (timeline.age <= oldest))
    shape, ages = (2, len(timeline.varieties) + 1, oldest + 1), AGES[: oldest + 1]
    planting, limit = timeline.planting[rows], 5 * median(np.abs(excess), 0)
    rank = np.argsort(np.argsort(timeline.variety, kind="stable"))
    cell = np.ravel_multi_index((rank[planting] % 2, timeline.variety[planting], timeline.age[rows]), shape)
    kernel = np.exp(-0.5 * ((ages[:, None] - ages) / max(oldest / 25, 1.5)) ** 2)
    total, count = (
        np.bincount(cell, values, np.prod(shape)).reshape(shape) @ kernel
        for values in (np.clip(excess[rows], -limit, limit), None)
    )
    both = count.min(axis=0) > 2
    if not both.any():
        return np.zeros(shape[1:], np.float32)
    one, other = total[:, both] / count[:, both]
    noise = np.mean((one - other) ** 2 / (1 / count[:, both]).sum(axis=0))
    prior_count = 2 * noise / max(np.mean(one * other), 1e-9) + 2
    gain: Floats = np.cumsum(total.sum(axis=0) / (count.sum(axis=0) + prior_count), axis=1, dtype=np.float32)
    return gain


def _variety_stature(timeline: Timeline, scans: Ints, usual_cm: Floats) -> Floats:
    """Each variety's gain as a multiple of the usual height, for trays that are measured only once."""
    scans = scans[timeline.age[scans] < len(usual_cm)]
    variety, count = timeline.variety[timeline.planting[scans]], len(timeline.varieties) + 1
    ratio = timeline.height_cm[scans] / np.maximum(usual_cm[timeline.age[scans]], 0.1)
    excess = group_mean(np.clip(ratio - 1, -1, 2), variety, count, prior_count=2)
    return excess[:, None] * usual_cm


def _usual_growth(timeline: Timeline, scans: Ints, changes: Floats, oldest: int) -> Floats:
    """From each tray's own changes, since the mix of trays differs from age to age."""
    between = np.flatnonzero(np.isfinite(changes))
    change, age = changes[between], timeline.age[between]
    # The prior knows no crop: a plant goes on at the mean pace that brought it here.
    prior = max(median(timeline.height_cm[scans] / (timeline.age[scans] + 4)), 0)
    growth = np.full(len(AGES), prior, np.float32)
    if len(between):
        counts = np.bincount(age, minlength=len(AGES))
        bandwidth = float(np.clip(8 / np.median(counts[counts > 0]) ** 0.4, 1, 4))
        measured = _smooth(group_median(change, age, len(AGES)), counts, bandwidth)
        last = max(float(np.average(measured[max(oldest - 3, 0) : oldest + 1])), 0)
        young = np.exp(-oldest / 5)  # seedlings' first days say little of the growth to come
        measured[oldest + 1 :] = last + young * max(prior - last, 0)
        growth += (measured - growth) * len(between) / (len(between) + 2)
    slowing: Floats = _SLOWING ** np.maximum(AGES - max(oldest, 20), 0)
    return (growth * slowing).astype(np.float32)


def _with_scan_quality(timeline: Timeline, habit: Habit, scans: Ints) -> Habit:
    """Noise and the sun's effect, from how far each scan lies off the line through its two neighbours."""
    inner = np.flatnonzero(timeline.planting[scans[:-2]] == timeline.planting[scans[2:]])
    if len(inner) < 10:
        return habit
    before, at, after = scans[inner], scans[inner + 1], scans[inner + 2]
    weight = (at - before) / (after - before)

    def kink(values: Floats) -> Floats:
        off: Floats = values[at] - (1 - weight) * values[before] - weight * values[after]
        return off

    off, height = kink(timeline.height_cm), timeline.height_cm[at]
    sun = np.nan_to_num(kink(timeline.sun_up))
    telling = (np.abs(sun) > 0.4) & (height > 0.3 * habit.scale_cm)
    effect = median(off[telling] / (sun * height)[telling], 0) * telling.sum() / (telling.sum() + 30)
    effect = float(np.clip(effect, -0.3, 0.3))
    noise = median(np.abs(off - effect * sun * height) / habit.size(height)) * 1.4826 / np.sqrt(1.5)
    return replace(
        habit,
        noise_cm=max(float(noise), 0.002 * habit.scale_cm),
        sun_effect=effect,
        usual_sun=median(timeline.sun_up[scans], 0),
    )


def _tune(timeline: Timeline, habit: Habit) -> Habit:
    """Try each setting's choices in turn, and keep a change that clearly forecasts better."""
    sample = timeline.thinned(_TUNING_PLANTINGS)
    rows = np.flatnonzero(sample.last_scan >= 0)
    truth = sample.scans_ahead(rows, _TUNING_LEADS)
    if np.isfinite(truth).sum() < 200:
        return habit

    def error(habit: Habit) -> float:
        heights = extrapolate(habit, follow(sample, habit), sample.age, rows, _TUNING_LEADS)
        return float(np.nanmean(np.abs(heights - truth) / np.sqrt(_TUNING_LEADS)))

    least = error(habit)
    for name, (low, _, high) in _CHOICES.items():
        for choice in (low, high):
            other = replace(habit, **{name: choice})  # type: ignore[arg-type]
            if (score := error(other)) < 0.995 * least:
                habit, least = other, score
    return habit
