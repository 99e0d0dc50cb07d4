from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import Any

import polars as pl
from sqlalchemy import Connection, RowMapping, func, select, text
from sqlalchemy.dialects.postgresql import insert

from app.db.copy import copy_in, read_rows
from app.errors import NotFound
from app.plantings.planting import Planting
from app.plantings.tables import plantings, varieties
from ingest.names import fold, tidy

# SQL for each variety `v` with its plantings `p` harvested in a month up to `:day`. The month is counted back
# from the variety's own last harvest, so that one out of season keeps its figures.
RECENT_HARVESTS = """varieties v,
    LATERAL (SELECT max(harvested_on) AS last FROM plantings
             WHERE variety_key = v.key AND harvested_on <= :day) latest,
    LATERAL (SELECT * FROM plantings
             WHERE variety_key = v.key AND harvested_on BETWEEN last - 29 AND last OFFSET 0) p"""

_FIELDS = Planting._fields[:-1]
_DTYPES = {date: pl.Date, float: pl.Float64, int: pl.Int32, str: pl.String, bool: pl.Boolean}
_RECORDS = """
    SELECT t.name AS tray_id, v.name AS variety, p.transplanted_on, p.cut_number, p.planned_harvest_on,
           COALESCE(p.harvest_cut_height_cm, p.cut_height_cm) AS cut_height_cm,
           p.harvested_on, p.harvest_mass_g, p.discarded_on
    FROM plantings p JOIN trays t ON t.key = p.tray_key JOIN varieties v ON v.key = p.variety_key"""


def unknown_tray(tray_id: str) -> NotFound:
    return NotFound(f'tray "{tray_id}" has no planting; check its id, or add one with POST /plantings')


def plantings_in(db: Connection, tray_keys: Collection[str]) -> list[Planting]:
    query = text(f"SELECT {', '.join(Planting._fields)} FROM plantings WHERE tray_key = ANY(:keys)")
    return [Planting._make(row) for row in db.execute(query, {"keys": list(tray_keys)})]


def write_plantings(
    db: Connection, *, new: list[Planting], changed: list[Planting], gone: list[Planting]
) -> None:
    if gone:
        db.execute(text("DELETE FROM plantings WHERE id = ANY(:ids)"), {"ids": [each.id for each in gone]})
    if changed:
        update = f"""
            UPDATE plantings SET {", ".join(f"{field} = :{field}" for field in _FIELDS)},
                harvest_received_at = CASE WHEN CAST(:harvested_on AS date) IS NOT NULL
                                           THEN COALESCE(harvest_received_at, now()) END
            WHERE id = :id"""
        db.execute(text(update), [planting._asdict() for planting in changed])
    if new:
        schema = {field: _DTYPES[plantings.c[field].type.python_type] for field in _FIELDS}
        rows = pl.DataFrame(dict(zip(_FIELDS, zip(*new, strict=True), strict=False)), schema=schema)
        received = pl.when(pl.col("harvested_on").is_not_null()).then(pl.lit("now"))
        copy_in(db, plantings, rows.with_columns(harvest_received_at=received))


def tray_names(db: Connection, keys: list[str]) -> dict[str, str]:
    rows = db.execute(text("SELECT key, name FROM trays WHERE key = ANY(:keys)"), {"keys": keys})
    return {row.key: row.name for row in rows}


def add_trays(db: Connection, names: Iterable[str]) -> None:
    _add_names(db, "trays", names)


def add_varieties(db: Connection, names: Iterable[str]) -> None:
    _add_names(db, "varieties", names)


def _add_names(db: Connection, table: str, names: Iterable[str]) -> None:
    first_spellings = {fold(name): tidy(name) for name in reversed(dict.fromkeys(names))}
    if first_spellings:
        query = f"""
            INSERT INTO {table} (key, name)
            SELECT * FROM unnest(CAST(:keys AS text[]), CAST(:names AS text[])) ORDER BY 1
            ON CONFLICT DO NOTHING"""
        db.execute(text(query), {"keys": list(first_spellings), "names": list(first_spellings.values())})


def put_variety(db: Connection, name: str, settings: dict[str, Any]) -> RowMapping:
    upsert = insert(varieties).values(key=fold(name), name=tidy(name), **settings)
    upsert = upsert.on_conflict_do_update(index_elements=["key"], set_=settings)
    return db.execute(upsert.returning(*varieties.c["name", *settings])).mappings().one()


