"""Time partitions, made when the first row needs one. Only dropping a partition gives disk back."""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Literal, TypeVar

from psycopg.errors import CheckViolation
from sqlalchemy import Connection, Engine, Table, text
from sqlalchemy.exc import IntegrityError

from app.db.locks import Lock, hold

Period = Literal["day", "month"]
T = TypeVar("T")


def write_partitioned(
    engine: Engine, table: Table, moments: Iterable[datetime], write: Callable[[Connection], T]
) -> T:
    """Run `write` in a transaction. If a partition for `moments` is missing, add it and run it again."""
    try:
        with engine.begin() as db:
            return write(db)
    except (CheckViolation, IntegrityError) as error:
        cause = getattr(error, "orig", error)
        if not isinstance(cause, CheckViolation) or cause.diag.constraint_name:
            raise
    add_partitions(engine, table, moments)
    with engine.begin() as db:
        return write(db)


def partition_name(table: Table, start: date) -> str:
    return f"{table.name}_{start:%Y%m%d}"


def partition_sizes(db: Connection, table: Table) -> dict[date, int]:
    """The bytes on disk of each partition, by its first date."""
    query = """
        SELECT right(relname, 8), COALESCE(pg_total_relation_size(oid), 0) FROM pg_class
        WHERE oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = to_regclass(:table))"""
    return {date.fromisoformat(start): size for start, size in db.execute(text(query), {"table": table.name})}


def add_partitions(engine: Engine, table: Table, moments: Iterable[datetime]) -> None:
    """Make sure that `table` can hold rows of these moments. Partitions follow UTC dates."""
    days = {moment.astimezone(UTC).date() for moment in moments}
    for start, end in sorted({_bounds(day, table.info["period"]) for day in days}):
        name = partition_name(table, start)
        with engine.begin() as db:
            hold(db, Lock.PARTITIONS)
            if db.scalar(text("SELECT to_regclass(:name)"), {"name": name}) is None:
                # PARTITION OF would wait behind a backup, and stall all ingest behind itself.
                db.execute(text(f"CREATE TABLE {name} (LIKE {table.name} INCLUDING ALL)"))
                span = f"FROM ('{start} 00:00+00') TO ('{end} 00:00+00')"
                db.execute(text(f"ALTER TABLE {table.name} ATTACH PARTITION {name} FOR VALUES {span}"))


def _bounds(day: date, period: Period) -> tuple[date, date]:
    if period == "day":
        return day, day + timedelta(days=1)
    start = day.replace(day=1)
    return start, (start + timedelta(days=31)).replace(day=1)
