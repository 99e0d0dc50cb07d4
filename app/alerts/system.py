"""Alerts about Traycast itself: the night's run and the disk."""

from datetime import date, datetime, timedelta

from sqlalchemy import Connection

from app.alerts import queries
from app.alerts.alert import Alert
from app.operations.storage import GB, storage_state
from app.store import Store

# Time for a night with training to finish.
_GRACE = timedelta(hours=2)


def night_alerts(db: Connection, *, store: Store, now: datetime) -> list[Alert]:
    delay = datetime.combine(date.min, store.settings.night_at) - datetime.min + _GRACE  # noqa: DTZ901
    due = store.site.date_of(now - delay) - timedelta(days=1)
    nights = queries.night_record(db, day=due, due_at=store.site.end_of(due) + delay - _GRACE)
    serving = f"The forecasts are still those of {nights.done}." if nights.done else "There are no forecasts."
    first_missed = nights.done + timedelta(days=1) if nights.done else None
    alerts = []
    if nights.failed:
        alerts.append(
            Alert(
                id=f"night_failed:{nights.done}",
                kind="night_failed",
                severity="critical",
                title=f"The night's run for {nights.failed} failed",
                detail=f"{serving} The error was {nights.error}",
                action="Fix the cause, which the server's log has in full, and run `traycast nightly`.",
                since=nights.failed,
            )
        )
    elif nights.expected and (nights.done is None or nights.done < due):
        alerts.append(
            Alert(
                id=f"night_missed:{nights.done}",
                kind="night_missed",
                severity="critical",
                title=f"The night's run for {due} " + ("has not finished" if nights.began else "never ran"),
                detail=serving,
                action="Check that `traycast serve` or `traycast scheduler` is running. "
                "`traycast nightly` runs the night now.",
                since=first_missed or due,
            )
        )
    if nights.rebuild_error:
        alerts.append(
            Alert(
                id=f"rebuild_failed:{nights.done}",
                kind="rebuild_failed",
                severity="critical",
                title=f"Part of the night's run for {nights.done} failed",
                detail=f"It issued forecasts, although {nights.rebuild_error}.",
                action="Fix the cause, which the server's log has in full, and run `traycast nightly`.",
                since=nights.done,
            )
        )
    if nights.training_failed:
        alerts.append(
            Alert(
                id=f"training_failed:{nights.trained}",
                kind="training_failed",
                severity="warning",
                title=f"Training failed in the night of {nights.training_failed}",
                detail=f"Forecasts go on without a new model. The error was {nights.training_error}",
                action="Fix the cause, which the server's log has in full. The next night tries again.",
                since=nights.training_failed,
            )
        )
    return alerts


def disk_alerts(db: Connection, *, store: Store) -> list[Alert]:
    storage = storage_state(db, store=store)
    if storage.warning is None:
        return []
    full = (storage.free_bytes or 0) < store.settings.reserve_gb * GB
    state, _, advice = storage.warning.partition("; ")
    return [
        Alert(
            id="disk_filling:full" if full else "disk_filling",
            kind="disk_filling",
            severity="critical" if full else "warning",
            title="The disk is full" if full else "The disk is filling up",
            detail=_sentence(state),
            action=_sentence(advice),
        )
    ]


def _sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."
