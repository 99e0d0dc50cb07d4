from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

import polars as pl
from fastapi import APIRouter, Response
from pydantic import BaseModel, with_config
from typing_extensions import TypedDict

from app.errors import NotFound
from app.fields import EXACT_FIELDS, Key, Name, RowId, UrlMoment, UrlPositionM
from app.frames import operations, queries
from app.web.access import PLANNER, ROBOT, ROBOT_OR_PLANNER, Served
from app.web.bodies import FRAME_BODY, FRAME_CONTENT, FRAME_TYPES, Body, JsonBody, json_answer
from app.web.lists import Page, listed

router = APIRouter(tags=["frames"])

Status = Literal["queued", "waiting", "measured", "refused", "withdrawn"]
_WAITING = {
    "camera": 'camera "{camera_id}" is not known yet; register it with PUT /cameras/{camera_id}',
    "calibration": (
        'camera "{camera_id}" has no calibration valid at that time and place; send a frame of an empty tray '
        "to POST /cameras/{camera_id}/calibrations?valid_from=..."
    ),
    "planting": 'tray "{tray_id}" has no planting yet; add one with POST /plantings, or move the frame',
}


class Frame(BaseModel):
    """The scan's fields are null until the status is `measured`."""

    frame_id: int
    tray_id: str
    camera_id: str
    taken_at: datetime
    sha256: str
    status: Status
    reason: str | None
    height_cm: float | None
    coverage: float | None
    deciles_cm: list[float] | None

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> "Frame":
        reason = _WAITING[row["waiting_for"]].format_map(row) if row["waiting_for"] else row["reason"]
        shown = {**row, "frame_id": row["id"], "sha256": row["sha256"].hex(), "reason": reason}
        if row["status"] != "measured":
            shown |= dict.fromkeys(("height_cm", "deciles_cm", "coverage"))
        return cls.model_validate(shown)


@with_config(EXACT_FIELDS)
class FrameMove(TypedDict):
    tray_id: Name


_move = JsonBody(FrameMove)


@router.post(
    "/trays/{tray_id:path}/frames",
    dependencies=ROBOT,
    status_code=202,
    response_model=Frame,
    openapi_extra=FRAME_BODY,
)
def add_frame(
    store: Served,
    body: Body,
    tray_id: Name,
    camera_id: Name,
    taken_at: UrlMoment,
    x_m: UrlPositionM | None = None,
    y_m: UrlPositionM | None = None,
    zone: Key | None = None,
) -> Response:
    """Answers once the frame is durable. Its `Location` gives the scan when a worker has measured it."""
    frame = operations.receive_frame(
        store,
        body.data,
        body.frame_format,
        tray_id=tray_id,
        camera_id=camera_id,
        taken_at=taken_at,
        place=operations.Place(x_m, y_m, zone),
    )
    return json_answer(Frame.of(frame), 202, {"Location": f"/frames/{frame['id']}"})


@router.get("/frames/{frame_id}", dependencies=ROBOT_OR_PLANNER)
def get_frame(store: Served, frame_id: RowId) -> Frame:
    with store.engine.connect() as db:
        return Frame.of(operations.get_frame(db, frame_id))


@router.get("/frames", dependencies=PLANNER, responses=listed(Frame))
def list_frames(
    store: Served, page: Page, tray_id: Key | None = None, status: Status | None = None
) -> Response:
    """Newest first."""
    with store.engine.connect() as db:
        rows = queries.list_frames(db, tray_key=tray_id, status=status, limit=page.fetch, offset=page.offset)
    frames = [Frame.of(row).model_dump() for row in rows]
    return page.answer(pl.DataFrame(frames, schema=list(Frame.model_fields), infer_schema_length=None))


@router.get(
    "/frames/{frame_id}/image",
    dependencies=PLANNER,
    response_class=Response,
    responses={200: {"content": FRAME_CONTENT}},
)
def get_image(store: Served, frame_id: RowId) -> Response:
    """The bytes that the robot sent."""
    with store.engine.connect() as db:
        frame = operations.get_frame(db, frame_id)
        image = queries.read_image(db, frame_id, frame["taken_at"])
    if image is None:
        raise NotFound(f"the image of frame {frame_id} was pruned; only its scan is kept")
    return Response(image, media_type={format: kind for kind, format in FRAME_TYPES.items()}[frame["format"]])


@router.patch("/frames/{frame_id}", dependencies=PLANNER, openapi_extra=_move.openapi)
def move_frame(store: Served, frame_id: RowId, body: Body) -> Frame:
    """Move the frame to another tray. This also brings back one that was withdrawn."""
    tray_id = _move.parse(body)["tray_id"]
    with store.engine.begin() as db:
        return Frame.of(operations.move_frame(db, frame_id, tray_id, site=store.site))


@router.delete("/frames/{frame_id}", dependencies=PLANNER, status_code=204)
def withdraw_frame(store: Served, frame_id: RowId) -> None:
    with store.engine.begin() as db:
        operations.withdraw_frame(db, frame_id, site=store.site)
