"""Which dates need rebuilding. A fact marks its dates in its own transaction, as its last step."""

from collections.abc import Iterable
from datetime import date, timedelta

from sqlalchemy import Connection, text

from app.db.engine import driver
from ingest.site import Site

Span = tuple[date, date | None]


def marking(dates: str) -> str:
    """SQL that marks the dates of another query.

    The counter must move even where a mark exists, or a rebuild that is already reading would clear it.
    """
    return f"""
        INSERT INTO day_marks SELECT DISTINCT CAST(day AS date), 1 FROM ({dates}) AS marked(day) ORDER BY 1
        ON CONFLICT (date) DO UPDATE SET counter = day_marks.counter + 1"""


def mark_dates(db: Connection, dates: Iterable[date]) -> None:
    db.execute(text(marking("SELECT unnest(CAST(:dates AS date[]))")), {"dates": list(dates)})


def mark_spans(db: Connection, spans: Iterable[Span]) -> None:
    """Mark from each first date to its last, or with None onwards. A long span costs no more."""
    if distinct := set(spans):
        query = "INSERT INTO span_marks SELECT * FROM unnest(%b::date[], %b::date[])"
        driver(db).execute(query, [list(ends) for ends in zip(*distinct, strict=True)])


def mark_everything(db: Connection, *, site: Site) -> None:
    first = db.scalar(
        text("SELECT LEAST((SELECT min(measured_at) FROM readings), (SELECT min(taken_at) FROM frames))")
    )
    if first:
        mark_spans(db, [(site.date_of(first) - timedelta(days=1), None)])


def spread_spans(db: Connection, *, site: Site) -> None:
    """Turn the marked spans into marked dates. Dates still to come are marked by their own facts."""
    dates = "SELECT generate_series(first_date, last_date, interval '1 day') FROM spans"
    query = f"""
        WITH taken AS (DELETE FROM span_marks RETURNING *),
        spans AS (SELECT first_date, max(LEAST(last_date, :tomorrow)) AS last_date FROM taken GROUP BY 1)
        {marking(dates)}"""
    db.execute(text(query), {"tomorrow": site.today() + timedelta(days=1)})


def next_mark(db: Connection, *, after: date, through: date) -> tuple[date, int] | None:
    query = (
        "SELECT date, counter FROM day_marks WHERE date > :after AND date <= :through ORDER BY date LIMIT 1"
    )
    row = db.execute(text(query), {"after": after, "through": through}).first()
    return (row.date, row.counter) if row else None


def clear_mark(db: Connection, day: date, counter: int) -> None:
    """Clear the mark, unless a fact has arrived since the counter was read."""
    query = "DELETE FROM day_marks WHERE date = :day AND counter = :counter"
    db.execute(text(query), {"day": day, "counter": counter})
