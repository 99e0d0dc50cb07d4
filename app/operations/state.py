"""Whether the parts are keeping up: what /health, /metrics and the system page all go by."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import Connection, text

from ingest.site import Site

# A worker says that it lives every 10 seconds.
_STATE = text("""
    SELECT (SELECT count(*) FROM frames WHERE status = 'queued') AS queued_frames,
           (SELECT min(received_at) FROM frames WHERE status = 'queued' AND NOT remeasuring) AS oldest_queued,
           (SELECT count(*) FROM frames WHERE status = 'waiting') AS waiting_frames,
           (SELECT count(*) FROM procrastinate_workers
            WHERE last_heartbeat > now() - interval '35 seconds') AS workers,
           (SELECT max(last_measured_at) FROM sensors) AS newest_reading_at,
           (SELECT max(taken_at) FROM frames) AS newest_frame_at,
           run.as_of AS newest_run_as_of, run.issued_at AS newest_run_issued_at, run.model_version,
           night.status AS night_status, night.error AS night_error, night.training_error
    FROM (SELECT) AS always
    LEFT JOIN (SELECT * FROM runs ORDER BY as_of DESC, id DESC LIMIT 1) run ON true
    LEFT JOIN (SELECT * FROM nights ORDER BY as_of DESC LIMIT 1) night ON true""")


@dataclass(frozen=True)
class SystemState:
    queued_frames: int
    oldest_queued_seconds: float | None
    """Since the oldest queued frame that has never been measured arrived."""
    waiting_frames: int
    workers: int
    newest_reading_at: datetime | None
    newest_frame_at: datetime | None
    newest_run_as_of: date | None
    newest_run_issued_at: datetime | None
    model_version: int | None
    night_status: str | None
    """Of the latest night: running, done or failed. One that is done may still have an error."""
    night_error: str | None
    training_error: str | None
    nights_missed: int
    """Those since the newest run, not counting last night's, which may be still to come."""


def system_state(db: Connection, *, site: Site, now: datetime) -> SystemState:
    found = dict(db.execute(_STATE).mappings().one())
    oldest, as_of = found.pop("oldest_queued"), found["newest_run_as_of"]
    return SystemState(
        **found,
        oldest_queued_seconds=max((now - oldest).total_seconds(), 0) if oldest else None,
        nights_missed=max((site.date_of(now) - timedelta(days=2) - as_of).days, 0) if as_of else 0,
    )


def recent_frames(db: Connection, *, now: datetime) -> dict[str, int]:
    """How many of the frames taken in the last 24 hours have each status."""
    query = text("SELECT status, count(*) FROM frames WHERE taken_at > :since GROUP BY status")
    return dict(db.execute(query, {"since": now - timedelta(days=1)}).all())
