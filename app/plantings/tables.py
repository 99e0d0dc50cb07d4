from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    Date,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from app.db.metadata import KEY, MOMENT, metadata, stamp

# `name` is the spelling that was seen first.
trays = Table("trays", metadata, Column("key", KEY, primary_key=True), Column("name", Text, nullable=False))

varieties = Table(
    "varieties",
    metadata,
    Column("key", KEY, primary_key=True),
    Column("name", Text, nullable=False),
    Column("days_to_harvest", Integer),
    Column("cut_height_cm", Double),
    Column("packout_pct", Double),
)

plantings = Table(
    "plantings",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("tray_key", KEY, ForeignKey("trays.key"), nullable=False),
    Column("transplanted_on", Date, nullable=False),
    Column("variety_key", KEY, ForeignKey("varieties.key"), nullable=False),
    Column("cut_number", Integer),
    Column("planned_harvest_on", Date),
    Column("cut_height_cm", Double),
    Column("harvested_on", Date),
    Column("harvest_cut_height_cm", Double),
    Column("harvest_mass_g", Double),
    # Whether the harvest was recorded as starting the tray's next planting.
    Column("regrows", Boolean),
    Column("discarded_on", Date),
    # The day of the tray's next planting, which ends this one if nothing else has.
    Column("replaced_on", Date),
    Column("ended_on", Date, Computed("LEAST(harvested_on, discarded_on, replaced_on)", persisted=True)),
    stamp(),
    Column("harvest_received_at", MOMENT),
    UniqueConstraint("tray_key", "transplanted_on"),
    CheckConstraint("planned_harvest_on > transplanted_on", name="planned_after_transplant"),
    CheckConstraint("harvested_on > transplanted_on", name="harvested_after_transplant"),
    CheckConstraint("discarded_on >= transplanted_on", name="discarded_after_transplant"),
    CheckConstraint("replaced_on > transplanted_on", name="replaced_after_transplant"),
    CheckConstraint("harvested_on IS NULL OR discarded_on IS NULL", name="ends_once"),
    CheckConstraint("COALESCE(harvested_on, discarded_on) <= replaced_on", name="one_at_a_time"),
    CheckConstraint("harvest_mass_g IS NULL OR harvested_on IS NOT NULL", name="weighed_when_harvested"),
    Index(None, "ended_on"),
    Index(None, "variety_key", "harvested_on"),
)
