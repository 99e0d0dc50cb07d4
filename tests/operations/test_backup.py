import json
import os
import random
import stat
from contextlib import closing
from zipfile import ZipFile

import pytest
from psycopg import DataError
from sqlalchemy import text

from app.db.backup import back_up
from app.db.backup_file import reading
from app.db.backup_restore import restore
from app.db.migrate import all_tables
from app.errors import Conflict, Invalid, Unavailable
from app.operations.prune import prune_frames
from app.settings import Settings
from app.store import open_store
from app.tokens.queries import digest, revoke_token, role_of
from tests.app.greenhouse import Api, at, day_of_readings, frame
from tests.operations.conda import conda_programs
from tests.operations.sites import LAST_DAY, TRAYS, every_row, fill, with_settings
from tests.processes import Traycast


def save(store, path, *, with_frames=True, replace=False, progress=lambda _: None):
    back_up(store, path, with_frames=with_frames, replace=replace, progress=progress)
    return path


def load(settings, path, *, replace=False):
    restore(settings, path, replace=replace, progress=lambda _: None)


def forecasts(client):
    answers = [client.get(f"/trays/{tray}/forecast", params={"as_of": LAST_DAY}) for tray in TRAYS]
    return [answer.raise_for_status().json() for answer in answers]


def rewritten(path, change):
    """A copy with sound checksums, whose members `change` has been at."""
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with ZipFile(path.with_name("changed"), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path.with_name("changed")


@pytest.fixture(scope="module")
def original(new_database, sandbox, tmp_path_factory):
    """A filled site and its backup. No test changes either."""
    folder = tmp_path_factory.mktemp("original")
    with open_store(Settings(database_url=new_database(site=True))) as store, Api(store, sandbox) as api:
        fill(api)
        yield api, save(store, folder / "site.backup")


@pytest.fixture
def empty(new_database):
    return Settings(database_url=new_database())


@pytest.fixture
def occupied(original, empty):
    """A site that holds data of its own, with nothing running on it."""
    load(empty, original[1])
    with open_store(empty) as store:
        with store.engine.begin() as db:
            db.execute(text("UPDATE orders SET mass_kg = 99"))
        return empty, every_row(store.engine)


def rows_in(settings):
    with open_store(settings) as store:
        return every_row(store.engine)


def test_a_restored_site_exports_the_same_dataset_and_serves_the_same_forecasts(original, traycast, tmp_path):
    api, _ = original
    with closing(Traycast(tmp_path)) as source:
        source.environment |= api.store.settings.as_environment()
        source.run("backup", tmp_path / "site.backup")
        source.run("export", "dataset", tmp_path / "before")
    assert stat.S_IMODE((tmp_path / "site.backup").stat().st_mode) == 0o600

    traycast.run("restore", tmp_path / "site.backup")
    traycast.serve("--api-only")
    traycast.run("export", "dataset", tmp_path / "after")
    for name, lines in (("plantings.csv", 4), ("days.csv", 7)):
        before = (tmp_path / "before" / name).read_bytes()
        assert len(before.splitlines()) == lines
        assert (tmp_path / "after" / name).read_bytes() == before
    assert forecasts(traycast.client(api.headers["Authorization"].split()[1])) == forecasts(api)


def test_a_backup_is_the_way_to_another_major_version_and_back(original, empty, traycast, tmp_path):
    api, backup = original
    ours = int(api.sql("SHOW server_version_num")[0][0]) // 10_000
    newer = conda_programs(f"postgresql>={ours + 1}")
    traycast.environment["PATH"] = f"{newer}{os.pathsep}{os.environ['PATH']}"
    traycast.run("restore", backup)
    assert int((traycast.home / "postgres/data/PG_VERSION").read_text()) > ours
    traycast.serve("--api-only")
    assert forecasts(traycast.client(api.headers["Authorization"].split()[1])) == forecasts(api)
    traycast.run("backup", tmp_path / "newer.backup")
    load(empty, tmp_path / "newer.backup")
    assert rows_in(empty) == every_row(api.store.engine)


def test_a_backup_leaves_out_no_table_but_the_queues(store):
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^procrastinate_'"
    with store.engine.connect() as db:
        assert set(db.scalars(text(query))) == {"alembic_version", *(table.name for table in all_tables())}


def test_a_restored_site_goes_on_with_new_ids_and_a_working_queue(original, empty, sandbox):
    load(empty, original[1])
    with open_store(empty) as store:
        with store.engine.begin() as db:
            db.execute(text("DELETE FROM tokens"))
        with Api(store, sandbox) as api:
            location = api.scan("T1", at(LAST_DAY, 15), 8)
            assert int(location.rpartition("/")[2]) > original[0].sql("SELECT max(id) FROM frames")[0][0]
            assert api.sql("SELECT count(*) FROM procrastinate_jobs") == [(1,)]
            assert api.night(LAST_DAY).forecasts == 2
            assert api.ok("GET", location)["status"] == "measured"


def test_ingest_goes_on_into_new_partitions_during_a_backup_which_sees_none_of_it(api, empty, tmp_path):
    api.ok("POST", "/readings", day_of_readings("2025-04-10", temp_c=20))
    api.scan("T1", at("2025-04-10"), 5)
    before = every_row(api.store.engine)
    months = iter(range(2001, 2025))

    def send_meanwhile(message):
        if "readings" in message or "frame" in message:
            day = f"{next(months)}-06-15"
            api.ok("POST", "/readings", day_of_readings(day, hours=1, temp_c=20))
            api.scan("T1", at(day), 5)

    load(empty, save(api.store, tmp_path / "site.backup", progress=send_meanwhile))
    assert len(api.ok("GET", "/frames")) == 4
    assert rows_in(empty) == before


def test_nothing_is_pruned_from_under_a_backup(api, tmp_path, monkeypatch):
    monkeypatch.setattr("app.operations.prune._TRIES", 1)
    location = api.scan("T1", at("2025-04-10"), 5)
    refusals = []

    def prune_meanwhile(_):
        if not refusals:
            with pytest.raises(Unavailable, match="a backup") as refusal:
                list(prune_frames(api.store.engine, keep_days=1, unmeasured=True))
            refusals.append(refusal)

    save(api.store, tmp_path / "site.backup", progress=prune_meanwhile)
    assert refusals
    assert api.get(f"{location}/image").content == frame(5)


def test_without_frames_the_scans_and_forecasts_stay_and_the_frames_are_pruned(
    original, empty, sandbox, tmp_path
):
    api, whole = original
    light = save(api.store, tmp_path / "light.backup", with_frames=False)
    assert whole.stat().st_size - light.stat().st_size > 2 * sum(len(frame(height)) for height in (5, 6, 7))
    load(empty, light)
    with open_store(empty) as store:
        with store.engine.begin() as db:
            db.execute(text("DELETE FROM tokens"))
        with Api(store, sandbox) as restored:
            assert restored.ok("GET", "/frames") == api.ok("GET", "/frames")
            assert forecasts(restored) == forecasts(api)
            assert restored.sql("SELECT DISTINCT pruned FROM frames") == [(True,)]
            frame_id = api.ok("GET", "/frames")[0]["frame_id"]
            assert "pruned" in restored.refused(404, "GET", f"/frames/{frame_id}/image")


def test_data_is_replaced_only_when_asked_and_never_under_a_running_traycast(original, occupied):
    api, backup = original
    settings, before = occupied
    with pytest.raises(Conflict, match="--replace"):
        load(settings, backup)
    with open_store(settings), pytest.raises(Conflict, match="stop it"):
        load(settings, backup, replace=True)
    assert rows_in(settings) == before
    load(settings, backup, replace=True)
    assert rows_in(settings) == every_row(api.store.engine) != before


def test_a_token_revoked_since_the_backup_stays_revoked(original, occupied):
    settings, _ = occupied
    with open_store(settings) as store, store.engine.begin() as db:
        revoke_token(db, "admin")
    load(settings, original[1], replace=True)
    with open_store(settings) as store, store.engine.connect() as db:
        assert role_of(db, digest(original[0].headers["Authorization"].split()[1])) is None


def test_a_site_that_was_only_set_up_takes_a_backup(original, new_database):
    settings = Settings(database_url=new_database(site=True))
    load(settings, original[1])
    assert rows_in(settings) == every_row(original[0].store.engine)


def test_a_failure_at_the_end_of_a_restore_leaves_what_was_there(original, occupied):
    settings, before = occupied
    short = rewritten(original[1], lambda members: members.update(forecasts=members["forecasts"][:-9]))
    with pytest.raises(DataError):
        load(settings, short, replace=True)
    assert rows_in(settings) == before


def test_a_damaged_file_is_refused_before_anything_is_touched(original, tmp_path):
    whole = original[1].read_bytes()
    middle = len(whole) // 2
    home = tmp_path / "home"
    for content in (b"", b"tray_id,variety\n", whole[:middle], whole[:middle] + b"?" + whole[middle + 1 :]):
        (tmp_path / "damaged").write_bytes(content)
        with pytest.raises(Invalid, match="damaged"):
            load(Settings(home=home), tmp_path / "damaged", replace=True)
    assert not home.exists()


def test_a_flipped_bit_is_found_unless_it_changes_no_content(store, tmp_path):
    def content(path):
        with reading(path) as (archive, manifest):
            return manifest, [archive.read(part.name) for part in manifest.parts]

    whole = save(store, tmp_path / "site.backup").read_bytes()
    expected, chance, refused = content(tmp_path / "site.backup"), random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            assert content(tmp_path / "damaged") == expected
        except Invalid:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("newer", [{"revision": "9000"}, {"format": 2, "parts": "of another shape"}])
def test_a_newer_releases_backup_is_refused(original, tmp_path, newer):
    def change(members):
        members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | newer)

    with pytest.raises(Conflict, match="upgrade Traycast"):
        load(Settings(home=tmp_path / "home"), rewritten(original[1], change))


def test_an_earlier_backup_is_overwritten_only_when_asked_and_only_by_a_whole_one(store, tmp_path):
    path = tmp_path / "site.backup"
    path.write_text("earlier")

    def interrupt(message):
        if "plantings" in message:
            raise KeyboardInterrupt

    with pytest.raises(Conflict, match="--replace"):
        save(store, path)
    with pytest.raises(KeyboardInterrupt):
        save(store, path, replace=True, progress=interrupt)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("site.backup", "earlier")]
    with reading(save(store, path, replace=True)) as (_, manifest):
        assert manifest.with_frames


def test_a_backup_does_not_fill_the_databases_own_disk(api, tmp_path):
    with pytest.raises(Unavailable, match="another disk"):
        save(with_settings(api, disk_path=tmp_path, reserve_gb=1e9), tmp_path / "site.backup")
    assert list(tmp_path.iterdir()) == []


def test_a_restore_that_would_fill_the_disk_does_not_begin(original, empty, tmp_path):
    with pytest.raises(Conflict, match="would fill"):
        load(empty.model_copy(update={"disk_path": tmp_path, "reserve_gb": 1e9}), original[1])
