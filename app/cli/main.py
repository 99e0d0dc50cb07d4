"""The commands, and the one place where a mistake becomes one line and a non-zero exit."""

import gc
import signal
import sys
from io import TextIOWrapper

import typer

from app.cli import backtest, demo, depth, files, forecasts, operations, serving, site, tokens

cli = typer.Typer(
    help="Height and harvest-mass forecasts for greenhouse trays.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.command()(demo.demo)
cli.command()(site.init)
cli.command()(serving.serve)
cli.command()(serving.worker)
cli.command()(serving.scheduler)
cli.command(hidden=True)(serving.due_night)
cli.command()(forecasts.nightly)
cli.command()(operations.backup)
cli.command()(operations.restore)
cli.command()(operations.prune)
cli.command()(backtest.backtest)
cli.command()(depth.calibrate)
cli.command()(depth.measure)
cli.add_typer(tokens.cli, name="token")
cli.add_typer(files.imports, name="import")
cli.add_typer(files.exports, name="export")
cli.add_typer(forecasts.models, name="models")


def main() -> None:
    # Unwind as for Ctrl-C, so that the embedded database is stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A batch of rows is many thousands of objects, which would set off one collection after another.
    gc.set_threshold(30_000)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the terminal's encoding
    try:
        sys.exit(cli(prog_name="traycast", standalone_mode=False))
    except Exception as error:
        message = _explain(error)
        if message is None:
            raise
        print(message, file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))


def _explain(error: Exception) -> str | None:
    """None for a fault of ours, which deserves its traceback."""
    from app.db.engine import DATABASE_DOWN, why_down
    from app.errors import TraycastError
    from ingest.errors import BadInput
    from model.errors import BadHistory
    from traycast_robot.errors import RobotError

    if isinstance(error, typer.TyperException):
        said = error.format_message()
        return said if said.startswith("Usage:") else f"traycast: {' '.join(said.split())} (see --help)"
    if isinstance(error, TraycastError | BadInput | BadHistory | RobotError):
        return f"traycast: {error}"
    if isinstance(error, DATABASE_DOWN):
        return f"traycast: the database is not available ({why_down(error)}); check that it runs, and its URL"
    if isinstance(error, OSError):
        return f"traycast: {error.filename}: {error.strerror}" if error.filename else f"traycast: {error}"
    return None


if __name__ == "__main__":
    main()
