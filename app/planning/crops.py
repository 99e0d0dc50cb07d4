"""Reading many plantings' stored forecasts at once, as columns of their table."""

from datetime import date

import numpy as np
import polars as pl

from app.forecasts.reading import MAX_LEAD_DAYS, is_stale
from model.forecast import Band, Curves, Floats, Ints, Totals

_NO_FORECAST = Curves.build(1).to_bytes()[0]


def curves_of(crops: pl.DataFrame, column: str = "curve") -> Curves:
    return Curves.from_bytes([curve or _NO_FORECAST for curve in crops[column].to_list()])


def numbers(crops: pl.DataFrame, column: pl.Expr) -> Floats:
    """A value a row, with NaN for null."""
    return crops.with_columns(number=column.cast(pl.Float64))["number"].to_numpy()


def leads(crops: pl.DataFrame, on: pl.Expr) -> Floats:
    """Days from each forecast's as-of date. NaN with no date or no forecast, or beyond a forecast's reach."""
    lead = (on - pl.col("as_of")).dt.total_days()
    return numbers(crops, pl.when(lead <= MAX_LEAD_DAYS).then(lead))


def read_at(crops: pl.DataFrame, curves: Curves, on: pl.Expr) -> tuple[Band, Band]:
    """Each planting's height in cm and mass in g on its date, at its `cut_height_cm`."""
    lead = leads(crops, on)
    height, mass = curves.at(np.nan_to_num(lead)[:, None], numbers(crops, pl.col("cut_height_cm")))
    known = np.where(np.isnan(lead), np.nan, 1)
    return Band(*(part[:, 0] * known for part in height)), Band(*(part[:, 0] * known for part in mass))


def total_kg(
    crops: pl.DataFrame, curves: Curves, on: pl.Expr, group: Ints, groups: int, *, share: Floats | float = 1.0
) -> Totals:
    """The sum in each group of the masses that are known, with the errors that trays share."""
    lead = leads(crops, on)
    in_kg = np.where(np.isnan(lead), np.nan, share / 1000)
    cut = numbers(crops, pl.col("cut_height_cm"))
    return curves.total_mass_g(np.nan_to_num(lead), cut, group, groups, in_kg)


def interval(band: Band, decimals: int) -> pl.Expr:
    """A column of `{value, low, high}`, null where the value cannot be known."""
    value, low, high = (pl.lit(pl.Series(np.round(part, decimals), nan_to_null=True)) for part in band)
    return pl.when(value.is_not_null()).then(pl.struct(value=value, low=low, high=high))


def state(*, today: date) -> pl.Expr:
    """Where a planting stands in the plan, once it has a `mass_g`."""
    return (
        pl.when("unrecorded")
        .then(pl.lit("unrecorded"))
        .when("cut")
        .then(pl.lit("cut"))
        .when(pl.col("harvest_on").is_null())
        .then(pl.lit("undated"))
        .when(pl.col("transplanted_on") > today)
        .then(pl.lit("not_transplanted"))
        .when(pl.col("harvest_on") < today)
        .then(pl.lit("overdue"))
        .when(pl.col("mass_g").is_null())
        .then(pl.lit("no_forecast"))
        .otherwise(pl.lit("planned"))
    )


def stale(crops: pl.DataFrame, *, today: date) -> pl.Expr:
    """False for a planting that has no forecast, or no longer needs one."""
    nights = crops.select("as_of", "last_scan_on").iter_rows()
    flags = [bool(on) and is_stale(as_of=on, last_scan_on=scan_on, today=today) for on, scan_on in nights]
    return ~pl.col("cut") & pl.Series(flags, dtype=pl.Boolean)
