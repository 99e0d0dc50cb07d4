"""Bringing a database's schema up to this release's."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from psycopg.errors import DuplicateTable, InsufficientPrivilege
from sqlalchemy import Connection, Engine, Table, text
from sqlalchemy.exc import ProgrammingError

from app.db.binaries import OLDEST_MAJOR
from app.db.locks import Lock, hold
from app.db.metadata import metadata
from app.errors import Conflict

if TYPE_CHECKING:
    from alembic.config import Config

# The newest migration. Knowing it here saves every command from loading Alembic.
REVISION = "0001"
_NOT_OURS = "the database holds another program's tables; give Traycast an empty database of its own"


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
    try:
        with engine.begin() as db:
            revision = stored_revision(db)
            if revision == REVISION:
                return
            _require_usable(db, revision)
            hold(db, Lock.SCHEMA)
            # Waiting behind a long query would queue every robot behind us.
            db.execute(text("SET LOCAL lock_timeout = '30s'"))
            upgrade(db, "head")
    except ProgrammingError as error:
        if isinstance(error.orig, DuplicateTable):
            raise Conflict(_NOT_OURS) from None
        if isinstance(error.orig, InsufficientPrivilege):
            raise Conflict(
                f"the database refused its user ({error.orig.diag.message_primary}); "
                "make that user its owner, with ALTER DATABASE name OWNER TO user"
            ) from None
        raise


def _require_usable(db: Connection, revision: str | None) -> None:
    if revision and not (revision.isdigit() and len(revision) == len(REVISION)):
        raise Conflict(_NOT_OURS)
    refuse_newer(revision, what="the database")
    major = int(db.scalars(text("SHOW server_version_num")).one()) // 10_000
    if major < OLDEST_MAJOR:
        raise Conflict(f"the database is PostgreSQL {major}; use version {OLDEST_MAJOR} or newer")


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
