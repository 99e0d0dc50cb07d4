"""A backup is a ZIP archive: a manifest, and each table or partition in Postgres's binary COPY format.

It holds rows and no SQL. The schema comes from the migrations, so it opens on any version of Postgres.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import BadZipFile, ZipFile

from psycopg import sql
from pydantic import BaseModel

from app.db.migrate import refuse_newer
from app.errors import Conflict, Invalid

FORMAT = 1
CHUNK_BYTES = 2**20
MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 32 * 2**20
# How zipfile, zlib and pydantic each say that bytes are not what they should be.
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OverflowError, OSError)


class Part(BaseModel):
    name: str
    table: str
    columns: list[str]
    span: tuple[date, date] | None = None
    """The dates of a partition."""

    def copy_statement(self, direction: str) -> sql.Composed:
        columns = sql.SQL(", ").join(map(sql.Identifier, self.columns))
        return sql.SQL("COPY {} ({}) {} (FORMAT binary)").format(
            sql.Identifier(self.name), columns, sql.SQL(direction)
        )


class Counter(BaseModel):
    """The last id given out, so that a deleted record's is not given again."""

    table: str
    column: str
    last: int


class Versions(BaseModel):
    format: int
    revision: str


class Manifest(Versions):
    made_at: datetime
    with_frames: bool
    parts: list[Part]
    """In an order that satisfies the foreign keys."""
    counters: list[Counter]


@contextmanager
def writing(path: Path, *, replace: bool) -> Iterator[ZipFile]:
    """The file appears whole or not at all, and only its owner can read it."""
    _require_free(path, replace=replace)
    with NamedTemporaryFile(
        dir=path.parent, prefix=f"{path.name}.", suffix=".partial", delete=False
    ) as draft:
        try:
            with ZipFile(draft, "w", compresslevel=1) as archive:
                yield archive
            draft.flush()
            os.fsync(draft.fileno())
            _require_free(path, replace=replace)
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def reading(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """The archive, once every byte of it has passed its checksum."""
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
            manifest = _read_manifest(archive, path)
            for part in manifest.parts:
                with archive.open(part.name) as rows:
                    while rows.read(CHUNK_BYTES):
                        pass
        except _DAMAGE:
            raise Invalid(
                f"{path} is damaged or is not a Traycast backup, and nothing was changed; "
                "copy it again, or use an earlier backup"
            ) from None
        yield archive, manifest


def _read_manifest(archive: ZipFile, path: Path) -> Manifest:
    with archive.open(MANIFEST) as member:
        document = member.read(_MAX_MANIFEST_BYTES)
    versions = Versions.model_validate_json(document)
    if versions.format > FORMAT:
        raise Conflict(f"{path} was made by a newer Traycast; upgrade Traycast")
    refuse_newer(versions.revision, what=str(path))
    return Manifest.model_validate_json(document)


def _require_free(path: Path, *, replace: bool) -> None:
    if not path.parent.is_dir():
        raise Invalid(f"there is no folder {path.parent}; make it, or back up elsewhere")
    if path.exists() and not path.is_file():
        raise Invalid(f"{path} is not a plain file; name one, such as traycast.backup")
    if path.exists() and not replace:
        raise Conflict(f"{path} exists; choose another name, or add --replace")
