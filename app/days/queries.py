from datetime import date, datetime, timedelta

import polars as pl
from sqlalchemy import Connection, select, text

from app.days.tables import COVERAGE, derived_days, imported_days, light_evidence
from app.db.copy import copy_in, read_rows
from ingest.columns import DAYS

_CELLS = DAYS.columns[2:]


def read_days(db: Connection, spans: pl.DataFrame | None = None) -> pl.DataFrame:
    """Days by tray key: imported cells where they are not empty, laid over the derived ones.

    `spans` has a `tray_id` (a key) and a `first` and `last` date a row, and they do not overlap. None is all.
    """
    derived = _read(db, "derived_days", (*_CELLS, *COVERAGE), spans)
    imported = _read(db, "imported_days", _CELLS, spans)
    if imported.is_empty() or derived.is_empty():
        return pl.concat([derived, imported], how="diagonal")
    return derived.update(imported, on=["tray_id", "date"], how="full")


def _read(db: Connection, table: str, cells: tuple[str, ...], spans: pl.DataFrame | None) -> pl.DataFrame:
    columns = f"SELECT tray_key AS tray_id, date, {', '.join(cells)} FROM {table}"
    if spans is None:
        return read_rows(db, columns)
    # OFFSET 0 keeps this a walk of the key, whose cost does not grow with the history.
    query = f"""
        SELECT found.*
        FROM unnest(CAST(:trays AS text[]), CAST(:firsts AS date[]), CAST(:lasts AS date[]))
            AS span(tray, a, b),
        LATERAL ({columns} WHERE tray_key = tray AND date BETWEEN a AND b OFFSET 0) found"""
    trays, firsts, lasts = (spans[name].to_list() for name in ("tray_id", "first", "last"))
    return read_rows(db, query, trays=trays, firsts=firsts, lasts=lasts)


def delete_imported(db: Connection, tray_key: str, first: date, last: date) -> int:
    delete = imported_days.delete().filter_by(tray_key=tray_key)
    return db.execute(delete.where(imported_days.c.date.between(first, last))).rowcount


def replace_derived(db: Connection, day: date, rows: pl.DataFrame | None) -> None:
    db.execute(derived_days.delete().filter_by(date=day))
    if rows is not None:
        copy_in(db, derived_days, rows.rename({"tray_id": "tray_key"}).with_columns(date=day))


def evidence_back_from(db: Connection, day: date, days: int) -> list[bytes]:
    """That date's light evidence, then that of each of the `days` before it."""
    dates = [day - timedelta(days=back) for back in range(days + 1)]
    query = select(light_evidence).where(light_evidence.c.date.between(dates[-1], day))
    found = {row.date: row.evidence for row in db.execute(query)}
    return [found.get(each, b"") for each in dates]


def replace_evidence(db: Connection, day: date, evidence: bytes) -> None:
    db.execute(light_evidence.delete().filter_by(date=day))
    if evidence:
        db.execute(light_evidence.insert().values(date=day, evidence=evidence))


def has_facts(db: Connection, start: datetime, end: datetime) -> bool:
    query = """
        SELECT (SELECT min(measured_at) FROM readings WHERE measured_at >= :start AND measured_at < :end)
                   IS NOT NULL
            OR (SELECT min(taken_at) FROM frames WHERE taken_at >= :start AND taken_at < :end) IS NOT NULL"""
    return bool(db.scalar(text(query), {"start": start, "end": end}))
