"""Recording a harvest or a discard, and undoing either."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta

import polars as pl
from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter
from sqlalchemy import Connection
from typing_extensions import TypedDict

from app.errors import Conflict, Invalid, NotFound
from app.fields import Date, Name
from app.planning.plan import harvest_plan
from app.plantings.harvests import add_harvests, delete_harvest
from app.plantings.operations import correct_plantings
from app.plantings.queries import tray_history
from app.plantings.schemas import NewHarvest
from app.resending import Policy
from app.store import Store
from app.web.access import Served
from app.web.pages import queries
from app.web.pages.forms import Posted, parse
from app.web.pages.links import link
from app.web.pages.rendering import done, render
from app.web.pages.visitors import SignedIn
from app.web.pages.wording import day, number, plain
from ingest.names import fold
from ingest.site import Site

router = APIRouter()

_ROWS_SHOWN = 25
_RECENT = timedelta(days=14)
_TOO_YOUNG_TO_CUT = timedelta(days=5)


class _Discard(TypedDict):
    tray_id: Name
    discarded_on: Date


_harvest, _discard = TypeAdapter(NewHarvest), TypeAdapter(_Discard)


@router.get("/record")
def show(
    request: Request, store: Served, _visitor: SignedIn, tray: Name | None = None, on: Date | None = None
) -> Response:
    return _page(request, store, tray=tray, on=on)


@router.post("/record")
def submit(request: Request, store: Served, visitor: SignedIn, form: Posted) -> Response:
    action = form.typed.get("action", "")
    if action not in _ACTIONS:
        raise Invalid("this form is out of date; reload its page")
    # What is undone is mostly entered again, and must then go to the same crop.
    again = {
        "tray": form.typed.get("tray_id"),
        "on": form.typed.get("harvested_on") or form.typed.get("discarded_on"),
    }
    back = link("record", **again) if action.startswith("undo") else link("record")
    try:
        with store.engine.begin() as db:
            return done(db, visitor, _ACTIONS[action](db, form.typed, store.site), back)
    except (Conflict, Invalid, NotFound) as error:
        return _page(request, store, status=error.status, typed=form.typed, error=plain(error))


def _record_harvest(db: Connection, typed: Mapping[str, str], site: Site) -> str:
    harvest = parse(_harvest, typed, "tray_id", "harvested_on", "harvest_mass_g", "cut_height_cm", "regrows")
    # A weight may be added to a harvest that was recorded without one.
    try:
        add_harvests(db, [harvest], Policy.FILL_BLANKS, site=site)
    except Conflict as error:
        raise Conflict(str(error).replace(Policy.FILL_BLANKS.value, Policy.SAME.value)) from None
    tray_id, on = harvest["tray_id"], harvest["harvested_on"]
    *earlier, cut = (each for each in tray_history(db, tray_id) if each.transplanted_on < on)
    # The form offers today's date, which for a crop that is recorded late would end the seedlings after it.
    left_open = earlier and not (earlier[-1].harvested_on or earlier[-1].discarded_on)
    if left_open and on - cut.transplanted_on <= _TOO_YOUNG_TO_CUT:
        raise Conflict(
            f'tray "{tray_id}" was replanted on {cut.transplanted_on}, and the crop before has no harvest; '
            "to record that one, give that date or an earlier one"
        )
    mass_g = harvest.get("harvest_mass_g")
    weight = "not weighed" if mass_g is None else f"{number(mass_g, 0 if mass_g.is_integer() else 1)} g"
    crop = f"tray {tray_id}, transplanted {day(cut.transplanted_on)}"
    return f"Recorded the harvest of {crop}, on {day(on)}: {weight}."


def _record_discard(db: Connection, typed: Mapping[str, str], site: Site) -> str:
    discard = parse(_discard, typed, "tray_id", "discarded_on")
    tray_id, on = discard["tray_id"], discard["discarded_on"]
    begun = [planting for planting in tray_history(db, tray_id) if planting.transplanted_on <= on]
    if not begun:
        raise Invalid(f'tray "{tray_id}" had nothing planted by {on}; check the tray and the date')
    planting = begun[-1]
    # On a turnover day, the crop that was thrown out is the outgoing one, unless its end is recorded.
    if planting.transplanted_on == on and begun[1:] and not begun[-2].harvested_on:
        planting = begun[-2] if begun[-2].discarded_on in (None, on) else planting
    if planting.discarded_on not in (None, on):
        raise Conflict(f'tray "{tray_id}" was already discarded on {planting.discarded_on}; undo that first')
    correct_plantings(db, [(tray_id, planting.transplanted_on)], {"discarded_on": on}, site=site)
    return (
        f"Recorded the discard of tray {tray_id}, transplanted {day(planting.transplanted_on)}, on {day(on)}."
    )


def _undo_harvest(db: Connection, typed: Mapping[str, str], site: Site) -> str:
    harvest = parse(_harvest, typed, "tray_id", "harvested_on")
    delete_harvest(db, harvest["tray_id"], harvest["harvested_on"], site=site)
    return f"Undid the harvest of tray {harvest['tray_id']}."


def _undo_discard(db: Connection, typed: Mapping[str, str], site: Site) -> str:
    discard = parse(_discard, typed, "tray_id", "discarded_on")
    tray_id, on = discard["tray_id"], discard["discarded_on"]
    chosen = [
        (tray_id, each.transplanted_on) for each in tray_history(db, tray_id) if each.discarded_on == on
    ]
    correct_plantings(db, chosen[-1:], {"discarded_on": None}, site=site)
    return f"Undid the discard of tray {tray_id}."


_ACTIONS: dict[str, Callable[[Connection, Mapping[str, str], Site], str]] = {
    "harvest": _record_harvest,
    "discard": _record_discard,
    "undo-harvest": _undo_harvest,
    "undo-discard": _undo_discard,
}


def _page(
    request: Request,
    store: Store,
    *,
    tray: str | None = None,
    on: date | None = None,
    status: int = 200,
    typed: Mapping[str, str] | None = None,
    error: str | None = None,
) -> Response:
    today = store.site.today()
    with store.snapshot() as db:
        trays = harvest_plan(db, site=store.site, first=today, last=today).trays
        endings = queries.latest_endings(
            db, since=today - _RECENT, tray_key=tray and fold(tray), limit=_ROWS_SHOWN
        )
    due = trays.filter(~pl.col("state").is_in(["cut", "undated"])).sort("harvest_on", maintain_order=True)
    return render(
        request,
        "record.html",
        status=status,
        typed=typed or {},
        error=error,
        tray=tray,
        on=on,
        due=due.head(_ROWS_SHOWN).to_dicts(),
        due_count=due.height,
        endings=endings,
    )
