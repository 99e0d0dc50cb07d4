from collections.abc import Mapping
from datetime import datetime
from enum import Flag, auto
from typing import Any

import polars as pl
from sqlalchemy import Connection, RowMapping, text

from app.db.copy import read_rows
from app.placements.tables import SETS_POSITION, SETS_ZONE, placements


class Says(Flag):
    """What a placement tells. A frame's may give only one of the two, and the other then stays as it was."""

    POSITION = auto()
    ZONE = auto()
    ALL = POSITION | ZONE


_SAYING = {Says.POSITION: SETS_POSITION, Says.ZONE: SETS_ZONE}
_INSERT = text("""
    INSERT INTO placements (tray_key, placed_at, x_m, y_m, zone, frame_id)
    VALUES (:tray_key, :placed_at, :x_m, :y_m, :zone, :frame_id) ON CONFLICT DO NOTHING""")


def zone_at(tray_key: str, moment: str) -> str:
    """SQL for the zone that a tray stood in, given SQL for the tray and the moment."""
    return _latest("zone", Says.ZONE, tray_key, moment)


def position_at(tray_key: str, moment: str) -> str:
    """SQL for a row of `x_m` and `y_m`, or for none, to join laterally."""
    return _latest("x_m, y_m", Says.POSITION, tray_key, moment)


def _latest(columns: str, says: Says, tray_key: str, moment: str) -> str:
    return f"""(SELECT {columns} FROM placements z
                WHERE z.tray_key = {tray_key} AND z.placed_at <= {moment} AND {_SAYING[says]}
                ORDER BY z.placed_at DESC LIMIT 1)"""


def _in_force(chosen: str) -> str:
    """SQL for the chosen placements, each with the position and the zone that held from it on."""
    return f"""
        SELECT p.tray_key AS tray_id, p.placed_at, at.x_m, at.y_m,
               {zone_at("p.tray_key", "p.placed_at")} AS zone
        FROM ({chosen}) p LEFT JOIN LATERAL {position_at("p.tray_key", "p.placed_at")} at ON true"""


def placements_during(db: Connection, tray_keys: list[str], start: datetime, end: datetime) -> pl.DataFrame:
    """Where each tray stood at `start`, and its moves until `end`."""
    chosen = """
        SELECT moves.* FROM unnest(CAST(:trays AS text[])) AS tray, LATERAL (
            (SELECT * FROM placements WHERE tray_key = tray AND placed_at < :start
             ORDER BY placed_at DESC LIMIT 1)
            UNION ALL
            SELECT * FROM placements WHERE tray_key = tray
            AND placed_at >= :start AND placed_at < :end) moves"""
    return read_rows(db, f"{_in_force(chosen)} ORDER BY 1, 2", trays=tray_keys, start=start, end=end)


def list_placements(db: Connection, tray_key: str, *, limit: int | None, offset: int) -> pl.DataFrame:
    chosen = (
        "SELECT * FROM placements WHERE tray_key = :tray ORDER BY placed_at DESC LIMIT :limit OFFSET :offset"
    )
    query = f"{_in_force(chosen)} ORDER BY 2 DESC"
    return read_rows(db, query, tray=tray_key, limit=limit, offset=offset).drop("tray_id")


def placement_in_force(db: Connection, tray_key: str, placed_at: datetime) -> dict[str, Any]:
    query = _in_force("SELECT * FROM placements WHERE tray_key = :tray AND placed_at = :placed_at")
    return dict(db.execute(text(query), {"tray": tray_key, "placed_at": placed_at}).mappings().one())


def spans_of_effect(
    db: Connection, tray_keys: list[str], moments: list[datetime], *, says: Says
) -> list[tuple[datetime, datetime | None]]:
    """From each moment until the tray's next placement that overrides all that one then `says`."""
    query = f"""
        SELECT moment, (SELECT min(placed_at) FROM placements WHERE tray_key = tray AND placed_at > moment
                        AND {" AND ".join(_SAYING[part] for part in says)})
        FROM unnest(CAST(:trays AS text[]), CAST(:moments AS timestamptz[])) AS changed(tray, moment)"""
    return [(start, end) for start, end in db.execute(text(query), {"trays": tray_keys, "moments": moments})]


def insert_placement(db: Connection, placement: Mapping[str, Any]) -> bool:
    """False if the tray has one at that moment."""
    return bool(db.execute(_INSERT, dict(placement)).rowcount)


def take_placement(
    db: Connection, tray_key: str, placed_at: datetime, *, frame_id: int | None = None
) -> RowMapping | None:
    """Delete a placement and give it back; with `frame_id`, only if that frame reported it."""
    delete = placements.delete().filter_by(tray_key=tray_key, placed_at=placed_at)
    if frame_id:
        delete = delete.filter_by(frame_id=frame_id)
    return db.execute(delete.returning(placements)).mappings().first()
