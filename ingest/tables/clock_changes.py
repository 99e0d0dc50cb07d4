"""Wall-clock times as moments, across the hour that is skipped in spring and repeated in autumn."""

from zoneinfo import ZoneInfo

import polars as pl

from ingest.tables.cells import Parsed
from ingest.tables.schema import DTYPES

_WALL = pl.col("wall")


def to_utc(wall: pl.Series, sources: pl.Series, timezone: ZoneInfo | None) -> Parsed:
    """`wall` is in the file's order, and `sources` says which rows belong to one series."""
    nothing = pl.repeat(None, len(wall), dtype=DTYPES["time"], eager=True)
    if wall.null_count() == len(wall):
        return Parsed(nothing)
    rows = pl.DataFrame({"wall": wall, "source": sources})
    if timezone is None:
        fault = pl.when(_WALL.is_not_null()).then(pl.lit("has no offset from UTC; add one, such as +02:00"))
        return Parsed(nothing, rows.select(fault).to_series())
    rows = rows.with_columns(
        _WALL.dt.replace_time_zone(timezone.key, ambiguous=choice, non_existent="null")
        .dt.convert_time_zone("UTC")
        .alias(choice)
        for choice in ("earliest", "latest")
    )
    moments, note = rows["earliest"], f"times in {timezone.key}"
    repeated = (rows["earliest"] != rows["latest"]).fill_null(False)
    if repeated.any():
        second = _in_second_pass(rows.with_columns(repeated=repeated))
        moments = rows["latest"].zip_with(second, moments)
        note += f"; {repeated.sum()} in the hour that repeats, {second.sum()} of them on its second pass"
    skipped = (
        f"does not exist in {timezone.key}, where the clocks went forward; if the logger's clock does not "
        'change, put its offset in the header, as in "Time, GMT+01:00"'
    )
    fault = pl.when(_WALL.is_not_null() & pl.col("earliest").is_null()).then(pl.lit(skipped))
    return Parsed(moments, rows.select(fault).to_series(), note)


def _in_second_pass(rows: pl.DataFrame) -> pl.Series:
    """The second pass starts where a series' clock stops advancing.

    A series that goes through the hour once is on the first pass, unless it starts there and runs on.
    """
    known = _WALL.drop_nulls()
    newest_first = (known.diff().dt.total_microseconds().sign().sum() < 0).over("source")
    position = pl.int_range(pl.len())
    ordered = rows.with_columns(position=position).sort(
        pl.when(newest_first).then(-position).otherwise(position)
    )
    within = pl.when("repeated").then(_WALL)
    night = ("source", _WALL.dt.date())
    stalled = (within <= within.cum_max().forward_fill().shift()).fill_null(False).over(night)
    repeated = pl.col("repeated").filter(_WALL.is_not_null())
    starts_there = (repeated.first() & ~repeated.last()).over("source") & (
        _WALL.dt.date() == known.first().dt.date().over("source")
    )
    return (
        ordered.with_columns(stalled=stalled, starts_there=starts_there)
        .with_columns(
            second=pl.col("stalled") | (pl.col("starts_there") & ~pl.col("stalled").any().over(night))
        )
        .sort("position")["second"]
        .fill_null(False)
    )
