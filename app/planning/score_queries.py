"""The SQL of accuracy. A stored score stands in for two curves, which would take 20 times as long to read."""

from datetime import date

import polars as pl
from sqlalchemy import Connection, text

from app.db.copy import copy_in
from app.forecasts.reading import LEAD_DAYS
from app.planning.queries import read_binary, still_planted
from app.planning.tables import PREDICTED, scores

# After a missed night the planner promised on the one before, so that is scored.
_MISSED_NIGHTS = 2
_REAL_CUT = "COALESCE(p.harvest_cut_height_cm, p.cut_height_cm, v.cut_height_cm)"
_STILL_TRUE = f"s.harvested_on = p.harvested_on AND s.cut_height_cm IS NOT DISTINCT FROM {_REAL_CUT}"
_SCANNED_HEIGHT = """COALESCE(
    (SELECT height_cm FROM imported_days WHERE tray_key = p.tray_key AND date = p.harvested_on),
    (SELECT height_cm FROM derived_days WHERE tray_key = p.tray_key AND date = p.harvested_on))"""
_FIRST_FORECAST = f"""LATERAL (
    SELECT * FROM forecasts WHERE planting_id = p.id
    AND as_of BETWEEN p.harvested_on - {LEAD_DAYS + _MISSED_NIGHTS} AND p.harvested_on - {LEAD_DAYS}
    ORDER BY as_of DESC, run_id LIMIT 1) f"""
_HARVESTS = """plantings p JOIN varieties v ON v.key = p.variety_key
               LEFT JOIN scores s ON s.planting_id = p.id"""
_TO_SCORE = f"""
    SELECT p.id AS planting_id, p.harvested_on, {_REAL_CUT} AS cut_height_cm, f.run_id,
           {_SCANNED_HEIGHT} AS scanned_height_cm, f.as_of, f.curve, f.baseline"""

_SCORED = ("scanned_height_cm", *PREDICTED)
_SUMS = {
    "harvests": "count(*)",
    "harvests_weighed": "count(weighed_g)",
    "harvests_scored": "count(mass_g - weighed_g)",
    "weighed_g": "sum(weighed_g) FILTER (WHERE mass_g IS NOT NULL)",
    "forecast_g": "sum(mass_g) FILTER (WHERE weighed_g IS NOT NULL)",
    "error_g": "sum(abs(mass_g - weighed_g))",
    "masses_inside": "count(*) FILTER (WHERE weighed_g BETWEEN mass_low_g AND mass_high_g)",
    "baselines": "count(baseline_mass_g - weighed_g)",
    "baseline_weighed_g": "sum(weighed_g) FILTER (WHERE baseline_mass_g IS NOT NULL)",
    "baseline_error_g": "sum(abs(baseline_mass_g - weighed_g))",
    "heights_scored": "count(height_cm - scanned_height_cm)",
    "error_cm": "sum(abs(height_cm - scanned_height_cm))",
    "heights_inside": "count(*) FILTER (WHERE scanned_height_cm BETWEEN height_low_cm AND height_high_cm)",
    "height_baselines": "count(baseline_height_cm - scanned_height_cm)",
    "baseline_error_cm": "sum(abs(baseline_height_cm - scanned_height_cm))",
}


def outdated_scores(db: Connection) -> pl.DataFrame:
    """Every harvest whose score is missing, or rests on a date, cut, forecast or scan that has changed."""
    query = f"""{_TO_SCORE} FROM {_HARVESTS} LEFT JOIN {_FIRST_FORECAST} ON true
        WHERE p.harvested_on IS NOT NULL AND (
            {_STILL_TRUE} AND s.run_id IS NOT DISTINCT FROM f.run_id
            AND (f.run_id IS NULL OR s.scanned_height_cm IS NOT DISTINCT FROM {_SCANNED_HEIGHT})) IS NOT TRUE"""
    return read_binary(db, query)


def store_scores(db: Connection, rows: pl.DataFrame) -> None:
    rows = still_planted(db, rows)
    query = text("DELETE FROM scores WHERE planting_id = ANY(CAST(:ids AS bigint[]))")
    db.execute(query, {"ids": rows["planting_id"].to_list()})
    copy_in(db, scores, rows)


def unscored(db: Connection, *, first: date, last: date) -> pl.DataFrame:
    """The forecast harvests that were recorded or corrected since the last night."""
    query = f"""{_TO_SCORE}
        FROM (SELECT p.* FROM {_HARVESTS} WHERE p.ended_on BETWEEN :first AND :last
              AND p.harvested_on IS NOT NULL AND ({_STILL_TRUE}) IS NOT TRUE OFFSET 0) p
        JOIN varieties v ON v.key = p.variety_key, {_FIRST_FORECAST}"""
    return read_binary(db, query, first=first, last=last)


def sums_by_day(db: Connection, fresh: pl.DataFrame, *, first: date, last: date) -> pl.DataFrame:
    """The sums behind every figure, by date and variety, from the `fresh` scores and the stored ones."""
    arrays = ", ".join(f"CAST(:{name} AS float8[])" for name in _SCORED)
    either = (f"COALESCE(fresh.{name}, s.{name}) AS {name}" for name in _SCORED)
    query = f"""
        SELECT harvested_on, variety, {", ".join(f"{sql} AS {name}" for name, sql in _SUMS.items())}
        FROM (SELECT p.harvested_on, v.name AS variety, p.harvest_mass_g AS weighed_g, {", ".join(either)}
              FROM {_HARVESTS} AND {_STILL_TRUE}
              LEFT JOIN unnest(CAST(:planting_id AS bigint[]), {arrays}) AS fresh(id, {", ".join(_SCORED)})
                  ON fresh.id = p.id
              WHERE p.ended_on BETWEEN :first AND :last AND p.harvested_on IS NOT NULL OFFSET 0) scored
        GROUP BY 1, 2"""
    columns = fresh.select("planting_id", *_SCORED).to_dict(as_series=False)
    return read_binary(db, query, first=first, last=last, **columns)
