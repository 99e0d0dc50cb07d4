"""The queue. It has one kind of job, "measure whatever is queued", so a lost job loses no work."""

from functools import cache

from procrastinate import App, SyncPsycopgConnector
from sqlalchemy import Connection, text

from app.db.engine import driver

TASK = "measure"

# The lock keeps workers off that job until our transaction ends, so the job is sure to see our frames.
_JOIN_WAITING_JOB = text(
    "SELECT true FROM procrastinate_jobs WHERE status = 'todo' LIMIT 1 FOR SHARE SKIP LOCKED"
)


@cache
def _client() -> App:
    return App(connector=SyncPsycopgConnector())


def wake_workers(db: Connection) -> None:
    """Make sure that a job starts after this transaction commits."""
    if not db.scalar(_JOIN_WAITING_JOB):
        _client().configure_task(TASK, connection=driver(db)).defer()


def drop_orphaned_jobs(db: Connection) -> None:
    """Forget the jobs of workers that died."""
    db.execute(
        text("""
        DELETE FROM procrastinate_jobs j WHERE status <> 'todo' AND NOT EXISTS (
            SELECT FROM procrastinate_workers w
            WHERE w.id = j.worker_id AND w.last_heartbeat > now() - interval '5 minutes')""")
    )
