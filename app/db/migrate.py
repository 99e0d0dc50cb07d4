"""Bringing a database's schema up to this release's."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine, Table, text

from app.db.locks import Lock, hold
from app.db.metadata import metadata
from app.errors import Conflict

if TYPE_CHECKING:
    from alembic.config import Config

# The newest migration. Knowing it here saves every command from loading Alembic.
REVISION = "0001"


def stored_revision(db: Connection) -> str | None:
    if db.scalar(text("SELECT to_regclass('alembic_version')")) is None:
        return None
    revision: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def refuse_newer(revision: str | None, *, what: str) -> None:
    if revision is not None and revision > REVISION:
        raise Conflict(
            f"{what} has schema {revision}, newer than this Traycast's ({REVISION}); upgrade Traycast"
        )


def migrate(engine: Engine) -> None:
    with engine.begin() as db:
        revision = stored_revision(db)
        refuse_newer(revision, what="the database")
        if revision != REVISION:
            hold(db, Lock.SCHEMA)
            # Waiting behind a long query would queue every robot behind us.
            db.execute(text("SET LOCAL lock_timeout = '30s'"))
            upgrade(db, "head")


def upgrade(db: Connection, revision: str) -> None:
    from alembic import command

    command.upgrade(alembic_config(db), revision)


def all_tables() -> list[Table]:
    """Every subject's tables, each after those that it refers to."""
    for module in sorted(Path(__file__).parents[1].glob("*/tables.py")):
        import_module(f"app.{module.parent.name}.tables")
    return metadata.sorted_tables


def alembic_config(db: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "migrations:.")
    return config
