from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, RowMapping, func, select, text
from sqlalchemy.dialects.postgresql import insert

from app.cameras.tables import calibrations, cameras
from ingest.depth.camera import Calibration, Camera
from ingest.names import fold, tidy

_SHOWN = select(
    *calibrations.c[
        "id", "camera_key", "zone", "valid_from", "region", "sha256", "status", "reason", "result"
    ],
    cameras.c.name.label("camera_name"),
).outerjoin(cameras, cameras.c.key == calibrations.c.camera_key)


def put_camera(db: Connection, camera_id: str, camera: Camera) -> bool:
    """Whether anything changed."""
    upsert = insert(cameras).values(key=fold(camera_id), name=tidy(camera_id), settings=camera.model_dump())
    upsert = upsert.on_conflict_do_update(
        index_elements=["key"],
        set_={"settings": upsert.excluded.settings, "received_at": func.now()},
        where=cameras.c.settings != upsert.excluded.settings,
    )
    return db.scalar(upsert.returning(cameras.c.key)) is not None


def list_cameras(db: Connection, camera_key: str | None = None) -> list[dict[str, Any]]:
    query = select(cameras).order_by(cameras.c.key)
    rows = db.execute(query.filter_by(key=camera_key) if camera_key else query)
    return [{"camera_id": row.name, **Camera.model_validate(row.settings).model_dump()} for row in rows]


def redo_current_calibrations(db: Connection, camera_key: str) -> None:
    """Queue those that failed and each zone's latest. Earlier ones keep the settings of their own time."""
    query = """
        UPDATE calibrations SET status = 'queued', reason = NULL
        WHERE camera_key = :key AND (result IS NULL OR id IN (
            SELECT DISTINCT ON (zone) id FROM calibrations WHERE camera_key = :key AND result IS NOT NULL
            ORDER BY zone, valid_from DESC, id DESC))"""
    db.execute(text(query), {"key": camera_key})


def calibrations_of(db: Connection, camera_key: str) -> Sequence[RowMapping]:
    query = _SHOWN.where(calibrations.c.camera_key == camera_key)
    return db.execute(query.order_by(calibrations.c.valid_from, calibrations.c.id)).mappings().all()


def find_calibration(db: Connection, calibration_id: int) -> RowMapping | None:
    return db.execute(_SHOWN.where(calibrations.c.id == calibration_id)).mappings().first()


def insert_calibration(db: Connection, calibration: Mapping[str, Any]) -> int:
    added: int = db.scalars(insert(calibrations).values(dict(calibration)).returning(calibrations.c.id)).one()
    return added


def delete_calibration(db: Connection, calibration_id: int) -> None:
    db.execute(calibrations.delete().filter_by(id=calibration_id))


def claim_calibration(db: Connection) -> RowMapping | None:
    query = (
        select(calibrations, cameras.c.settings)
        .join(cameras, cameras.c.key == calibrations.c.camera_key)
        .where(calibrations.c.status == "queued")
        .order_by(calibrations.c.id)
        .limit(1)
        .with_for_update(of=calibrations, skip_locked=True)
    )
    return db.execute(query).mappings().first()


def record_calibration(db: Connection, calibration_id: int, **fields: object) -> None:
    db.execute(calibrations.update().filter_by(id=calibration_id).values(fields))


def read_calibrations(db: Connection, ids: Collection[int]) -> dict[int, Calibration]:
    rows = db.execute(text("SELECT id, result FROM calibrations WHERE id = ANY(:ids)"), {"ids": list(ids)})
    return {row.id: Calibration.model_validate(row.result) for row in rows}
