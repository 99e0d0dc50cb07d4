"""The workers' part: queued frames become scans, a batch to a transaction."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection

from app.cameras.queries import read_calibrations
from app.days.marks import mark_spans
from app.frames import queries
from app.frames.operations import scan_spans
from ingest.depth.camera import Calibration
from ingest.depth.frames import FrameFormat, decode_frame
from ingest.depth.measure import measure
from ingest.site import Site

BATCH = 16

Fields = dict[str, Any]
# Calls a function with each tuple of arguments, and gives for each its result or why there is none.
Runner = Callable[[Callable[..., Fields], Sequence[tuple[Any, ...]]], list[Fields | str]]


def scan_image(image: bytes, format: FrameFormat, calibration: Calibration) -> Fields:
    scan = measure(decode_frame(image, format, calibration.camera), calibration)
    return {"height_cm": scan.height_cm, "deciles_cm": list(scan.deciles_cm), "coverage": scan.coverage}


def measure_batch(db: Connection, run: Runner, *, site: Site) -> int:
    """Measure the next queued frames, and say how many there were. Any failure leaves them all queued."""
    claimed = queries.claim_queued(db, BATCH)
    if not claimed:
        return 0
    calibrations = read_calibrations(db, {frame["calibration_id"] for frame in claimed} - {None})
    outcomes: list[Fields] = []
    ready, work = [], []
    for frame in claimed:
        image = None if frame["pruned"] else queries.read_image(db, frame["id"], frame["taken_at"])
        if image is None:
            if not queries.keep_scan(db, frame["id"]):
                outcomes.append({"id": frame["id"], "status": "refused", "reason": "its image was pruned"})
        elif frame["waiting_for"]:
            outcomes.append({"id": frame["id"], "status": "waiting", "waiting_for": frame["waiting_for"]})
        else:
            ready.append({"id": frame["id"], "calibration_id": frame["calibration_id"]})
            work.append((image, frame["format"], calibrations[frame["calibration_id"]]))
    for known, result in zip(ready, run(scan_image, work), strict=True):
        if isinstance(result, str):
            outcomes.append({**known, "status": "refused", "reason": result})
        else:
            outcomes.append({**known, "status": "measured", **result})
    if outcomes:
        queries.record_outcomes(db, outcomes)
    mark_spans(db, scan_spans(db, claimed, site=site))
    return len(claimed)
