"""Frames move from `queued` to `measured` or `refused`, and are `waiting` while something is unknown."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Connection, RowMapping, text

from app.db.copy import read_rows
from app.db.engine import driver
from app.db.locks import Lock, hold
from app.db.queue import wake_workers
from app.placements.queries import zone_at
from ingest.columns import DECILES

# Both are SQL about a frame `f`. Its tray's zone's calibration goes before one for all zones, and of two
# from the same moment the later one is a correction.
_CALIBRATION = f"""(
    SELECT c.id FROM calibrations c
    WHERE c.camera_key = f.camera_key AND c.result IS NOT NULL AND c.valid_from <= f.taken_at
      AND (c.zone IS NULL OR c.zone = {zone_at("f.tray_key", "f.taken_at")})
    ORDER BY c.zone IS NULL, c.valid_from DESC, c.id DESC LIMIT 1)"""
_WAITING_FOR = f"""CASE
    WHEN NOT EXISTS (SELECT FROM cameras WHERE key = f.camera_key) THEN 'camera'
    WHEN {_CALIBRATION} IS NULL THEN 'calibration'
    WHEN NOT EXISTS (SELECT FROM plantings WHERE tray_key = f.tray_key) THEN 'planting' END"""
_REQUEUE = "status = 'queued', waiting_for = NULL, reason = NULL"

_INSERT = text(f"""
    INSERT INTO frames (taken_at, camera_key, sent_tray_key, tray_key, x_m, y_m, zone,
                        format, sha256, status, waiting_for)
    SELECT taken_at, camera_key, tray_key, tray_key, :x_m, :y_m, :zone, :format, :sha256,
           CASE WHEN waiting_for IS NULL THEN 'queued' ELSE 'waiting' END, waiting_for
    FROM (SELECT CAST(:taken_at AS timestamptz) AS taken_at, CAST(:camera_key AS text) AS camera_key,
                 CAST(:tray_key AS text) AS tray_key) f,
         LATERAL (SELECT {_WAITING_FOR} AS waiting_for OFFSET 0) known
    ON CONFLICT DO NOTHING RETURNING *""")
_SHOWN = """
    SELECT f.*, COALESCE(t.name, f.tray_key) AS tray_id, COALESCE(c.name, f.camera_key) AS camera_id
    FROM frames f LEFT JOIN trays t ON t.key = f.tray_key LEFT JOIN cameras c ON c.key = f.camera_key"""
_CLAIM = text(f"""
    SELECT f.id, f.tray_key, f.taken_at, f.format, f.pruned,
           {_CALIBRATION} AS calibration_id, {_WAITING_FOR} AS waiting_for
    FROM frames f WHERE status = 'queued'
    ORDER BY remeasuring, id LIMIT :count FOR UPDATE OF f SKIP LOCKED""")
_RECORD = text("""
    UPDATE frames SET status = :status, waiting_for = :waiting_for, reason = :reason, remeasuring = false,
        calibration_id = :calibration_id, height_cm = :height_cm,
        deciles_cm = :deciles_cm, coverage = :coverage
    WHERE id = :id""")


def insert_frame(db: Connection, frame: Mapping[str, Any], image: bytes) -> RowMapping | None:
    """None if its key is taken."""
    added = db.execute(_INSERT, dict(frame)).mappings().first()
    if added:
        query = "INSERT INTO frame_images VALUES (%s, %s, %b)"
        driver(db).execute(query, (added["taken_at"], added["id"], image))
    return added


def frame_sent_as(db: Connection, frame: Mapping[str, Any]) -> RowMapping:
    query = f"{_SHOWN} WHERE taken_at = :taken_at AND camera_key = :camera_key AND sent_tray_key = :tray_key"
    return db.execute(text(query), dict(frame)).mappings().one()


def find_frame(db: Connection, frame_id: int, *, lock: bool = False) -> RowMapping | None:
    query = f"{_SHOWN} WHERE f.id = :id {'FOR UPDATE OF f' if lock else ''}"
    return db.execute(text(query), {"id": frame_id}).mappings().first()


def list_frames(
    db: Connection, *, tray_key: str | None, status: str | None, limit: int | None, offset: int
) -> Sequence[RowMapping]:
    conditions = ["true", *["f.tray_key = :tray"] * bool(tray_key), *["f.status = :status"] * bool(status)]
    query = (
        f"{_SHOWN} WHERE {' AND '.join(conditions)} ORDER BY taken_at DESC, id LIMIT :limit OFFSET :offset"
    )
    parameters = {"tray": tray_key, "status": status, "limit": limit, "offset": offset}
    return db.execute(text(query), parameters).mappings().all()


def read_image(db: Connection, frame_id: int, taken_at: datetime) -> bytes | None:
    # Not prepared: a generic plan would lock every day's partition before it pruned them.
    query = "SELECT image FROM frame_images WHERE taken_at = %s AND frame_id = %s"
    row = driver(db).execute(query, (taken_at, frame_id), binary=True, prepare=False).fetchone()
    return row[0] if row else None


def delete_frame(db: Connection, frame_id: int, taken_at: datetime) -> None:
    key = {"id": frame_id, "taken_at": taken_at}
    db.execute(text("DELETE FROM frame_images WHERE taken_at = :taken_at AND frame_id = :id"), key)
    db.execute(text("DELETE FROM frames WHERE id = :id"), key)


def move_frame(db: Connection, frame_id: int, tray_key: str) -> None:
    db.execute(text("UPDATE frames SET tray_key = :tray WHERE id = :id"), {"id": frame_id, "tray": tray_key})
    _requeue(db, "f.id = :id", {"id": frame_id})


def claim_queued(db: Connection, count: int) -> Sequence[RowMapping]:
    """Lock queued frames that no other worker has, new ones first."""
    hold(db, Lock.CALIBRATIONS, shared=True)
    return db.execute(_CLAIM, {"count": count}).mappings().all()


def record_outcomes(db: Connection, outcomes: Sequence[Mapping[str, Any]]) -> None:
    """Each has a frame's `id` and `status`, and whatever goes with that status. The rest is cleared."""
    blank = dict.fromkeys(("waiting_for", "reason", "calibration_id", "height_cm", "deciles_cm", "coverage"))
    db.execute(_RECORD, [{**blank, **outcome} for outcome in outcomes])


