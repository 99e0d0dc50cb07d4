"""The busiest read. It checks its own parameters, since FastAPI's way takes as long as the query does."""

from typing import Required

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from app.fields import EXACT_FIELDS, Date, Name, UrlCutHeightCm, invalid
from app.forecasts.reading import tray_forecast
from app.forecasts.schemas import Forecast
from app.store import Store
from app.web.access import PLANNER
from app.web.bodies import json_answer

router = APIRouter(tags=["forecasts"])


@with_config(EXACT_FIELDS)
class _Question(TypedDict, total=False):
    tray_id: Required[Name]
    as_of: Date
    on: Date
    cut_height_cm: UrlCutHeightCm


_question = TypeAdapter(_Question)
_PARAMETERS = [
    {
        "name": name,
        "in": "path" if name == "tray_id" else "query",
        "required": name == "tray_id",
        "schema": schema,
    }
    for name, schema in _question.json_schema()["properties"].items()
]


@router.get(
    "/trays/{tray_id:path}/forecast",
    dependencies=PLANNER,
    response_model=Forecast,
    openapi_extra={"parameters": _PARAMETERS},
)
def get_forecast(request: Request) -> Response:
    """The latest run on or before `as_of`, read five days ahead or `on` a date, for any cut height."""
    given = {name: value for name, value in request.query_params.multi_items() if value}
    try:
        question = _question.validate_python(given | request.path_params)
    except ValidationError as error:
        raise invalid(error) from None
    store: Store = request.app.state.store
    with store.glance() as db:
        forecast = tray_forecast(db, today=store.site.today(), **question)
    return json_answer(forecast)
