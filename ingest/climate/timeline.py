"""One local day and its margins, in steps of five minutes. Times are seconds since the first step began."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np

from ingest import sun
from ingest.climate.arrays import Flags, Floats, Indices
from ingest.climate.span import MARGIN
from ingest.site import Site

STEP_SECONDS = 300
STEPS_AN_HOUR = 3600 // STEP_SECONDS
MARGIN_STEPS = MARGIN // timedelta(seconds=STEP_SECONDS)
DARK_BELOW_DEG = -3.0
# A reading speaks for the half hour on either side. Gaps of up to three hours are bridged.
REACH_STEPS = STEPS_AN_HOUR // 2
BRIDGE_STEPS = 3 * STEPS_AN_HOUR


@dataclass(frozen=True)
class Timeline:
    origin: datetime
    clear_umol: Floats  # outdoors under a clear sky; 0 in the dark

    @property
    def steps(self) -> int:
        return len(self.clear_umol)

    @property
    def day(self) -> slice:
        """The steps of the day itself."""
        return slice(MARGIN_STEPS, self.steps - MARGIN_STEPS)

    def clear_at(self, second: Floats) -> Floats:
        smooth = np.interp(second, (np.arange(self.steps) + 0.5) * STEP_SECONDS, self.clear_umol)
        return np.where(self.clear_umol[step_of(second)] > 0, smooth, 0)

    def measured(self, second: Floats) -> Flags:
        return np.bincount(step_of(second), minlength=self.steps) > 0

    def share(self, steps: Flags, weight: Floats | None = None) -> float:
        """How much of the day these steps make up."""
        weight = np.ones(self.steps) if weight is None else weight
        return float((weight * steps)[self.day].sum() / max(weight[self.day].sum(), 1e-9))

    def coverage(self, measured: Flags) -> float:
        before, after = steps_to_nearest(measured)
        return self.share(np.minimum(before, after) <= REACH_STEPS)


def make_timeline(site: Site, day: date) -> Timeline:
    origin = site.start_of(day) - MARGIN
    steps = (site.end_of(day) + MARGIN - origin) // timedelta(seconds=STEP_SECONDS)
    elevation = sun.elevation_deg(origin.timestamp() + (np.arange(steps) + 0.5) * STEP_SECONDS, site)
    return Timeline(origin, np.where(elevation > DARK_BELOW_DEG, sun.clear_sky_umol(elevation), 0))


def step_of(second: Floats) -> Indices:
    return (second / STEP_SECONDS).astype(np.int64)


def steps_to_nearest(measured: Flags) -> tuple[Floats, Floats]:
    """Along the last axis, the distance back and forward to a measured step: infinite if there is none."""
    step = np.arange(measured.shape[-1], dtype=np.float64)
    last = np.maximum.accumulate(np.where(measured, step, -np.inf), axis=-1)
    following = np.minimum.accumulate(np.where(measured, step, np.inf)[..., ::-1], axis=-1)[..., ::-1]
    return step - last, following - step


def long_gaps(measured: Flags) -> Flags:
    """The steps in gaps too long to bridge. A gap with no reading beyond it runs to the margin's end."""
    before, after = steps_to_nearest(measured)
    step = np.arange(len(measured))
    return np.minimum(before, step + 1) + np.minimum(after, len(measured) - step) > BRIDGE_STEPS


def bridge(departures: Floats) -> Floats:
    """Fill the NaNs along the last axis: a straight line across a short gap, fading to 0 in a long one."""
    before, after = steps_to_nearest(~np.isnan(departures))
    steps = departures.shape[-1]
    before, after = np.minimum(before, 1e9), np.minimum(after, 1e9)
    step, known = np.arange(steps), np.nan_to_num(departures)
    last = np.take_along_axis(known, np.maximum(step - before, 0).astype(np.int64), axis=-1)
    following = np.take_along_axis(known, np.minimum(step + after, steps - 1).astype(np.int64), axis=-1)
    line = last + (following - last) * before / np.maximum(before + after, 1)
    return np.asarray(line * np.exp(-np.maximum(np.minimum(before, after) - REACH_STEPS, 0) / STEPS_AN_HOUR))


def interpolate(values: Floats) -> Floats:
    """Fill the NaNs with straight lines, and hold the first and last values. All NaN gives zeros."""
    known = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else np.zeros(len(values))


def integral(values: Floats, start: Floats, end: Floats) -> Floats:
    """Of one value a step, over seconds."""
    edges = np.arange(len(values) + 1) * STEP_SECONDS
    so_far = np.concatenate([[0], np.cumsum(values)]) * STEP_SECONDS
    return np.asarray(np.interp(end, edges, so_far) - np.interp(start, edges, so_far))
