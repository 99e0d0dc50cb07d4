"""A dataset: a folder with a table of plantings and, optionally, one of days."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ingest.columns import DAYS, LAST_DATE, PLANTINGS, Layout
from ingest.errors import BadInput
from ingest.names import fold
from ingest.tables.dates import AmbiguousDates
from ingest.tables.grids import read_file
from ingest.tables.options import ReadOptions
from ingest.tables.reader import Table, read_table
from ingest.tables.schema import schema
from ingest.tables.writer import write_csv

_SUFFIXES = (".csv", ".xlsx", ".tsv", ".txt", ".csv.csv", ".csv.txt")  # Windows hides the last one


@dataclass(frozen=True)
class Dataset:
    plantings: pl.DataFrame
    days: pl.DataFrame
    report: list[str]


def read_dataset(folder: Path, options: ReadOptions) -> Dataset:
    """Both tables, with `row` and one spelling of each name. Any bad row refuses the whole dataset."""
    paths = {layout: path for layout in (PLANTINGS, DAYS) if (path := _find(folder, layout))}
    if PLANTINGS not in paths:
        raise BadInput(f"there is no plantings.csv in {folder}; a dataset needs one, and may have a days.csv")
    for column in options.columns:
        if column not in PLANTINGS.columns + DAYS.columns:
            raise BadInput(f"a dataset has no column {column}; see the names in its two tables")
    tables = _read_tables(paths, options)
    report = [f"{paths[layout].name}: {line}" for layout in paths for line in tables[layout].report()]
    plantings = tables[PLANTINGS].rows
    days = tables[DAYS].rows if DAYS in tables else pl.DataFrame(schema={"row": pl.Int64, **schema(DAYS)})

    trays = _respellings(plantings["tray_id"], days["tray_id"])
    plantings = _respelt(_respelt(plantings, "tray_id", trays), "variety", _respellings(plantings["variety"]))
    with _blaming(paths[PLANTINGS]):
        plantings = _without_repeats(plantings, "transplanted_on")
        _check_plantings(plantings)
    with _blaming(paths.get(DAYS, folder)):
        days = _without_repeats(_respelt(days, "tray_id", trays), "date")
    for layout, kept in ((PLANTINGS, plantings), (DAYS, days)):
        if layout in tables and (repeats := len(tables[layout].rows) - len(kept)):
            report.append(f"{paths[layout].name}: skipped, exact repeat: {repeats:,}")
    if strays := _count_strays(plantings, days):
        report.append(f"{paths[DAYS].name}: in none of these plantings, and unused until one is: {strays:,}")
    return Dataset(plantings, days, report)


def write_dataset(folder: Path, plantings: pl.DataFrame, days: pl.DataFrame) -> None:
    """Each file appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    for layout, rows in ((PLANTINGS, plantings), (DAYS, days)):
        columns = (name if name in rows else pl.lit(None).alias(name) for name in layout.columns)
        partial = folder / f".{layout.name}.partial"
        partial.write_bytes(write_csv(rows.select(columns)))
        partial.replace(folder / f"{layout.name}.csv")


def _find(folder: Path, layout: Layout) -> Path | None:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder; give the one that holds plantings.csv and days.csv")
    names = {layout.name + suffix for suffix in _SUFFIXES}
    found = sorted(path for path in folder.iterdir() if path.name.casefold() in names)
    if len(found) > 1:
        raise BadInput(f"{folder} has both {found[0].name} and {found[1].name}; keep only the one to read")
    return found[0] if found else None


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{path.name}: {error}") from error


def _read_tables(paths: dict[Layout, Path], options: ReadOptions) -> dict[Layout, Table]:
    """A file that cannot tell its order of day and month takes the other's."""
    tables, doubts = {}, {}
    for layout, path in paths.items():
        try:
            tables[layout] = _read(path, layout, options)
        except AmbiguousDates as doubt:
            doubts[layout] = doubt
    order = next((table.date_order for table in tables.values() if table.date_order), None)
    for layout, doubt_left in doubts.items():
        if order is None:
            raise doubt_left
        tables[layout] = _read(paths[layout], layout, replace(options, date_order=order))
    return tables


