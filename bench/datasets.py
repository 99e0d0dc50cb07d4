"""`import dataset` and `export dataset`, beside a bare COPY of the same rows."""

from functools import partial
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO, cast

from bench.harness import Bench, report, seconds_of
from ingest.columns import COLUMNS, DAYS, PLANTINGS
from ingest.dataset import write_dataset
from simulator.greenhouse import Greenhouse

_SQL_TYPES = {"name": "text", "number": "float8", "integer": "int", "date": "date", "flag": "bool"}
_KEYS = {PLANTINGS: "tray_id, transplanted_on", DAYS: "tray_id, date"}


def import_and_export(bench: Bench, greenhouse: Greenhouse, label: str) -> None:
    """Leaves the greenhouse imported."""
    folder = bench.home / "dataset"
    write_dataset(folder, greenhouse.plantings, greenhouse.days)
    rows = f"{label}: {greenhouse.plantings.height:,} plantings, {greenhouse.days.height:,} days"
    bare_in, bare_out = _bare_copies(bench, folder)
    for verb, bare, where in (("import", bare_in, folder), ("export", bare_out, bench.home / "exported")):
        cost = bench.run(verb, "dataset", where)
        figure = f"{cost}: {cost.seconds / bare:.1f} × COPY ({bare:.2f} s)"
        report(f"{verb} dataset, {rows}", figure, target="within 3 ×", met=cost.seconds <= 3 * bare)


def _bare_copies(bench: Bench, folder: Path) -> tuple[float, float]:
    """Seconds to copy the files into tables with the same keys, and out to files again."""
    inward = outward = 0.0
    with bench.connect() as db, db.cursor() as cursor:

        def copy_in(path: Path) -> None:
            with path.open("rb") as file, cursor.copy("COPY bare FROM STDIN (FORMAT csv, HEADER)") as copy:
                copyfileobj(file, cast(BinaryIO, copy))

        def copy_out(path: Path) -> None:
            with path.open("wb") as file, cursor.copy("COPY bare TO STDOUT (FORMAT csv, HEADER)") as copy:
                file.writelines(copy)

        for layout, key in _KEYS.items():
            columns = ", ".join(f"{name} {_SQL_TYPES[COLUMNS[name].kind]}" for name in layout.columns)
            db.execute(f"CREATE TABLE bare ({columns}, PRIMARY KEY ({key}))".encode())
            inward += seconds_of(partial(copy_in, folder / f"{layout.name}.csv"))
            outward += seconds_of(partial(copy_out, bench.home / "bare.csv"))
            db.execute("DROP TABLE bare")
        db.execute("CHECKPOINT")
    return inward, outward
