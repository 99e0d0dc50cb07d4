"""The one table reader, for every import and every CSV upload."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ingest.columns import COLUMNS, QUANTITIES, READINGS, Kind, Layout
from ingest.errors import BadInput
from ingest.tables.cells import Parsed, parse_flags, parse_text
from ingest.tables.grids import read_grids
from ingest.tables.header import Header, find_header
from ingest.tables.non_records import reasons_to_skip
from ingest.tables.numbers import parse_numbers
from ingest.tables.options import DateOrder, ReadOptions
from ingest.tables.schema import DTYPES
from ingest.tables.times import join_day_and_clock, parse_times
from ingest.tables.units import our_unit

_ERRORS_SHOWN = 3
_CELL_SHOWN = 40


class RowError(NamedTuple):
    row: int
    detail: str


@dataclass(frozen=True)
class Table:
    rows: pl.DataFrame
    """The good rows: `row`, numbered as a spreadsheet would, and every column of the layout."""
    errors: list[RowError]
    skipped: dict[str, int]
    date_order: DateOrder | None
    how_read: list[str]

    def report(self) -> list[str]:
        lines = [*self.how_read, f"rows taken: {len(self.rows):,}"]
        lines += [f"skipped, {reason}: {count:,}" for reason, count in self.skipped.items()]
        return [*lines, f"bad rows: {len(self.errors):,}"] if self.errors else lines

    def raise_for_errors(self) -> None:
        if self.errors:
            shown = " | ".join(f"row {row}: {detail}" for row, detail in self.errors[:_ERRORS_SHOWN])
            more = len(self.errors) - _ERRORS_SHOWN
            raise BadInput(f"{shown} | and {more:,} more" if more > 0 else shown)


def read_table(data: bytes, layout: Layout, options: ReadOptions) -> Table:
    """Read text or an .xlsx workbook. Raises BadInput where the file as a whole is unusable or ambiguous."""
    header = find_header(read_grids(data, max_rows=options.max_rows), layout, options)
    grid = header.grid.load(len(header.headings)).slice(header.first_row)
    if len(grid) > options.max_rows:
        raise BadInput(f"the table has over {options.max_rows:,} rows; split it")
    cells = _our_cells(grid, header, layout, options)
    parsed, order = _parse(cells, header, options)
    first = header.first_row + 1
    rows = pl.DataFrame(
        {"row": pl.int_range(first, first + len(grid), eager=True)}
        | {
            name: parsed[name].values if name in parsed else _nulls(name, len(grid))
            for name in layout.columns
        }
    )
    errors: list[RowError] = []
    skipped: dict[str, int] = {}
    if faults := _faults(rows, cells, parsed, grid, header, layout):
        rows, errors, skipped = _set_aside(rows, faults, grid, header)
    if layout == READINGS and all(rows[name].has_nulls() for name in QUANTITIES):
        measured = rows.filter(pl.any_horizontal(pl.col(QUANTITIES).is_not_null()))
        if len(measured) < len(rows):
            skipped["no quantity"] = len(rows) - len(measured)
        rows = measured
    return Table(rows, errors, skipped, order, _how_read(header, parsed, order, layout, options))


def _nulls(name: str, count: int) -> pl.Series:
    return pl.Series(dtype=DTYPES[COLUMNS[name].kind]).clear(count)


def _our_cells(
    grid: pl.DataFrame, header: Header, layout: Layout, options: ReadOptions
) -> dict[str, pl.Series]:
    cells = {}
    for name in layout.columns:
        columns = [grid.to_series(position) for position in header.positions.get(name, ())]
        if columns:
            cells[name] = join_day_and_clock(*columns) if len(columns) == 2 else columns[0]
        if constant := options.constants.get(name):
            own = cells.get(name, pl.Series(dtype=pl.String).clear(len(grid)))
            cells[name] = own.str.strip_chars().replace("", None).fill_null(constant)
    return cells


def _parse(
    cells: Mapping[str, pl.Series], header: Header, options: ReadOptions
) -> tuple[dict[str, Parsed], DateOrder | None]:
    def of_kind(*kinds: Kind) -> dict[str, pl.Series]:
        return {name: column for name, column in cells.items() if COLUMNS[name].kind in kinds}

    names = {name: parse_text(column, is_name=True) for name, column in of_kind("name").items()}
    texts = {name: parse_text(column, is_name=False) for name, column in of_kind("text").items()}
    flags = {name: parse_flags(column) for name, column in of_kind("flag").items()}
    numbers = parse_numbers(of_kind("number", "integer"), header)
    sources = next(iter(names.values())).values  # every layout starts with its tray, sensor or order
    times, order = parse_times(of_kind("date", "time"), header, options, sources)
    return names | texts | flags | numbers | times, order


def _faults(
    rows: pl.DataFrame,
    cells: Mapping[str, pl.Series],
    parsed: Mapping[str, Parsed],
    grid: pl.DataFrame,
    header: Header,
    layout: Layout,
) -> list[pl.Expr]:
    """For each check that some row may fail, its message on those rows. The most telling comes first."""
    faults: list[pl.Expr] = []
    width = len(header.headings)
    for spare in grid.get_columns()[width:]:
        if spare.null_count() < len(spare):
            message = (
                f"has more cells than the header's {width}; put quotes around a cell with a separator in it"
            )
            faults.append(pl.when(spare.str.strip_chars() != "").then(pl.lit(message)))
    for name in layout.columns:
        if name in parsed and (fault := parsed[name].faults) is not None:
            shown = cells[name].str.head(_CELL_SHOWN).str.replace_all(r"[\x00-\x1f]", " ")
            faults.append(pl.format('{} "{}" {}', pl.lit(name), pl.lit(shown), pl.lit(fault)))
    for name in layout.required:
        if rows[name].has_nulls():
            faults.append(pl.when(pl.col(name).is_null()).then(pl.lit(f"{name} is empty; fill it in")))
    if layout == READINGS and (rows["x_m"].is_null() != rows["y_m"].is_null()).any():
        half_a_position = pl.col("x_m").is_null() != pl.col("y_m").is_null()
        faults.append(
            pl.when(half_a_position).then(pl.lit("has only one of x_m and y_m; give both or neither"))
        )
    return faults


def _set_aside(
    rows: pl.DataFrame, faults: list[pl.Expr], grid: pl.DataFrame, header: Header
) -> tuple[pl.DataFrame, list[RowError], dict[str, int]]:
    """Part the good rows from the bad ones and from those that were never meant as records."""
    details = rows.with_columns(detail=pl.coalesce(faults))["detail"]
    faulty = details.is_not_null()
    reasons = reasons_to_skip(grid.filter(faulty), header)
    bad = pl.DataFrame([rows["row"], details]).filter(faulty).filter(reasons.is_null())
    skipped = dict(reasons.drop_nulls().value_counts().sort(pl.first()).iter_rows())
    return rows.filter(~faulty), list(map(RowError._make, bad.iter_rows())), skipped


def _how_read(
    header: Header,
    parsed: Mapping[str, Parsed],
    order: DateOrder | None,
    layout: Layout,
    options: ReadOptions,
) -> list[str]:
    lines = [f"{header.grid.description}, header in row {header.row + 1}"]
    for name in layout.columns:
        constant = options.constants.get(name)
        if name in header.positions:
            source = " + ".join(f'"{header.headings[n].text}"' for n in header.positions[name])
            unit, ours = header.heading(name).unit, our_unit(name)
            notes = [
                f"{unit.symbol} to {ours.symbol}" if unit and ours and unit != ours else None,
                parsed[name].note,
                f'"{constant}" where empty' if constant else None,
            ]
            lines.append(", ".join([f"{name}: {source}", *filter(None, notes)]))
        elif constant:
            lines.append(f'{name}: "{constant}" on every row')
    if order:
        lines.append(f"date order: {order}")
    if ignored := header.ignored():
        lines.append("ignored columns: " + ", ".join(f'"{heading.text}"' for heading in ignored))
    return lines
