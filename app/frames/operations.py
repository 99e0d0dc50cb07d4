"""Receiving, moving and withdrawing frames."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, RowMapping

from app.days.marks import Span, mark_spans
from app.db.partitions import write_partitioned
from app.db.queue import wake_workers
from app.errors import Conflict, Invalid, NotFound
from app.fields import CLOCK_SLACK, ahead_of_clock
from app.frames import queries
from app.frames.tables import frame_images
from app.operations.storage import require_room
from app.placements.operations import moved
from app.placements.queries import Says, insert_placement, take_placement
from app.plantings.queries import endings_after
from app.resending import Policy, changes
from app.store import Store
from ingest.depth.daily import LOOKBACK_DAYS
from ingest.depth.frames import FrameFormat, check_frame
from ingest.names import fold, tidy
from ingest.site import Site


class Place(NamedTuple):
    """Where the robot says that the tray stood."""

    x_m: float | None = None
    y_m: float | None = None
    zone: str | None = None


def receive_frame(
    store: Store,
    image: bytes,
    format: FrameFormat,
    *,
    tray_id: str,
    camera_id: str,
    taken_at: datetime,
    place: Place,
) -> dict[str, Any]:
    """Store a frame with its job, or find it stored already. It is durable on return."""
    if taken_at > datetime.now(UTC) + CLOCK_SLACK:
        raise Invalid(ahead_of_clock("taken_at", taken_at))
    if (place.x_m is None) is not (place.y_m is None):
        raise Invalid("only one of x_m and y_m is given; give both or neither")
    check_frame(image, format)
    require_room(store)
    frame = {
        "taken_at": taken_at,
        "camera_key": fold(camera_id),
        "tray_key": fold(tray_id),
        "format": format,
        "sha256": hashlib.sha256(image).digest(),
        **place._asdict(),
    }

    def write(db: Connection) -> dict[str, Any]:
        while not (added := queries.insert_frame(db, frame, image)):
            stored = queries.frame_sent_as(db, frame)
            if stored["sha256"] == frame["sha256"]:
                changes(dict(stored), place._asdict(), Policy.SAME_PLACE, what=f"frame {stored['id']}")
                return dict(stored)
            if stored["status"] != "withdrawn":
                raise Conflict(
                    f"another image is stored for this tray, camera and taken_at, as /frames/{stored['id']}; "
                    "check the robot's clock, or withdraw that frame with DELETE first"
                )
            queries.delete_frame(db, stored["id"], taken_at)
        spans = _place(db, added, place, site=store.site)
        if added["status"] == "queued":
            wake_workers(db)
        mark_spans(db, spans)
        return {**added, "tray_id": tidy(tray_id), "camera_id": tidy(camera_id)}

    return write_partitioned(store.engine, frame_images, [taken_at], write)


def get_frame(db: Connection, frame_id: int, *, lock: bool = False) -> RowMapping:
    if frame := queries.find_frame(db, frame_id, lock=lock):
        return frame
    raise NotFound(f"there is no frame {frame_id}; use the Location that its POST gave, or see GET /frames")


def move_frame(db: Connection, frame_id: int, tray_id: str, *, site: Site) -> RowMapping:
    """Give a frame, and the placement that it reported, to another tray. This also undoes a withdrawal."""
    place, spans = _detach(db, frame_id, site=site)
    queries.move_frame(db, frame_id, fold(tray_id))
    frame = get_frame(db, frame_id)
    mark_spans(db, [*spans, *_place(db, frame, place, site=site)])
    return frame


def withdraw_frame(db: Connection, frame_id: int, *, site: Site) -> None:
    """Take a frame out of use. It is kept, so that the robot's resending it does not bring it back."""
    _, spans = _detach(db, frame_id, site=site)
    queries.record_outcomes(db, [{"id": frame_id, "status": "withdrawn"}])
    mark_spans(db, spans)


def scan_spans(db: Connection, frames: Sequence[RowMapping], *, site: Site) -> list[Span]:
    """A scan makes its own day's height, and helps to judge the next few days' and the harvest day's."""
    days = [site.date_of(frame["taken_at"]) for frame in frames]
    endings = endings_after(db, [frame["tray_key"] for frame in frames], days)
    return [*((day, day + timedelta(days=LOOKBACK_DAYS)) for day in days), *((day, day) for day in endings)]


def _place(db: Connection, frame: RowMapping, place: Place, *, site: Site) -> list[Span]:
    tray_key, taken_at = frame["tray_key"], frame["taken_at"]
    placement = {"tray_key": tray_key, "placed_at": taken_at, "frame_id": frame["id"], **place._asdict()}
    if place == Place() or not insert_placement(db, placement):
        return []
    says = Says.POSITION if place.zone is None else Says.ZONE if place.x_m is None else Says.ALL
    return moved(db, [tray_key], [taken_at], site=site, says=says)


def _detach(db: Connection, frame_id: int, *, site: Site) -> tuple[Place, list[Span]]:
    """Lock a frame and take away its placement. Gives its place, as corrected, and the dates to mark."""
    frame = get_frame(db, frame_id, lock=True)
    spans = scan_spans(db, [frame], site=site)
    if taken := take_placement(db, frame["tray_key"], frame["taken_at"], frame_id=frame_id):
        spans += moved(db, [frame["tray_key"]], [frame["taken_at"]], site=site)
    return Place(*((taken or frame)[field] for field in Place._fields)), spans
