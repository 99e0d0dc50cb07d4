from datetime import datetime
from typing import NotRequired

from fastapi import APIRouter, Response
from pydantic import BaseModel, with_config
from typing_extensions import TypedDict

from app.fields import EXACT_FIELDS, Key, Moment, Name, PositionM, UrlMoment
from app.placements import operations, queries
from app.resending import Policy
from app.web.access import PLANNER, ROBOT_OR_PLANNER, Served
from app.web.bodies import Body, Inserted, JsonBody, RowsBody
from app.web.lists import Page, listed
from ingest.columns import PLACEMENTS

router = APIRouter(tags=["placements"])


@with_config(EXACT_FIELDS)
class NewPlacement(TypedDict):
    tray_id: Name
    placed_at: Moment
    x_m: PositionM
    y_m: PositionM
    zone: NotRequired[Name | None]


@with_config(EXACT_FIELDS)
class PlacementChange(TypedDict, total=False):
    tray_id: Name
    placed_at: Moment
    x_m: PositionM
    y_m: PositionM
    zone: Key | None


class Placement(BaseModel):
    placed_at: datetime
    x_m: float | None
    y_m: float | None
    zone: str | None


_placements = RowsBody(NewPlacement, PLACEMENTS)
_change = JsonBody(PlacementChange)


@router.post("/placements", dependencies=ROBOT_OR_PLANNER, openapi_extra=_placements.openapi)
def add_placements(store: Served, body: Body) -> Inserted:
    """Where trays stand from a given time on. All rows or none."""
    rows = _placements.table(body, site=store.site)
    with store.engine.begin() as db:
        return Inserted.of(operations.add_placements(db, rows, Policy.SAME, site=store.site))


@router.get("/trays/{tray_id:path}/placements", dependencies=PLANNER, responses=listed(Placement))
def list_placements(store: Served, tray_id: Key, page: Page) -> Response:
    """Newest first."""
    with store.engine.connect() as db:
        return page.answer(queries.list_placements(db, tray_id, limit=page.fetch, offset=page.offset))


@router.patch(
    "/trays/{tray_id:path}/placements/{placed_at}", dependencies=PLANNER, openapi_extra=_change.openapi
)
def correct_placement(store: Served, tray_id: Name, placed_at: UrlMoment, body: Body) -> Placement:
    fields = _change.parse(body)
    with store.engine.begin() as db:
        return Placement.model_validate(
            operations.correct_placement(db, tray_id, placed_at, fields, site=store.site)
        )


@router.delete("/trays/{tray_id:path}/placements/{placed_at}", dependencies=PLANNER, status_code=204)
def delete_placement(store: Served, tray_id: Name, placed_at: UrlMoment) -> None:
    with store.engine.begin() as db:
        operations.delete_placement(db, tray_id, placed_at, site=store.site)
