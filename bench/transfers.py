"""File imports, backup and restore, and the robot's upload: each small and large, beside the bare work."""

import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from app.db.binaries import find_binaries
from app.db.engine import libpq_url
from bench.datasets import bare_copies
from bench.frames import post_frames, render_frames, set_up
from bench.harness import COMMAND, SITE, Bench, new_site, report, seconds_of
from ingest.columns import HARVESTS, ORDERS, PLACEMENTS, PLANTINGS, READINGS
from ingest.depth.frames import decode_png
from ingest.tables.writer import write_csv
from simulator.greenhouse import simulate
from traycast_robot.spool import Spool

# Trays, days of records, readings and frames.
SIZES = {"small": (20, 40, 1000, 20), "large": (3000, 230, 1_000_000, 1000)}


def import_files(bench: Bench, trays: int, days: int, readings: int) -> None:
    yesterday = SITE.today() - timedelta(days=1)
    greenhouse = simulate(trays=trays, days=days, end=yesterday, seed=12)
    tables = {
        PLANTINGS: greenhouse.plantings.drop("harvested_on", "harvest_mass_g"),
        HARVESTS: greenhouse.plantings.drop_nulls("harvested_on").select(
            "tray_id", "harvested_on", "harvest_mass_g"
        ),
        PLACEMENTS: greenhouse.placements,
        ORDERS: greenhouse.orders,
        READINGS: greenhouse.readings(yesterday, count=readings),
    }
    for layout, rows in tables.items():
        file = bench.home / f"{layout.name}.csv"
        file.write_bytes(write_csv(rows))
        bare, _ = bare_copies(bench, file, rows.columns, key=layout.required[:3])
        first, again = (bench.run("import", layout.name, file) for _ in range(2))
        figure = f"{first}; again {again.seconds:.2f} s; a bare COPY {bare:.2f} s"
        report(f"import {layout.name}, {rows.height:,} rows", figure)


def upload(bench: Bench, frames: int) -> None:
    images, start = render_frames(8), datetime.now(UTC) - timedelta(days=2)
    depths = [decode_png(image) for image in images]
    spool = Spool(bench.home / "spool")

    def capture() -> None:
        for n in range(frames):
            taken_at = start + timedelta(seconds=n)
            spool.add_frame(depths[n % len(depths)], tray_id=f"B{n}", camera_id="cam", taken_at=taken_at)

    spooling = seconds_of(capture)
    with bench.serving("--api-only") as port, closing(bench.client(port)) as client:
        set_up(client, frames)
        bare = seconds_of(partial(post_frames, client, images, frames, start + timedelta(days=1)))
        robot = [Path(COMMAND).with_name("traycast-robot"), "upload", "--spool", bench.home / "spool"]
        environment = {"TRAYCAST_URL": f"http://127.0.0.1:{port}", "TRAYCAST_TOKEN": bench.token}
        ours = seconds_of(partial(subprocess.run, robot, env=environment, check=True, capture_output=True))
    figure = f"{ours:.2f} s; bare POSTs {bare:.2f} s; spooling took {1000 * spooling / frames:.0f} ms a frame"
    report(f"traycast-robot upload, {frames:,} frames", figure)


def back_up(bench: Bench) -> None:
    file, dump = bench.home / "backup", bench.home / "dump"
    pg_dump = [find_binaries(None) / "pg_dump", "--format=custom", "--file", dump, bench.url]
    bare = seconds_of(partial(subprocess.run, pg_dump, check=True))
    ours = bench.run("backup", file)
    sizes = f"{file.stat().st_size / 1e6:,.0f} MB against {dump.stat().st_size / 1e6:,.0f}"
    report("backup of all that", f"{ours}; pg_dump {bare:.2f} s; {sizes}")
    for engine in (bench.store.engine, bench.store.autocommit):
        engine.dispose()  # a restore refuses a database that is in use
    ours = bench.run("restore", file, "--replace")
    with bench.connect() as db:
        db.execute("CREATE DATABASE restored")
    url = libpq_url(bench.store.engine.url.set(database="restored"))
    pg_restore = [find_binaries(None) / "pg_restore", "--single-transaction", "--dbname", url, dump]
    report(
        "restore", f"{ours}; pg_restore {seconds_of(partial(subprocess.run, pg_restore, check=True)):.2f} s"
    )


def main() -> None:
    for trays, days, readings, frames in SIZES.values():
        with new_site() as bench:
            import_files(bench, trays, days, readings)
            upload(bench, frames)
            back_up(bench)


if __name__ == "__main__":
    main()
