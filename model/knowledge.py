"""What a model knows of a site, and how the network's outputs become heights and masses."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from model.anchor import Habit, extrapolate, follow, learn_habit
from model.forecast import AHEAD, Floats, Numbers
from model.timeline import Timeline
from model.yields import Yields, learn_yields

KNOTS = 12  # the network corrects the first so many of AHEAD, and its last correction holds after
OUTPUTS = 2 * KNOTS + 2
Weights = dict[str, Floats]

# How an error grows with the lead, before anything is learnt.
USUAL_DOUBT = np.sqrt(0.3 + (AHEAD / 5) ** 1.5 * 0.7).astype(np.float32)


@dataclass(frozen=True)
class Knowledge:
    habit: Habit | None  # None where nothing was ever scanned
    yields: Yields
    unit_cm: float = 1.0  # the anchor's usual error five days ahead, on a grown crop
    scaling: Floats = field(default_factory=lambda: np.zeros((2, 0), np.float32))
    members: list[Weights] = field(default_factory=list)


class Corrections(NamedTuple):
    """The network's outputs, as arrays or tensors."""

    height: Any  # in units of `unit_cm`, at the first KNOTS of AHEAD
    density: Any
    ripening: Any  # how density changes with the age at harvest
    log_doubt: Any

    @classmethod
    def split(cls, outputs: Any) -> "Corrections":
        return cls(
            outputs[..., :KNOTS], outputs[..., KNOTS], outputs[..., KNOTS + 1], outputs[..., KNOTS + 2 :]
        )


def log_density(density: Numbers, ripening: Numbers, relative_age: Numbers) -> Numbers:
    """The correction to the logarithm of mass, at an age relative to the variety's usual harvest."""
    correction: Numbers = 0.15 * density + 0.5 * ripening * (relative_age - 1).clip(-0.3, 0.3)
    return correction


def learn_statistics(timeline: Timeline) -> Knowledge:
    """All that needs no network."""
    habit = learn_habit(timeline)
    if habit is None:
        return Knowledge(None, learn_yields(timeline, timeline.height_cm, oldest_age=0))
    track = follow(timeline, habit)
    rows, leads = np.flatnonzero(timeline.last_scan >= 0), np.array([3, 4, 5, 6, 7])
    rows = rows[:: 1 + len(rows) // 50_000]
    errors = extrapolate(habit, track, timeline.age, rows, leads) - timeline.scans_ahead(rows, leads)
    errors = (np.abs(errors) / habit.size(track.level_cm[rows])[:, None]).ravel()
    errors = errors[np.isfinite(errors)]
    # Until there are errors to go by, the forecast may be off by about half of five days' growth.
    prior, measured = 2 * habit.pace_cm + habit.noise_cm, 1.2 * np.median(errors) if len(errors) else 0
    unit = (len(errors) * measured + 50 * prior) / (len(errors) + 50)
    yields = learn_yields(timeline, track.level_cm, oldest_age=habit.oldest_age)
    return Knowledge(habit, yields, max(float(unit), 0.005 * habit.scale_cm))
