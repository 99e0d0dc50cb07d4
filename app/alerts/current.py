"""Everything that is wrong now."""

from datetime import datetime

from sqlalchemy import Connection

from app.alerts.alert import Alert
from app.alerts.system import night_alerts
from app.store import Store


def current_alerts(db: Connection, *, store: Store, now: datetime) -> list[Alert]:
    """The critical ones first."""
    return night_alerts(db, store=store, now=now)
