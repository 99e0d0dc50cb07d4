from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from app.db.engine import driver
from app.plantings.queries import RECENT_HARVESTS, hold_plantings

# SQL about a planting `p`, its variety `v` and that variety's medians `m`. A blank takes the next in line.
PLANNED_HARVEST_ON = (
    "COALESCE(p.planned_harvest_on, p.transplanted_on + COALESCE(v.days_to_harvest, m.days_to_harvest))"
)
CUT_HEIGHT_CM = "COALESCE(p.cut_height_cm, p.harvest_cut_height_cm, v.cut_height_cm, m.cut_height_cm)"

_REGROWN = "(COALESCE(p.cut_number, 1) > 1)"


def join_medians(run_id: str) -> str:
    """SQL that joins `m` to a planting `p`, given SQL for the run."""
    return f"""LEFT JOIN variety_medians m
        ON m.run_id = {run_id} AND m.variety_key = p.variety_key AND m.regrown = {_REGROWN}"""


_OUTLOOK = f"""
    SELECT t.name AS tray_id, v.name AS variety, p.transplanted_on, p.ended_on, p.harvested_on,
           {PLANNED_HARVEST_ON} AS harvest_on, {CUT_HEIGHT_CM} AS cut_height_cm,
           CASE WHEN p.planned_harvest_on IS NULL THEN v.days_to_harvest IS NULL END AS harvest_on_is_median,
           CASE WHEN COALESCE(p.cut_height_cm, p.harvest_cut_height_cm) IS NULL
                THEN v.cut_height_cm IS NULL END AS cut_height_is_median,
           f.as_of, f.last_scan_on, f.curve, f.notes, r.method, r.model_version
    FROM (SELECT * FROM plantings WHERE tray_key = %(tray)s AND transplanted_on <= %(day)s
          ORDER BY transplanted_on DESC LIMIT 1) p
    JOIN trays t ON t.key = p.tray_key
    JOIN varieties v ON v.key = p.variety_key
    LEFT JOIN LATERAL (SELECT * FROM forecasts WHERE planting_id = p.id
                       AND as_of BETWEEN p.transplanted_on AND %(day)s
                       ORDER BY as_of DESC, run_id DESC LIMIT 1) f ON true
    LEFT JOIN runs r ON r.id = f.run_id
    {join_medians("f.run_id")}""".encode()


class Outlook(NamedTuple):
    """A planting, its plan, and its forecast. From `as_of` on, the fields are None where it has none."""

    tray_id: str
    variety: str
    transplanted_on: date
    ended_on: date | None
    harvested_on: date | None
    harvest_on: date | None
    cut_height_cm: float | None
    # None where the planting has its own, else whether the median stands in rather than the setting.
    harvest_on_is_median: bool | None
    cut_height_is_median: bool | None
    as_of: date
    last_scan_on: date | None
    curve: bytes
    notes: list[str]
    method: str
    model_version: int | None


def find_outlook(db: Connection, tray_key: str, day: date) -> Outlook | None:
    """The tray's latest planting by that date, with the latest forecast by then."""
    row = driver(db).execute(_OUTLOOK, {"tray": tray_key, "day": day}, binary=True, prepare=True).fetchone()
    return Outlook._make(row) if row else None


def insert_run(db: Connection, *, as_of: date, model_version: int | None, method: str) -> int:
    query = "INSERT INTO runs (as_of, model_version, method) VALUES (:as_of, :version, :method) RETURNING id"
    run_id: int = db.scalars(text(query), {"as_of": as_of, "version": model_version, "method": method}).one()
    # Regrowth is quicker than a first cut, so each has its own, unless that month had none of its kind.
    medians = f"""
        WITH recent AS (
            SELECT v.key, {_REGROWN} AS regrown, harvested_on - transplanted_on AS days,
                   COALESCE(harvest_cut_height_cm, p.cut_height_cm) AS cut_height_cm
            FROM {RECENT_HARVESTS}),
        by_kind AS (
            SELECT key, regrown, round(percentile_cont(0.5) WITHIN GROUP (ORDER BY days)) AS days,
                   percentile_disc(0.5) WITHIN GROUP (ORDER BY cut_height_cm) AS cut_height_cm
            FROM recent GROUP BY key, regrown)
        INSERT INTO variety_medians
        SELECT DISTINCT ON (key, kind) :run, key, kind, days, cut_height_cm
        FROM by_kind, (VALUES (false), (true)) AS kinds(kind) ORDER BY key, kind, regrown <> kind"""
    db.execute(text(medians), {"run": run_id, "day": as_of})
    return run_id


def insert_forecasts(db: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row is (planting_id, as_of, run_id, last_scan_on, curve, baseline, notes)."""
    remaining = hold_plantings(db, [row[0] for row in rows])
    statement = """COPY forecasts (planting_id, as_of, run_id, last_scan_on, curve, baseline, notes)
                   FROM STDIN (FORMAT binary)"""
    with driver(db).cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types(["int8", "date", "int4", "date", "bytea", "bytea", "text[]"])
        for row in rows:
            if row[0] in remaining:
                copy.write_row(row)
