"""Writing the whole site to one file, as it was at one moment, while it goes on serving."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from io import BufferedWriter, RawIOBase
from pathlib import Path
from typing import cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from sqlalchemy import Connection, Table, text

from app.db.backup_file import CHUNK_BYTES, FORMAT, MANIFEST, Counter, Manifest, Part, writing
from app.db.engine import driver
from app.db.locks import Lock, locked_connection
from app.db.migrate import REVISION, all_tables
from app.db.partitions import partition_name, partition_sizes, partition_span
from app.errors import Unavailable
from app.frames.tables import frame_images
from app.operations.storage import disk_folder, would_fill
from app.store import Store


def back_up(
    store: Store, path: Path, *, with_frames: bool, replace: bool, progress: Callable[[str], None]
) -> None:
    # The lock comes before the snapshot, so that no partition in it is pruned or migrated away.
    with writing(path, replace=replace) as archive, locked_connection(store.engine, Lock.SCHEMA) as db:
        db.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"))
        db.execute(text("SET LOCAL statement_timeout = 0"))
        tables = [table for table in all_tables() if with_frames or table is not frame_images]
        manifest = Manifest(
            format=FORMAT,
            revision=REVISION,
            made_at=datetime.now(UTC),
            with_frames=with_frames,
            parts=[part for table in tables for part in _parts(db, table)],
            counters=[counter for table in tables for counter in _counters(db, table)],
        )
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
        for number, part in enumerate(manifest.parts, 1):
            progress(f"Saving {part.name} ({number} of {len(manifest.parts)})")
            _spare_the_database(db, store, path.parent, part)
            _save(db, archive, part)


def _parts(db: Connection, table: Table) -> Iterator[Part]:
    columns = [column.name for column in table.columns if column.computed is None]
    if "period" not in table.info:
        yield Part(name=table.name, table=table.name, columns=columns)
        return
    for start in sorted(partition_sizes(db, table)):
        span = partition_span(table, start)
        yield Part(name=partition_name(table, start), table=table.name, columns=columns, span=span)


def _counters(db: Connection, table: Table) -> Iterator[Counter]:
    query = text("SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence(:table, :column) AS regclass))")
    for column in table.columns:
        if column.identity and (last := db.scalar(query, {"table": table.name, "column": column.name})):
            yield Counter(table=table.name, column=column.name, last=last)


def _spare_the_database(db: Connection, store: Store, folder: Path, part: Part) -> None:
    """A backup beside the database must not be what fills its disk."""
    shared = disk_folder(store.settings, store.cluster)
    if shared and shared.stat().st_dev == folder.stat().st_dev:
        size = db.scalars(text("SELECT pg_table_size(to_regclass(:name))"), {"name": part.name}).one()
        if would_fill(folder, size, store.settings):
            raise Unavailable(
                f"a backup in {folder} would fill the database's own disk; "
                "write it to another disk, or add --without-frames"
            )


def _save(db: Connection, archive: ZipFile, part: Part) -> None:
    archive.compression = ZIP_STORED if part.table == frame_images.name else ZIP_DEFLATED
    with (
        BufferedWriter(
            cast(RawIOBase, archive.open(part.name, "w", force_zip64=True)), CHUNK_BYTES
        ) as member,
        driver(db).cursor() as cursor,
        cursor.copy(part.copy_statement("TO STDOUT")) as copy,
    ):
        member.writelines(copy)
