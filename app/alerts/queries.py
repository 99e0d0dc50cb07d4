from datetime import date, datetime, timedelta
from typing import Any

import polars as pl
from sqlalchemy import Connection, text

from app.db.copy import read_binary
from app.forecasts.queries import PLANNED_HARVEST_ON, join_medians
from app.planning.queries import GROWING, LATEST_RUN
from model.limits import MAX_AGE_DAYS

_CURRENT = f"{GROWING} AND p.transplanted_on >= CAST(:day AS date) - {MAX_AGE_DAYS}"
_PLANTINGS = f"""
    plantings p JOIN trays t ON t.key = p.tray_key JOIN varieties v ON v.key = p.variety_key
    {join_medians(LATEST_RUN)}"""


def night_record(db: Connection, *, day: date, due_at: datetime) -> Any:
    """The latest night that was `done`, and what has gone wrong since. One is `expected` if it has crops."""

    def latest(condition: str) -> str:
        return f"""LEFT JOIN LATERAL (
            SELECT * FROM nights WHERE {condition} AND (as_of >= done OR done IS NULL)
            ORDER BY as_of DESC LIMIT 1)"""

    query = f"""
        SELECT done, trained, failed.as_of AS failed, failed.error, rebuild.error AS rebuild_error,
               training.as_of AS training_failed, training.training_error,
               EXISTS (SELECT FROM nights WHERE as_of = :day) AS began,
               EXISTS (SELECT FROM plantings p WHERE {_CURRENT}
                       AND (done IS NOT NULL OR p.received_at < :due_at)) AS expected
        FROM (SELECT max(as_of) AS done, (SELECT max(as_of) FROM models) AS trained FROM runs) latest
        {latest("status = 'failed'")} failed ON true
        {latest("status = 'done' AND error IS NOT NULL")} rebuild ON true
        {latest("training_error IS NOT NULL")} training ON true"""
    return db.execute(text(query), {"day": day, "due_at": due_at}).one()


def watched_trays(db: Connection, *, today: date, timezone: str) -> pl.DataFrame:
    """Each growing tray with its standing, and the last frame that any camera took of it."""
    query = f"""
        SELECT p.id, p.tray_key, t.name AS tray_id, v.name AS variety, p.transplanted_on,
               {PLANNED_HARVEST_ON} AS harvest_on,
               CAST(p.received_at AT TIME ZONE :zone AS date) AS entered_on,
               s.last_scan_on, s.height_cm, s.batch_height_cm, COALESCE(s.lagging, false) AS lagging,
               f.camera_key, f.taken_at, f.status, f.reason
        FROM {_PLANTINGS}
        LEFT JOIN standings s ON s.planting_id = p.id
        LEFT JOIN LATERAL (SELECT camera_key, taken_at, status, reason FROM frames
                           WHERE tray_key = p.tray_key AND status <> 'withdrawn'
                           ORDER BY taken_at DESC LIMIT 1) f ON true
        WHERE {GROWING} ORDER BY p.tray_key"""
    return read_binary(db, query, day=today, zone=timezone)


def scanned_since(db: Connection, tray_keys: list[str], *, since: datetime) -> list[str]:
    """Those of the trays that have a scan since then."""
    query = """SELECT tray FROM unnest(CAST(:trays AS text[])) AS tray, LATERAL (
                   SELECT FROM frames WHERE tray_key = tray AND taken_at >= :since AND height_cm IS NOT NULL
                   LIMIT 1) scan"""
    return list(db.scalars(text(query), {"trays": tray_keys, "since": since}))


def cameras_heard(db: Connection, *, since: datetime) -> list[str]:
    query = text("SELECT DISTINCT camera_key FROM frames WHERE taken_at >= :since")
    return list(db.scalars(query, {"since": since}))


def camera_names(db: Connection) -> dict[str, str]:
    return {row.key: row.name for row in db.execute(text("SELECT key, name FROM cameras"))}


