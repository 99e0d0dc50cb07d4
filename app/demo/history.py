"""The demo's past, loaded in bulk, with the nights that it would have had."""

from collections.abc import Callable
from datetime import date, timedelta

import polars as pl

from app.imports import import_tables
from app.night import run_night
from app.plantings.queries import put_variety
from app.store import Store
from ingest.columns import DAYS, ORDERS, PLACEMENTS, PLANTINGS
from simulator.greenhouse import Greenhouse


def load_history(store: Store, greenhouse: Greenhouse, *, days_through: date) -> None:
    """Every record known this morning, and the days up to those that arrive as telemetry."""
    today = greenhouse.end
    plantings = greenhouse.plantings.filter(pl.col("transplanted_on") < today).with_columns(
        pl.when(pl.col("harvested_on") < today).then(pl.col("harvested_on", "harvest_mass_g")).name.keep(),
        pl.when(pl.col("discarded_on") < today).then("discarded_on"),
    )
    tables = {
        PLANTINGS: plantings,
        DAYS: greenhouse.days.filter(pl.col("date") <= days_through),
        PLACEMENTS: greenhouse.placements.filter(pl.col("placed_at") < store.site.start_of(today)),
        ORDERS: greenhouse.orders,
    }
    import_tables(store, tables, replace=False, keep=True)
    with store.engine.begin() as db:
        for variety in greenhouse.varieties.iter_rows(named=True):
            put_variety(db, variety.pop("name"), variety)


def replay_nights(store: Store, first: date, last: date, progress: Callable[[str], None]) -> None:
    """Train on what was known on the first night, and forecast on each."""
    for ahead in range((last - first).days + 1):
        if ahead < 2:
            progress("Forecasting the past weeks" if ahead else "Training a model")
        run_night(store, as_of=first + timedelta(days=ahead), train=ahead == 0, progress=lambda _: None)
