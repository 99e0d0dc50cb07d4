from sqlalchemy import Boolean, CheckConstraint, Column, Double, Table, Text, true

from app.db.metadata import metadata

site = Table(
    "site",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default=true()),
    Column("timezone", Text, nullable=False),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    CheckConstraint("only_row", name="has_one_row"),
)
