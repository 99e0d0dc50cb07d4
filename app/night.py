"""What happens at night."""

import logging
from collections.abc import Callable
from datetime import UTC, date, datetime

from sqlalchemy import Connection

from app.days.rebuild import FAULTS, rebuild_days
from app.db.engine import DATABASE_DOWN
from app.db.locks import Lock, locked_connection
from app.errors import Invalid
from app.forecasts import nights
from app.forecasts.issuing import Run, issue_forecasts, train_model, training_is_due
from app.planning.nightly import after_run
from app.store import Store
from ingest.columns import FIRST_DATE

log = logging.getLogger(__name__)

Progress = Callable[[str], None]
# A night that keeps being killed goes without training, which takes the most memory, and then without both.
_ATTEMPTS_WITH_TRAINING = 2
_ATTEMPTS_WITH_REBUILD = 4


def run_night(store: Store, *, as_of: date, train: bool | None = None, progress: Progress = log.info) -> Run:
    """Run it now, with no data or model from after `as_of`. By default it trains when that is due."""
    if not FIRST_DATE <= as_of <= store.site.today():
        raise Invalid(f"there is no night of {as_of}; give --as-of a date from 2000 to {store.site.today()}")
    with locked_connection(store.engine, Lock.NIGHT) as db:
        return _run(db, store, as_of, train, progress, datetime.now(UTC))


def run_night_if_due(store: Store, *, now: datetime) -> Run | None:
    # Asked under the lock, so that of two schedulers the second finds it done.
    with locked_connection(store.engine, Lock.NIGHT) as db:
        as_of = nights.due_night(db, site=store.site, settings=store.settings, now=now)
        return _run(db, store, as_of, None, log.info, now) if as_of else None


def _run(
    db: Connection, store: Store, as_of: date, train: bool | None, progress: Progress, now: datetime
) -> Run:
    attempt = nights.begin_night(db, as_of, now=now)
    db.commit()
    try:
        not_rebuilt = _rebuild(db, store, as_of, progress, attempt)
        if train is None:
            train = training_is_due(db, as_of=as_of, every_days=store.settings.retrain_days)
        if train:
            _train(db, as_of, progress, attempt)
        progress("Forecasting")
        run = issue_forecasts(db, as_of=as_of)
        not_reviewed = _review(db, store, as_of)
        setbacks = "; ".join(filter(None, [not_rebuilt, not_reviewed])) or None
        nights.record_night(db, as_of, status="done", error=setbacks)
        db.commit()  # planners go from the old forecasts to the new ones here, all at once
    except DATABASE_DOWN:
        raise
    except FAULTS as error:
        db.rollback()
        nights.record_night(db, as_of, status="failed", error=_cause(error))
        db.commit()
        raise
    if setbacks:
        progress(f"The forecasts are issued, although {setbacks}")
    return run


def _rebuild(db: Connection, store: Store, as_of: date, progress: Progress, attempt: int) -> str | None:
    """Says what could not be rebuilt. Those dates stay marked, and the night forecasts without them."""
    failures: dict[date, str] = {}

    def note(day: date, error: BaseException) -> None:
        log.error("rebuilding %s failed", day, exc_info=error)
        failures[day] = _cause(error)

    if attempt > _ATTEMPTS_WITH_REBUILD:
        return f"rebuilding the days was {_skipped(attempt)}"
    rebuild_days(db, site=store.site, through=as_of, progress=progress, on_failure=note)
    if not failures:
        return None
    latest = max(failures)
    earlier = f", nor could {len(failures) - 1} earlier dates" if len(failures) > 1 else ""
    return f"{latest} could not be rebuilt ({failures[latest]}){earlier}"


def _train(db: Connection, as_of: date, progress: Progress, attempt: int) -> None:
    """A failure is recorded, and leaves the night's forecasts to the current model."""
    if attempt > _ATTEMPTS_WITH_TRAINING:
        failure: str | None = _skipped(attempt)
    else:
        failure = _failure_of("training", lambda: train_model(db, as_of=as_of, progress=progress))
    if failure:
        db.rollback()
        progress(f"Training failed ({failure}); the current model serves")
    nights.record_night(db, as_of, training_error=failure)
    db.commit()


def _review(db: Connection, store: Store, as_of: date) -> str | None:
    """Score past forecasts and compare the trays. A failure is reported, and does not cost the run."""

    def review() -> None:
        with db.begin_nested():
            after_run(db, as_of=as_of, site=store.site)

    failure = _failure_of("reviewing the run", review)
    return failure and f"accuracy and the trays' standings could not be updated ({failure})"


def _failure_of(name: str, step: Callable[[], None]) -> str | None:
    try:
        step()
    except DATABASE_DOWN:
        raise
    except FAULTS as error:
        log.exception("%s failed", name)
        return _cause(error)
    return None


def _skipped(attempt: int) -> str:
    return f"skipped, because the run was killed {attempt - 1} times; check the machine's memory"


def _cause(error: BaseException) -> str:
    return f"{error!r:.500}"
