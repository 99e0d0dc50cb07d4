from datetime import date

import polars as pl
from fastapi import APIRouter, Response
from sqlalchemy import Connection

from app.fields import Date, Name
from app.plantings import harvests, operations, queries, schemas
from app.plantings.schemas import PlantingRecord, Variety
from app.resending import Policy
from app.web.access import PLANNER, ROBOT_OR_PLANNER, Served
from app.web.bodies import Body, Inserted, JsonBody, RowsBody
from app.web.lists import Page, WholeList, listed
from ingest.columns import HARVESTS, PLANTINGS

router = APIRouter(tags=["plantings"])

_plantings = RowsBody(schemas.NewPlanting, PLANTINGS)
_planting_change = JsonBody(schemas.PlantingChange)
_harvests = RowsBody(schemas.NewHarvest, HARVESTS)
_harvest_change = JsonBody(schemas.HarvestChange)
_variety = JsonBody(schemas.VarietySettings)


@router.post("/plantings", dependencies=PLANNER, openapi_extra=_plantings.openapi)
def add_plantings(store: Served, body: Body) -> Inserted:
    """All rows or none. On its date, a planting ends the one that is still open in its tray."""
    rows = _plantings.all_rows(body, site=store.site)
    with store.engine.begin() as db:
        return Inserted.of(operations.add_plantings(db, rows, Policy.SAME, site=store.site))


@router.get("/trays/{tray_id:path}/plantings", dependencies=PLANNER, responses=listed(PlantingRecord))
def list_plantings(store: Served, tray_id: Name, whole: WholeList) -> Response:
    with store.engine.connect() as db:
        return whole.answer(queries.planting_records(db, tray_id=tray_id))


@router.patch(
    "/trays/{tray_id:path}/plantings/{transplanted_on}",
    dependencies=PLANNER,
    openapi_extra=_planting_change.openapi,
)
def correct_planting(store: Served, tray_id: Name, transplanted_on: Date, body: Body) -> PlantingRecord:
    """Correct any field, or set `discarded_on`. A null clears a field."""
    fields = _planting_change.parse(body)
    with store.engine.begin() as db:
        operations.correct_plantings(db, [(tray_id, transplanted_on)], fields, site=store.site)
        day = fields.get("transplanted_on", transplanted_on)
        return _record(db, fields.get("tray_id", tray_id), transplanted_on=day)


@router.delete("/trays/{tray_id:path}/plantings/{transplanted_on}", dependencies=PLANNER, status_code=204)
def delete_planting(store: Served, tray_id: Name, transplanted_on: Date) -> None:
    """Undo a planting, with its harvest and forecasts. Its frames and readings stay."""
    with store.engine.begin() as db:
        operations.delete_planting(db, tray_id, transplanted_on, site=store.site)


@router.post("/harvests", dependencies=ROBOT_OR_PLANNER, openapi_extra=_harvests.openapi)
def add_harvests(store: Served, body: Body) -> Inserted:
    """All rows or none. A harvest belongs to the latest planting transplanted before its date."""
    rows = _harvests.all_rows(body, site=store.site)
    with store.engine.begin() as db:
        return Inserted.of(harvests.add_harvests(db, rows, Policy.SAME, site=store.site))


@router.patch(
    "/trays/{tray_id:path}/harvests/{harvested_on}",
    dependencies=PLANNER,
    openapi_extra=_harvest_change.openapi,
)
def correct_harvest(store: Served, tray_id: Name, harvested_on: Date, body: Body) -> PlantingRecord:
    fields = _harvest_change.parse(body)
    with store.engine.begin() as db:
        harvests.correct_harvest(db, tray_id, harvested_on, fields, site=store.site)
        day = fields.get("harvested_on", harvested_on)
        return _record(db, fields.get("tray_id", tray_id), harvested_on=day)


@router.delete("/trays/{tray_id:path}/harvests/{harvested_on}", dependencies=PLANNER, status_code=204)
def delete_harvest(store: Served, tray_id: Name, harvested_on: Date) -> None:
    """Undo a harvest, and the regrowth that it started."""
    with store.engine.begin() as db:
        harvests.delete_harvest(db, tray_id, harvested_on, site=store.site)


@router.put("/varieties/{name:path}", dependencies=PLANNER, openapi_extra=_variety.openapi)
def put_variety(store: Served, name: Name, body: Body) -> Variety:
    """Replace a variety's settings. They stand in wherever one of its plantings is blank."""
    settings = {**dict.fromkeys(schemas.VarietySettings.__annotations__), **_variety.parse(body)}
    with store.engine.begin() as db:
        return Variety.model_validate(queries.put_variety(db, name, settings))


@router.get("/varieties", dependencies=PLANNER, responses=listed(Variety))
def list_varieties(store: Served, page: Page) -> Response:
    with store.engine.connect() as db:
        return page.answer(queries.list_varieties(db, limit=page.fetch, offset=page.offset))


def _record(db: Connection, tray_id: str, **dated: date) -> PlantingRecord:
    rows = queries.planting_records(db, tray_id=tray_id).filter(pl.col(k) == v for k, v in dated.items())
    return PlantingRecord.model_validate(rows.row(0, named=True))
