from datetime import date, datetime, timedelta
from typing import Any

import polars as pl
from sqlalchemy import Connection, text

from app.db.copy import copy_in, read_binary
from app.forecasts.queries import CUT_HEIGHT_CM, PLANNED_HARVEST_ON, join_medians
from app.placements.queries import position_at, zone_at
from app.planning.tables import standings
from app.plantings.queries import RECENT_HARVESTS, hold_plantings

RECENT_DAYS = 60
LATEST_RUN = "(SELECT id FROM runs WHERE as_of <= :day ORDER BY as_of DESC, id DESC LIMIT 1)"

# A planting that the next one replaced has been cut, though nobody recorded it: on its planned day, if the
# tray was not needed sooner.
_HARVEST_ON = f"CASE WHEN cut_by = harvested_on THEN cut_by ELSE LEAST(cut_by, {PLANNED_HARVEST_ON}) END"
# A night from the cut onwards, run before the harvest was recorded, has seen the stubble and not the crop.
_CROPS = f"""
    SELECT p.id, t.name AS tray_id, v.name AS variety, p.variety_key, p.transplanted_on, p.replaced_on,
           {_HARVEST_ON} AS harvest_on, cut_by IS NOT NULL AS cut,
           cut_by IS NOT NULL AND p.harvested_on IS NULL AS unrecorded,
           COALESCE(CASE WHEN cut_by IS NOT NULL THEN p.harvest_cut_height_cm END, {CUT_HEIGHT_CM})
               AS cut_height_cm,
           CASE WHEN cut_by IS NOT NULL THEN p.harvest_mass_g END AS weighed_g,
           v.packout_pct, f.as_of, f.last_scan_on, f.curve
    FROM (SELECT *, CASE WHEN harvested_on <= :recorded THEN harvested_on
                         WHEN ended_on <= :day AND discarded_on IS NULL THEN ended_on END AS cut_by
          FROM plantings) p
    JOIN trays t ON t.key = p.tray_key
    JOIN varieties v ON v.key = p.variety_key
    LEFT JOIN LATERAL (SELECT * FROM forecasts WHERE planting_id = p.id
                       AND as_of BETWEEN p.transplanted_on AND LEAST(:day, cut_by - 1)
                       ORDER BY as_of DESC, run_id DESC LIMIT 1) f ON true
    {join_medians(f"COALESCE(f.run_id, {LATEST_RUN})")}"""
# A harvest or discard may be dated tomorrow by a clock that is ahead. It has happened all the same.
GROWING = """(p.ended_on IS NULL OR p.ended_on > :day) AND p.transplanted_on <= :day
             AND p.harvested_on IS NULL AND p.discarded_on IS NULL"""


def plan_crops(
    db: Connection, *, day: date, recorded: date, entered_by: datetime, first: date, last: date
) -> pl.DataFrame:
    """The plantings due by `last` or undated, and those cut since `first`, by the records up to `recorded`.

    One dated ahead of `day` counts if it had been entered by `entered_by`.
    """
    query = f"""{_CROPS}
        WHERE (p.ended_on IS NULL OR p.ended_on > :day OR p.ended_on BETWEEN :first AND :last
               OR (p.ended_on > :last AND p.harvested_on IS NULL))
          AND (p.transplanted_on <= :day OR p.received_at <= :entered_by)
          AND (p.discarded_on IS NULL OR p.discarded_on > :recorded)
          AND (cut_by IS NULL OR {_HARVEST_ON} >= :first)
          AND COALESCE({_HARVEST_ON}, :last) <= :last
        ORDER BY p.tray_key, p.transplanted_on"""
    return read_binary(db, query, day=day, recorded=recorded, entered_by=entered_by, first=first, last=last)


def growing_crops(
    db: Connection,
    *,
    today: date,
    tray_key: str | None = None,
    variety_key: str | None = None,
    transplanted_on: date | None = None,
) -> pl.DataFrame:
    chosen = {"tray_key": tray_key, "variety_key": variety_key, "transplanted_on": transplanted_on}
    conditions = [GROWING, *(f"p.{name} = :{name}" for name, value in chosen.items() if value)]
    query = f"{_CROPS} WHERE {' AND '.join(conditions)} ORDER BY p.tray_key"
    return read_binary(db, query, day=today, recorded=today, **chosen)


def weighed_crops(db: Connection, *, today: date, since: date) -> pl.DataFrame:
    """The harvests since then, but for history: those that came in one piece with their planting."""
    query = f"""{_CROPS} WHERE p.ended_on >= :since AND p.harvest_mass_g IS NOT NULL
                AND (f.as_of IS NOT NULL OR p.harvest_received_at > p.received_at) ORDER BY p.tray_key"""
    return read_binary(db, query, day=today, recorded=date.max, since=since)


