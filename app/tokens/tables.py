from sqlalchemy import CheckConstraint, Column, Index, LargeBinary, Table, Text, text

from app.db.metadata import KEY, MOMENT, metadata, stamp

tokens = Table(
    "tokens",
    metadata,
    Column("sha256", LargeBinary, primary_key=True),
    Column("key", KEY, nullable=False),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    stamp("created_at"),
    Column("revoked_at", MOMENT),
    CheckConstraint("role IN ('robot', 'planner', 'admin')", name="role_is_known"),
    Index(None, "key", unique=True, postgresql_where=text("revoked_at IS NULL")),
)
