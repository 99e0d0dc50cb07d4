"""An open, migrated database, with the site that it serves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, Engine

from app.db.cluster import Cluster
from app.db.engine import make_engine, open_database
from app.db.migrate import migrate
from app.errors import NotFound
from app.settings import Settings
from app.site.queries import read_site
from ingest.site import Site

_INIT = "run `traycast init --timezone TZ --latitude N --longitude E`"


@dataclass(frozen=True)
class Store:
    engine: Engine
    site: Site
    settings: Settings
    cluster: Cluster | None
    autocommit: Engine

    def glance(self) -> Connection:
        """A connection for a lone statement, which saves the round trips of a transaction."""
        return self.autocommit.connect()

    def snapshot(self) -> Connection:
        """A connection whose queries all see the same moment."""
        return self.engine.connect().execution_options(isolation_level="REPEATABLE READ")


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    if not settings.database_url and not Cluster(settings.home).exists():
        raise NotFound(f"there is no site in {settings.home}; {_INIT}, or set TRAYCAST_HOME")
    with open_database(settings) as (engine, cluster):
        migrate(engine)
        with engine.connect() as db:
            site = read_site(db)
        if site is None:
            raise NotFound(f"the database has no site yet; {_INIT}")
        autocommit = make_engine(engine.url, autocommit=True)
        try:
            yield Store(engine, site, settings, cluster, autocommit)
        finally:
            autocommit.dispose()
