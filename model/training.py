"""Training a model, split by date: learn, calibrate on later days, face the current model, learn the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from model import baselines
from model.checks import check
from model.forecaster import BASELINE_DAYS, Forecaster
from model.history import History
from model.intervals import calibrate
from model.knowledge import Knowledge, learn_statistics
from model.limits import MAX_PLANTINGS, TRAINING_DAYS
from model.timeline import Timeline, day_date, day_number, lay_out

__all__ = ["MAX_PLANTINGS", "TRAINING_DAYS", "Trained", "train"]

_HELD_OUT_DAYS = 35
_NETWORK_SCANS = 300  # with fewer, the anchor alone does as well
_JUDGED_HARVESTS = 30
_SANE = 1.5  # times the anchor's error


@dataclass(frozen=True)
class Trained:
    """`scores` are mean absolute errors about five days ahead, on days not yet learnt from."""

    forecaster: Forecaster
    accepted: bool
    scores: dict[str, float]
    reason: str


def train(
    history: History,
    *,
    as_of: date,
    current: Forecaster | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Trained | None:
    """Train on what was known at the end of `as_of`. None where there is too little to learn from."""

    def known_on(day: int) -> Timeline:
        return lay_out(history, day_date(day), days_back=TRAINING_DAYS, at_most=MAX_PLANTINGS)

    timeline = known_on(day_number(as_of))
    if not (timeline.mass_g > 0).any() and not _can_teach(timeline):
        return None
    if current and current.trained_on > as_of:
        current = None
    split = _split(timeline)
    progress(f"learning from the days up to {day_date(split)}")
    earlier = known_on(split)
    statistics = learn_statistics(earlier)
    candidate = _teach(earlier, statistics, start=None, effort=0.35)

    progress("calibrating the intervals on the days after")
    errors = check(timeline, candidate, after=split)
    anchor_errors = check(timeline, statistics, after=split)
    scores = _scores(errors) | _scores(anchor_errors, "anchor_")
    sane = _ratio(scores, "anchor_") <= _SANE
    reason = "it passed the sanity check on later days; too few new harvests to compare it with another model"

    if current and _harvests_after(timeline, day_number(current.trained_on)) >= _JUDGED_HARVESTS:
        progress("comparing it with the current model")
        since = max(split, day_number(current.trained_on))
        if since > split:
            caught_up = known_on(since)
            candidate = _teach(caught_up, learn_statistics(caught_up), start=candidate, effort=0.25)
        scores |= _scores(check(timeline, candidate, after=since).filter("harvest"), "new_")
        served = check(timeline, current.knowledge, after=since)
        scores |= _scores(served.filter("harvest"), "current_")
        errors = _as_served(errors, served.filter(pl.col("day") - pl.col("lead") >= since))
        if _ratio(scores, "current_", "new_") <= 1:
            reason = "it did no worse than the current model on recent harvests"
        else:
            candidate, sane = current.knowledge, True
            reason = (
                "the current model did better on recent harvests, so this is that one, brought up to date"
            )

    progress(f"learning from the days up to {as_of}")
    knowledge, widths = learn_statistics(timeline), calibrate(errors, current.widths if current else None)
    if sane:
        knowledge = _teach(timeline, knowledge, start=candidate, effort=0.65 if candidate.members else 1)
        sane = all(np.isfinite(values).all() for member in knowledge.members for values in member.values())
    if not sane:
        knowledge, widths = replace(knowledge, members=[]), calibrate(anchor_errors, None)
        reason = "its network failed the sanity check on later days, so it only follows the scans"
    harvests = baselines.fit_harvests(timeline)
    means = baselines.latest_means(harvests, today=timeline.today, window_days=BASELINE_DAYS)
    return Trained(Forecaster(knowledge, widths, as_of, means), sane or current is None, scores, reason)


def _can_teach(timeline: Timeline) -> bool:
    """Whether enough scans have an earlier one five days or more before them."""
    followed = (timeline.age >= 5) & (timeline.last_scan[timeline.earlier(5)] >= 0)
    return bool((followed & np.isfinite(timeline.height_cm)).sum() >= _NETWORK_SCANS)


def _teach(timeline: Timeline, statistics: Knowledge, *, start: Knowledge | None, effort: float) -> Knowledge:
    if not _can_teach(timeline):
        return statistics
    from model.fitting import fit  # torch takes seconds to load

    return fit(timeline, statistics, start=start, effort=effort)


def _split(timeline: Timeline) -> int:
    """The last day learnt from at first: before the latest third of the harvests, or five weeks of them."""
    days = np.sort(timeline.ended[timeline.harvested])
    if not len(days) or days[0] == days[-1]:
        scanned = timeline.day[np.isfinite(timeline.height_cm)]
        days = np.sort(scanned) if len(scanned) else days
    return int(max(days[len(days) * 2 // 3] - 1, days[-1] - _HELD_OUT_DAYS, days[0]))


def _harvests_after(timeline: Timeline, day: int) -> int:
    return int((timeline.harvested & (timeline.ended > day)).sum())


def _as_served(errors: pl.DataFrame, served: pl.DataFrame) -> pl.DataFrame:
    """At each lead with enough harvests, a finished model's errors, which a half-taught one overstates."""
    served = served.filter(pl.col("harvest").sum().over("lead") >= _JUDGED_HARVESTS)
    return pl.concat([served, errors.join(served, "lead", "anti", maintain_order="left")])


def _scores(errors: pl.DataFrame, prefix: str = "") -> dict[str, float]:
    near = errors.filter(pl.col("lead").is_in([3, 5, 7]))
    means = near.select(
        height_mae_cm=pl.col("height_error_cm").abs().mean(), mass_mae_g=pl.col("mass_error_g").abs().mean()
    )
    return {prefix + name: value for name, value in means.row(0, named=True).items() if value is not None}


def _ratio(scores: dict[str, float], other: str, own: str = "") -> float:
    """The mean of the ratios of height error and of mass error, or 1 with nothing to compare."""
    names = [
        name for name in ("height_mae_cm", "mass_mae_g") if own + name in scores and other + name in scores
    ]
    return float(np.mean([scores[own + name] / max(scores[other + name], 1e-3) for name in names] or [1]))
