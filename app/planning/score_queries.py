"""The SQL of accuracy. Scores are stored, because a year of harvests has 60 MB of curves."""

from datetime import date

import polars as pl
from sqlalchemy import Connection, text

from app.db.copy import copy_in, read_binary
from app.forecasts.reading import LEAD_DAYS
from app.planning.queries import still_planted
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
    "harvests_scored": "count(mass_g - harvest_mass_g)",
    "weighed_g": "sum(harvest_mass_g) FILTER (WHERE mass_g IS NOT NULL)",
    "forecast_g": "sum(mass_g) FILTER (WHERE harvest_mass_g IS NOT NULL)",
    "error_g": "sum(abs(mass_g - harvest_mass_g))",
    "masses_inside": "count(*) FILTER (WHERE harvest_mass_g BETWEEN mass_low_g AND mass_high_g)",
    "baselines": "count(baseline_mass_g - harvest_mass_g)",
    "baseline_weighed_g": "sum(harvest_mass_g) FILTER (WHERE baseline_mass_g IS NOT NULL)",
    "baseline_error_g": "sum(abs(baseline_mass_g - harvest_mass_g))",
    "heights_scored": "count(height_cm - scanned_height_cm)",
    "error_cm": "sum(abs(height_cm - scanned_height_cm))",
    "heights_inside": "count(*) FILTER (WHERE scanned_height_cm BETWEEN height_low_cm AND height_high_cm)",
    "height_baselines": "count(baseline_height_cm - scanned_height_cm)",
    "baseline_error_cm": "sum(abs(baseline_height_cm - scanned_height_cm))",
}
_SUMMED = ", ".join(f"{sql} AS {name}" for name, sql in _SUMS.items())


def outdated_scores(db: Connection, *, first: date) -> pl.DataFrame:
    """Harvests since `first` whose score is missing, or whose date, cut, forecast or scan has changed."""
    query = f"""{_TO_SCORE} FROM {_HARVESTS} LEFT JOIN {_FIRST_FORECAST} ON true
        WHERE p.ended_on >= :first AND p.harvested_on IS NOT NULL AND (
            {_STILL_TRUE} AND s.run_id IS NOT DISTINCT FROM f.run_id
            AND (f.run_id IS NULL OR s.scanned_height_cm IS NOT DISTINCT FROM {_SCANNED_HEIGHT})
        ) IS NOT TRUE"""
    return read_binary(db, query, first=first)


def forget_scores(db: Connection, *, before: date) -> None:
    db.execute(scores.delete().where(scores.c.harvested_on < before))


def store_scores(db: Connection, rows: pl.DataFrame) -> None:
    rows = still_planted(db, rows)
    query = text("DELETE FROM scores WHERE planting_id = ANY(CAST(:ids AS bigint[]))")
    db.execute(query, {"ids": rows["planting_id"].to_list()})
    copy_in(db, scores, rows)


def stored_sums(db: Connection, *, first: date, last: date) -> pl.DataFrame:
    """The sums behind every figure, by date and variety, and the ids of the harvests still `unscored`."""
    query = f"""
        SELECT p.harvested_on, v.name AS variety, {_SUMMED},
               count(*) AS harvests, count(harvest_mass_g) AS harvests_weighed,
               array_agg(p.id) FILTER (WHERE s.planting_id IS NULL) AS unscored
        FROM {_HARVESTS} AND {_STILL_TRUE}
        WHERE p.ended_on BETWEEN :first AND :last AND p.harvested_on IS NOT NULL GROUP BY 1, v.key"""
    return read_binary(db, query, first=first, last=last)


def forecasts_to_score(db: Connection, planting_ids: list[int]) -> pl.DataFrame:
    query = f"""{_TO_SCORE} FROM plantings p JOIN varieties v ON v.key = p.variety_key, {_FIRST_FORECAST}
                WHERE p.id = ANY(CAST(:ids AS bigint[]))"""
    return read_binary(db, query, ids=planting_ids)


def sums_of(db: Connection, fresh: pl.DataFrame) -> pl.DataFrame:
    """What scores that are not stored yet add to `stored_sums`."""
    arrays = ", ".join(f"CAST(:{name} AS float8[])" for name in _SCORED)
    query = f"""
        SELECT p.harvested_on, v.name AS variety, {_SUMMED}
        FROM unnest(CAST(:planting_id AS bigint[]), {arrays}) AS s(id, {", ".join(_SCORED)})
        JOIN plantings p USING (id) JOIN varieties v ON v.key = p.variety_key GROUP BY 1, v.key"""
    return read_binary(db, query, **fresh.select("planting_id", *_SCORED).to_dict(as_series=False))
