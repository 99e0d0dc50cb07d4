"""Every test that needs a database gets a new one, in a real cluster."""

import os
from contextlib import closing
from itertools import count

import pytest
from sqlalchemy import text

from app.db.engine import libpq_url, make_engine, open_database
from app.jobs.sandbox import Sandbox
from app.settings import Settings
from app.site.operations import init_site
from app.store import open_store
from tests.app.greenhouse import SITE, Api
from tests.processes import Traycast, reachable_folder

_numbers = count()


@pytest.fixture(autouse=True, scope="session")
def _no_real_site():
    """The developer's own settings must not point a test at their data."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TRAYCAST_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def new_database():
    """Makes a database and gives its URL: empty, or with `site=True` set up for SITE."""
    with reachable_folder() as home, open_database(Settings(home=home)) as (engine, _):
        admin = engine.execution_options(isolation_level="AUTOCOMMIT")
        with admin.connect() as db:
            # Tests of durability use the `traycast` fixture, whose cluster keeps its defaults.
            db.execute(text("ALTER SYSTEM SET fsync = off"))
            db.execute(text("SELECT pg_reload_conf()"))

        def create(*, site=False, name=None):
            name = name or f"test_{next(_numbers)}"
            with admin.connect() as db:
                db.execute(text(f"CREATE DATABASE {name} TEMPLATE {'prepared' if site else 'template0'}"))
            return libpq_url(engine.url.set(database=name))

        init_site(Settings(home=home, database_url=create(name="prepared")), SITE)
        yield create


@pytest.fixture
def store(new_database, tmp_path):
    with open_store(Settings(home=tmp_path, database_url=new_database(site=True))) as store:
        yield store
    # Dropped while its pages are still only in memory, so that they never cost a write.
    with make_engine(store.engine.url.set(database="postgres"), autocommit=True).connect() as db:
        db.execute(text(f"DROP DATABASE {store.engine.url.database} WITH (FORCE)"))
        db.invalidate()


@pytest.fixture(scope="session")
def sandbox():
    with closing(Sandbox()) as sandbox:
        yield sandbox


@pytest.fixture
def api(store, sandbox):
    """The API in this process, signed in as admin."""
    with Api(store, sandbox) as api:
        yield api


@pytest.fixture
def traycast():
    """The real command, with a home and an embedded database of its own. It has not run `init`."""
    with reachable_folder() as home, closing(Traycast(home)) as traycast:
        yield traycast
