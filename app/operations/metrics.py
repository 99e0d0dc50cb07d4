"""The state of the site, in Prometheus's text format."""

from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from app.operations.counters import COUNTERS
from app.operations.state import recent_frames, system_state
from app.operations.storage import storage_state
from app.store import Store


def render_metrics(store: Store) -> bytes:
    now = datetime.now(UTC)
    with store.glance() as db:
        state, storage = system_state(db, site=store.site, now=now), storage_state(db, store=store)
        recent = recent_frames(db, now=now)

    def age(moment: datetime | None) -> float | None:
        return (now - moment).total_seconds() if moment else None

    data_until = store.site.end_of(state.newest_run_as_of) if state.newest_run_as_of else None
    figures = {
        "queued_frames": (state.queued_frames, "Frames that wait for a worker"),
        "queue_age_seconds": (state.oldest_queued_seconds or 0, "Age of the oldest new frame in the queue"),
        "waiting_frames": (state.waiting_frames, "Frames that lack a camera, calibration or planting"),
        "workers": (state.workers, "Workers heard from in the last 35 seconds"),
        "reading_age_seconds": (age(state.newest_reading_at), "Since the newest reading was measured"),
        "frame_age_seconds": (age(state.newest_frame_at), "Since the newest frame was taken"),
        "forecast_age_seconds": (age(state.newest_run_issued_at), "Since the newest forecasts were issued"),
        "forecast_data_age_seconds": (age(data_until), "Since the end of the newest forecasts' as-of date"),
        "night_errors": (bool(state.night_error) + bool(state.training_error), "Errors of the latest night"),
        "model_version": (state.model_version, "The model of the newest forecasts"),
        "database_bytes": (storage.database_bytes, "Size of the database"),
        "frame_bytes": (storage.frame_bytes, "Size of the raw frames"),
        "disk_free_bytes": (storage.free_bytes, "Free space on the database's disk"),
        "disk_days_left": (storage.days_left, "Days until frames are refused, at the recent rate"),
    }
    gauges = CollectorRegistry()
    for name, (value, meaning) in figures.items():
        if value is not None:  # what is not known is left out, never given as 0
            Gauge(f"traycast_{name}", meaning, registry=gauges).set(value)
    by_status = Gauge("traycast_recent_frames", "Frames taken in the last day", ["status"], registry=gauges)
    for status in ("queued", "waiting", "measured", "refused"):
        by_status.labels(status).set(recent.get(status, 0))
    return generate_latest(gauges) + generate_latest(COUNTERS)
