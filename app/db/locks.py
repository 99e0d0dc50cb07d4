"""Advisory locks. A transaction takes them before row locks, and marks days last, so that none deadlock."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from sqlalchemy import Connection, Engine, text

_NAMESPACE = 0x54524159  # "TRAY", to keep clear of other programs in an outside database


class Lock(IntEnum):
    SCHEMA = 1
    PARTITIONS = 2
    NIGHT = 3
    RECORDS = 4
    CALIBRATIONS = 5


def hold(db: Connection, lock: Lock, *, shared: bool = False) -> None:
    """Take the lock until the transaction ends."""
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    db.execute(text(f"SELECT {function}({_NAMESPACE}, {lock.value})"))


@contextmanager
def locked_connection(engine: Engine, lock: Lock) -> Iterator[Connection]:
    """A connection that holds the lock across commits. Work done on it cannot outlive the lock."""
    with engine.connect() as db:
        db.detach()  # closing it then ends the session, and the lock with it
        db.execute(text(f"SELECT pg_advisory_lock({_NAMESPACE}, {lock.value})"))
        db.commit()
        yield db
