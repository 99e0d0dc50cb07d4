from sqlalchemy import CheckConstraint, Column, Date, Double, ForeignKey, Table, Text

from app.db.metadata import KEY, metadata, stamp

orders = Table(
    "orders",
    metadata,
    Column("order_key", KEY, primary_key=True),
    Column("variety_key", KEY, ForeignKey("varieties.key"), primary_key=True),
    Column("order_id", Text, nullable=False),
    Column("due_on", Date, nullable=False, index=True),
    Column("mass_kg", Double, nullable=False),
    Column("customer", Text),
    stamp(),
    CheckConstraint("mass_kg >= 0", name="mass_is_not_negative"),
)
