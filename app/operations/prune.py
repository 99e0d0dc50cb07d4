"""Freeing the disk of old raw frames. Their scans stay."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from time import sleep

from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import OperationalError

from app.db.locks import Lock, hold
from app.db.partitions import (
    attach_partition,
    create_partition,
    partition_name,
    partition_sizes,
    partition_span,
)
from app.errors import Unavailable
from app.frames.tables import frame_images

_TRIES = 10
_DRAFT = "frame_images_kept"


@dataclass(frozen=True)
class Pruned:
    day: date
    dropped: int
    kept: int
    freed_bytes: int


def prune_frames(
    engine: Engine, *, keep_days: int, unmeasured: bool = False, dry_run: bool = False
) -> Iterator[Pruned]:
    """Drop the images of each UTC date that ended over `keep_days` ago, a date to a transaction.

    An image that is queued, waiting or refused may yet give a scan, so it goes only with `unmeasured`.
    """
    first_kept = datetime.now(UTC).date() - timedelta(days=keep_days)
    with engine.connect() as db:
        sizes = partition_sizes(db, frame_images)
    for day in sorted(day for day in sizes if day < first_kept):
        start, end = partition_span(frame_images, day)
        stored = f"taken_at >= '{start} 00:00+00' AND taken_at < '{end} 00:00+00' AND NOT pruned"
        goes = "true" if unmeasured else "status IN ('measured', 'withdrawn')"
        with engine.connect() as db:
            query = f"SELECT count(*) FILTER (WHERE {goes}), count(*) FROM frames WHERE {stored}"
            going, total = db.execute(text(query)).one()
        if going:
            if not dry_run:
                _patiently_drop(engine, day, stored, goes)
            yield Pruned(day, going, total - going, sizes[day] * going // total)


def mark_pruned(db: Connection, which: str) -> None:
    """Record that these frames have no image. One that has no scan can then never get one."""
    lost = "status IN ('queued', 'waiting') AND height_cm IS NULL"
    update = f"""
        UPDATE frames SET pruned = true, waiting_for = NULL, remeasuring = false,
            status = CASE WHEN {lost} THEN 'refused' WHEN status = 'queued' THEN 'measured' ELSE status END,
            reason = CASE WHEN {lost} THEN 'its image was pruned before it was measured' ELSE reason END
        WHERE NOT pruned AND {which}"""
    db.execute(text(update))


def _patiently_drop(engine: Engine, day: date, stored: str, goes: str) -> None:
    for _ in range(_TRIES):
        try:
            with engine.begin() as db:
                _drop(db, day, stored, goes)
            return
        except (OperationalError, LockNotAvailable) as error:
            if not isinstance(getattr(error, "orig", error), LockNotAvailable):
                raise
            sleep(0.3)
    raise Unavailable("a backup or another long query is reading the frames; prune again when it is done")


def _drop(db: Connection, day: date, stored: str, goes: str) -> None:
    name = partition_name(frame_images, day)
    db.execute(text("SET LOCAL lock_timeout = '100ms'"))
    hold(db, Lock.SCHEMA)  # a backup holds it
    if db.scalar(text("SELECT to_regclass(:name)"), {"name": name}) is None:
        return
    # Only dropping a table frees its disk, so the images that stay move to a new one.
    create_partition(db, frame_images.name, _DRAFT)
    carry_over = text(f"""
        INSERT INTO {_DRAFT} SELECT i.* FROM {name} i JOIN frames f ON f.id = i.frame_id
        WHERE NOT ({goes}) AND frame_id NOT IN (SELECT frame_id FROM {_DRAFT})""")
    db.execute(carry_over)
    db.execute(text("SET LOCAL lock_timeout = '10s'"))
    hold(db, Lock.CALIBRATIONS)  # workers finish their batches, and wait
    # Frames queue behind the next lock, so it is had at once or tried again later.
    db.execute(text("SET LOCAL lock_timeout = '100ms'"))
    db.execute(text(f"LOCK TABLE ONLY {frame_images.name} IN ACCESS EXCLUSIVE MODE"))
    db.execute(text(f"SELECT FROM frames WHERE {stored} FOR UPDATE"))
    db.execute(carry_over)  # what arrived or was queued again meanwhile
    db.execute(text(f"DELETE FROM {_DRAFT} WHERE frame_id NOT IN (SELECT id FROM frames WHERE {stored})"))
    mark_pruned(db, f"{stored} AND id NOT IN (SELECT frame_id FROM {_DRAFT})")
    db.execute(text(f"DROP TABLE {name}"))
    if db.scalar(text(f"SELECT EXISTS (SELECT FROM {_DRAFT})")):
        db.execute(text(f"ALTER TABLE {_DRAFT} RENAME TO {name}"))
        attach_partition(db, frame_images.name, name, partition_span(frame_images, day))
    else:
        db.execute(text(f"DROP TABLE {_DRAFT}"))
