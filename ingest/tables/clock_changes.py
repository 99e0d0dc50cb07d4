"""Wall-clock times as moments, across the hour that is skipped in spring and repeated in autumn."""

from datetime import datetime
from itertools import groupby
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
    """Which rows of the repeated hour were written after the clocks went back."""
    second: list[int] = []
    series = (
        rows.with_row_index()
        .drop_nulls("wall")
        .group_by("source")
        .agg(
            pl.col("index", "wall").filter("repeated"),
            direction=_WALL.diff().dt.total_microseconds().sign().sum(),
            first=pl.col("repeated").first(),
            last=pl.col("repeated").last(),
        )
    )
    for _, indices, walls, direction, first, last in series.iter_rows():
        ticks = list(zip(indices, walls, strict=True))
        if direction < 0:  # newest first
            ticks, first, last = ticks[::-1], last, first
        for n, (_, night) in enumerate(groupby(ticks, key=lambda tick: tick[1].date())):
            second += _second_pass(list(night), starts_there=n == 0 and first and not last)
    return pl.repeat(False, len(rows), eager=True).scatter(second, True)


def _second_pass(ticks: list[tuple[int, datetime]], *, starts_there: bool) -> list[int]:
    """The second pass starts where the clock goes back or, in an hourly log, stands still.

    A series that goes through the hour once is on the first pass, unless it starts there and runs on.
    """
    indices, walls = zip(*ticks, strict=True)
    back = [n for n in range(1, len(walls)) if walls[n] < walls[n - 1]]
    still = [n for n in range(1, len(walls)) if walls[n] == walls[n - 1]]
    if back or len(still) == 1:
        return list(indices[(back or still)[0] :])
    if still:  # sorted by the clock, so the two passes alternate
        return [indices[n] for n in still]
    return list(indices) if starts_there else []