def sensors_heard(db: Connection, *, since: datetime, delay: timedelta) -> pl.DataFrame:
    """A sensor is `live` if its last reading came within `delay`, rather than in a file of history."""
    query = """
        SELECT key, name, last_measured_at AS heard_at, COALESCE(
            (SELECT received_at < measured_at + :delay FROM readings
             WHERE measured_at = last_measured_at AND sensor_key = key AND measured_at >= :since),
            false) AS live
        FROM sensors WHERE last_measured_at >= :since"""
    return read_binary(db, query, since=since, delay=delay)


def daily_heights(db: Connection, trays: pl.DataFrame, *, since: date, timezone: str) -> pl.DataFrame:
    """What each camera measured of these plantings each day, short of the days of transplant and harvest."""
    query = """
        SELECT camera_key, p.id, CAST(taken_at AT TIME ZONE :zone AS date) AS date,
               avg(height_cm) AS height_cm
        FROM unnest(CAST(:ids AS bigint[]), CAST(:ends AS date[])) AS chosen(id, harvest_on)
        JOIN plantings p USING (id), LATERAL (
            SELECT camera_key, taken_at, height_cm FROM frames
            WHERE tray_key = p.tray_key AND height_cm IS NOT NULL
              AND taken_at >= CAST(GREATEST(p.transplanted_on + 1, :since) AS timestamp) AT TIME ZONE :zone
              AND taken_at < CAST(COALESCE(harvest_on, 'infinity') AS timestamp) AT TIME ZONE :zone
            OFFSET 0) f
        GROUP BY 1, 2, 3"""
    ids, ends = trays["id"].to_list(), trays["harvest_on"].to_list()
    return read_binary(db, query, ids=ids, ends=ends, since=since, zone=timezone)


def waiting_frames(db: Connection) -> pl.DataFrame:
    query = """
        SELECT waiting_for, camera_key, CASE WHEN waiting_for = 'planting' THEN tray_key END AS tray_id,
               count(*) AS frames, min(taken_at) AS since
        FROM frames WHERE status = 'waiting' GROUP BY 1, 2, 3 ORDER BY 3, 2"""
    return read_binary(db, query)


def stuck_frames(db: Connection, *, before: datetime) -> Any:
    """The new frames that are still queued although they came before then."""
    query = """SELECT count(*) AS frames, min(received_at) AS since FROM frames
               WHERE status = 'queued' AND NOT remeasuring AND received_at < :before"""
    return db.execute(text(query), {"before": before}).one()


def replaced_unharvested(db: Connection, *, first: date, today: date, midnight: datetime) -> pl.DataFrame:
    """A planting that was dated ahead starts at `midnight`, and the crop before it has that day to be cut."""
    query = """
        SELECT t.name AS tray_id, p.ended_on FROM plantings p JOIN trays t ON t.key = p.tray_key
        JOIN plantings next ON next.tray_key = p.tray_key AND next.transplanted_on = p.ended_on
        WHERE p.ended_on BETWEEN :first AND :today AND p.harvested_on IS NULL AND p.discarded_on IS NULL
          AND (p.ended_on < :today OR next.received_at >= :midnight)
        ORDER BY p.tray_key"""
    return read_binary(db, query, first=first, today=today, midnight=midnight)


def take_unsent(db: Connection, ids: list[str], *, now: datetime, forget_before: datetime) -> set[str]:
    """Those of the current alerts that were never sent. Other senders wait until the transaction ends."""
    db.execute(text("LOCK TABLE sent_alerts IN EXCLUSIVE MODE"))
    seen = text("UPDATE sent_alerts SET last_seen_at = :now WHERE id = ANY(:ids) RETURNING id")
    sent = set(db.scalars(seen, {"ids": ids, "now": now}))
    db.execute(text("DELETE FROM sent_alerts WHERE last_seen_at < :before"), {"before": forget_before})
    return set(ids) - sent


def record_sent(db: Connection, ids: list[str], *, now: datetime) -> None:
    query = "INSERT INTO sent_alerts SELECT unnest(CAST(:ids AS text[])), :now"
    db.execute(text(query), {"ids": ids, "now": now})