def batch_plantings(db: Connection, *, today: date, variety_key: str, transplanted_on: date) -> list[str]:
    """The trays of a batch that has not ended, begun or not."""
    query = """
        SELECT tray_key FROM plantings WHERE variety_key = :variety AND transplanted_on = :start
        AND (ended_on IS NULL OR ended_on > :day) AND harvested_on IS NULL AND discarded_on IS NULL"""
    return list(db.scalars(text(query), {"day": today, "variety": variety_key, "start": transplanted_on}))


def tray_details(db: Connection, planting_ids: list[int], *, now: datetime, timezone: str) -> pl.DataFrame:
    """Each planting's place, its standing, and a scan that is newer than that."""
    query = f"""
        SELECT p.id, place.x_m, place.y_m, {zone_at("p.tray_key", ":now")} AS zone,
               COALESCE(scan.height_cm, s.height_cm) AS height_cm,
               COALESCE(CAST(scan.taken_at AT TIME ZONE :timezone AS date), s.last_scan_on) AS scanned_on,
               s.height_cm - s.batch_height_cm AS above_batch_cm, COALESCE(s.lagging, false) AS lagging, s.dli
        FROM plantings p
        LEFT JOIN standings s ON s.planting_id = p.id
        LEFT JOIN LATERAL {position_at("p.tray_key", ":now")} place ON true
        LEFT JOIN LATERAL (
            SELECT taken_at, height_cm FROM frames
            WHERE tray_key = p.tray_key AND height_cm IS NOT NULL AND taken_at >=
                CAST(COALESCE(s.last_scan_on, p.transplanted_on) + 1 AS timestamp) AT TIME ZONE :timezone
            ORDER BY taken_at DESC LIMIT 1) scan ON true
        WHERE p.id = ANY(CAST(:ids AS bigint[])) ORDER BY p.tray_key"""
    return read_binary(db, query, ids=planting_ids, now=now, timezone=timezone)


def usual_harvests(db: Connection, *, day: date) -> pl.DataFrame:
    """Each variety's median weight, over the 30 days to its last harvest."""
    query = f"""
        SELECT v.key AS variety_key, count(*) AS usual_of,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY harvest_mass_g) AS usual_g
        FROM {RECENT_HARVESTS} WHERE harvest_mass_g > 0 GROUP BY v.key"""
    return read_binary(db, query, day=day)


def recent_lives(db: Connection, *, day: date, as_of: date) -> pl.DataFrame:
    """The ages at which each batch's trays were growing lately, and how many were then discarded."""
    query = """
        SELECT variety_key, transplanted_on, GREATEST(CAST(:since AS date) - transplanted_on, 0) AS first_age,
               LEAST(ended_on, :day) - transplanted_on AS last_age,
               count(*) AS trays, count(*) FILTER (WHERE discarded_on <= :day) AS discarded
        FROM plantings WHERE (ended_on IS NULL OR ended_on >= :since) AND transplanted_on <= :day
        GROUP BY 1, 2, 4"""
    return read_binary(db, query, day=day, since=as_of - timedelta(days=RECENT_DAYS))


def ordered(db: Connection, *, first: date, last: date) -> pl.DataFrame:
    query = """
        SELECT o.due_on AS date, v.name AS variety, sum(o.mass_kg) AS ordered_kg
        FROM orders o JOIN varieties v ON v.key = o.variety_key
        WHERE o.due_on BETWEEN :first AND :last GROUP BY 1, 2"""
    return read_binary(db, query, first=first, last=last)


def latest_night(db: Connection, *, day: date = date.max) -> date | None:
    """The as-of date of the latest run on or before `day`."""
    night: date | None = db.scalar(text("SELECT max(as_of) FROM runs WHERE as_of <= :day"), {"day": day})
    return night


def forecasts_of(db: Connection, planting_id: int) -> pl.DataFrame:
    """The forecast that was served for each night."""
    query = """SELECT DISTINCT ON (as_of) as_of, curve FROM forecasts WHERE planting_id = :id
               ORDER BY as_of, run_id DESC"""
    return read_binary(db, query, id=planting_id)


def find_planting(db: Connection, tray_key: str, *, transplanted_on: date | None, today: date) -> Any:
    """That planting of the tray, or else the latest that has begun, with its harvest's date and cut."""
    query = f"""
        SELECT p.id, COALESCE(p.harvested_on, {PLANNED_HARVEST_ON}) AS harvest_on,
               COALESCE(p.harvest_cut_height_cm, {CUT_HEIGHT_CM}) AS cut_height_cm
        FROM plantings p JOIN varieties v ON v.key = p.variety_key
        {join_medians(LATEST_RUN)}
        WHERE p.tray_key = :tray AND p.transplanted_on {"= :start" if transplanted_on else "<= :day"}
        ORDER BY p.transplanted_on DESC LIMIT 1"""
    parameters = {"tray": tray_key, "start": transplanted_on, "day": today}
    return db.execute(text(query), parameters).first()


def replace_standings(db: Connection, rows: pl.DataFrame) -> None:
    db.execute(standings.delete())
    copy_in(db, standings, still_planted(db, rows))


def still_planted(db: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("planting_id").is_in(hold_plantings(db, rows["planting_id"].to_list())))
