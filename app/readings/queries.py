from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import to_json
from sqlalchemy import Connection, text

from app.days.marks import marking
from app.db.copy import read_rows
from app.db.engine import driver
from ingest.columns import QUANTITIES

# A reading as stored: its key (measured_at, sensor_key), then VALUES.
Reading = tuple[Any, ...]
VALUES = ("zone", "x_m", "y_m", *QUANTITIES)

_COLUMNS = ", ".join(("measured_at", "sensor_key", *VALUES))
_TYPES = ("timestamptz", "text", "text", *["float8"] * (len(VALUES) - 1))
_COPY = f"COPY readings ({_COLUMNS}) FROM STDIN (FORMAT binary)".encode()
_FIELDS = ", ".join(f"(one ->> {place})::{kind}" for place, kind in enumerate(_TYPES))
_SENT = f"(SELECT {_FIELDS} FROM jsonb_array_elements(%s::jsonb) AS one) AS sent({_COLUMNS})"
_HEARD = """heard AS (
    INSERT INTO sensors
    SELECT one ->> 0, one ->> 1, (one ->> 2)::timestamptz FROM json_array_elements(%s::json) AS one
    ON CONFLICT (key) DO UPDATE SET last_measured_at = excluded.last_measured_at
    WHERE sensors.last_measured_at < excluded.last_measured_at)"""
_DATES = "SELECT json_array_elements_text(%s::json)"
_NOTE_ARRIVAL = f"WITH {_HEARD} {marking(_DATES)}".encode()
# Counting what was added puts it before the marks, as in every other writer, or they could deadlock.
_INSERT_AND_NOTE = f"""
    WITH added AS (INSERT INTO readings ({_COLUMNS}) SELECT * FROM {_SENT} RETURNING true), {_HEARD}
    {marking(f"{_DATES} WHERE (SELECT count(*) FROM added) > 0")}""".encode()


class Arrival(NamedTuple):
    """Each sensor's key, name and latest moment, in order of key; and the dates to mark."""

    heard: list[tuple[str, str, datetime]]
    dates: list[date]


def copy_readings(db: Connection, readings: Sequence[Reading]) -> None:
    """The quickest way in. It fails whole if any key is taken."""
    with driver(db).cursor() as cursor, cursor.copy(_COPY) as copy:
        copy.set_types(_TYPES)
        for reading in readings:
            copy.write_row(reading)


def insert_new(db: Connection, readings: Sequence[Reading]) -> set[int]:
    """Insert those whose key is free, in the order given, and say which they were."""
    query = f"""
        WITH sent AS (SELECT *, row_number() OVER () - 1 AS place FROM {_SENT}),
        added AS (INSERT INTO readings ({_COLUMNS}) SELECT {_COLUMNS} FROM sent
                  ON CONFLICT DO NOTHING RETURNING measured_at, sensor_key)
        SELECT place FROM sent JOIN added USING (measured_at, sensor_key)"""
    return {place for (place,) in driver(db).execute(query.encode(), [_json(readings)], prepare=False)}


def find_stored(db: Connection, readings: Sequence[Reading], *, lock: bool) -> list[Reading]:
    """The stored readings under the same keys. Only a later statement sees what others just committed."""
    query = f"""
        SELECT stored.* FROM {_SENT}, LATERAL (
            SELECT {_COLUMNS} FROM readings
            WHERE measured_at = sent.measured_at AND sensor_key = sent.sensor_key
            {"FOR UPDATE" if lock else "OFFSET 0"}) stored"""
    return (
        driver(db)
        .execute(query.encode(), [_json([reading[:2] for reading in readings])], binary=True)
        .fetchall()
    )


def overwrite(db: Connection, readings: Sequence[Reading]) -> None:
    query = f"""
        INSERT INTO readings ({_COLUMNS}) SELECT * FROM {_SENT} ON CONFLICT (measured_at, sensor_key)
        DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in VALUES)}"""
    driver(db).execute(query.encode(), [_json(readings)])


def _json(values: Sequence[object]) -> str:
    """In place of arrays, which psycopg writes item by item, and Postgres plans anew for by their length."""
    return to_json(values).decode()


def note_arrival(db: Connection, arrival: Arrival) -> None:
    driver(db).execute(_NOTE_ARRIVAL, [_json(part) for part in arrival])


def insert_and_note(db: Connection, readings: Sequence[Reading], arrival: Arrival) -> None:
    """One statement, which needs no transaction. It fails whole if a key is taken or has no partition."""
    driver(db).execute(_INSERT_AND_NOTE, [_json(part) for part in (readings, *arrival)])


def delete_readings(
    db: Connection, sensor_key: str, start: datetime, end: datetime
) -> tuple[int, datetime, datetime]:
    """Delete a sensor's readings from `start` to `end`, both included. Gives their count, first and last."""
    query = """
        WITH gone AS (DELETE FROM readings WHERE sensor_key = :key AND measured_at BETWEEN :start AND :end
                      RETURNING measured_at)
        SELECT count(*), min(measured_at), max(measured_at) FROM gone"""
    count, first, last = db.execute(text(query), {"key": sensor_key, "start": start, "end": end}).one()
    return count, first, last


def is_known_sensor(db: Connection, sensor_key: str) -> bool:
    return bool(db.scalar(text("SELECT true FROM sensors WHERE key = :key"), {"key": sensor_key}))


def list_sensors(db: Connection, *, limit: int | None, offset: int) -> pl.DataFrame:
    query = "SELECT name AS sensor_id, last_measured_at FROM sensors ORDER BY key LIMIT :limit OFFSET :offset"
    return read_rows(db, query, limit=limit, offset=offset)


def readings_between(db: Connection, start: datetime, end: datetime) -> pl.DataFrame:
    query = f"""
        SELECT sensor_key AS sensor_id, measured_at, x_m, y_m, zone, {", ".join(QUANTITIES)}
        FROM readings WHERE measured_at >= :start AND measured_at < :end"""
    return read_rows(db, query, start=start, end=end)
