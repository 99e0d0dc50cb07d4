"""The embedded database."""

import os
import pwd
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import text

from app.db.binaries import find_binaries
from app.db.cluster import Cluster
from app.db.engine import libpq_url, open_database
from app.errors import Unavailable
from app.settings import Settings
from tests.processes import eventually, is_running, reachable_folder

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs Postgres as another user")


@pytest.fixture
def folder():
    with reachable_folder() as folder:
        yield folder


@pytest.fixture(scope="module")
def home():
    """With a cluster that is made and stopped."""
    with reachable_folder() as home:
        with Cluster(home).running():
            pass
        yield home


def ask(home, query):
    with open_database(Settings(home=home)) as (engine, _), engine.connect() as db:
        return db.scalar(text(query))


def test_the_last_one_out_stops_it(home):
    with ExitStack() as second:
        with Cluster(home).running():
            second.enter_context(Cluster(home).running())
            postmaster = Cluster(home).postmaster()
        assert ask(home, "SELECT 1") == 1
        assert is_running(postmaster)
    eventually(lambda: not is_running(postmaster))


def test_it_is_durable_checked_and_closed_to_the_network_and_to_other_users(home):
    with Cluster(home).running():
        shown = [ask(home, f"SHOW {name}") for name in ("fsync", "synchronous_commit", "data_checksums")]
        assert shown == ["on"] * 3
        assert ask(home, "SHOW listen_addresses") == ""
        assert stat.S_IMODE(Path(ask(home, "SHOW unix_socket_directories")).stat().st_mode) == 0o700


def test_it_starts_after_a_power_cut_whose_process_id_now_belongs_to_another(home):
    (home / "postgres/data/postmaster.pid").write_text(f"{os.getpid()}\n{home}/postgres/data\n")
    assert ask(home, "SELECT 1") == 1


@pytest.mark.parametrize("name", ["long" * 40, "Kas 2 $HOME `id` \"é'+%41"], ids=["long", "odd"])
def test_a_home_may_have_any_name(folder, name):
    with (
        open_database(Settings(home=folder / name)) as (engine, _),
        psycopg.connect(libpq_url(engine.url)) as connection,
    ):
        assert connection.execute("SHOW data_directory").fetchone() == (f"{folder / name}/postgres/data",)
    assert Cluster(folder / name).postmaster() is None


@as_root
def test_a_home_that_postgres_cannot_reach_names_the_folder_in_the_way_and_leaves_it(folder):
    (folder / "closed").mkdir(mode=0o700)
    with pytest.raises(Unavailable, match=f"chmod o\\+x {folder}/closed`"):
        ask(folder / "closed/home", "SELECT 1")
    assert stat.S_IMODE((folder / "closed").stat().st_mode) == 0o700
    assert list((folder / "closed").iterdir()) == []


def test_missing_binaries_name_their_package_and_nothing_is_touched(home):
    def files():
        return {path: path.stat().st_mtime_ns for path in (home / "postgres").rglob("*")}

    version = home / "postgres/data/PG_VERSION"
    installed = version.read_text()
    version.write_text("99\n")
    try:
        before = files()
        with pytest.raises(Unavailable, match="apt-get install postgresql-99"):
            ask(home, "SELECT 1")
        assert files() == before
    finally:
        version.write_text(installed)


def test_a_machine_with_no_postgres_is_told_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("app.db.binaries._PACKAGED", ())
    with pytest.raises(Unavailable, match="apt-get install postgresql`"):
        find_binaries.__wrapped__(None)


@as_root
def test_an_ordinary_user_runs_it_as_themselves(folder):
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    # It becomes that user once it has loaded the code, which may lie where only root can read.
    script = f"""
import os, pathlib, psycopg, app.db.engine as db, app.settings
settings = app.settings.Settings(home="{folder}/home")
db.make_engine(db.Cluster(settings.home).url)
os.setgroups([]), os.setgid({nobody.pw_gid}), os.setuid({nobody.pw_uid})
with db.open_database(settings) as (engine, cluster), engine.connect() as connection:
    print(cluster.postmaster().username(), connection.exec_driver_sql("SELECT 1").scalar())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "nobody 1\n", done.stderr
    assert stat.S_IMODE((folder / "home").stat().st_mode) == 0o700
    assert Cluster(folder / "home").postmaster() is None
