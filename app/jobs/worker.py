"""A worker: it makes calibrations and measures frames. Any number can share one database."""

import asyncio
import logging
from contextlib import closing, suppress
from threading import Event
from time import monotonic

from procrastinate import App, PsycopgConnector, RetryStrategy
from procrastinate.exceptions import ConnectorException

from app.cameras.operations import calibrate_next
from app.db.engine import DATABASE_DOWN, libpq_url, why_down
from app.db.queue import TASK, drop_orphaned_jobs, wake_workers
from app.frames.measuring import BATCH, Runner, measure_batch
from app.frames.queries import has_queued, wake_waiting_frames
from app.jobs.lifetime import Life
from app.jobs.sandbox import Sandbox
from app.store import Store

log = logging.getLogger(__name__)

_JOB_SECONDS = 2.0
_SWEEP_SECONDS = 20.0


def measure_queued(store: Store, run: Runner) -> bool:
    """Work through the queue for a short while, so that a worker can stop promptly. True if it is empty."""
    deadline = monotonic() + _JOB_SECONDS
    while True:
        with store.engine.begin() as db:
            if not calibrate_next(db, run):
                break
    while monotonic() < deadline:
        with store.engine.begin() as db:
            if measure_batch(db, run, site=store.site) < BATCH:
                return True
        # More is waiting than one batch: leave a job for any idle worker, and for ourselves if time runs out.
        with store.engine.begin() as db:
            wake_workers(db)
    with store.engine.begin() as db:
        wake_workers(db)
    return False


def sweep(store: Store) -> None:
    """A frame's status is the truth, not its job: pick up whatever a crash or a race left behind."""
    with store.engine.begin() as db:
        drop_orphaned_jobs(db)
        wake_waiting_frames(db)
        if has_queued(db):
            wake_workers(db)


def run_worker(store: Store, life: Life) -> None:
    """Work until told to stop, through any outage of the database."""
    life.every(_SWEEP_SECONDS, lambda: sweep(store))
    with closing(Sandbox()) as sandbox:
        # Procrastinate ends a worker whose connection fails, so start another.
        while not life.stopping.is_set():
            try:
                sweep(store)
                asyncio.run(_take_jobs(store, sandbox, life.stopping))
            except (ConnectorException, *DATABASE_DOWN) as error:
                log.warning("the database is not available: %s", why_down(error))
            life.stopping.wait(0.5)


async def _take_jobs(store: Store, sandbox: Sandbox, stopping: Event) -> None:
    url = libpq_url(store.engine.url)
    queue = App(connector=PsycopgConnector(conninfo=url, min_size=1, max_size=2, timeout=5))

    @queue.task(name=TASK, retry=RetryStrategy(max_attempts=3, wait=1))
    def measure() -> None:
        measure_queued(store, sandbox.run)

    async with queue.open_async():
        working = asyncio.create_task(
            queue.run_worker_async(
                delete_jobs="always", fetch_job_polling_interval=0.25, install_signal_handlers=False
            )
        )
        while not (working.done() or stopping.is_set()):
            await asyncio.wait([working], timeout=0.1)
        working.cancel()  # it finishes the job in hand first
        with suppress(asyncio.CancelledError):
            await working
