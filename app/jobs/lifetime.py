"""What every long-running process needs: chores on a timer, and a way to be told to stop."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event, Thread

from apscheduler.schedulers.background import BackgroundScheduler

from app.db.engine import DATABASE_DOWN, why_down
from app.db.migrate import refuse_newer, stored_revision
from app.errors import Conflict, TraycastError
from app.store import Store

log = logging.getLogger(__name__)

SUPERVISOR_PID = "TRAYCAST_SUPERVISOR_PID"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Life:
    """`stopping` is set by SIGTERM, Ctrl-C, or the end of the process that started this one."""

    def __init__(self) -> None:
        self.stopping = Event()
        # Intervals in UTC, run however late: what is due is decided in the database, never by the clock.
        self.clock = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})

    def every(self, seconds: float, chore: Callable[[], object]) -> None:
        """Do the chore now and then at that interval, never twice at once."""

        def attempt() -> None:
            try:
                chore()
            except TraycastError as error:
                log.warning("%s", error)
            except DATABASE_DOWN as error:
                log.warning("the database is not available: %s", why_down(error))

        self.clock.add_job(attempt, "interval", seconds=seconds, next_run_time=datetime.now(UTC))

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """For long work on the main thread, which cannot watch `stopping`: raise KeyboardInterrupt in it."""
        before = {number: signal.signal(number, signal.default_int_handler) for number in _STOP_SIGNALS}
        try:
            if self.stopping.is_set():
                raise KeyboardInterrupt
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def stop_at_once(self) -> None:
        """For work that a transaction makes safe to abandon: let the signal end the process."""
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)


def _stop_if_orphaned(parent: int) -> None:
    if os.getppid() != parent:
        os.kill(os.getpid(), signal.SIGTERM)


def _check_in(store: Store, life: Life) -> None:
    """Stop once a newer release has migrated the database. Otherwise show that it answers."""
    with store.glance() as db:
        revision = stored_revision(db)
    try:
        refuse_newer(revision, what="the database")
    except Conflict:
        life.stopping.set()
        raise
    if store.settings.heartbeat_file:
        store.settings.heartbeat_file.touch()


@contextmanager
def living(store: Store) -> Iterator[Life]:
    life = Life()
    for number in (*_STOP_SIGNALS, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            # From another thread, because the one that a signal interrupts may hold the event's lock.
            signal.signal(number, lambda *_: Thread(target=life.stopping.set).start())
    if supervisor := os.environ.pop(SUPERVISOR_PID, None):
        life.every(0.5, lambda: _stop_if_orphaned(int(supervisor)))
    elif store.cluster:
        life.every(0.5, store.cluster.revive)
    life.every(10, lambda: _check_in(store, life))
    life.clock.start()
    try:
        yield life
    finally:
        life.stopping.set()
        life.clock.shutdown()