def _read(path: Path, layout: Layout, options: ReadOptions) -> Table:
    columns = {name: header for name, header in options.columns.items() if name in layout.columns}
    with _blaming(path):
        table = read_table(read_file(path), layout, replace(options, columns=columns))
        table.raise_for_errors()
    return table


def _respellings(*columns: pl.Series) -> dict[str, str]:
    """Each later spelling of a name, with its first."""
    first: dict[str, str] = {}
    names = pl.concat(column.unique(maintain_order=True) for column in columns).unique(maintain_order=True)
    return {name: kept for name in names if (kept := first.setdefault(fold(name), name)) != name}


def _respelt(rows: pl.DataFrame, column: str, respellings: dict[str, str]) -> pl.DataFrame:
    return rows.with_columns(pl.col(column).replace(respellings)) if respellings else rows


def _without_repeats(rows: pl.DataFrame, date_column: str) -> pl.DataFrame:
    key = pl.struct("tray_id", date_column)
    # Counting hashes is several times quicker than finding the repeats, and usually there are none.
    if rows.select("tray_id", date_column).hash_rows().n_unique() == len(rows):
        return rows
    repeated = rows.filter(key.is_duplicated())
    versions = repeated.unique(pl.exclude("row"), keep="first", maintain_order=True)
    conflicts = versions.filter(key.is_duplicated()).sort("tray_id", date_column, "row")
    if not conflicts.is_empty():
        one, other = conflicts.head(2).to_dicts()
        column = next(name for name in one if name != "row" and one[name] != other[name])
        raise BadInput(
            f"rows {one['row']} and {other['row']} are both for tray {one['tray_id']} on {one[date_column]}, "
            f"but differ in {column}; keep one"
        )
    return rows.filter(key.is_first_distinct())


def _count_strays(plantings: pl.DataFrame, days: pl.DataFrame) -> int:
    """Days of an unknown tray, or before its first planting or after its last has ended."""
    ended = pl.coalesce("harvested_on", "discarded_on", pl.lit(LAST_DATE))
    spans = plantings.group_by("tray_id").agg(first=pl.col("transplanted_on").min(), last=ended.max())
    known = days.select("tray_id", "date").join(spans, on="tray_id")
    return days.height - known.filter(pl.col("date").is_between("first", "last")).height


def _check_plantings(plantings: pl.DataFrame) -> None:
    start, harvested, discarded = pl.col("transplanted_on"), pl.col("harvested_on"), pl.col("discarded_on")
    next_start = start.shift(-1).over("tray_id")
    impossible = {
        "is harvested on or before its transplanting; correct the dates": harvested <= start,
        "is discarded before its transplanting; correct the dates": discarded < start,
        "has a planned harvest on or before its transplanting; correct the dates": (
            pl.col("planned_harvest_on") <= start
        ),
        "is both harvested and discarded; empty one of the two": harvested.is_not_null()
        & discarded.is_not_null(),
        "has a harvest_mass_g but no harvested_on; fill in the date": (
            pl.col("harvest_mass_g").is_not_null() & harvested.is_null()
        ),
        "ends after the tray's next planting starts; correct the dates": (
            pl.coalesce(harvested, discarded) > next_start
        ),
    }
    fault = pl.coalesce(pl.when(holds).then(pl.lit(message)) for message, holds in impossible.items())
    faulty = plantings.sort(start).with_columns(fault=fault).drop_nulls("fault").sort("row")
    if not faulty.is_empty():
        row, tray, day, message = faulty.select("row", "tray_id", start, "fault").row(0)
        more = f" (and {len(faulty) - 1:,} more)" if len(faulty) > 1 else ""
        raise BadInput(f"row {row}: the planting of {day} in tray {tray} {message}{more}")
