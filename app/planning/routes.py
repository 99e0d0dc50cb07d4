from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic_core import to_json

from app.fields import Date, Name, UrlCutHeightCm
from app.planning import schemas, what_if
from app.planning.accuracy import accuracy
from app.planning.plan import Plan, harvest_plan
from app.planning.trays import earlier_forecasts, growing_trays
from app.planning.what_if import Question, WhatIf
from app.web.access import PLANNER, Served
from app.web.bodies import Body, JsonBody
from app.web.lists import Listing, Page, WholeList, listed

router = APIRouter(tags=["planning"], dependencies=PLANNER)

From = Annotated[Date | None, Query(alias="from")]
Target = Annotated[float | None, Query(gt=0, le=1e6, description="Asks when the mean tray gets there")]
_change = JsonBody(schemas.PlanChange)


def _plan(
    store: Served,
    first: From = None,
    to: Date | None = None,
    as_of: Date | None = None,
    variety: Name | None = None,
) -> Plan:
    with store.snapshot() as db:
        return harvest_plan(db, site=store.site, first=first, last=to, as_of=as_of, variety=variety)


AskedPlan = Annotated[Plan, Depends(_plan)]


@router.get("/plan", responses=listed(schemas.PlanRow))
def get_plan(plan: AskedPlan, whole: WholeList) -> Response:
    """Kilograms by harvest day and variety against the orders, by default for two weeks from today."""
    return whole.answer(plan.rows)


@router.get("/plan/trays", responses=listed(schemas.PlanTray))
def get_plan_trays(plan: AskedPlan, page: Page) -> Response:
    """The trays behind the same plan's rows."""
    return page.answer(plan.trays.slice(page.offset, page.fetch))


@router.get("/trays", responses=listed(schemas.Tray))
def list_trays(
    store: Served,
    page: Page,
    variety: Name | None = None,
    transplanted_on: Date | None = None,
    harvest_on: Date | None = None,
    zone: Name | None = None,
    state: schemas.GrowingState | None = None,
    lagging: bool | None = None,
) -> Response:
    """The trays that are growing, each with its place, its latest height and its forecast harvest."""
    with store.snapshot() as db:
        trays = growing_trays(
            db,
            site=store.site,
            variety=variety,
            transplanted_on=transplanted_on,
            harvest_on=harvest_on,
            zone=zone,
            in_state=state,
            lagging=lagging,
        )
    return page.answer(trays.slice(page.offset, page.fetch))


@router.get("/trays/{tray_id:path}/forecasts", responses=listed(schemas.EarlierForecast))
def list_earlier_forecasts(
    store: Served,
    whole: WholeList,
    tray_id: Name,
    transplanted_on: Date | None = None,
    on: Date | None = None,
) -> Response:
    """What each night said of the harvest, or of the date `on`."""
    with store.snapshot() as db:
        rows = earlier_forecasts(
            db, tray_id, today=store.site.today(), transplanted_on=transplanted_on, on=on
        )
    return whole.answer(rows)


async def _question(
    on: Date | None = None,
    cut_height_cm: UrlCutHeightCm | None = None,
    height_cm: Target = None,
    mass_g: Target = None,
) -> Question:
    return Question(on, cut_height_cm, height_cm, mass_g)


Asked = Annotated[Question, Depends(_question)]


@router.get("/trays/{tray_id:path}/what-if", response_model=schemas.WhatIfAnswer)
def get_tray_what_if(store: Served, request: Request, tray_id: Name, question: Asked) -> Response:
    """The harvest `on` another date or at another cut height, beside the plan. Nothing is changed."""
    with store.snapshot() as db:
        return _what_if(request, what_if.tray_what_if(db, tray_id, question, today=store.site.today()))


@router.get("/batches/{variety:path}/{transplanted_on}/what-if", response_model=schemas.WhatIfAnswer)
def get_batch_what_if(
    store: Served, request: Request, variety: Name, transplanted_on: Date, question: Asked
) -> Response:
    """The same for all of a batch's growing trays."""
    with store.snapshot() as db:
        answer = what_if.batch_what_if(db, variety, transplanted_on, question, today=store.site.today())
    return _what_if(request, answer)


def _what_if(request: Request, answer: WhatIf) -> Response:
    if "text/csv" in request.headers.get("accept", "").lower():
        return Listing(request).answer(answer.trays)
    body = to_json({**answer.summary, "by_tray": answer.trays.to_dicts()})
    return Response(body, media_type="application/json", headers={"Vary": "Accept"})


@router.patch("/batches/{variety:path}/{transplanted_on}", openapi_extra=_change.openapi)
def replan_batch(store: Served, variety: Name, transplanted_on: Date, body: Body) -> schemas.Replanned:
    """Set the harvest date or the cut height of every tray in the batch that has not ended."""
    with store.engine.begin() as db:
        trays = what_if.replan_batch(db, variety, transplanted_on, _change.parse(body), site=store.site)
    return schemas.Replanned(trays=trays)


@router.get("/accuracy", responses=listed(schemas.AccuracyRow))
def get_accuracy(
    store: Served,
    page: Page,
    first: From = None,
    to: Date | None = None,
    by: Literal["week,variety", "week", "variety", "all"] = "week,variety",
) -> Response:
    """Forecasts as they stood five days before, against the weighed harvests and the rolling baseline."""
    with store.snapshot() as db:
        found = accuracy(db, first=first, last=to)
    rows = {"week": found.weeks, "variety": found.varieties, "all": found.overall}.get(by, found.rows)
    return page.answer(rows.slice(page.offset, page.fetch))
