"""`import` and `export`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from app.cli.terminal import opened_store, print_table, progress
from ingest.columns import DAYS, HARVESTS, ORDERS, PLACEMENTS, PLANTINGS, READINGS, Layout
from ingest.tables.options import DateOrder, ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from app.resending import Counts

imports = Typer(help="Bring in CSV or .xlsx files. Importing twice changes nothing.", no_args_is_help=True)
exports = Typer(help="Take data out.", no_args_is_help=True)

File = Annotated[Path, Argument(exists=True, dir_okay=False)]
Columns = Annotated[list[str] | None, Option("--column", help="Which header holds a field: temp_c=Tair.")]
Order = Annotated[DateOrder | None, Option(case_sensitive=False, help="For dates that read either way.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show how it is read, and store nothing.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite stored values that differ.")]
_ERRORS_SHOWN = 10


@imports.command("dataset")
def import_dataset(
    folder: Annotated[Path, Argument(exists=True, file_okay=False)],
    column: Columns = None,
    date_order: Order = None,
    dry_run: DryRun = False,
    replace: Replace = False,
) -> None:
    """A folder with plantings.csv and days.csv."""
    from app.fields import parse_columns
    from app.imports import import_tables
    from ingest.dataset import read_dataset

    with opened_store() as store:
        progress(f"Reading {folder}")
        dataset = read_dataset(
            folder, ReadOptions(parse_columns(column or []), date_order, store.site.timezone)
        )
        print(*dataset.report, sep="\n", flush=True)
        tables = {PLANTINGS: dataset.plantings, DAYS: dataset.days}
        counts = import_tables(store, tables, replace=replace, keep=not dry_run)
    for layout, each in zip(tables, counts, strict=True):
        _report(layout, each, dry_run=dry_run)


def _records_command(layout: Layout) -> Callable[..., None]:
    def command(
        file: File,
        column: Columns = None,
        date_order: Order = None,
        dry_run: DryRun = False,
        replace: Replace = False,
    ) -> None:
        _import_file(layout, file, column, date_order, {}, dry_run=dry_run, replace=replace)

    return command


for _layout in (PLANTINGS, PLACEMENTS, HARVESTS, ORDERS):
    imports.command(_layout.name, help=f"All rows or none. Columns: {', '.join(_layout.columns)}.")(
        _records_command(_layout)
    )


@imports.command("readings")
def import_readings(
    file: File,
    sensor: Annotated[
        str | None, Option(help="The sensor's id, unless the file has a column for it.")
    ] = None,
    zone: Annotated[str | None, Option(help="The zone that it stands in.")] = None,
    column: Columns = None,
    date_order: Order = None,
    dry_run: DryRun = False,
    replace: Replace = False,
) -> None:
    """A logger's or climate computer's file. Times with no offset are the site's."""
    constants = {name: value for name, value in {"sensor_id": sensor, "zone": zone}.items() if value}
    _import_file(READINGS, file, column, date_order, constants, dry_run=dry_run, replace=replace)


def _import_file(
    layout: Layout,
    file: Path,
    column: list[str] | None,
    date_order: DateOrder | None,
    constants: dict[str, str],
    *,
    dry_run: bool,
    replace: bool,
) -> None:
    from app.fields import parse_columns
    from app.imports import import_table
    from ingest.tables.grids import read_file
    from ingest.tables.reader import read_table

    with opened_store() as store:
        progress(f"Reading {file}")
        options = ReadOptions(parse_columns(column or []), date_order, store.site.timezone, constants)
        table = read_table(read_file(file), layout, options)
        print(*table.report(), sep="\n", flush=True)
        if dry_run:
            _preview(table.rows)
        outcome = import_table(store, layout, table, replace=replace, keep=not dry_run)
    _report(layout, outcome.counts, dry_run=dry_run)
    if outcome.errors:
        for row, detail in sorted(outcome.errors.items())[:_ERRORS_SHOWN]:
            progress(f"row {row}: {detail}")
        progress(
            f"traycast: {len(outcome.errors):,} rows were left out; correct them and import the file again"
        )
        raise Exit(1)


def _preview(rows: "pl.DataFrame") -> None:
    shown = rows.select(column.name for column in rows if column.null_count() < rows.height).head(5)
    print_table(shown.columns, shown.iter_rows())


def _report(layout: Layout, counts: "Counts", *, dry_run: bool) -> None:
    print(f"{layout.name}: {counts}{' (a dry run: nothing was stored)' if dry_run else ''}")


@exports.command("dataset")
def export_dataset(
    folder: Annotated[Path, Argument(file_okay=False)],
    replace: Annotated[bool, Option("--replace", help="Overwrite a dataset that is there.")] = False,
) -> None:
    """Write plantings.csv and days.csv."""
    from app.imports import export_dataset

    with opened_store() as store:
        plantings, days = export_dataset(store, folder, replace=replace)
    print(f"Wrote {plantings:,} plantings and {days:,} days to {folder}")
