from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Connection

from app.days.marks import Span, mark_spans
from app.db.locks import Lock, hold
from app.db.merge import folded, merge_rows
from app.errors import Conflict, Invalid, NotFound
from app.frames.queries import has_zoned_calibrations, remeasure_outdated
from app.placements import queries
from app.placements.queries import Says
from app.placements.tables import placements
from app.resending import Counts, Policy
from ingest.names import fold
from ingest.site import Site


def add_placements(db: Connection, rows: pl.DataFrame, policy: Policy, *, site: Site) -> Counts:
    sent = rows.select("placed_at", "x_m", "y_m", tray_key=folded(rows["tray_id"]), zone=folded(rows["zone"]))
    counts, written = merge_rows(
        db,
        placements,
        sent,
        policy,
        what=lambda row: f'the placement of tray "{row["tray_key"]}" at {row["placed_at"].isoformat()}',
    )
    _follow_moves(db, written["tray_key"].to_list(), written["placed_at"].to_list(), site=site)
    return counts


def correct_placement(
    db: Connection, tray_id: str, placed_at: datetime, fields: Mapping[str, Any], *, site: Site
) -> dict[str, Any]:
    old = _take(db, tray_id, placed_at)
    new = {**old, **fields, "tray_key": fold(fields.get("tray_id", tray_id))}
    if "zone" in fields:
        new["frame_id"] = None  # or a cleared zone would say nothing, as a frame's does
    if (new["x_m"] is None) is not (new["y_m"] is None):
        raise Invalid("this placement has no position; give both x_m and y_m")
    if not queries.insert_placement(db, new):
        raise Conflict(f"the tray already has a placement at {new['placed_at'].isoformat()}; delete one")
    _follow_moves(db, [old["tray_key"], new["tray_key"]], [placed_at, new["placed_at"]], site=site)
    return queries.placement_in_force(db, new["tray_key"], new["placed_at"])


def delete_placement(db: Connection, tray_id: str, placed_at: datetime, *, site: Site) -> None:
    _take(db, tray_id, placed_at)
    _follow_moves(db, [fold(tray_id)], [placed_at], site=site)


def _take(db: Connection, tray_id: str, placed_at: datetime) -> dict[str, Any]:
    hold(db, Lock.RECORDS)
    if found := queries.take_placement(db, fold(tray_id), placed_at):
        return dict(found)
    raise NotFound(
        f'tray "{tray_id}" has no placement at {placed_at.isoformat()}; see GET /trays/{{id}}/placements'
    )


def _follow_moves(db: Connection, tray_keys: list[str], moments: list[datetime], *, site: Site) -> None:
    mark_spans(db, moved(db, tray_keys, moments, site=site))


def moved(
    db: Connection, tray_keys: list[str], moments: list[datetime], *, site: Site, says: Says = Says.ALL
) -> list[Span]:
    """After these placements were written or deleted: re-measure what needs it; give the dates to mark."""
    if not moments:
        return []
    if Says.ZONE in says and has_zoned_calibrations(db):
        remeasure_outdated(db, since=min(moments), tray_keys=tray_keys)
    spans = queries.spans_of_effect(db, tray_keys, moments, says=says)
    return [(site.date_of(start), site.date_of(end) if end else None) for start, end in spans]
