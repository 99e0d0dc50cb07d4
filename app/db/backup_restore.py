"""Bringing a backup back, in one transaction: a failure at any point leaves what was there."""

from collections.abc import Callable
from pathlib import Path
from time import sleep
from zipfile import ZipFile

from sqlalchemy import Connection, Table, exists, select, text

from app.db.backup_file import CHUNK_BYTES, Manifest, Part, reading
from app.db.engine import driver, open_database
from app.db.locks import Lock, hold
from app.db.migrate import all_tables, migrate, upgrade
from app.db.partitions import attach_partition, create_partition
from app.errors import Conflict
from app.operations.prune import mark_pruned
from app.operations.storage import GB, disk_folder, would_fill
from app.settings import Settings
from app.site.tables import site
from app.tokens.tables import tokens

_OTHERS = text("""
    SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
                   AND application_name = 'traycast' AND pid <> pg_backend_pid())""")
_DROP_QUEUE = text(r"""
    SELECT format('DROP %s IF EXISTS %s CASCADE', kind, name) FROM (
        SELECT 'TABLE', CAST(CAST(oid AS regclass) AS text), relnamespace FROM pg_class WHERE relkind = 'r'
        UNION ALL SELECT 'FUNCTION', CAST(CAST(oid AS regprocedure) AS text), pronamespace FROM pg_proc
        UNION ALL SELECT 'TYPE', typname, typnamespace FROM pg_type
    ) AS found(kind, name, namespace)
    WHERE name LIKE 'procrastinate\_%' AND namespace = to_regnamespace(quote_ident(current_schema))
    ORDER BY array_position(ARRAY['FUNCTION', 'TABLE', 'TYPE'], kind)""")


def restore(settings: Settings, path: Path, *, replace: bool, progress: Callable[[str], None]) -> Manifest:
    progress(f"Checking {path}")
    with reading(path) as (archive, manifest), open_database(settings) as (engine, cluster):
        size = sum(member.file_size for member in archive.infolist())
        if (folder := disk_folder(settings, cluster)) and would_fill(folder, size, settings):
            raise Conflict(
                f"restoring {size / GB:,.1f} GB would fill the database's disk; "
                "free some space, or restore into a TRAYCAST_HOME on another disk"
            )
        migrate(engine)  # so that what is there has the tables that this release knows
        with engine.begin() as db:
            db.execute(text("SET LOCAL statement_timeout = 0"))
            revoked = db.execute(select(tokens).where(tokens.c.revoked_at.is_not(None))).all()
            _make_way(db, replace=replace)
            upgrade(db, manifest.revision)
            for number, part in enumerate(manifest.parts, 1):
                progress(f"Restoring {part.name} ({number} of {len(manifest.parts)})")
                _load(db, archive, part)
            for counter in manifest.counters:
                query = "SELECT setval(pg_get_serial_sequence(:table, :column), :last)"
                db.execute(text(query), counter.model_dump())
            db.execute(text("SET CONSTRAINTS ALL IMMEDIATE"))  # a table with checks pending cannot be altered
            upgrade(db, "head")
            for token in revoked:  # going back in time must not let a lost token in again
                db.execute(tokens.update().filter_by(sha256=token.sha256).values(revoked_at=token.revoked_at))
            if not manifest.with_frames:
                mark_pruned(db, "true")
            db.execute(text(f"ANALYZE {_names(all_tables())}"))
    return manifest


def _make_way(db: Connection, *, replace: bool) -> None:
    tables = all_tables()
    # A site that was only set up holds nothing to lose.
    if not replace and any(
        db.scalar(select(exists(table.select()))) for table in tables if table is not site
    ):
        raise Conflict(
            "the database already holds data; restore into another TRAYCAST_HOME, "
            "or add --replace to delete what is there"
        )
    _require_alone(db)
    hold(db, Lock.SCHEMA)
    db.execute(text(f"DROP TABLE alembic_version, {_names(tables)} CASCADE"))
    for statement in db.scalars(_DROP_QUEUE).all():
        driver(db).execute(statement)


def _require_alone(db: Connection) -> None:
    """A running server would go on acknowledging data that the restore then deletes."""
    for _ in range(20):  # the connections of a process that has just ended take a moment to go
        db.execute(text("SELECT pg_stat_clear_snapshot()"))
        if not db.scalar(_OTHERS):
            return
        sleep(0.1)
    raise Conflict("Traycast is running on this database; stop it, restore, and start it again")


def _load(db: Connection, archive: ZipFile, part: Part) -> None:
    if part.span:
        create_partition(db, part.table, part.name)
        attach_partition(db, part.table, part.name, part.span)
    with (
        archive.open(part.name) as rows,
        driver(db).cursor() as cursor,
        cursor.copy(part.copy_statement("FROM STDIN")) as copy,
    ):
        while chunk := rows.read(CHUNK_BYTES):
            copy.write(chunk)


def _names(tables: list[Table]) -> str:
    return ", ".join(table.name for table in tables)
