"""What the commands share: the store named by the environment, and ways to print."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.store import Store


def opened_store() -> AbstractContextManager["Store"]:
    from app.settings import read_settings
    from app.store import open_store

    return open_store(read_settings())


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*headers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    # No markup, so that users' text stays text; no wrapping in a pipe, so that a row stays a line.
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 1000).print(table)