def list_varieties(db: Connection, *, limit: int | None, offset: int) -> pl.DataFrame:
    query = """
        SELECT name, days_to_harvest, cut_height_cm, packout_pct FROM varieties
        ORDER BY key LIMIT :limit OFFSET :offset"""
    return read_rows(db, query, limit=limit, offset=offset)


def planting_records(db: Connection, *, tray_id: str | None = None) -> pl.DataFrame:
    """Rows of `plantings.csv`: one tray's, or all."""
    if tray_id is None:
        return read_rows(db, f"{_RECORDS} ORDER BY p.tray_key, p.transplanted_on")
    rows = read_rows(db, f"{_RECORDS} WHERE p.tray_key = :key ORDER BY p.transplanted_on", key=fold(tray_id))
    if rows.is_empty():
        raise unknown_tray(tray_id)
    return rows


def plantings_known(
    db: Connection, *, as_of: date, ended_since: date, most_ended: int | None
) -> pl.DataFrame:
    """The plantings growing at the end of `as_of`, and the latest that ended by then, as the model sees them.

    Keys stand in for names, and what was recorded for later dates is left out.
    """
    query = """
        SELECT p.id, p.tray_key AS tray_id, p.variety_key AS variety, p.transplanted_on, p.cut_number,
               p.planned_harvest_on,
               COALESCE(CASE WHEN p.harvested_on <= :as_of THEN p.harvest_cut_height_cm END,
                        p.cut_height_cm, p.harvest_cut_height_cm, v.cut_height_cm) AS cut_height_cm,
               CASE WHEN p.harvested_on <= :as_of THEN p.harvested_on END AS harvested_on,
               CASE WHEN p.harvested_on <= :as_of THEN p.harvest_mass_g END AS harvest_mass_g,
               CASE WHEN p.discarded_on <= :as_of THEN p.discarded_on END AS discarded_on,
               CASE WHEN p.ended_on <= :as_of THEN p.ended_on END AS ended_on
        FROM ((SELECT * FROM plantings
               WHERE (ended_on IS NULL OR ended_on > :as_of) AND transplanted_on <= :as_of)
              UNION ALL
              (SELECT * FROM plantings WHERE ended_on BETWEEN :ended_since AND :as_of
               ORDER BY ended_on DESC, tray_key LIMIT :most_ended)) p
        JOIN varieties v ON v.key = p.variety_key
        ORDER BY p.tray_key, p.transplanted_on"""
    return read_rows(db, query, as_of=as_of, ended_since=ended_since, most_ended=most_ended)


def trays_planted_on(db: Connection, day: date) -> pl.DataFrame:
    """Each tray with a crop on that date, whether the crop `ends` then, and its cut height."""
    query = """
        SELECT DISTINCT ON (tray_key) tray_key AS tray_id, transplanted_on,
               ended_on IS NOT DISTINCT FROM :day AS ends,
               COALESCE(harvest_cut_height_cm, cut_height_cm) AS cut_height_cm
        FROM plantings WHERE (ended_on IS NULL OR ended_on >= :day) AND transplanted_on <= :day
        ORDER BY tray_key, transplanted_on"""
    return read_rows(db, query, day=day)


def endings_after(db: Connection, tray_keys: list[str], days: list[date]) -> list[date]:
    """The last days of the plantings that were in these trays on these dates, where they have one."""
    query = """
        SELECT ended_on FROM unnest(CAST(:trays AS text[]), CAST(:days AS date[])) AS seen(tray, day)
        JOIN plantings ON tray_key = tray AND transplanted_on <= day AND ended_on > day"""
    return list(db.scalars(text(query), {"trays": tray_keys, "days": days}))


def hold_plantings(db: Connection, ids: list[int]) -> set[int]:
    """Those that were not deleted meanwhile, and now cannot be until the transaction ends."""
    query = text("SELECT id FROM plantings WHERE id = ANY(CAST(:ids AS bigint[])) FOR KEY SHARE")
    return set(db.scalars(query, {"ids": ids}))


def count_harvests(db: Connection, *, through: date) -> int:
    return db.execute(select(func.count()).where(plantings.c.harvested_on <= through)).scalar_one()


def tray_history(db: Connection, tray_id: str) -> Sequence[Planting]:
    found = sorted(plantings_in(db, [fold(tray_id)]), key=lambda planting: planting.transplanted_on)
    if not found:
        raise unknown_tray(tray_id)
    return found
