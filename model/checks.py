"""A model's forecasts against what happened after a date, for calibrating and judging it."""

import numpy as np
import polars as pl

from model.intervals import CHECKED_LEADS, UNIT
from model.knowledge import Knowledge
from model.outlook import BIAS_DAYS, curves_on, look
from model.timeline import Timeline

_MAX_DAYS = 120
_MAX_PLANTINGS = 12_000


def check(timeline: Timeline, knowledge: Knowledge, *, after: int) -> pl.DataFrame:
    """A row for each planting, lead and day later than `after` on which it was scanned or weighed.

    The `_z` columns are errors in units of the forecast's own doubt.
    """
    first = after + 1 - CHECKED_LEADS[-1]
    timeline = timeline.take(np.flatnonzero(timeline.ended > first - BIAS_DAYS)).thinned(_MAX_PLANTINGS)
    outlook = look(timeline, knowledge)
    told = np.isfinite(timeline.height_cm)
    told[timeline.last_row[timeline.harvested]] = True
    days = np.unique(np.unique(timeline.day[told & (timeline.day > after)])[:, None] - CHECKED_LEADS)
    # A lost crop's 0 g is endlessly far from any forecast by ratio, and would stretch every interval.
    weights = np.where(timeline.mass_g > 0, timeline.mass_g, np.nan)
    # So would a first guess at a variety never weighed, which has a wider interval of its own.
    familiar = knowledge.yields.weighed[outlook.variety] > 0
    parts = []
    for day in [after, *days[days != after][:_MAX_DAYS]]:
        plantings = timeline.growing_on(day)
        height, mass = curves_on(outlook, day, plantings, UNIT).at(
            np.broadcast_to(CHECKED_LEADS, (len(plantings), len(CHECKED_LEADS))),
            np.full(len(plantings), np.nan),
        )
        target = day + CHECKED_LEADS
        scan = timeline.scans_ahead(timeline.row_on(plantings, day), CHECKED_LEADS)
        harvest = timeline.harvested[plantings, None] & (timeline.ended[plantings, None] == target)
        weight = np.where(harvest, weights[plantings, None], np.nan)
        expected = np.maximum(mass.value, 1e-6)
        width = np.log(np.maximum(mass.high / expected, 1.001))
        columns = {
            "day": target,
            "lead": CHECKED_LEADS,
            "variety": timeline.variety[plantings, None],
            "harvest": harvest,
            "height_cm": height.value,
            "height_error_cm": height.value - scan,
            "height_z": (height.value - scan) / (height.high - height.value),
            "mass_g": mass.value,
            "mass_error_g": mass.value - weight,
            "mass_width": width,
            "mass_z": np.where(familiar[plantings, None], np.log(expected / weight) / width, np.nan),
        }
        kept = (target > after) & (np.isfinite(scan) | harvest)
        parts.append(
            pl.DataFrame({name: np.broadcast_to(v, kept.shape)[kept] for name, v in columns.items()})
        )
    return pl.concat(parts).fill_nan(None)
