"""Readings that a faulty sensor made up: spikes, and values that stick."""

from dataclasses import dataclass

import numpy as np

from ingest.climate.arrays import Flags, Floats, Indices, changes, means
from ingest.climate.samples import Samples
from ingest.climate.timeline import STEPS_AN_HOUR, Timeline, step_of

STUCK_SECONDS = 2 * 3600
STUCK_ALONE_SECONDS = 3 * 3600
STUCK_READINGS = 4
JITTER_SHARE = 0.2
JITTER_READINGS = 12
DAYLIGHT_UMOL = 100
LAMP_SWITCH_UMOL = 500


@dataclass(frozen=True)
class Limits:
    spike: float  # the least departure from its neighbours that can be a spike
    swing: float  # a change in the other sensors that a working one could not miss


LIMITS = {
    "temp_c": Limits(spike=4, swing=1.5),
    "humidity_pct": Limits(spike=18, swing=8),
    "par_umol": Limits(spike=50, swing=80),
}


def without_faults(samples: Samples, quantity: str, timeline: Timeline) -> Samples:
    if quantity not in LIMITS:
        return samples
    samples = samples[~_spikes(samples, quantity, timeline)]
    return samples[~_stuck(samples, quantity, timeline)] if samples else samples


def _spikes(samples: Samples, quantity: str, timeline: Timeline) -> Flags:
    """One or two readings far from the median of the five around them. A step that lasts is no spike."""
    value, least = samples.value, LIMITS[quantity].spike
    first = changes(samples.sensor)
    jumps = np.flatnonzero((np.abs(np.diff(value)) > least) & ~first[1:])
    spikes = np.zeros(len(samples), dtype=bool)
    spikes[jumps] = spikes[jumps + 1] = True
    suspect = np.flatnonzero(spikes)
    if not len(suspect):
        return spikes

    bounds = np.append(np.flatnonzero(first), len(samples))
    sensor = np.searchsorted(bounds, suspect, side="right") - 1
    start, end = bounds[sensor], bounds[sensor + 1]
    window = np.minimum(
        np.clip(suspect - 2, start, np.maximum(end - 5, start))[:, None] + np.arange(5), end[:, None] - 1
    )
    usual = np.sort(value[window], axis=1)[:, 2]
    hours = (samples.second[window[:, -1]] - samples.second[window[:, 0]]) / 3600
    seen = value[suspect]
    if quantity != "par_umol":
        spikes[suspect] = (np.abs(seen - usual) > least * (1 + hours / 4)) & (end - start >= 5)
        return spikes

    # A gap in the clouds is no spike, but it cannot add more than the whole sun or dwarf the rest of the day.
    sunburst = usual + timeline.clear_at(samples.second[suspect])
    lasting = value.copy()
    lasting[suspect] = usual
    brightest = np.maximum.reduceat(lasting, bounds[:-1])[sensor]
    ceiling = np.where(hours > 1, sunburst + LAMP_SWITCH_UMOL, np.minimum(sunburst, 1.6 * brightest))
    too_high = seen > np.maximum(1.5 * usual, ceiling) + least
    dropout = (seen < 0.05 * usual) & (usual > least) & (hours < 0.5)
    spikes[suspect] = (too_high | dropout) & (end - start >= 5)
    return spikes


def _stuck(samples: Samples, quantity: str, timeline: Timeline) -> Flags:
    """Hours of one value, while other sensors swing or from a sensor that otherwise jitters.

    Being constant is not enough: a climate room, or a lamp at night, really is.
    """
    starts = np.flatnonzero(changes(samples.sensor, samples.value))
    ends = np.append(starts[1:], len(samples))
    seconds = samples.second[ends - 1] - samples.second[starts]
    held = (seconds >= STUCK_SECONDS) & (ends - starts >= STUCK_READINGS)
    step = step_of(samples.second)
    if quantity == "par_umol":
        daylight = np.cumsum(timeline.clear_umol > DAYLIGHT_UMOL)
        held &= daylight[step[ends - 1]] - daylight[step[starts]] >= STEPS_AN_HOUR
    if not held.any():
        return np.zeros(len(samples), dtype=bool)

    moving = ~np.repeat(held, ends - starts)
    others = means(step[moving], samples.value[moving], timeline.steps)
    jitters = _jitters(samples, moving)
    for run in np.flatnonzero(held):
        value = samples.value[starts[run]]
        at_its_limit = (quantity == "par_umol" and value < 5) or (quantity == "humidity_pct" and value >= 99)
        frozen = seconds[run] >= STUCK_ALONE_SECONDS and jitters[starts[run]] and not at_its_limit
        meanwhile = others[step[starts[run]] + 1 : step[ends[run] - 1]]
        held[run] = frozen or _swings(meanwhile, LIMITS[quantity].swing)
    return np.repeat(held, ends - starts)


def _jitters(samples: Samples, moving: Flags) -> Flags:
    """For each sample, whether its sensor often turns about outside its constant spells."""
    sensor: Indices = np.cumsum(changes(samples.sensor)) - 1
    rise = np.diff(samples.value)
    turns = np.pad(rise[1:] * rise[:-1] < 0, 1)
    count = np.bincount(sensor, moving)
    often = np.bincount(sensor, turns & moving) >= JITTER_SHARE * count
    return np.asarray((often & (count >= JITTER_READINGS))[sensor])


def _swings(series: Floats, swing: float) -> bool:
    known = np.flatnonzero(~np.isnan(series))
    if len(known) < 2 or known[-1] - known[0] < len(series) / 3:
        return False
    return bool(np.ptp(series[known]) > swing)
