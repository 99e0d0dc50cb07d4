from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Connection, RowMapping, text

from app.db.copy import read_rows
from app.placements.tables import SETS_ZONE, placements


def zone_at(tray_key: str, moment: str) -> str:
    """SQL for the zone that a tray stood in, given SQL for the tray and the moment."""
    return f"""(SELECT zone FROM placements z
                WHERE z.tray_key = {tray_key} AND z.placed_at <= {moment} AND {SETS_ZONE}
                ORDER BY z.placed_at DESC LIMIT 1)"""


def placements_during(db: Connection, tray_keys: list[str], start: datetime, end: datetime) -> pl.DataFrame:
    """Where each tray stood at `start`, and its moves until `end`."""
    query = f"""
        SELECT tray AS tray_id, p.placed_at, p.x_m, p.y_m, {zone_at("tray", "p.placed_at")} AS zone
        FROM unnest(CAST(:trays AS text[])) AS tray, LATERAL (
            (SELECT * FROM placements WHERE tray_key = tray AND placed_at < :start
             ORDER BY placed_at DESC LIMIT 1)
            UNION ALL
            SELECT * FROM placements WHERE tray_key = tray AND placed_at >= :start AND placed_at < :end) p
        ORDER BY tray, p.placed_at"""
    return read_rows(db, query, trays=tray_keys, start=start, end=end)


def list_placements(db: Connection, tray_key: str, *, limit: int | None, offset: int) -> pl.DataFrame:
    query = f"""
        SELECT placed_at, x_m, y_m, {zone_at("p.tray_key", "p.placed_at")} AS zone FROM placements p
        WHERE tray_key = :tray ORDER BY placed_at DESC LIMIT :limit OFFSET :offset"""
    return read_rows(db, query, tray=tray_key, limit=limit, offset=offset)


def spans_of_effect(
    db: Connection, tray_keys: list[str], moments: list[datetime], *, sets_zone: bool
) -> list[tuple[datetime, datetime | None]]:
    """From each moment until the tray's next placement that overrides all that one then would say."""
    query = f"""
        SELECT moment, (SELECT min(placed_at) FROM placements
                        WHERE tray_key = tray AND placed_at > moment AND {SETS_ZONE if sets_zone else "true"})
        FROM unnest(CAST(:trays AS text[]), CAST(:moments AS timestamptz[])) AS changed(tray, moment)"""
    return [(start, end) for start, end in db.execute(text(query), {"trays": tray_keys, "moments": moments})]


def insert_placement(db: Connection, placement: Mapping[str, Any]) -> bool:
    """False if the tray has one at that moment, or if this has no position and only repeats the zone."""
    query = f"""
        INSERT INTO placements (tray_key, placed_at, x_m, y_m, zone, frame_id)
        SELECT :tray_key, :placed_at, :x_m, :y_m, :zone, :frame_id
        WHERE CAST(:x_m AS float8) IS NOT NULL
           OR {zone_at(":tray_key", ":placed_at")} IS DISTINCT FROM :zone
        ON CONFLICT DO NOTHING"""
    return bool(db.execute(text(query), dict(placement)).rowcount)


def take_placement(
    db: Connection, tray_key: str, placed_at: datetime, *, frame_id: int | None = None
) -> RowMapping | None:
    """Delete a placement and give it back; with `frame_id`, only if that frame reported it."""
    delete = placements.delete().filter_by(tray_key=tray_key, placed_at=placed_at)
    if frame_id:
        delete = delete.filter_by(frame_id=frame_id)
    return db.execute(delete.returning(placements)).mappings().first()
