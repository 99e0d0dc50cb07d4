from sqlalchemy import Column, ForeignKey, LargeBinary, Table, Text

from app.db.metadata import MOMENT, metadata

# Browsers send a cookie to every port of a host, so the cookie holds a secret of its own and not the token.
sessions = Table(
    "sessions",
    metadata,
    Column("sha256", LargeBinary, primary_key=True),
    Column("token_sha256", LargeBinary, ForeignKey("tokens.sha256", ondelete="CASCADE"), nullable=False),
    Column("expires_at", MOMENT, nullable=False),
    # What the last form did, kept until the next page has shown it.
    Column("notice", Text),
)