def keep_scan(db: Connection, frame_id: int) -> bool:
    """For a queued frame with no image left: let its last scan stand, if it has one."""
    query = (
        "UPDATE frames SET status = 'measured', remeasuring = false WHERE id = :id AND height_cm IS NOT NULL"
    )
    return bool(db.execute(text(query), {"id": frame_id}).rowcount)


def has_queued(db: Connection) -> bool:
    query = """SELECT EXISTS (SELECT FROM frames WHERE status = 'queued') OR EXISTS (
        SELECT FROM calibrations c JOIN cameras ON key = camera_key WHERE c.status = 'queued')"""
    return bool(db.scalar(text(query)))


def wake_waiting_frames(db: Connection, *, waiting_for: str | None = None) -> None:
    """Queue the frames whose wait is over, or is now for something else."""
    which = "AND waiting_for = :waiting_for" if waiting_for else ""
    condition = f"status = 'waiting' {which} AND waiting_for IS DISTINCT FROM {_WAITING_FOR}"
    _requeue(db, condition, {"waiting_for": waiting_for})


def has_zoned_calibrations(db: Connection) -> bool:
    return bool(db.scalar(text("SELECT EXISTS (SELECT FROM calibrations WHERE zone IS NOT NULL)")))


def remeasure_outdated(
    db: Connection,
    *,
    since: datetime,
    tray_keys: list[str] | None = None,
    camera_key: str | None = None,
    redone: int | None = None,
) -> None:
    """Queue these trays' or this camera's frames that another calibration now covers, or a `redone` one."""
    if camera_key:
        # Wait for the frames being measured, and keep workers from starting more with the old calibration.
        hold(db, Lock.CALIBRATIONS)
    condition = f"""
        taken_at >= :since AND {"camera_key = :camera" if camera_key else "tray_key = ANY(:trays)"}
        AND status <> 'withdrawn' AND NOT pruned
        AND (calibration_id = :redone OR calibration_id IS DISTINCT FROM {_CALIBRATION})"""
    _requeue(db, condition, {"since": since, "camera": camera_key, "trays": tray_keys, "redone": redone})


def _requeue(db: Connection, condition: str, parameters: Mapping[str, Any]) -> None:
    update = f"""
        UPDATE frames f SET {_REQUEUE}, remeasuring = calibration_id IS NOT NULL
        WHERE id IN (SELECT id FROM frames f WHERE {condition} ORDER BY id FOR UPDATE)"""
    if db.execute(text(update), dict(parameters)).rowcount:
        wake_workers(db)


def scans_for_day(
    db: Connection, start: datetime, end: datetime, *, ending: Mapping[str, datetime]
) -> pl.DataFrame:
    """The scans between two moments, and each `ending` tray's last before them since its own moment."""
    deciles = ", ".join(f"deciles_cm[{place}] AS {name}" for place, name in enumerate(DECILES, 1))
    query = f"""
        SELECT tray_key AS tray_id, taken_at, height_cm, {deciles}, coverage FROM (
            SELECT * FROM frames WHERE taken_at >= :start AND taken_at < :end AND height_cm IS NOT NULL
            UNION ALL
            SELECT last.*
            FROM unnest(CAST(:trays AS text[]), CAST(:since AS timestamptz[])) AS ending(tray, since),
            LATERAL (SELECT * FROM frames WHERE tray_key = tray AND taken_at >= since AND taken_at < :start
                     AND height_cm IS NOT NULL ORDER BY taken_at DESC, camera_key LIMIT 1) last) scans
        ORDER BY taken_at, camera_key, sent_tray_key"""
    return read_rows(db, query, start=start, end=end, trays=list(ending), since=list(ending.values()))
