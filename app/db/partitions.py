"""Time partitions, made when the first row needs one. Only dropping a partition gives disk back."""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from typing import TypeVar

from psycopg import sql
from psycopg.errors import CheckViolation
from sqlalchemy import Connection, Engine, Table, text
from sqlalchemy.exc import IntegrityError

from app.db.engine import driver
from app.db.locks import Lock, hold

T = TypeVar("T")


def write_partitioned(
    engine: Engine, table: Table, moments: Iterable[datetime], write: Callable[[Connection], T]
) -> T:
    """Run `write` in a transaction. If a partition for `moments` is missing, add it and run it again."""
    needed: list[datetime] = []
    for _ in range(2):  # an old day's partition may be pruned just as it was found to be there
        try:
            with engine.begin() as db:
                return write(db)
        except (CheckViolation, IntegrityError) as error:
            cause = getattr(error, "orig", error)
            if not isinstance(cause, CheckViolation) or cause.diag.constraint_name:
                raise
        needed = needed or list(moments)
        add_partitions(engine, table, needed)
    with engine.begin() as db:
        return write(db)


def partition_name(table: Table, start: date) -> str:
    return f"{table.name}_{start:%Y%m%d}"


def partition_span(table: Table, day: date) -> tuple[date, date]:
    """The first UTC date of the partition that holds `day`, and that of the next."""
    if table.info["period"] == "day":
        return day, day + timedelta(days=1)
    start = day.replace(day=1)
    return start, (start + timedelta(days=31)).replace(day=1)


def partition_sizes(db: Connection, table: Table) -> dict[date, int]:
    """The bytes on disk of each partition, by its first date."""
    query = """
        SELECT right(relname, 8), COALESCE(pg_total_relation_size(oid), 0) FROM pg_class
        WHERE oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = to_regclass(:table))"""
    return {date.fromisoformat(start): size for start, size in db.execute(text(query), {"table": table.name})}


def add_partitions(engine: Engine, table: Table, moments: Iterable[datetime]) -> None:
    """Make sure that `table` can hold rows of these moments."""
    days = {moment.astimezone(UTC).date() for moment in moments}
    for span in sorted({partition_span(table, day) for day in days}):
        name = partition_name(table, span[0])
        with engine.begin() as db:
            hold(db, Lock.PARTITIONS)
            if db.scalar(text("SELECT to_regclass(:name)"), {"name": name}) is None:
                # PARTITION OF would wait behind any long reader, and stall all ingest behind itself.
                create_partition(db, table.name, name)
                attach_partition(db, table.name, name, span)


def create_partition(db: Connection, table: str, name: str) -> None:
    statement = sql.SQL("CREATE TABLE {} (LIKE {} INCLUDING ALL)")
    driver(db).execute(statement.format(sql.Identifier(name), sql.Identifier(table)))


def attach_partition(db: Connection, table: str, name: str, span: tuple[date, date]) -> None:
    statement = sql.SQL("ALTER TABLE {} ATTACH PARTITION {} FOR VALUES FROM ({}) TO ({})")
    start, end = (f"{day} 00:00+00" for day in span)
    driver(db).execute(statement.format(sql.Identifier(table), sql.Identifier(name), start, end))
