"""Everything that is wrong now."""

from datetime import datetime
from typing import get_args

import polars as pl
from sqlalchemy import Connection

from app.alerts import crops, queries
from app.alerts.alert import Alert, Kind
from app.alerts.devices import device_alerts
from app.alerts.system import disk_alerts, night_alerts
from app.store import Store


def current_alerts(db: Connection, *, store: Store, now: datetime) -> list[Alert]:
    """The critical ones first, then by kind."""
    site, today = store.site, store.site.date_of(now)
    trays = queries.watched_trays(db, today=today, timezone=site.timezone.key)
    trays = trays.filter(crops.still_watched(today=today))
    devices = device_alerts(db, trays, site=site, now=now)
    # A tray whose camera is at fault has no alert of its own. Nor has one that the camera has yet to see.
    blinded = [tray for alert in devices if alert.severity == "critical" for tray in alert.tray_ids]
    explained = pl.col("tray_id").is_in(blinded) | (pl.col("camera_key").is_null() & bool(blinded))
    seen = trays.filter(~explained)
    alerts = [
        *night_alerts(db, store=store, now=now),
        *disk_alerts(db, store=store),
        *devices,
        *crops.unscanned_alerts(db, seen, site=site, today=today),
        *crops.lagging_alerts(seen),
        *crops.unrecorded_alerts(db, trays, site=site, today=today),
        *crops.weight_alerts(db, today=today),
    ]
    kinds = get_args(Kind)
    return sorted(alerts, key=lambda alert: (alert.severity != "critical", kinds.index(alert.kind), alert.id))
