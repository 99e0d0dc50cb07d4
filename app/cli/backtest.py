"""`traycast backtest`: how well each method would have forecast a dataset's harvests."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.files import Columns, Order
from ingest.errors import BadInput
from ingest.tables.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl
    from rich.table import Table

    from model.scores import Quantity

_PICTURES = (".png", ".svg", ".pdf")


def backtest(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A dataset: plantings.csv and days.csv.")],
    start: Annotated[
        datetime,
        typer.Option(
            "--from", formats=["%Y-%m-%d"], metavar="DATE", help="Forecast the harvests from this day on."
        ),
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="default, rolling-10, -30, -90 or paper; repeat for more. Without it, all but paper.",
        ),
    ] = None,
    lead: Annotated[int, typer.Option(min=1, help="Days from the last day known to the harvest.")] = 5,
    retrain_days: Annotated[int | None, typer.Option(min=1, help="Train again every so many days.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write every forecast to this CSV file.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the errors in this .png, .svg or .pdf file.")
    ] = None,
    column: Columns = None,
    date_order: Order = None,
) -> None:
    """Forecast a dataset's past harvests from what was known days before, and score each method."""
    import polars as pl
    from rich.console import Console

    from app.fields import parse_columns
    from ingest.dataset import read_dataset
    from ingest.tables.writer import write_csv
    from model import backtest as replay
    from model.history import History
    from model.scores import HEIGHT_CM, MASS_G

    _check_outputs(folder, out, plot)
    dataset = read_dataset(folder, ReadOptions(columns=parse_columns(column or []), date_order=date_order))
    for line in dataset.report:
        typer.echo(line, err=True)
    names = [name.strip().lower() for names in method or replay.USUAL_METHODS for name in names.split(",")]
    history = History.from_tables(dataset.plantings, dataset.days)
    result = replay.backtest(
        history,
        start=start.date(),
        methods=names,
        leads=[lead],
        retrain_days=retrain_days,
        progress=lambda message: typer.echo(message, err=True),
    )
    rows = result.forecasts
    harvests = rows.unique(replay.KEY)
    title = f"{len(harvests):,} plantings harvested from {start:%Y-%m-%d}, at a lead of {lead} d"
    console = Console(markup=False, highlight=False, width=110)
    console.print(title)
    for name, quantity, unit, lacking in (
        ("Height", HEIGHT_CM, "cm", "have no scan on the harvest day"),
        ("Mass", MASS_G, "g", "were not weighed"),
    ):
        if rows.select(quantity.error.count()).item():
            console.print(_table(f"{name}, {unit}", rows, quantity, "plantings"))
        if missing := harvests[quantity.truth].null_count():
            console.print(f"{name}: {missing:,} {lacking}, and are not scored.")
        empty = rows.filter(pl.col(quantity.truth).is_not_null() & pl.col(quantity.value).is_null())
        for each, count in empty.group_by("method", maintain_order=True).len().iter_rows():
            console.print(
                f"{name}: {each} has no forecast for {count:,}. "
                "On the planning day they were not planted yet, or too little was known."
            )
    if not result.totals.is_empty():
        kilograms = result.totals.with_columns(pl.col(*MASS_G) / 1000)
        console.print(_table("Each day's total mass, kg", kilograms, MASS_G, "days"))
    if stubble := replay.stubble_scans(history, start.date()):
        console.print(
            f"\n{stubble:,} plantings lost over half their height on the harvest day. A scan taken after "
            "the cut spoils both height and mass; leave it out of days.csv."
        )
    if out:
        values = pl.col(*replay.HEIGHT, *replay.MASS).round(3)
        out.write_bytes(write_csv(rows.select(*replay.KEY, "method", values)))
    if plot:
        from model.plot import plot_errors

        plot_errors(result, plot, title=title)


def _check_outputs(folder: Path, out: Path | None, plot: Path | None) -> None:
    """Before the training, which takes a while."""
    for path in filter(None, (out, plot)):
        if path.is_dir() or not path.parent.is_dir():
            raise BadInput(f"cannot write {path}; name a file in a folder that exists")
    if plot and plot.suffix.lower() not in _PICTURES:
        raise BadInput(f"cannot draw {plot}; end its name with one of {', '.join(_PICTURES)}")
    if out and out.parent.resolve() == folder.resolve() and out.stem.lower() in ("plantings", "days"):
        raise BadInput(f"--out {out} would replace a table of the dataset; name another file")


def _table(title: str, rows: "pl.DataFrame", quantity: "Quantity", counted: str) -> "Table":
    from rich import box
    from rich.table import Table

    from model.backtest import BASELINES
    from model.scores import gain, score

    def shown(value: float | None, form: str) -> str:
        return "–" if value is None else format(value, form)

    scores = score(rows, quantity)
    decimals = 4 if (scores["mae"] < 0.1).any() else 2  # a small crop's daily total is a few grams off
    baselines = [name for name in scores["method"] if name in BASELINES]
    table = Table("method", title=f"\n{title}", title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    for header in (
        counted,
        "MAE",
        "bias",
        "in 80 %\ninterval",
        *(f"gain over\n{name}" for name in baselines),
    ):
        table.add_column(header, justify="right")
    for method, count, mae, bias, coverage in scores.iter_rows():
        gains = (None if name == method else gain(rows, quantity, method, over=name) for name in baselines)
        cells = (
            shown(mae, f".{decimals}f"),
            shown(bias, f"+.{decimals}f"),
            *(shown(share, ".0%") for share in (coverage, *gains)),
        )
        table.add_row(method, f"{count:,}", *cells)
    return table
