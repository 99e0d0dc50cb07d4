"""Which dates need rebuilding. A fact marks its dates in its own transaction, as its last step."""

from collections.abc import Iterable
from datetime import date, timedelta

from sqlalchemy import Connection, text

from ingest.site import Site

# The counter must move even where a mark exists: a rebuild that is already reading would otherwise clear it.
MARK_DATES = """
    INSERT INTO day_marks SELECT date, 1 FROM unnest(CAST(:dates AS date[])) AS date ORDER BY date
    ON CONFLICT (date) DO UPDATE SET counter = day_marks.counter + 1"""

Span = tuple[date, date | None]


def mark_dates(db: Connection, dates: Iterable[date]) -> None:
    if distinct := list(set(dates)):
        db.execute(text(MARK_DATES), {"dates": distinct})


def mark_spans(db: Connection, spans: Iterable[Span], *, site: Site) -> None:
    """Mark each span from its first date to its last. Dates still to come are marked by their own facts."""
    tomorrow = site.today() + timedelta(days=1)
    ordinals: set[int] = set()
    for first, last in set(spans):
        ordinals.update(range(first.toordinal(), min(last or tomorrow, tomorrow).toordinal() + 1))
    mark_dates(db, map(date.fromordinal, ordinals))


def mark_everything(db: Connection, *, site: Site) -> None:
    first = db.scalar(
        text("SELECT LEAST((SELECT min(measured_at) FROM readings), (SELECT min(taken_at) FROM frames))")
    )
    if first:
        mark_spans(db, [(site.date_of(first) - timedelta(days=1), None)], site=site)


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
