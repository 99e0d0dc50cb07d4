"""`import dataset` and `export dataset`, beside a bare COPY of the same rows."""

from collections.abc import Sequence
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO, cast

from bench.harness import Bench, report, seconds_of
from ingest.columns import COLUMNS, DAYS, PLANTINGS
from ingest.dataset import write_dataset
from simulator.greenhouse import Greenhouse

_SQL_TYPES = {
    "name": "text",
    "text": "text",
    "time": "timestamptz",
    "number": "float8",
    "integer": "int",
    "date": "date",
    "flag": "bool",
}
# A COPY as short as this is over before Python has started, so the target is for larger ones.
_STARTING_SECONDS = 0.1
_KEYS = {PLANTINGS: ("tray_id", "transplanted_on"), DAYS: ("tray_id", "date")}


def import_and_export(bench: Bench, greenhouse: Greenhouse, label: str) -> None:
    """Leaves the greenhouse imported."""
    folder = bench.home / "dataset"
    write_dataset(folder, greenhouse.plantings, greenhouse.days)
    rows = f"{label}: {greenhouse.plantings.height:,} plantings, {greenhouse.days.height:,} days"
    copies = [
        bare_copies(bench, folder / f"{layout.name}.csv", layout.columns, key=key)
        for layout, key in _KEYS.items()
    ]
    bare_in, bare_out = map(sum, zip(*copies, strict=True))
    for verb, bare, where in (("import", bare_in, folder), ("export", bare_out, bench.home / "exported")):
        cost = bench.run(verb, "dataset", where)
        figure = f"{cost}: {cost.seconds / bare:.1f} × COPY ({bare:.2f} s)"
        met = cost.seconds <= 3 * bare if bare > _STARTING_SECONDS else None
        report(f"{verb} dataset, {rows}", figure, target="within 3 ×", met=met)


def bare_copies(
    bench: Bench, path: Path, columns: Sequence[str], *, key: Sequence[str]
) -> tuple[float, float]:
    """Seconds to copy a CSV file into a table with that key, and out to a file again."""
    with bench.connect() as db, db.cursor() as cursor:

        def copy_in() -> None:
            with path.open("rb") as file, cursor.copy("COPY bare FROM STDIN (FORMAT csv, HEADER)") as copy:
                copyfileobj(file, cast(BinaryIO, copy))

        def copy_out() -> None:
            with (
                (bench.home / "bare.csv").open("wb") as file,
                cursor.copy("COPY bare TO STDOUT (FORMAT csv, HEADER)") as copy,
            ):
                file.writelines(copy)

        typed = ", ".join(f"{name} {_SQL_TYPES[COLUMNS[name].kind]}" for name in columns)
        db.execute(f"CREATE TABLE bare ({typed}, PRIMARY KEY ({', '.join(key)}))".encode())
        seconds = seconds_of(copy_in), seconds_of(copy_out)
        db.execute("DROP TABLE bare")
        db.execute("CHECKPOINT")
    return seconds
