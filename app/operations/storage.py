"""What the database holds, how long its disk will last, and the guard that stops frames before it fills."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from shutil import disk_usage
from time import monotonic
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, text

from app.db.cluster import Cluster
from app.db.partitions import partition_sizes
from app.errors import Unavailable
from app.frames.tables import frame_images
from app.readings.tables import readings
from app.settings import Settings
from app.store import Store

GB = 10**9
WARN_DAYS = 30
_LOOK_SECONDS = 2.0
_ADVICE = "run `traycast prune --keep-days N`, set TRAYCAST_KEEP_FRAMES_DAYS, or enlarge the disk"
_FULL = f"frames are refused, because the database's disk is nearly full; {_ADVICE}"

_room_until: WeakKeyDictionary[Engine, float] = WeakKeyDictionary()


@dataclass(frozen=True)
class Storage:
    database_bytes: int
    frame_bytes: int
    frame_bytes_a_day: int
    free_bytes: int | None
    """None for an outside database whose disk no setting describes."""
    days_left: float | None
    """Until frames are refused, at the recent rate. None if the disk is unknown or nothing grows."""
    warning: str | None


def storage_state(db: Connection, *, store: Store) -> Storage:
    today = datetime.now(UTC).date()
    images = partition_sizes(db, frame_images)
    frame_bytes, frames_a_day = sum(images.values()), _frames_a_day(images, today)
    free = free_bytes(db, store=store)
    days_left = warning = None
    if free is not None:
        reserve = store.settings.reserve_gb * GB
        keep_days = store.settings.keep_frames_days
        days_left = days_until_full(
            max(free - reserve, 0),
            frames_a_day=frames_a_day,
            rest_a_day=_readings_a_day(partition_sizes(db, readings), today),
            frames_to_come=max((keep_days + 1) * frames_a_day - frame_bytes, 0) if keep_days else None,
        )
        if free < reserve:
            warning = _FULL
        elif free < 2 * reserve or (days_left is not None and days_left < WARN_DAYS):
            when = "" if days_left is None else f", enough for about {days_left:,.0f} more days of frames"
            warning = f"the database's disk has {free / GB:,.1f} GB free{when}; {_ADVICE}"
    return Storage(_database_bytes(db), frame_bytes, frames_a_day, free, days_left, warning)


def days_until_full(
    room: float, *, frames_a_day: float, rest_a_day: float, frames_to_come: float | None
) -> float | None:
    """With retention, frames stop growing once `frames_to_come` more bytes have arrived."""
    if not frames_a_day + rest_a_day:
        return None
    days = room / (frames_a_day + rest_a_day)
    if frames_to_come is None or days * frames_a_day <= frames_to_come:
        return days
    return (room - frames_to_come) / rest_a_day if rest_a_day else None


def disk_folder(settings: Settings, cluster: Cluster | None) -> Path | None:
    """A folder on the database's disk, where one is known."""
    return settings.disk_path or (cluster.data if cluster else None)


def would_fill(folder: Path, size: int, settings: Settings) -> bool:
    """For a backup or a restore, which may use half of the reserve."""
    return disk_usage(folder).free - size < settings.reserve_gb * GB / 2


def free_bytes(db: Connection, *, store: Store) -> int | None:
    """The least of what the disk has free and what TRAYCAST_DISK_GB leaves."""
    settings = store.settings
    known = []
    if folder := disk_folder(settings, store.cluster):
        known.append(disk_usage(folder).free)
    if settings.disk_gb:
        known.append(max(round(settings.disk_gb * GB) - _database_bytes(db), 0))
    return min(known, default=None)


def has_room(store: Store) -> bool:
    """Whether more than the reserve is free. A yes is remembered for a moment."""
    if monotonic() >= _room_until.get(store.engine, 0):
        with store.glance() as db:
            free = free_bytes(db, store=store)
        if free is not None and free < store.settings.reserve_gb * GB:
            return False
        _room_until[store.engine] = monotonic() + _LOOK_SECONDS
    return True


def require_room(store: Store) -> None:
    """Refuse a frame while only the reserve is left. Readings, records and the night live on that."""
    if not has_room(store):
        raise Unavailable(_FULL)


def _database_bytes(db: Connection) -> int:
    return int(db.scalars(text("SELECT pg_database_size(current_database())")).one())


def _frames_a_day(sizes: dict[date, int], today: date) -> int:
    """The mean of the past week's days with frames, or today's if that is already more."""
    week = [size for day, size in sizes.items() if 0 < (today - day).days <= 7]
    return max(sum(week) // max(len(week), 1), sizes.get(today, 0))


def _readings_a_day(sizes: dict[date, int], today: date) -> int:
    recent = {start: size for start, size in sizes.items() if 0 <= (today - start).days < 62}
    return sum(recent.values()) // ((today - min(recent, default=today)).days + 1)
