from datetime import datetime
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel
from sqlalchemy import RowMapping

from app.cameras import operations, queries
from app.errors import NotFound
from app.fields import Key, Name, RowId, UrlMoment
from app.web.access import ADMIN, PLANNER, Served
from app.web.bodies import FRAME_BODY, Body, JsonBody
from app.web.lists import WholeList, listed
from ingest.depth.camera import Calibration, Camera, Region, parse_region

router = APIRouter(tags=["cameras"])


class NamedCamera(Camera):
    camera_id: str


class CalibrationSummary(BaseModel):
    calibration_id: int
    camera_id: str
    valid_from: datetime
    zone: str | None
    region: str | None
    status: Literal["queued", "waiting", "measured", "refused"]
    reason: str | None


class CalibrationState(CalibrationSummary):
    calibration: Calibration | None

    @classmethod
    def of(cls, row: RowMapping) -> "CalibrationState":
        name = row["camera_name"]
        unknown = f"the camera is not known yet; register it with PUT /cameras/{row['camera_key']}"
        return cls(
            calibration_id=row["id"],
            camera_id=name or row["camera_key"],
            valid_from=row["valid_from"],
            zone=row["zone"],
            region=row["region"] and str(Region(**row["region"])),
            status=row["status"] if name else "waiting",
            reason=row["reason"] if name else unknown,
            calibration=row["result"],
        )


_camera = JsonBody(Camera)


@router.post(
    "/cameras/{camera_id:path}/calibrations", dependencies=ADMIN, status_code=202, openapi_extra=FRAME_BODY
)
def add_calibration(
    store: Served,
    body: Body,
    response: Response,
    camera_id: Name,
    valid_from: UrlMoment | None = None,
    region: Annotated[
        str | None, Query(description="X0,Y0,X1,Y1 in pixels, for a raft with no edges")
    ] = None,
    zone: Key | None = None,
) -> CalibrationState:
    """A frame of an empty tray. The frames that it covers are measured again with it."""
    with store.engine.begin() as db:
        row = operations.receive_calibration(
            db,
            body.data,
            body.frame_format,
            camera_id=camera_id,
            valid_from=valid_from,
            region=parse_region(region) if region else None,
            zone=zone,
        )
    response.headers["Location"] = f"/calibrations/{row['id']}"
    return CalibrationState.of(row)


@router.get(
    "/cameras/{camera_id:path}/calibrations", dependencies=PLANNER, responses=listed(CalibrationSummary)
)
def list_calibrations(store: Served, camera_id: Key, whole: WholeList) -> Response:
    with store.engine.connect() as db:
        rows = [CalibrationState.of(row).model_dump() for row in queries.calibrations_of(db, camera_id)]
    return whole.answer(pl.DataFrame(rows, list(CalibrationSummary.model_fields), infer_schema_length=None))


@router.get("/calibrations/{calibration_id}", dependencies=PLANNER)
def get_calibration(store: Served, calibration_id: RowId) -> CalibrationState:
    with store.engine.connect() as db:
        return CalibrationState.of(operations.get_calibration(db, calibration_id))


@router.delete("/calibrations/{calibration_id}", dependencies=ADMIN, status_code=204)
def delete_calibration(store: Served, calibration_id: RowId) -> None:
    """Its frames are measured again with the calibration before it, or wait for one."""
    with store.engine.begin() as db:
        operations.delete_calibration(db, calibration_id)


@router.get("/cameras", dependencies=PLANNER, responses=listed(NamedCamera))
def list_cameras(store: Served, whole: WholeList) -> Response:
    with store.engine.connect() as db:
        return whole.answer(pl.DataFrame(queries.list_cameras(db), ["camera_id", *Camera.model_fields]))


@router.get("/cameras/{camera_id:path}", dependencies=PLANNER)
def get_camera(store: Served, camera_id: Key) -> NamedCamera:
    with store.engine.connect() as db:
        for camera in queries.list_cameras(db, camera_id):
            return NamedCamera(**camera)
    raise NotFound(f'camera "{camera_id}" is not known; register it with PUT /cameras/{{id}}')


@router.put("/cameras/{camera_id:path}", dependencies=ADMIN, openapi_extra=_camera.openapi)
def put_camera(store: Served, camera_id: Name, body: Body) -> NamedCamera:
    """New settings apply to the camera's current calibration, and so to the frames that it covers."""
    camera = _camera.parse(body)
    with store.engine.begin() as db:
        operations.put_camera(db, camera_id, camera)
    return NamedCamera(camera_id=camera_id, **camera.model_dump())
