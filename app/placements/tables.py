from sqlalchemy import BigInteger, CheckConstraint, Column, Double, Index, Table, text

from app.db.metadata import KEY, MOMENT, metadata, stamp

# A frame that gives no zone says nothing about it: the tray stays in the zone that it was in.
SETS_ZONE = "(frame_id IS NULL OR zone IS NOT NULL)"
SETS_POSITION = "x_m IS NOT NULL"

placements = Table(
    "placements",
    metadata,
    Column("tray_key", KEY, primary_key=True),
    Column("placed_at", MOMENT, primary_key=True),
    Column("x_m", Double),
    Column("y_m", Double),
    Column("zone", KEY),
    # The frame that reported it, if one did.
    Column("frame_id", BigInteger),
    stamp(),
    CheckConstraint("(x_m IS NULL) = (y_m IS NULL)", name="position_is_whole"),
    Index("placements_setting_zone_idx", "tray_key", "placed_at", postgresql_where=text(SETS_ZONE)),
    Index("placements_setting_position_idx", "tray_key", "placed_at", postgresql_where=text(SETS_POSITION)),
)
