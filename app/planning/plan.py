"""The plan: kilograms by harvest day and variety, against the orders."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.errors import Invalid
from app.planning import queries
from app.planning.crops import curves_of, interval, numbers, read_at, stale, state, total_kg
from app.planning.discards import clumping, discard_chances
from app.planning.schemas import PlanRow, PlanTray
from app.planning.supply import Supply
from ingest.names import fold
from ingest.site import Site
from model.forecast import Band, Curves, Ints

PLAN_DAYS = 14
MAX_PLAN_DAYS = 366
SAFE_CHANCE = 0.9

_HARVEST_ON, _WEIGHED = pl.col("harvest_on"), pl.col("weighed_g")
# Only trays that count in a row's masses have a date to be read at. A weighed one needs no forecast.
_FORECAST_ON = pl.when(pl.col("counted") & _WEIGHED.is_null()).then(_HARVEST_ON)
_COUNTS = {
    "trays": pl.col("counted"),
    "trays_without_forecast": pl.col("counted") & pl.col("mass_g").is_null(),
    "trays_not_transplanted": pl.col("state") == "not_transplanted",
    "trays_cut": pl.col("cut"),
    "trays_stale": pl.col("counted") & pl.col("stale"),
    "trays_overdue": pl.col("state") == "overdue",
    "trays_undated": pl.col("state") == "undated",
}


@dataclass(frozen=True)
class Plan:
    """`rows` has the columns of `PlanRow`, and `trays` those of `PlanTray`: both are in schemas.py.

    `days` has each date's `trays`, `trays_without_forecast` and `mass_kg` over all varieties, and `total` is
    one row of the same for the whole plan. `as_of` is the date of the latest run, if there has been one.
    """

    first: date
    last: date
    as_of: date | None
    rows: pl.DataFrame
    days: pl.DataFrame
    total: pl.DataFrame
    trays: pl.DataFrame


def harvest_plan(
    db: Connection,
    *,
    site: Site,
    first: date | None = None,
    last: date | None = None,
    as_of: date | None = None,
    variety: str | None = None,
) -> Plan:
    """By default for two weeks from today. With `as_of`, as it stood on the morning after that date."""
    today = site.today()
    past = as_of is not None and as_of < today
    day = as_of if as_of and past else today
    morning = day + timedelta(days=past)
    first, last = _window(first, last, morning)
    night = queries.latest_night(db, day=day)
    crops = queries.plan_crops(
        db, day=day, recorded=day if past else date.max, entered_by=site.end_of(day), first=first, last=last
    )
    orders = queries.ordered(db, first=first, last=last)
    if variety:
        crops = crops.filter(pl.col("variety_key") == fold(variety))
        orders = orders.filter(
            pl.Series([fold(name) == fold(variety) for name in orders["variety"]], dtype=pl.Boolean)
        )
    crops = crops.filter(pl.col("cut") | ~_HARVEST_ON.is_between(morning, first, "left").fill_null(False))
    curves = curves_of(crops)
    crops = _with_masses(crops, curves, first=first, morning=morning)

    rows = pl.concat([crops.select("date", "variety"), orders.select("date", "variety")]).unique()
    rows = rows.sort("date", pl.col("variety").str.to_lowercase(), "variety")
    rows, row = _summed(crops, curves, rows)
    rows = rows.join(orders, on=["date", "variety"], how="left", maintain_order="left")
    lives = queries.recent_lives(db, day=day, as_of=night or day)
    rows = _against_orders(rows, _supply(crops, curves, row, rows.height, lives, morning=morning))
    shown = ("trays", "trays_without_forecast", "mass_kg")
    days, _ = _summed(crops, curves, rows.select("date").unique(maintain_order=True))
    total, _ = _summed(crops.with_columns(date=first), curves, pl.DataFrame({"date": [first]}))
    return Plan(
        first=first,
        last=last,
        as_of=night,
        rows=rows.select(list(PlanRow.model_fields)),
        days=days.select("date", *shown),
        total=total.select(shown),
        trays=crops.select(list(PlanTray.model_fields)).sort("date", "variety", maintain_order=True),
    )


def _window(first: date | None, last: date | None, morning: date) -> tuple[date, date]:
    span = timedelta(days=PLAN_DAYS - 1)
    first = first or (last - span if last and last < morning else morning)
    last = last or first + span
    if not 0 <= (last - first).days < MAX_PLAN_DAYS:
        raise Invalid(f"a plan from {first} needs `to` on that day or in the year after it, not {last}")
    return first, last


def _with_masses(crops: pl.DataFrame, curves: Curves, *, first: date, morning: date) -> pl.DataFrame:
    """A tray is `counted` on its harvest day. One with no day in the plan stands apart, on the first."""
    crops = crops.with_columns(
        counted=_HARVEST_ON.ge(first).fill_null(False), date=pl.max_horizontal(_HARVEST_ON, pl.lit(first))
    )
    height, forecast = read_at(crops, curves, pl.when("counted").then(_HARVEST_ON).otherwise(morning))
    weighed = numbers(crops, _WEIGHED)
    mass = Band(*(np.where(np.isnan(weighed), part, weighed) for part in forecast))
    crops = crops.with_columns(height_cm=interval(height, 2), mass_g=interval(mass, 1))
    return crops.with_columns(state=state(today=morning), stale=stale(crops, today=morning))


def _summed(crops: pl.DataFrame, curves: Curves, rows: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """Counts and masses for each of the rows, which hold their keys alone; and each planting's row."""
    keys = rows.columns
    row = crops.select(keys).join(rows.with_row_index(), on=keys, how="left", maintain_order="left")["index"]
    mass_kg = pl.col("mass_g").struct.field("value") / 1000
    sums = crops.group_by(keys).agg(
        *(chosen.sum().cast(pl.Int32).alias(name) for name, chosen in _COUNTS.items()),
        weighed_kg=_WEIGHED.sum() / 1000,
        apart_kg=mass_kg.filter(~pl.col("counted")).sum().round(3),
        packout_pct=pl.col("packout_pct").first(),
    )
    rows = rows.join(sums, on=keys, how="left", maintain_order="left")
    rows = rows.with_columns(pl.col(*_COUNTS, "weighed_kg", "apart_kg").fill_null(0))
    forecast = total_kg(crops, curves, _FORECAST_ON, row.to_numpy(), rows.height).band()
    unknown = (pl.col("trays") > 0) & (pl.col("trays") == pl.col("trays_without_forecast"))
    weighed_kg = numbers(rows, pl.when(~unknown).then("weighed_kg"))
    mass = Band(*(part + weighed_kg for part in forecast))
    return rows.with_columns(mass_kg=interval(mass, 3)), row.to_numpy()


