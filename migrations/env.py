"""Runs on the connection that `app.db.migrate` hands over, inside its transaction."""

from importlib import import_module
from pathlib import Path

from alembic import context

import app
from app.db.metadata import metadata

for module in sorted(Path(app.__file__).parent.glob("*/tables.py")):
    import_module(f"app.{module.parent.name}.tables")


def _is_described_in_tables(name: str | None, kind: str, _parents: object) -> bool:
    """Procrastinate's tables and the partitions are not."""
    return kind != "table" or not (str(name).startswith("procrastinate_") or str(name)[-8:].isdigit())


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    include_name=_is_described_in_tables,
)
context.run_migrations()
