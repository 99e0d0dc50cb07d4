from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    Identity,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from app.db.metadata import KEY, MOMENT, metadata, stamp

# No foreign keys: a frame may arrive before its tray and its camera.
frames = Table(
    "frames",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("taken_at", MOMENT, nullable=False),
    Column("camera_key", KEY, nullable=False),
    # The tray that the robot named, so that a resent frame is still known after it was moved to another.
    Column("sent_tray_key", KEY, nullable=False),
    Column("tray_key", KEY, nullable=False),
    # Where the robot said that the tray stood. Its placement can be made again from this.
    Column("x_m", Double),
    Column("y_m", Double),
    Column("zone", KEY),
    Column("format", Text, nullable=False),
    Column("sha256", LargeBinary, nullable=False),
    Column("status", Text, nullable=False),
    Column("waiting_for", Text),
    Column("reason", Text),
    Column("remeasuring", Boolean, nullable=False, server_default=false()),
    Column("pruned", Boolean, nullable=False, server_default=false()),
    # The scan. It stands until a new measurement replaces it.
    Column("calibration_id", BigInteger),
    Column("height_cm", Double),
    Column("deciles_cm", ARRAY(Double)),
    Column("coverage", Double),
    stamp(),
    UniqueConstraint("taken_at", "camera_key", "sent_tray_key"),
    CheckConstraint(
        "status IN ('queued', 'waiting', 'measured', 'refused', 'withdrawn')", name="status_is_known"
    ),
    CheckConstraint("(status = 'waiting') = (waiting_for IS NOT NULL)", name="waits_for_something"),
    CheckConstraint("(status = 'refused') = (reason IS NOT NULL)", name="refused_for_a_reason"),
    CheckConstraint("status = 'queued' OR (status = 'measured') = (height_cm IS NOT NULL)", name="has_scan"),
    Index(None, "tray_key", "taken_at"),
    Index("frames_queued_idx", "remeasuring", "id", postgresql_where=text("status = 'queued'")),
    Index("frames_waiting_idx", "waiting_for", postgresql_where=text("status = 'waiting'")),
)

frame_images = Table(
    "frame_images",
    metadata,
    Column("taken_at", MOMENT, primary_key=True),
    Column("frame_id", BigInteger, primary_key=True),
    Column("image", LargeBinary, nullable=False),
    postgresql_partition_by="RANGE (taken_at)",
    info={"period": "day"},
)
