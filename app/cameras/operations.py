"""Registering cameras, and receiving, making and withdrawing calibrations."""

import hashlib
from datetime import UTC, datetime, time
from typing import Any

from sqlalchemy import Connection, RowMapping

from app.cameras import queries
from app.db.locks import Lock, hold
from app.db.queue import wake_workers
from app.errors import NotFound
from app.frames.measuring import Runner
from app.frames.queries import remeasure_outdated, wake_waiting_frames
from ingest.columns import FIRST_DATE
from ingest.depth.camera import Camera, Region
from ingest.depth.frames import FrameFormat, check_frame, decode_frame
from ingest.names import fold

_ALWAYS = datetime.combine(FIRST_DATE, time.min, UTC)


def put_camera(db: Connection, camera_id: str, camera: Camera) -> None:
    hold(db, Lock.RECORDS)
    if queries.put_camera(db, camera_id, camera):
        queries.redo_current_calibrations(db, fold(camera_id))
        wake_waiting_frames(db, waiting_for="camera")
        wake_workers(db)


def receive_calibration(
    db: Connection,
    image: bytes,
    format: FrameFormat,
    *,
    camera_id: str,
    valid_from: datetime | None,
    region: Region | None = None,
    zone: str | None = None,
) -> RowMapping:
    """Store a frame of an empty tray with its job.

    With no `valid_from` it holds from now on or, if it is the camera's first for that zone, always.
    """
    check_frame(image, format)
    sent = {"zone": zone, "region": region and region.model_dump(), "sha256": hashlib.sha256(image).digest()}
    hold(db, Lock.RECORDS)
    earlier = queries.calibrations_of(db, fold(camera_id))
    # Only the latest counts as sent again. Sending an earlier one is the way back to it.
    rivals = [each for each in earlier if each["zone"] == zone and valid_from in (None, each["valid_from"])]
    latest = max(rivals, key=lambda each: each["id"], default=None)
    if latest and all(latest[field] == sent[field] for field in sent):
        return latest
    if valid_from is None:
        is_first = all(stored["status"] == "refused" or stored["zone"] != zone for stored in earlier)
        valid_from = _ALWAYS if is_first else datetime.now(UTC)
    row = {**sent, "camera_key": fold(camera_id), "valid_from": valid_from, "format": format, "image": image}
    calibration_id = queries.insert_calibration(db, row)
    wake_workers(db)
    return get_calibration(db, calibration_id)


def get_calibration(db: Connection, calibration_id: int) -> RowMapping:
    if found := queries.find_calibration(db, calibration_id):
        return found
    raise NotFound(f"there is no calibration {calibration_id}; see GET /cameras/{{id}}/calibrations")


def delete_calibration(db: Connection, calibration_id: int) -> None:
    found = get_calibration(db, calibration_id)
    queries.delete_calibration(db, calibration_id)
    remeasure_outdated(db, since=found["valid_from"], camera_key=found["camera_key"])


def calibrate_next(db: Connection, run: Runner) -> bool:
    """Make the next queued calibration, if there is one, and queue the frames that it covers."""
    claimed = queries.claim_calibration(db)
    if not claimed:
        return False
    [result] = run(calibrate_image, [tuple(claimed[k] for k in ("image", "format", "settings", "region"))])
    if isinstance(result, str):
        # One that new settings do not fit still serves the frames that were taken before them.
        status = "measured" if claimed["result"] else "refused"
        queries.record_calibration(db, claimed["id"], status=status, reason=result)
    else:
        queries.record_calibration(db, claimed["id"], status="measured", result=result)
        remeasure_outdated(
            db, since=claimed["valid_from"], camera_key=claimed["camera_key"], redone=claimed["id"]
        )
    return True


def calibrate_image(
    image: bytes, format: FrameFormat, settings: dict[str, Any], region: dict[str, int] | None
) -> dict[str, Any]:
    from ingest.depth.calibrate import calibrate  # Open3D stays out of the API's process

    camera = Camera.model_validate(settings)
    found = calibrate(decode_frame(image, format, camera), camera, Region(**region) if region else None)
    return found.model_dump(mode="json")
