"""Runs on the connection that `app.db.migrate` hands over, inside its transaction."""

from alembic import context

from app.db.metadata import metadata
from app.db.migrate import all_tables

all_tables()  # fills the metadata


def _is_described_in_tables(name: str | None, kind: str, _parents: object) -> bool:
    """Procrastinate's tables and the partitions are not."""
    return kind != "table" or not (str(name).startswith("procrastinate_") or str(name)[-8:].isdigit())


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    include_name=_is_described_in_tables,
)
context.run_migrations()
