"""Trying another harvest date or cut height for a tray or a batch, and saving it as the plan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from app.alerts.alert import counted
from app.errors import Invalid
from app.fields import CutHeightCm, Date, Name
from app.planning.schemas import PlanChange
from app.planning.trays import growing_trays
from app.planning.what_if import Question, WhatIf, batch_what_if, replan_batch
from app.plantings.operations import correct_plantings
from app.web.access import Served
from app.web.pages.forms import Posted, parse
from app.web.pages.links import link
from app.web.pages.lists import Offset, screenful
from app.web.pages.rendering import done, render
from app.web.pages.visitors import SignedIn
from app.web.pages.wording import day, plain

router = APIRouter()


class _Asked(TypedDict, total=False):
    harvest_on: Date
    cut_height_cm: CutHeightCm
    height_cm: Annotated[float, Field(gt=0, le=1e6)]
    mass_g: Annotated[float, Field(gt=0, le=1e6)]


class _Planting(TypedDict):
    tray_id: Name
    transplanted_on: Date


class _Batch(TypedDict):
    variety: Name
    transplanted_on: Date


_asked, _change = TypeAdapter(_Asked), TypeAdapter(PlanChange)
_planting, _batch = TypeAdapter(_Planting), TypeAdapter(_Batch)


@dataclass(frozen=True)
class Trial:
    """`shown` fills the form, and `change` is what differs from the plan: only that is saved."""

    question: Question
    answer: WhatIf
    shown: dict[str, object]
    change: dict[str, object]
    error: str | None


def try_out(request: Request, ask: Callable[[Question], WhatIf]) -> Trial:
    """The question in the page's address. One that cannot be asked leaves the plan's own figures."""
    error = None
    try:
        question = Question(**parse(_asked, request.query_params, *_Asked.__annotations__))
        answer = ask(question)
    except Invalid as refusal:
        question, answer, error = Question(), ask(Question()), plain(refusal)
    shown: dict[str, object] = {}
    change: dict[str, object] = {}
    for name, stored_as in (("harvest_on", "planned_harvest_on"), ("cut_height_cm", "cut_height_cm")):
        planned, tried = answer.trays[f"planned_{name}"].unique().to_list(), getattr(question, name)
        if len(planned) == 1 and planned[0] is not None:
            shown[name] = planned[0]
        if tried is not None and planned != [tried]:
            change[stored_as] = tried
    return Trial(question, answer, shown | dict(request.query_params), change, error)


@router.get("/batch")
def show_batch(
    request: Request,
    store: Served,
    _visitor: SignedIn,
    variety: Name,
    transplanted_on: Date,
    offset: Offset = 0,
) -> Response:
    today = store.site.today()
    with store.snapshot() as db:
        trial = try_out(
            request, lambda asked: batch_what_if(db, variety, transplanted_on, asked, today=today)
        )
        trays = growing_trays(db, site=store.site, variety=variety, transplanted_on=transplanted_on)
    return render(request, "batch.html", trial=trial, trays=screenful(request, trays, offset))


@router.post("/replan")
def replan(store: Served, visitor: SignedIn, form: Posted) -> Response:
    change = parse(_change, form.typed, *PlanChange.__annotations__)
    if not change:
        raise Invalid("nothing to change; give a harvest date or a cut height")
    with store.engine.begin() as db:
        if "tray_id" in form.typed:
            planting = parse(_planting, form.typed, "tray_id", "transplanted_on")
            chosen = [(planting["tray_id"], planting["transplanted_on"])]
            correct_plantings(db, chosen, change, site=store.site)
            what, back = f"tray {planting['tray_id']}", link("tray", id=planting["tray_id"])
        else:
            batch = parse(_batch, form.typed, "variety", "transplanted_on")
            count = replan_batch(db, batch["variety"], batch["transplanted_on"], change, site=store.site)
            what, back = counted(count, "tray"), link("batch", **batch)
        on = f" on {day(change['planned_harvest_on'])}" if "planned_harvest_on" in change else ""
        at = f" at {change['cut_height_cm']:g} cm" if "cut_height_cm" in change else ""
        return done(db, visitor, f"The plan now cuts {what}{on}{at}.", back)
