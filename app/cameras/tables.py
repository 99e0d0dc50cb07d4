from sqlalchemy import BigInteger, CheckConstraint, Column, Identity, Index, LargeBinary, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

from app.db.metadata import KEY, MOMENT, metadata, stamp

cameras = Table(
    "cameras",
    metadata,
    Column("key", KEY, primary_key=True),
    Column("name", Text, nullable=False),
    Column("settings", JSONB, nullable=False),
    stamp(),
)

calibrations = Table(
    "calibrations",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    # No foreign key: a calibration may arrive before its camera.
    Column("camera_key", KEY, nullable=False),
    Column("zone", KEY),
    Column("valid_from", MOMENT, nullable=False),
    Column("region", JSONB(none_as_null=True)),
    Column("format", Text, nullable=False),
    Column("sha256", LargeBinary, nullable=False),
    Column("image", LargeBinary, nullable=False),
    Column("status", Text, nullable=False, server_default="queued"),
    Column("reason", Text),
    # An `ingest.depth.camera.Calibration`. Frames are measured with it for as long as it is here.
    Column("result", JSONB(none_as_null=True)),
    stamp(),
    CheckConstraint("status IN ('queued', 'measured', 'refused')", name="status_is_known"),
    CheckConstraint("status <> 'measured' OR result IS NOT NULL", name="measured_has_result"),
    Index(None, "camera_key", "valid_from"),
)
