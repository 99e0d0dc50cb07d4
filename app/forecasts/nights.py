"""The record of each date's night, which decides whether it is still due."""

from datetime import date, datetime, timedelta

from sqlalchemy import Connection, select, text

from app.forecasts.tables import nights
from app.settings import Settings
from ingest.site import Site

RETRY_AFTER = timedelta(minutes=15)


def due_night(db: Connection, *, site: Site, settings: Settings, now: datetime) -> date | None:
    """The latest date whose night has come, unless it has run, or has only just failed."""
    # Counted in real time from midnight, so that a clock change neither skips the hour nor repeats it.
    delay = datetime.combine(date.min, settings.night_at) - datetime.min  # noqa: DTZ901
    as_of = site.date_of(now - delay) - timedelta(days=1)
    night = db.execute(select(nights).filter_by(as_of=as_of)).first()
    # A run by hand before the hour had less data, and does not stand in for this one.
    if night is None or night.started_at < site.end_of(as_of) + delay:
        return as_of
    resting = now < night.started_at + RETRY_AFTER and (night.status == "failed" or night.attempts >= 5)
    return None if night.status == "done" or resting else as_of


def begin_night(db: Connection, as_of: date, *, now: datetime) -> int:
    """Gives the number of this attempt, counting those in a row that were killed."""
    query = """
        INSERT INTO nights (as_of, status, attempts, started_at) VALUES (:as_of, 'running', 1, :now)
        ON CONFLICT (as_of) DO UPDATE SET status = 'running', started_at = :now, error = NULL,
            attempts = CASE WHEN nights.status = 'running' THEN nights.attempts + 1 ELSE 1 END
        RETURNING attempts"""
    attempt: int = db.scalars(text(query), {"as_of": as_of, "now": now}).one()
    return attempt


def record_night(db: Connection, as_of: date, **fields: object) -> None:
    db.execute(nights.update().filter_by(as_of=as_of).values(fields))
