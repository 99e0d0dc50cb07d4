"""The scheduler. It starts the night when it is due, in a process of its own that gives its memory back."""

import logging
from datetime import UTC, datetime

from app.alerts.webhook import send_new_alerts
from app.forecasts.nights import due_night
from app.jobs import children
from app.jobs.lifetime import Life
from app.operations.prune import prune_frames
from app.store import Store

log = logging.getLogger(__name__)

_LOOK_SECONDS = 10
_ALERT_SECONDS = 300
_PRUNE_SECONDS = 3600


def run_scheduler(store: Store, life: Life) -> None:
    life.every(_LOOK_SECONDS, lambda: _run_due_night(store, life))
    life.every(_ALERT_SECONDS, lambda: send_new_alerts(store))
    if keep_days := store.settings.keep_frames_days:
        life.every(_PRUNE_SECONDS, lambda: _prune(store, life, keep_days))
    life.stopping.wait()


def _run_due_night(store: Store, life: Life) -> None:
    with store.engine.connect() as db:
        as_of = due_night(db, site=store.site, settings=store.settings, now=datetime.now(UTC))
    if as_of is None or life.stopping.is_set():
        return
    night = children.start(store.settings, "due-night")
    while night.poll() is None:
        if life.stopping.wait(0.2):
            children.stop([night])  # it is still due, and runs again at the next start
            return
    if night.returncode:
        log.error("the night of %s ended with status %s, and will be tried again", as_of, night.returncode)


def _prune(store: Store, life: Life, keep_days: int) -> None:
    for pruned in prune_frames(store.engine, keep_days=keep_days):
        log.info("pruned the frames of %s", pruned.day, extra=vars(pruned))
        if life.stopping.is_set():
            return
