from collections.abc import Mapping
from datetime import date
from typing import Any

import polars as pl
from sqlalchemy import Connection, RowMapping
from sqlalchemy.dialects.postgresql import insert

from app.db.copy import read_rows
from app.orders.tables import orders


def list_orders(
    db: Connection,
    *,
    first: date = date.min,
    last: date = date.max,
    order_key: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> pl.DataFrame:
    query = """
        SELECT o.order_id, o.due_on, v.name AS variety, o.mass_kg, o.customer
        FROM orders o JOIN varieties v ON v.key = o.variety_key
        WHERE o.due_on BETWEEN :first AND :last AND (CAST(:key AS text) IS NULL OR o.order_key = :key)
        ORDER BY o.due_on, o.order_key, o.variety_key LIMIT :limit OFFSET :offset"""
    return read_rows(db, query, first=first, last=last, key=order_key, limit=limit, offset=offset)


def take_lines(db: Connection, order_key: str, variety_key: str | None) -> list[RowMapping]:
    """Delete an order's line for one variety, or all its lines, and give them back."""
    delete = orders.delete().filter_by(order_key=order_key)
    if variety_key:
        delete = delete.filter_by(variety_key=variety_key)
    return list(db.execute(delete.returning(orders)).mappings())


def insert_line(db: Connection, line: Mapping[str, Any]) -> bool:
    added = insert(orders).values(dict(line)).on_conflict_do_nothing().returning(orders.c.order_key)
    return db.scalar(added) is not None
