"""One tray: its scans and its forecast, what earlier nights said, its climate and its height map."""

from datetime import date, timedelta
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query, Request, Response

from app.cameras.queries import read_calibrations
from app.days.operations import planting_days
from app.errors import NotFound
from app.fields import Date, Name, RowId
from app.forecasts.reading import tray_forecast
from app.forecasts.schemas import Forecast
from app.frames.operations import get_frame
from app.frames.queries import read_image
from app.planning.trays import earlier_forecasts, growing_trays
from app.planning.what_if import tray_what_if
from app.plantings.operations import no_such_planting
from app.plantings.queries import planting_records
from app.web.access import Served
from app.web.pages import queries
from app.web.pages.charts import Chart, Series, draw
from app.web.pages.rendering import render
from app.web.pages.visitors import SignedIn
from app.web.pages.what_if import try_out
from ingest.depth.frames import decode_frame
from ingest.depth.picture import draw_height_map
from ingest.names import fold

router = APIRouter()

_SHOWN_PAST_HARVEST = timedelta(days=4)
_PLANTINGS_SHOWN = 8


@router.get("/tray")
def show_tray(
    request: Request,
    store: Served,
    _visitor: SignedIn,
    tray_id: Annotated[Name, Query(alias="id")],
    transplanted_on: Date | None = None,
    due_on: Date | None = None,
) -> Response:
    """`due_on` picks the planting that a harvest on that date belongs to."""
    site, today = store.site, store.site.today()
    with store.snapshot() as db:
        records = planting_records(db, tray_id=tray_id).to_dicts()
        planting, following = _chosen(
            records, transplanted_on, due_on - timedelta(days=1) if due_on else today
        )
        start = planting["transplanted_on"]
        end = planting["harvested_on"] or planting["discarded_on"] or following
        days = planting_days(db, tray_id, start, today=today)
        nights = earlier_forecasts(db, tray_id, today=today, transplanted_on=start)
        # A turnover day's frames belong to the outgoing crop.
        turnover = any(
            start in (each["harvested_on"], each["discarded_on"]) for each in records if each != planting
        )
        since = site.end_of(start) if turnover else site.start_of(start)
        frame = queries.latest_drawable_frame(db, fold(tray_id), since, site.end_of(end or today))
        growing = growing_trays(db, site=site, tray_id=tray_id, transplanted_on=start).to_dicts()
        trial = forecast = None
        notes: list[object] = []
        if growing:
            trial = try_out(request, lambda asked: tray_what_if(db, tray_id, asked, today=today))
            try:
                forecast = tray_forecast(db, tray_id, today=today)
                notes += forecast["notes"]
            except NotFound as why_not:
                notes.append(why_not)
    harvest_on = growing[0]["harvest_on"] if growing else planting["harvested_on"]
    return render(
        request,
        "tray.html",
        planting=planting,
        ended_on=end,
        tray=growing[0] if growing else None,
        plantings=records[::-1][:_PLANTINGS_SHOWN],
        forecast=forecast,
        notes=notes,
        trial=trial,
        frame=frame,
        height_chart=_height_chart(days, forecast, harvest_on, today),
        nights_chart=_nights_chart(nights, planting["harvest_mass_g"]),
        nights_are_for=nights["date"][0] if nights["date"].n_unique() == 1 else None,
        climate_charts=_climate_charts(days),
    )


@router.get("/height-map.png")
def height_map(store: Served, _visitor: SignedIn, frame_id: RowId) -> Response:
    with store.snapshot() as db:
        frame = get_frame(db, frame_id)
        image = read_image(db, frame_id, frame["taken_at"])
        calibration = read_calibrations(db, [frame["calibration_id"]]).get(frame["calibration_id"])
    if image is None or calibration is None:
        raise NotFound(f"frame {frame_id} has no image or no calibration, so it cannot be drawn")
    depth = decode_frame(image, frame["format"], calibration.camera)
    return Response(draw_height_map(depth, calibration), media_type="image/png")


def _chosen(
    records: list[dict[str, Any]], transplanted_on: date | None, begun_by: date
) -> tuple[dict[str, Any], date | None]:
    """That planting, or else the latest to have begun by then; and when the next one starts."""
    starts = [record["transplanted_on"] for record in records]
    start = transplanted_on or max((each for each in starts if each <= begun_by), default=starts[0])
    if start not in starts:
        raise no_such_planting(records[0]["tray_id"], start, starts)
    place = starts.index(start)
    return records[place], [*starts, None][place + 1]


def _height_chart(
    days: pl.DataFrame, forecast: Forecast | None, harvest_on: date | None, today: date
) -> Chart | None:
    until = max(harvest_on, today) + _SHOWN_PAST_HARVEST if harvest_on else date.max
    ahead = [
        (point["date"], height)
        for point in (forecast["trajectory"] if forecast else [])
        if (height := point["height_cm"]) and point["date"] <= until
    ]
    series = [
        Series("Canopy P10–P90", "band", "grey", days.select("date", "decile_1_cm", "decile_9_cm").rows()),
        Series("Scanned", "dots", "ink", days.select("date", "height_cm").rows()),
        Series("Forecast", "line", "blue", [(on, height["value"]) for on, height in ahead]),
        Series(
            "80 % interval", "band", "blue", [(on, height["low"], height["high"]) for on, height in ahead]
        ),
    ]
    return draw(series, unit="cm", rules={"Harvest": harvest_on, "Today": today})


def _nights_chart(nights: pl.DataFrame, weighed_g: float | None) -> Chart | None:
    mass = nights.select("as_of", pl.col("mass_g").struct.unnest())
    series = [
        Series("Forecast", "line", "blue", mass.select("as_of", "value").rows()),
        Series("80 % interval", "band", "blue", mass.select("as_of", "low", "high").rows()),
        Series("Weighed", "dashed", "ink", [(night, weighed_g) for night in mass["as_of"]]),
    ]
    return draw(series, unit="g", decimals=0)


def _climate_charts(days: pl.DataFrame) -> dict[str, Chart | None]:
    def air(quantity: str, suffix: str, tone: str, unit: str) -> Chart | None:
        low, mean, high = (f"{quantity}_{figure}_{suffix}" for figure in ("min", "mean", "max"))
        series = [
            Series("Mean", "line", tone, days.select("date", mean).rows()),
            Series("Range", "band", tone, days.select("date", low, high).rows()),
        ]
        return draw(series, unit=unit, from_zero=False)

    sun = pl.col("dli_sun").fill_null(0)
    light = [
        Series("Sun", "bars", "sun", days.select("date", "dli_sun").rows()),
        Series("Lamps", "bars", "violet", days.select("date", low=sun, high=sun + pl.col("dli_led")).rows()),
    ]
    return {
        "Light": draw(light, unit="mol/m²"),
        "Temperature": air("temp", "c", "orange", "°C"),
        "Humidity": air("humidity", "pct", "blue", "%"),
    }
