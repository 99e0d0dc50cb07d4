"""What only the pages ask of the database."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from sqlalchemy import Connection, Row, RowMapping, text

from app.planning.queries import GROWING


def first_steps(db: Connection) -> RowMapping:
    """Which of the steps to a first forecast have been taken."""
    query = """
        SELECT EXISTS (SELECT FROM plantings) AS plantings,
               EXISTS (SELECT FROM plantings WHERE harvest_mass_g IS NOT NULL) AS history,
               EXISTS (SELECT FROM calibrations WHERE result IS NOT NULL) AS camera,
               EXISTS (SELECT FROM frames) AS frames,
               EXISTS (SELECT FROM orders) AS orders,
               EXISTS (SELECT FROM forecasts) AS forecasts"""
    return db.execute(text(query)).mappings().one()


def latest_endings(db: Connection, *, since: date, tray_key: str | None, limit: int) -> Sequence[RowMapping]:
    """Harvests and discards, newest first: all of that tray's, or else any tray's since then."""
    query = f"""
        SELECT t.name AS tray_id, v.name AS variety, p.transplanted_on, p.harvested_on, p.discarded_on,
               p.harvest_mass_g
        FROM (SELECT * FROM plantings
              WHERE {"tray_key = :tray" if tray_key else "ended_on >= :since"}
                AND COALESCE(harvested_on, discarded_on) IS NOT NULL
              ORDER BY ended_on DESC, harvest_received_at DESC, tray_key LIMIT :limit) p
        JOIN trays t ON t.key = p.tray_key JOIN varieties v ON v.key = p.variety_key
        ORDER BY p.ended_on DESC, p.harvest_received_at DESC, p.tray_key"""
    return db.execute(text(query), {"since": since, "tray": tray_key, "limit": limit}).mappings().all()


def latest_drawable_frame(
    db: Connection, tray_key: str, start: datetime, end: datetime
) -> Row[*tuple[Any, ...]] | None:
    """The newest one between those moments that still has its image and its calibration."""
    query = """
        SELECT f.id, f.taken_at, f.reason FROM frames f JOIN calibrations c ON c.id = f.calibration_id
        WHERE f.tray_key = :tray AND f.taken_at >= :start AND f.taken_at < :end
          AND f.status IN ('measured', 'refused') AND NOT f.pruned AND c.result IS NOT NULL
        ORDER BY f.taken_at DESC LIMIT 1"""
    return db.execute(text(query), {"tray": tray_key, "start": start, "end": end}).first()


def count_growing(db: Connection, *, today: date) -> int:
    count: int = db.scalars(text(f"SELECT count(*) FROM plantings p WHERE {GROWING}"), {"day": today}).one()
    return count
