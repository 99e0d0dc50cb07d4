from datetime import datetime
from typing import Annotated, NotRequired

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, with_config
from typing_extensions import TypedDict

from app.fields import EXACT_FIELDS, HumidityPct, LedPct, Moment, Name, ParUmol, PositionM, TempC, UrlMoment
from app.operations.counters import count_readings
from app.readings import operations, queries
from app.web.access import PLANNER, ROBOT, Served
from app.web.bodies import Body, Inserted, RowsBody, Withdrawn, json_answer, row_errors
from app.web.lists import Page, listed
from ingest.columns import READINGS

router = APIRouter(tags=["readings"])


@with_config(EXACT_FIELDS)
class NewReading(TypedDict):
    sensor_id: Name
    measured_at: Moment
    x_m: NotRequired[PositionM | None]
    y_m: NotRequired[PositionM | None]
    zone: NotRequired[Name | None]
    par_umol: NotRequired[ParUmol | None]
    temp_c: NotRequired[TempC | None]
    humidity_pct: NotRequired[HumidityPct | None]
    led_pct: NotRequired[LedPct | None]


class Sensor(BaseModel):
    sensor_id: str
    last_measured_at: datetime


_readings = RowsBody(NewReading, READINGS)


@router.post("/readings", dependencies=ROBOT, response_model=Inserted, openapi_extra=_readings.openapi)
def add_readings(store: Served, body: Body) -> Response:
    """Good rows are stored even when some are bad. The answer is then 422, with the counts and `errors`."""
    rows = _readings.rows(body, site=store.site)
    outcome = operations.add_readings(store, rows.good, rows.numbers)
    answer = Inserted.of(outcome.counts)
    errors = rows.errors | outcome.errors
    count_readings(inserted=answer.inserted, duplicates=answer.duplicates, refused=len(errors))
    if errors:
        raise row_errors(errors, **answer.model_dump())
    return json_answer(answer)


@router.get("/sensors", dependencies=PLANNER, responses=listed(Sensor))
def list_sensors(store: Served, page: Page) -> Response:
    with store.engine.connect() as db:
        return page.answer(queries.list_sensors(db, limit=page.fetch, offset=page.offset))


@router.delete("/sensors/{sensor_id:path}/readings", dependencies=PLANNER)
def withdraw_readings(
    store: Served,
    sensor_id: Name,
    start: Annotated[UrlMoment, Query(alias="from")],
    end: Annotated[UrlMoment, Query(alias="to")],
) -> Withdrawn:
    """Withdraw a stretch of one sensor's readings, both ends included."""
    with store.engine.begin() as db:
        return Withdrawn(withdrawn=operations.withdraw_readings(db, sensor_id, start, end, site=store.site))
