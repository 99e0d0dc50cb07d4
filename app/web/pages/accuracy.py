"""How good the forecasts were, beside the rolling average."""

import polars as pl
from fastapi import APIRouter, Request, Response

from app.fields import Name
from app.planning.accuracy import accuracy
from app.web.access import Served
from app.web.pages.charts import Series, draw
from app.web.pages.lists import download
from app.web.pages.rendering import render
from app.web.pages.visitors import SignedIn
from ingest.names import fold

router = APIRouter()

_PROMISED_COVERAGE_PCT = 80


@router.get("/accuracy")
def show_accuracy(
    request: Request, store: Served, _visitor: SignedIn, variety: Name | None = None
) -> Response:
    with store.snapshot() as db:
        found = accuracy(db)
    overall, weeks = found.overall, found.weeks
    spellings = {fold(name): name for name in found.varieties["variety"]}
    if variety := spellings.get(fold(variety or "")):
        overall, weeks = (
            table.filter(pl.col("variety") == variety) for table in (found.varieties, found.rows)
        )
    scored = weeks.filter((pl.col("harvests_scored") > 0) | (pl.col("heights_scored") > 0)).sort("week")

    def weekly(column: str | pl.Expr) -> list[tuple[object, ...]]:
        return scored.select("week", column).rows()

    errors = [
        Series("Traycast", "line", "blue", weekly("mass_error_pct")),
        Series("10-day average", "dashed", "orange", weekly("baseline_mass_error_pct")),
    ]
    coverage = [
        Series("Inside", "bars", "sky", weekly("mass_coverage_pct")),
        Series("Aim", "dashed", "ink", weekly(pl.lit(_PROMISED_COVERAGE_PCT))),
    ]
    return render(
        request,
        "accuracy.html",
        overall=overall.row(0, named=True),
        weeks=scored.reverse().to_dicts(),
        varieties=found.varieties.to_dicts(),
        error_chart=draw(errors, unit="%", step_days=7),
        coverage_chart=draw(coverage, unit="%", decimals=0, step_days=7),
    )


@router.get("/accuracy.csv")
def download_accuracy(store: Served, _visitor: SignedIn) -> Response:
    with store.snapshot() as db:
        return download(accuracy(db).rows, f"accuracy-{store.site.today()}")
