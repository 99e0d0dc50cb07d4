from fastapi import APIRouter, Response
from pydantic_core import to_json

from app.fields import Date, Name, UrlCutHeightCm
from app.forecasts.reading import tray_forecast
from app.forecasts.schemas import Forecast
from app.web.access import PLANNER, Served

router = APIRouter(tags=["forecasts"])


@router.get("/trays/{tray_id:path}/forecast", dependencies=PLANNER, response_model=Forecast)
def get_forecast(
    store: Served,
    tray_id: Name,
    as_of: Date | None = None,
    on: Date | None = None,
    cut_height_cm: UrlCutHeightCm | None = None,
) -> Response:
    """The latest run on or before `as_of`, read five days ahead or `on` a date, for any cut height."""
    with store.glance() as db:
        forecast = tray_forecast(
            db, tray_id, today=store.site.today(), as_of=as_of, on=on, cut_height_cm=cut_height_cm
        )
    return Response(to_json(forecast), media_type="application/json")