def _supply(
    crops: pl.DataFrame, curves: Curves, row: Ints, rows: int, lives: pl.DataFrame, *, morning: date
) -> Supply:
    packout = numbers(crops, pl.col("packout_pct").fill_null(100) / 100)
    mass_g = np.nan_to_num(
        numbers(crops, pl.when(_FORECAST_ON.is_not_null()).then(pl.col("mass_g").struct[0]))
    )
    start = pl.col("transplanted_on")
    ages = crops.select(
        today=(morning - start).dt.total_days().clip(0),
        harvest=pl.when(~pl.col("cut")).then(_FORECAST_ON - start).dt.total_days().fill_null(-1),
    )
    chances = discard_chances(lives, crops["variety_key"], *ages.to_numpy().T)
    standing = total_kg(crops, curves, _FORECAST_ON, row, rows, share=packout)
    return Supply.of(
        certain=np.bincount(row, np.nan_to_num(numbers(crops, _WEIGHED)) * packout, rows) / 1000,
        standing=standing,
        trays=np.bincount(row[mass_g > 0], minlength=rows),
        loss=np.bincount(row, chances * mass_g, rows) / np.maximum(np.bincount(row, mass_g, rows), 1e-9),
        clumping=clumping(lives),
    )


def _against_orders(rows: pl.DataFrame, supply: Supply) -> pl.DataFrame:
    ordered_kg = numbers(rows, pl.col("ordered_kg").fill_null(0))
    saleable_kg = supply.expected()
    figures = {
        "saleable_kg": saleable_kg.round(3),
        # Where whole batches are lost now and then, nine days in ten give more than the average.
        "safe_kg": np.minimum(supply.amount_met(SAFE_CHANCE), saleable_kg).round(3),
        "surplus_kg": (saleable_kg - ordered_kg).round(3) + 0.0,
        "fill_chance_pct": np.where(ordered_kg > 0, 100 * supply.chance_of(ordered_kg), np.nan).round(1),
    }
    known = pl.col("mass_kg").is_not_null()
    return rows.with_columns(
        *(
            pl.when(known).then(pl.Series(each, nan_to_null=True)).alias(name)
            for name, each in figures.items()
        ),
        ordered_kg=pl.Series(ordered_kg.round(3)),
    )
