"""Rows that are no records: empty ones, totals, notes and repeats of the header."""

import polars as pl

from ingest.columns import COLUMNS
from ingest.errors import BadInput
from ingest.tables.header import Header

_SUMMARY = (
    r"(?i)^(?:(?:grand |sub-? ?)?totals?|totaal|gesamt|summe|sum|average|avg|mean|median|min(?:imum)?"
    r"|max(?:imum)?|count)(?:$|[:(])|^totals? "
)
_NOTE = r"(?i)^(?:#|//|```|sep=|end\b|notes?\b|\(?[0-9,]+ (?:rows|records)|\S+ \S+ \S|\pL[\pL ]*: )"
_RULE = r"^[-=_*:+| ]+$"
_DATE = r"[0-9]{5}|[0-9]+[^0-9]+[0-9]"


def reasons_to_skip(rows: pl.DataFrame, header: Header) -> pl.Series:
    """Why each of these rows, which all failed as records, is harmless; null for one that is a bad record."""
    cells = rows.select(pl.all().str.strip_chars().str.strip_prefix("\ufeff").replace("", None))
    dated = [places[0] for name, places in header.positions.items() if COLUMNS[name].kind in ("date", "time")]
    first = pl.coalesce(pl.all())
    filled = pl.sum_horizontal(pl.all().is_not_null())
    undated = ~pl.any_horizontal(pl.nth(n).str.contains(_DATE).fill_null(False) for n in dated)
    repeats = [_is_like(above, header) for above in header.grid.head[header.row : header.first_row]]
    _refuse_other_header(cells.filter(~repeats[0]), header)
    reason = (
        pl.when(filled == 0)
        .then(pl.lit("empty"))
        .when(pl.any_horizontal(repeats))
        .then(pl.lit("header again"))
        .when(undated & first.str.contains(_SUMMARY))
        .then(pl.lit("totals"))
        .when(first.str.contains(_RULE) & undated)
        .then(pl.lit("note"))
        .when(first.str.contains(_NOTE) & ((filled == 1) | (undated & first.str.starts_with("# "))))
        .then(pl.lit("note"))
    )
    return cells.select(reason=reason).to_series()


def _is_like(above: list[str], header: Header) -> pl.Expr:
    """The same in each column that is read, but for the serial number of another logger."""
    places = [place for places in header.positions.values() for place in places if place < len(above)]
    cells = ((pl.nth(place).fill_null(""), pl.lit(above[place].strip())) for place in places)
    return pl.all_horizontal(_gist(cell) == _gist(original) for cell, original in cells)


def _gist(cell: pl.Expr) -> pl.Expr:
    return cell.str.to_lowercase().str.replace_all("[0-9]{6,}", "")


def _refuse_other_header(cells: pl.DataFrame, header: Header) -> None:
    """Below a header with other units or another order, the rows would be misread."""
    names = list({header.heading(name).text.lower() for name in header.positions} - {""})
    matching = pl.sum_horizontal(pl.all().str.to_lowercase().is_in(names))
    if not cells.filter(matching >= max(1, len(names) // 2)).is_empty():
        raise BadInput("a second, different header follows the first; save each table as its own file")
