"""Trying another harvest date or cut height for a tray or a batch, and making it the plan."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.db.locks import Lock, hold
from app.errors import Invalid, NotFound
from app.forecasts.reading import MAX_LEAD_DAYS
from app.forecasts.schemas import Interval
from app.planning import queries
from app.planning.crops import curves_of, interval, leads, numbers, read_at, stale, total_kg
from app.planning.schemas import PlanChange, Reached, WhatIfSummary, WhatIfTray
from app.plantings.operations import correct_plantings
from app.plantings.queries import tray_history
from ingest.names import fold
from ingest.site import Site
from model.forecast import Band, Curves


@dataclass(frozen=True)
class Question:
    """A blank date or cut stays as planned. `height_cm` and `mass_g` ask when the mean tray gets there."""

    harvest_on: date | None = None
    cut_height_cm: float | None = None
    height_cm: float | None = None
    mass_g: float | None = None


@dataclass(frozen=True)
class WhatIf:
    """`trays` has the columns of `schemas.WhatIfTray`."""

    summary: WhatIfSummary
    trays: pl.DataFrame


def tray_what_if(db: Connection, tray_id: str, question: Question, *, today: date) -> WhatIf:
    crops = queries.growing_crops(db, today=today, tray_key=fold(tray_id))
    if crops.is_empty():
        tray_history(db, tray_id)  # says so if the tray is unknown
        raise NotFound(f'nothing is growing in tray "{tray_id}"; add its planting with POST /plantings')
    return _answer(crops, question, today)


def batch_what_if(
    db: Connection, variety: str, transplanted_on: date, question: Question, *, today: date
) -> WhatIf:
    """For those of the batch's trays that are still growing."""
    crops = queries.growing_crops(db, today=today, variety_key=fold(variety), transplanted_on=transplanted_on)
    if crops.is_empty():
        raise _no_batch(variety, transplanted_on)
    return _answer(crops, question, today)


def replan_batch(
    db: Connection, variety: str, transplanted_on: date, change: PlanChange, *, site: Site
) -> int:
    """Change the plan of the batch's trays that have not ended, and say how many. None clears a field."""
    if not change:
        raise Invalid("nothing to change; give planned_harvest_on, cut_height_cm or both")
    hold(db, Lock.RECORDS)  # or a tray cut meanwhile would have its harvest's cut height replaced
    trays = queries.batch_plantings(
        db, today=site.today(), variety_key=fold(variety), transplanted_on=transplanted_on
    )
    if not trays:
        raise _no_batch(variety, transplanted_on)
    correct_plantings(db, [(tray, transplanted_on) for tray in trays], change, site=site)
    return len(trays)


def _no_batch(variety: str, transplanted_on: date) -> NotFound:
    return NotFound(f'no "{variety}" transplanted on {transplanted_on} is growing; GET /trays lists what is')


def _answer(planned: pl.DataFrame, question: Question, today: date) -> WhatIf:
    start: date = planned["transplanted_on"][0]
    if question.harvest_on and question.harvest_on <= start:
        raise Invalid(f"the harvest must be after the transplant, {start}")
    curves = curves_of(planned)
    tried = planned.with_columns(
        planned_harvest_on="harvest_on",
        planned_cut_height_cm="cut_height_cm",
        harvest_on=pl.coalesce(pl.lit(question.harvest_on, pl.Date), "harvest_on"),
        cut_height_cm=pl.coalesce(pl.lit(question.cut_height_cm, pl.Float64), "cut_height_cm"),
    )
    _, planned_mass = read_at(planned, curves, pl.col("harvest_on"))
    height, mass = read_at(tried, curves, pl.col("harvest_on"))
    trays = tried.with_columns(
        planned_mass_g=interval(planned_mass, 1), height_cm=interval(height, 2), mass_g=interval(mass, 1)
    )
    before, after = _total(planned, curves, planned_mass), _total(tried, curves, mass)
    same_trays = np.array_equal(np.isnan(planned_mass.value), np.isnan(mass.value))
    reaches_height, reaches_mass = _reached(tried, curves, question)
    summary: WhatIfSummary = {
        "variety": planned["variety"][0],
        "transplanted_on": start,
        "trays": trays.height,
        "trays_without_forecast": trays["mass_g"].null_count(),
        "planned_mass_kg": before,
        "mass_kg": after,
        "change_kg": round(after["value"] - before["value"], 3) if before and after and same_trays else None,
        "height_cm": trays.select(pl.col("height_cm").struct.field("value").mean().round(2)).item(),
        "reaches_height": reaches_height,
        "reaches_mass": reaches_mass,
        "notes": _notes(trays, today),
    }
    return WhatIf(summary, trays.select(list(WhatIfTray.model_fields)))


def _total(crops: pl.DataFrame, curves: Curves, mass: Band) -> Interval | None:
    if np.isnan(mass.value).all():
        return None
    if crops.height == 1:  # exactly the tray's own interval, which is not symmetric
        band = Band(*(part / 1000 for part in mass))
    else:
        band = total_kg(crops, curves, pl.col("harvest_on"), np.zeros(crops.height, int), 1).band()
    value, low, high = (round(float(part[0]), 3) for part in band)
    return {"value": value, "low": low, "high": high}


def _reached(
    crops: pl.DataFrame, curves: Curves, question: Question
) -> tuple[Reached | None, Reached | None]:
    """When the mean of the trays gets to the height and to the mass. None if not asked, or not known."""
    oldest = crops["as_of"].min()
    if not isinstance(oldest, date) or (question.height_cm is None and question.mass_g is None):
        return None, None
    start = max(crops["transplanted_on"][0], oldest - timedelta(days=MAX_LEAD_DAYS))
    days = np.arange((oldest - start).days + MAX_LEAD_DAYS + 1)
    lead = np.nan_to_num(leads(crops, pl.lit(start)))[:, None] + days
    height, mass = curves.at(lead, numbers(crops, pl.col("cut_height_cm")))
    return _first_days(height, question.height_cm, start), _first_days(mass, question.mass_g, start)


def _first_days(band: Band, target: float | None, start: date) -> Reached | None:
    known = ~np.isnan(band.value).all(axis=1)
    if target is None or not known.any():
        return None
    there = (np.flatnonzero(part[known].mean(axis=0) >= target) for part in band)
    on, latest, earliest = (start + timedelta(days=int(days[0])) if len(days) else None for days in there)
    return {"on": on, "earliest": earliest, "latest": latest}


def _notes(trays: pl.DataFrame, today: date) -> list[str]:
    forecast, dated = pl.col("as_of").is_not_null(), pl.col("harvest_on").is_not_null()
    in_reach = pl.col("height_cm").is_not_null()
    reasons = {
        "no forecast yet; wait for the night's run": ~forecast,
        "no harvest date; give one": ~dated,
        f"no forecast for that date; one needs scans, and reaches {MAX_LEAD_DAYS} days": (
            forecast & dated & ~in_reach & pl.col("mass_g").is_null()
        ),
        "no mass until a harvest has been weighed": in_reach & pl.col("mass_g").is_null(),
        "that date has passed; record the harvest, or plan a later one": pl.col("harvest_on") < today,
        "the tray's next planting starts before that date; move it too": (
            pl.col("replaced_on") < pl.col("harvest_on")
        ),
        "a stale forecast": stale(trays, today=today),
    }
    counts = trays.select(**{reason: which.sum() for reason, which in reasons.items()}).row(0, named=True)
    return [f"{count} of {trays.height}: {reason}" for reason, count in counts.items() if count]
