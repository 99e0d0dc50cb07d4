"""Files in and out. The commands and the upload page share these."""

from pathlib import Path

import polars as pl
from sqlalchemy import Connection

from app.days.operations import add_days, all_days
from app.errors import Conflict
from app.orders.operations import add_orders
from app.placements.operations import add_placements
from app.plantings.harvests import add_harvests
from app.plantings.operations import add_plantings
from app.plantings.queries import planting_records
from app.readings.operations import add_readings
from app.resending import Counts, Outcome, Policy
from app.store import Store
from ingest.columns import DAYS, HARVESTS, ORDERS, PLACEMENTS, PLANTINGS, READINGS, Layout
from ingest.dataset import write_dataset
from ingest.site import Site
from ingest.tables.reader import Table

LAYOUTS = {layout.name: layout for layout in (PLANTINGS, HARVESTS, PLACEMENTS, ORDERS, READINGS)}
_READINGS_A_TRANSACTION = 50_000


def import_table(store: Store, layout: Layout, table: Table, *, replace: bool, keep: bool) -> Outcome:
    """Store a file's good readings, or all of its records or none. Without `keep`, only try it."""
    if layout is READINGS:
        outcome = _import_readings(store, table.rows, Policy.REPLACE if replace else Policy.FILL_BLANKS, keep)
        outcome.errors |= {error.row: error.detail for error in table.errors}
        return outcome
    table.raise_for_errors()
    [counts] = import_tables(store, {layout: table.rows}, replace=replace, keep=keep)
    return Outcome(counts)


def import_tables(
    store: Store, tables: dict[Layout, pl.DataFrame], *, replace: bool, keep: bool
) -> list[Counts]:
    """Store tables of records or days, all in one transaction."""
    policy = Policy.REPLACE if replace else Policy.FILL_BLANKS
    with store.engine.connect() as db:
        counts = [_add(db, layout, rows, policy, store.site) for layout, rows in tables.items()]
        if keep:
            db.commit()
    return counts


def _add(db: Connection, layout: Layout, rows: pl.DataFrame, policy: Policy, site: Site) -> Counts:
    if layout is DAYS:
        return add_days(db, rows, policy, today=site.today())
    if layout is PLANTINGS:
        return add_plantings(db, rows.to_dicts(), policy, site=site)
    if layout is HARVESTS:
        return add_harvests(db, rows.to_dicts(), policy, site=site)
    if layout is PLACEMENTS:
        return add_placements(db, rows, policy, site=site)
    return add_orders(db, rows, policy)


def _import_readings(store: Store, rows: pl.DataFrame, policy: Policy, keep: bool) -> Outcome:
    total = Outcome()
    for part in rows.iter_slices(_READINGS_A_TRANSACTION):
        outcome = add_readings(store, part.to_dicts(), part["row"].to_list(), policy=policy, keep=keep)
        total.counts.inserted += outcome.counts.inserted
        total.counts.duplicates += outcome.counts.duplicates
        total.counts.updated += outcome.counts.updated
        total.errors |= outcome.errors
    return total


def export_dataset(store: Store, folder: Path, *, replace: bool = False) -> tuple[int, int]:
    """Gives the numbers of plantings and of days written."""
    for layout in (PLANTINGS, DAYS):
        if not replace and (folder / f"{layout.name}.csv").exists():
            raise Conflict(
                f"{folder} already has a {layout.name}.csv; choose another folder, or add --replace"
            )
    with store.snapshot() as db:
        plantings, days = planting_records(db), all_days(db)
    write_dataset(folder, plantings, days)
    return plantings.height, days.height
