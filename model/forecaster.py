"""A stored model, and the one path from a history to forecasts that the night and the backtest share."""

import json
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl
import safetensors.numpy

from model import baselines
from model.anchor import Habit
from model.errors import BadHistory
from model.forecast import Curves, Floats, Ints
from model.history import History
from model.intervals import Widths
from model.knowledge import Knowledge, learn_statistics
from model.limits import MAX_AGE_DAYS, RECENT_DAYS
from model.outlook import BIAS_DAYS, Outlook, curves_on, look
from model.timeline import Timeline, lay_out
from model.yields import Yields

__all__ = ["RECENT_DAYS", "Forecaster", "Issued", "forecast"]

FORMAT = 1
BASELINE_DAYS = 10


@dataclass(frozen=True)
class Forecaster:
    knowledge: Knowledge
    widths: Widths
    trained_on: date
    last_harvests: pl.DataFrame  # each variety's latest rolling means, for when none is recent
    method: str = "default"

    def to_bytes(self) -> bytes:
        """Safetensors: the arrays by name, and the rest as JSON in the one named `about`."""
        knowledge = self.knowledge
        parts: dict[str, dict[str, Any]] = {
            "habit": vars(knowledge.habit) if knowledge.habit else {},
            "yields": vars(knowledge.yields),
            "widths": vars(self.widths),
            "model": {
                "format": FORMAT,
                "method": self.method,
                "trained_on": self.trained_on.isoformat(),
                "last_harvests": self.last_harvests.rows(),
                "unit_cm": knowledge.unit_cm,
                "scaling": knowledge.scaling,
                "members": len(knowledge.members),
            },
            **{f"member{index}": weights for index, weights in enumerate(knowledge.members)},
        }
        flat = {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}
        arrays = {name: value.copy() for name, value in flat.items() if isinstance(value, np.ndarray)}
        about = json.dumps(
            {name: value for name, value in flat.items() if name not in arrays}, sort_keys=True
        )
        return safetensors.numpy.save(arrays | {"about": np.frombuffer(about.encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            arrays = safetensors.numpy.load(data)
            flat = json.loads(arrays.pop("about").tobytes()) | arrays
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise BadHistory("the stored model is damaged; pin another one, or train again") from error

        def part(prefix: str) -> dict[str, Any]:
            return {name.split("/")[1]: flat[name] for name in flat if name.startswith(f"{prefix}/")}

        model = part("model")
        if model.get("format") != FORMAT:
            raise BadHistory("the stored model is from a later release; upgrade Traycast")
        knowledge = Knowledge(
            Habit(**part("habit")) if part("habit") else None,
            Yields(**part("yields")),
            model["unit_cm"],
            model["scaling"],
            [part(f"member{index}") for index in range(model["members"])],
        )
        harvests = pl.DataFrame(model["last_harvests"], schema=baselines.HARVESTS, orient="row")
        trained_on = date.fromisoformat(model["trained_on"])
        return cls(knowledge, Widths(**part("widths")), trained_on, harvests, model["method"])


@dataclass(frozen=True)
class Issued:
    """A row of each for every growing planting."""

    plantings: pl.DataFrame
    curves: Curves
    baseline: Curves


def forecast(forecaster: Forecaster | None, history: History, *, as_of: date) -> Issued:
    """Forecast every planting growing at the end of `as_of`, from nothing later."""
    recent = lay_out(history, as_of, days_back=RECENT_DAYS)
    knowledge, widths = _what_is_known(forecaster, recent)
    timeline = recent.take(np.flatnonzero(recent.ended > recent.today - BIAS_DAYS))
    outlook, growing = look(timeline, knowledge), timeline.growing_on(timeline.today)
    curves = curves_on(outlook, timeline.today, growing, widths)

    harvests = baselines.fit_harvests(recent.take(np.flatnonzero(recent.harvested)))
    if forecaster:
        harvests = pl.concat([harvests, forecaster.last_harvests.join(harvests, "variety", "anti")])
    plantings, ages = timeline.plantings[growing], timeline.today - timeline.transplanted[growing]
    baseline = baselines.rolling(
        harvests, plantings["variety"], ages, today=timeline.today, window_days=BASELINE_DAYS
    )

    last_scan = timeline.last_scan[timeline.last_row[growing]]
    scanned_on = pl.Series(np.where(last_scan >= 0, timeline.day[last_scan], np.nan), nan_to_null=True)
    table = plantings.select("tray_id", "transplanted_on").with_columns(
        last_scan_on=scanned_on.cast(pl.Int32).cast(pl.Date), notes=_notes(outlook, growing, last_scan)
    )
    return Issued(table, curves, baseline)


def _what_is_known(forecaster: Forecaster | None, recent: Timeline) -> tuple[Knowledge, Widths]:
    """The model's knowledge, with the site's first scans or first weighed harvests if they came after it."""
    if forecaster is None:
        return learn_statistics(recent), Widths()
    knowledge, yields = forecaster.knowledge, forecaster.knowledge.yields
    if not yields.weighed.any():
        if (recent.mass_g > 0).any():
            named = recent.with_varieties(yields.varieties)
            knowledge = replace(knowledge, yields=learn_statistics(named).yields)
    elif not (yields.follows_height.any() or knowledge.members) and np.isfinite(recent.height_cm).any():
        return _with_first_scans(yields, recent), Widths()
    return knowledge, forecaster.widths


def _with_first_scans(stored: Yields, recent: Timeline) -> Knowledge:
    """The stored weights serve until the recent ones have heights, and include every variety that they do."""
    fresh, growing = learn_statistics(recent), recent.growing_on(recent.today)
    had, has = (each.weighed[recent.places_in(each.varieties)[growing]] for each in (stored, fresh.yields))
    if fresh.yields.follows_height.any() and has[had > 0].all():
        return fresh
    return replace(fresh, yields=stored)


def _notes(outlook: Outlook, growing: Ints, last_scan: Ints) -> pl.Series:
    knowledge, timeline = outlook.knowledge, outlook.timeline
    scans, weighs = knowledge.habit is not None, bool(knowledge.yields.weighed.any())
    harvests: Floats = knowledge.yields.weighed[outlook.variety[growing]]
    by_age = (scans and weighs) & ~knowledge.yields.follows_height[outlook.variety[growing]]
    forgotten = timeline.today - timeline.transplanted[growing] > MAX_AGE_DAYS
    reasons = {
        f"no forecast after {MAX_AGE_DAYS} days of growth; record its harvest or discard": forgotten,
        "no tray has been scanned yet, so height is unknown": not scans,
        "this planting has no scan yet, so its height is that of others of its age": scans & (last_scan < 0),
        "too little history to learn from, so this follows the scans so far": scans and not knowledge.members,
        "no harvest has been weighed yet, so mass is unknown": not weighs,
        "no harvest has shown how mass goes with height yet, so it is the variety's usual one": by_age,
        "the model has no mass of this variety yet, so it starts from the site's average": weighs
        & (harvests == 0),
    }
    applies = np.stack([np.broadcast_to(mask, len(growing)) for mask in reasons.values()], axis=1)
    notes = [[note for note, holds in zip(reasons, row, strict=True) if holds] for row in applies.tolist()]
    return pl.Series(notes, dtype=pl.List(pl.String))
