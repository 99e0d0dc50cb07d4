from collections.abc import Mapping
from typing import Any

import polars as pl
from sqlalchemy import Connection, RowMapping

from app.db.locks import Lock, hold
from app.db.merge import folded, merge_rows
from app.errors import Conflict, Invalid, NotFound
from app.orders import queries
from app.orders.tables import orders
from app.plantings.queries import add_varieties
from app.resending import Counts, Policy
from ingest.names import fold


def add_orders(db: Connection, rows: pl.DataFrame, policy: Policy) -> Counts:
    hold(db, Lock.RECORDS)
    add_varieties(db, rows["variety"])
    keyed = rows.with_columns(order_key=folded(rows["order_id"]), variety_key=folded(rows["variety"]))
    sent = keyed.select("order_key", "variety_key", "order_id", "due_on", "mass_kg", "customer")
    counts, _ = merge_rows(
        db,
        orders,
        sent,
        policy,
        what=lambda row: f'order "{row["order_id"]}" for {row["variety_key"]}',
        spelling="order_id",
    )
    return counts


def correct_order(db: Connection, order_id: str, variety: str | None, fields: Mapping[str, Any]) -> None:
    """Set the given fields on the order's line for `variety`, or on all its lines."""
    lines = _take(db, order_id, variety)
    if len(lines) > 1 and fields.keys() & {"variety", "mass_kg"}:
        raise Invalid(f'order "{order_id}" has {len(lines)} varieties; name the one to change with ?variety=')
    changed = dict(fields)
    if "variety" in changed:
        add_varieties(db, [changed["variety"]])
        changed["variety_key"] = fold(changed.pop("variety"))
    if "order_id" in changed:
        changed["order_key"] = fold(changed["order_id"])
    for line in lines:
        if not queries.insert_line(db, {**line, **changed}):
            raise Conflict("that order already has a line for that variety; change or delete that one")


def delete_order(db: Connection, order_id: str, variety: str | None) -> None:
    _take(db, order_id, variety)


def _take(db: Connection, order_id: str, variety: str | None) -> list[RowMapping]:
    hold(db, Lock.RECORDS)
    if lines := queries.take_lines(db, fold(order_id), variety and fold(variety)):
        return lines
    raise NotFound(f'there is no order "{order_id}"{f" for {variety}" if variety else ""}; see GET /orders')
