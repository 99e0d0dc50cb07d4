"""The plan: what is short and what is safe to promise, opening down to a day's trays and orders."""

from collections import Counter
from datetime import date, timedelta
from typing import Annotated, get_args

import polars as pl
import polars.selectors as cs
from fastapi import APIRouter, Query, Request, Response

from app.fields import Date, Name
from app.orders.queries import list_orders
from app.planning.plan import PLAN_DAYS, Plan, harvest_plan
from app.planning.schemas import GrowingState
from app.web.access import Served
from app.web.pages import queries
from app.web.pages.charts import Chart, Series, draw
from app.web.pages.lists import Offset, download, screenful
from app.web.pages.rendering import render
from app.web.pages.visitors import SignedIn
from ingest.names import fold

router = APIRouter()

From = Annotated[Date | None, Query(alias="from")]

# At about even odds the expected shortfall is a few grams, which says less than the chance does.
_NEARLY_EVEN_PCT = 40
_NEARBY = timedelta(days=3)
_ORDERED, _STANDING = pl.col("ordered_kg"), pl.col("standing")


@router.get("/plan")
def show_plan(request: Request, store: Served, _visitor: SignedIn, first: From = None) -> Response:
    with store.snapshot() as db:
        steps = queries.first_steps(db)
        plan = harvest_plan(db, site=store.site, first=first)
    today = store.site.today()
    rows = _with_standing(plan.rows, today=today)
    dates = pl.date_range(plan.first, plan.last, eager=True).to_list()
    cells = {(row["variety"], row["date"]): row for row in rows.to_dicts()}
    at_risk = rows.filter(_STANDING.is_in(["short", "tight"])).sort(_STANDING == "tight", "date")
    return render(
        request,
        "plan.html",
        steps=steps,
        address=request.base_url.replace(path="/"),
        night_at=store.settings.night_at,
        plan=plan,
        total=plan.total.row(0, named=True),
        sums=rows.select(cs.numeric().sum()).row(0, named=True),
        left_out=_left_out(plan.trays, today=today),
        unjudged_kg=rows.filter(_STANDING == "unknown")["ordered_kg"].sum(),
        shortfalls=rows.filter(_STANDING == "short").to_dicts(),
        at_risk=at_risk.to_dicts(),
        dates=dates,
        varieties=sorted(set(rows["variety"]), key=fold),
        cells=cells,
        chart=_chart(plan, rows),
        earlier=plan.first - timedelta(days=PLAN_DAYS),
        later=plan.first + timedelta(days=PLAN_DAYS),
    )


@router.get("/plan.csv")
def download_plan(store: Served, _visitor: SignedIn, first: From = None) -> Response:
    with store.snapshot() as db:
        plan = harvest_plan(db, site=store.site, first=first)
    return download(plan.rows, f"plan-{plan.first}")


@router.get("/day")
def show_day(
    request: Request,
    store: Served,
    _visitor: SignedIn,
    on: Date,
    variety: Name | None = None,
    offset: Offset = 0,
) -> Response:
    with store.snapshot() as db:
        plan = harvest_plan(db, site=store.site, first=on - _NEARBY, last=on + _NEARBY, variety=variety)
        orders = list_orders(db, first=on, last=on)
    rows = _with_standing(plan.rows, today=store.site.today()).filter(_STANDING != "nothing", date=on)
    trays = plan.trays.filter("counted", date=on)
    # A shortfall is filled from the same variety's days around it.
    movable = (plan.trays if variety else trays).filter(
        "counted", pl.col("state").is_in(get_args(GrowingState))
    )
    return render(
        request,
        "day.html",
        on=on,
        variety=variety,
        rows=rows.to_dicts(),
        orders=orders.filter(pl.col("variety").is_in(rows["variety"].to_list())).to_dicts(),
        batches=movable.group_by("variety", "transplanted_on", "date", maintain_order=True).len().rows(),
        trays=screenful(request, trays, offset),
        # A harvest that came a day early reads as a shortfall, with its kilograms on the day before.
        spare_before_kg=plan.rows.filter(date=on - timedelta(days=1))["surplus_kg"].sum(),
        days_around=[on + timedelta(days=step) for step in (-1, 1)],
    )


@router.get("/day.csv")
def download_day(store: Served, _visitor: SignedIn, on: Date, variety: Name | None = None) -> Response:
    with store.snapshot() as db:
        plan = harvest_plan(db, site=store.site, first=on, last=on, variety=variety)
    return download(plan.trays.filter("counted"), f"trays-{on}")


def _left_out(trays: pl.DataFrame, *, today: date) -> Counter[str]:
    """The trays that are in no total, by the reason."""
    reason = pl.when(pl.col("transplanted_on") > today).then(pl.lit("not_transplanted")).otherwise("state")
    return Counter(trays.filter(~pl.col("counted") | pl.col("mass_g").is_null()).select(reason).to_series())


def _with_standing(rows: pl.DataFrame, *, today: date) -> pl.DataFrame:
    """Short will likely miss its orders. Tight may fill them, but not safely. Past is too late to sell."""
    ahead = pl.col("date") >= today
    standing = (
        pl.when(pl.col("trays") == 0, _ORDERED == 0)
        .then(pl.lit("nothing"))
        .when(pl.col("saleable_kg").is_null())
        .then(pl.lit("unknown"))
        .when(pl.col("surplus_kg") < 0, pl.col("fill_chance_pct") < _NEARLY_EVEN_PCT)
        .then(pl.lit("short"))
        .when(pl.col("safe_kg") < _ORDERED)
        .then(pl.lit("tight"))
        .when(ahead)
        .then(pl.lit("free"))
        .otherwise(pl.lit("past"))
    )
    return rows.with_columns(
        standing=standing,
        # Rounded down, since it will be promised.
        free_kg=pl.when(ahead).then(((pl.col("safe_kg") - _ORDERED).clip(0) * 10).round(6).floor() / 10),
        short_kg=pl.when(standing == "short").then(-pl.col("surplus_kg")),
    )


def _chart(plan: Plan, rows: pl.DataFrame) -> Chart | None:
    sums = rows.group_by("date").agg(pl.col("saleable_kg", "ordered_kg").sum())
    days = plan.days.join(sums, on="date").unnest("mass_kg").filter((pl.col("trays") > 0) | (_ORDERED > 0))
    known = days.filter(pl.col("value").is_not_null())
    return draw(
        [
            Series("Saleable", "bars", "sky", known.select("date", "saleable_kg").rows()),
            Series("Harvest", "dots", "blue", known.select("date", "value").rows()),
            Series("80 % interval", "whiskers", "blue", known.select("date", "low", "high").rows()),
            Series("Ordered", "levels", "ink", days.filter(_ORDERED > 0).select("date", _ORDERED).rows()),
        ],
        unit="kg",
        spanning=(plan.first, plan.last),
    )
