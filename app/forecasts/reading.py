"""A stored forecast, read at the dates and the cut height that a planner asks for."""

from datetime import date, timedelta
from math import isnan, nan

import numpy as np
from sqlalchemy import Connection

from app.errors import Invalid, NotFound
from app.forecasts import queries
from app.forecasts.queries import Outlook
from app.forecasts.schemas import Forecast, Interval, Point
from app.plantings.queries import tray_history
from ingest.names import fold
from model.forecast import LEADS, Band, Curves
from model.limits import MAX_AGE_DAYS

LEAD_DAYS = 5
TRAJECTORY_DAYS = 14
MAX_LEAD_DAYS = int(LEADS[-1])
_STALE_SCAN_DAYS = 2


def is_stale(*, as_of: date, last_scan_on: date | None, today: date) -> bool:
    return (today - as_of).days > 1 or last_scan_on is None or (as_of - last_scan_on).days > _STALE_SCAN_DAYS


def tray_forecast(
    db: Connection,
    tray_id: str,
    *,
    today: date,
    as_of: date | None = None,
    on: date | None = None,
    cut_height_cm: float | None = None,
) -> Forecast:
    day = min(as_of or today, today)
    found = queries.find_outlook(db, fold(tray_id), day)
    if found is None or found.curve is None or (found.ended_on and found.ended_on <= day):
        raise _no_forecast(db, tray_id, found, day)
    lead = (on - found.as_of).days if on else LEAD_DAYS
    if on and (on < found.transplanted_on or lead > MAX_LEAD_DAYS):
        last = found.as_of + timedelta(days=MAX_LEAD_DAYS)
        raise Invalid(f"on must be from the transplant, {found.transplanted_on}, to {last}")

    notes = [*found.notes, *_plan_notes(found, day, cut_is_given=cut_height_cm is not None)]
    harvest_lead = (found.harvest_on - found.as_of).days if found.harvest_on else None
    if harvest_lead is not None and harvest_lead > MAX_LEAD_DAYS:
        notes.append(f"the planned harvest, {found.harvest_on}, is too far ahead to forecast")
        harvest_lead = None
    cut = found.cut_height_cm if cut_height_cm is None else cut_height_cm
    leads = [lead, harvest_lead or 0, *range(1, max(TRAJECTORY_DAYS, lead, harvest_lead or 0) + 1)]
    curves = Curves.from_bytes([found.curve])
    heights, masses = curves.at(np.array([leads]), np.array([nan if cut is None else cut]))
    start = found.as_of.toordinal()
    asked, harvest, *trajectory = [
        Point(date=date.fromordinal(start + each), height_cm=height, mass_g=mass)
        for each, height, mass in zip(leads, _intervals(heights, 2), _intervals(masses, 1), strict=True)
    ]
    return {
        "tray_id": found.tray_id,
        "variety": found.variety,
        "transplanted_on": found.transplanted_on,
        "as_of": found.as_of,
        "date": asked["date"],
        "cut_height_cm": cut,
        "height_cm": asked["height_cm"],
        "mass_g": asked["mass_g"],
        "harvest": None if harvest_lead is None else harvest,
        "growth": {
            "lag_days": _known(curves.lag_days[0]),
            "rate_cm_per_day": _known(curves.rate_cm_per_day[0]),
        },
        "trajectory": trajectory,
        "last_scan_on": found.last_scan_on,
        "stale": is_stale(as_of=found.as_of, last_scan_on=found.last_scan_on, today=today),
        "model": {"method": found.method, "version": found.model_version},
        "notes": notes,
    }


def _intervals(band: Band, decimals: int) -> list[Interval | None]:
    values, lows, highs = np.concatenate(band, dtype=float).round(decimals).tolist()
    return [
        None if isnan(value) else {"value": value, "low": low, "high": high}
        for value, low, high in zip(values, lows, highs, strict=True)
    ]


def _known(number: float) -> float | None:
    return None if isnan(number) else round(float(number), 2)


def _plan_notes(found: Outlook, day: date, *, cut_is_given: bool) -> list[str]:
    sources = {False: "the variety's setting", True: "the variety's recent median"}
    notes = []
    if found.harvest_on is None:
        notes.append("no harvest date is planned; set planned_harvest_on, or the variety's days_to_harvest")
    elif found.harvest_on_is_median is not None:
        notes.append(f"no harvest date is planned, so it follows {sources[found.harvest_on_is_median]}")
    if found.harvest_on and found.harvest_on < day:
        notes.append(f"the harvest was due on {found.harvest_on}; record it, or plan a later date")
    if cut_is_given or found.cut_height_is_median is None:
        return notes
    if found.cut_height_cm is None:
        return [*notes, "no cut height is set, so the mass is for a cut like the site's earlier ones"]
    return [*notes, f"no cut height is set, so it follows {sources[found.cut_height_is_median]}"]


def _no_forecast(db: Connection, tray_id: str, found: Outlook | None, day: date) -> NotFound:
    if found is None:
        first = tray_history(db, tray_id)[0].transplanted_on
        return NotFound(f'tray "{tray_id}" is empty on {day}; its first planting starts on {first}')
    crop = f'the planting of {found.transplanted_on} in tray "{found.tray_id}"'
    if found.ended_on and found.ended_on <= day:
        ending = "harvested" if found.harvested_on else "discarded"
        return NotFound(
            f"{crop} was {ending} on {found.ended_on}; add the next with POST /plantings, "
            "or ask with an earlier ?as_of="
        )
    if (day - found.transplanted_on).days > MAX_AGE_DAYS:
        return NotFound(f"{crop} is over a year old, and has no forecast; record its harvest or discard")
    return NotFound(
        f"{crop} has no forecast yet; wait for the night's run, or run `traycast nightly --as-of {day}`"
    )
