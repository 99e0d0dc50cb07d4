"""Datasets, the night and its forecasts: at the paper's size, and with ten times its trays or history."""

import sys
from datetime import date, timedelta
from functools import partial
from statistics import median
from typing import Any

import polars as pl

from app.days.marks import mark_dates
from app.days.rebuild import rebuild_days
from app.db.copy import copy_in
from app.db.merge import folded
from app.db.partitions import add_partitions
from app.forecasts.tables import models
from app.frames.tables import frames
from app.imports import import_tables
from app.readings.tables import readings
from bench import forecasts
from bench.datasets import import_and_export
from bench.harness import SITE, Bench, Cost, new_site, report, seconds_of
from ingest.columns import DECILES, PLACEMENTS
from simulator.greenhouse import Greenhouse, simulate

SIZES = {"small": (100, 60), "paper": (3000, 230), "trays": (30_000, 230), "history": (3000, 2300)}
_LABELS = {
    "small": "100 trays",
    "paper": "the paper's size",
    "trays": "10 × the trays",
    "history": "10 × the history",
}
_READINGS_A_TRAY = 500_000 / 3000


def load_telemetry(bench: Bench, greenhouse: Greenhouse, day: date, trays: int) -> int:
    """One day's readings and scans, put straight into their tables. Gives the number of readings."""
    import_tables(bench.store, {PLACEMENTS: greenhouse.placements}, replace=False, keep=True)
    rows = greenhouse.readings(day, count=round(trays * _READINGS_A_TRAY)).sort("measured_at")
    visits = greenhouse.visits(day)
    scans = visits.select(
        "taken_at",
        "height_cm",
        deciles_cm=pl.format("{{{}}}", pl.concat_str(*DECILES, separator=",")),
        tray_key=folded(visits["tray_id"]),
        sent_tray_key=folded(visits["tray_id"]),
        coverage=0.9,
        **{name: pl.lit(value) for name, value in _FRAME.items()},
    )
    add_partitions(bench.store.engine, readings, [SITE.start_of(day), SITE.end_of(day)])
    with bench.store.engine.begin() as db:
        copy_in(db, readings, rows.rename({"sensor_id": "sensor_key"}))
        copy_in(db, frames, scans)
    with bench.connect() as raw:
        raw.execute("VACUUM ANALYZE")
    _rebuild(bench, day)  # the import's marks are not a night's usual work
    return rows.height


_FRAME = {"camera_key": "cam", "format": "png", "sha256": "", "status": "measured"}


def _mark(bench: Bench, day: date) -> None:
    with bench.store.engine.begin() as db:
        mark_dates(db, [day])


def _rebuild(bench: Bench, day: date) -> float:
    _mark(bench, day)
    with bench.store.engine.connect() as db:
        return seconds_of(partial(rebuild_days, db, site=SITE, through=day, progress=lambda _: None))


def _copy_out(bench: Bench) -> float:
    with bench.connect() as db, db.cursor().copy("COPY (SELECT * FROM readings) TO STDOUT") as copy:
        return seconds_of(lambda: sum(map(len, copy)))


def _night(bench: Bench, day: date, *options: str) -> Cost:
    _mark(bench, day)
    return bench.run("nightly", "--as-of", day, *options)


def measure(size: str, *, model: dict[str, Any] | None) -> tuple[Cost, dict[str, Any]]:
    """The night's cost at this size, and its model. Given a model, it uses that and trains none."""
    (trays, days), label = SIZES[size], _LABELS[size]
    yesterday = SITE.today() - timedelta(days=1)
    with new_site() as bench:
        greenhouse = simulate(trays=trays, days=days, end=yesterday, seed=11)
        import_and_export(bench, greenhouse, label)
        count = load_telemetry(bench, greenhouse, yesterday, trays)
        del greenhouse
        pairs = [(_rebuild(bench, yesterday), _copy_out(bench)) for _ in range(3)]
        ours, bare = map(median, zip(*pairs, strict=True))
        figure = f"{ours:.2f} s: {ours / bare:.1f} × reading them by COPY ({bare:.2f} s)"
        what = f"Rebuilding a day from {count:,} readings, {label}"
        report(what, figure, target="3 × or 2 s", met=ours <= max(3 * bare, 2))
        if model is None:
            report(f"The night with training, {label}", str(_night(bench, yesterday, "--train")))
        with bench.store.engine.begin() as db:
            if model is not None:
                db.execute(models.insert().values(model))
            model = dict(db.execute(models.select()).mappings().one())
        night = sorted((_night(bench, yesterday, "--no-train") for _ in range(3)), key=lambda c: c.seconds)[1]
        report(f"The night without training, {label}", str(night))
        forecasts.beside_an_empty_route(bench, label)
        if size == "paper":
            forecasts.starting(bench)
        if size in ("paper", "trays"):
            forecasts.under_load(bench, yesterday, label)
    return night, model


def main(sizes: tuple[str, ...] = tuple(SIZES)) -> None:
    nights: dict[str, Cost] = {}
    model = None
    for size in sizes:
        nights[size], model = measure(size, model=model if size == "trays" else None)
    if paper := nights.get("paper"):
        report(
            "The night", str(paper), target="15 s and 2 GB", met=paper.seconds <= 15 and paper.peak_mb <= 2048
        )
        for size, most in (("trays", 12), ("history", 1.2)):
            if size in nights:
                ratio = nights[size].seconds / paper.seconds
                report(
                    f"The night, {_LABELS[size]}",
                    f"{ratio:.1f} × as long",
                    target=f"{most} ×",
                    met=ratio <= most,
                )


if __name__ == "__main__":
    main(tuple(sys.argv[1:] or SIZES))
