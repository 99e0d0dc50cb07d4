"""Connecting to Postgres, and telling its being down from our own faults."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from app.db.cluster import Cluster
from app.errors import Invalid
from app.settings import Settings

# COPY goes through the driver itself, so its errors come unwrapped.
DATABASE_DOWN = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.TimeoutError,
    psycopg.OperationalError,
    psycopg.InterfaceError,
)
# Without keepalives, a host that loses power holds the night's lock and its frames for two hours.
_KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
_SESSION = {
    "timezone": "UTC",
    "datestyle": "ISO",
    "bytea_output": "hex",
    "extra_float_digits": 1,
    "jit": "off",
    **{f"tcp_{name}": seconds for name, seconds in _KEEPALIVES.items()},
}


def make_engine(url: URL, *, autocommit: bool = False) -> Engine:
    engine = create_engine(
        url,
        isolation_level="AUTOCOMMIT" if autocommit else "READ COMMITTED",
        skip_autocommit_rollback=True,
        pool_size=8,
        max_overflow=8,
        pool_timeout=20,
        pool_use_lifo=True,
        hide_parameters=True,
        connect_args={
            "connect_timeout": 5,
            "application_name": "traycast",
            "client_encoding": "utf8",
            **_KEEPALIVES,
        },
    )

    @event.listens_for(engine, "connect")
    def prepare_session(connection: psycopg.Connection[Any], _record: object) -> None:
        connection.execute("; ".join(f"SET {name} = {value}" for name, value in _SESSION.items()).encode())
        connection.commit()

    return engine


@contextmanager
def open_database(settings: Settings) -> Iterator[tuple[Engine, Cluster | None]]:
    """The outside database if one is set, else the embedded one, started. Its schema is left as it is."""
    with ExitStack() as stack:
        if settings.database_url:
            url, cluster = _parse_url(settings.database_url.get_secret_value()), None
        else:
            cluster = Cluster(settings.home)
            stack.enter_context(cluster.running())
            url = cluster.url
        engine = make_engine(url)
        stack.callback(engine.dispose)
        yield engine, cluster


def driver(db: Connection) -> "psycopg.Connection[Any]":
    """The psycopg connection under `db`, in the same transaction: for COPY, and where microseconds count."""
    if not db.in_transaction():
        db.begin()
    return cast("psycopg.Connection[Any]", db.connection.dbapi_connection)


def libpq_url(url: URL) -> str:
    return url.set(drivername="postgresql").render_as_string(hide_password=False).replace("+", "%20")


def why_down(error: Exception) -> str:
    return str(getattr(error, "orig", None) or error).partition("\n")[0]


def _parse_url(text: str) -> URL:
    try:
        url = make_url(text)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
    except (exc.ArgumentError, ValueError):
        pass  # the error would quote the password
    raise Invalid("TRAYCAST_DATABASE_URL must look like postgresql://user:password@host:5432/database")
