from sqlalchemy import Column, Table, Text

from app.db.metadata import MOMENT, metadata

# The alerts that the webhook has taken, until they have been over for a while.
sent_alerts = Table(
    "sent_alerts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("last_seen_at", MOMENT, nullable=False),
)
