from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from app.db.locks import Lock, hold
from app.errors import Unavailable
from app.operations.prune import prune_frames
from app.operations.storage import GB, days_until_full, storage_state
from tests.app.greenhouse import PNG, at, day_of_readings, frame
from tests.operations.sites import LAST_DAY, fill, set_up_camera, wait_for_waiters, with_settings
from tests.processes import Traycast, eventually

OLD = "2025-04-10"


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def prune(api, **options):
    return [(day.dropped, day.kept) for day in prune_frames(api.store.engine, **{"keep_days": 7, **options})]


def has_image(api, location):
    return api.get(f"{location}/image").status_code == 200


def storage(store):
    with store.glance() as db:
        return storage_state(db, store=store)


@pytest.fixture
def ready(api):
    set_up_camera(api)
    api.plant("T1")
    return api


def test_pruning_frees_the_disk_and_keeps_scans_days_and_recent_frames(api):
    fill(api)
    recent = api.scan("T1", days_ago(6.9), 5)
    api.work()
    frames, days, size = api.ok("GET", "/frames"), api.days(), storage(api.store).frame_bytes
    assert prune(api, dry_run=True) == [(2, 0)] * 3
    assert storage(api.store).frame_bytes == size

    assert prune(api) == [(2, 0)] * 3
    assert storage(api.store).frame_bytes <= size - 2 * sum(len(frame(height)) for height in (5, 6, 7))
    assert has_image(api, recent)
    assert not has_image(api, f"/frames/{frames[-1]['frame_id']}")
    api.calibrate(image=frame(None, seed=1), valid_from=at("2025-01-01"))
    api.sql("DELETE FROM derived_days")
    api.sql(
        "INSERT INTO day_marks SELECT unnest(CAST(:days AS date[])), 1 ON CONFLICT DO NOTHING", days=[*days]
    )
    api.night(LAST_DAY)
    assert api.ok("GET", "/frames")[1:] == frames[1:]
    assert api.days() == days


def test_an_image_that_has_not_been_measured_goes_only_when_told(ready):
    measured, waiting = ready.scan("T1", at(OLD), 5), ready.scan("unknown", at(OLD), 6)
    refused = ready.post(
        "/trays/T1/frames",
        params={"camera_id": "cam", "taken_at": at(OLD, 13)},
        content=bytes(200),
        headers={"Content-Type": "application/octet-stream"},
    ).headers["location"]
    ready.work()
    queued = ready.scan("T1", at(OLD, 14), 7)
    assert prune(ready) == [(1, 3)]
    assert prune(ready) == []
    assert [has_image(ready, each) for each in (measured, waiting, refused, queued)] == [False, *[True] * 3]

    ready.work()
    assert ready.ok("GET", queued)["height_cm"] == pytest.approx(7, abs=1)
    assert prune(ready) == [(1, 2)]
    assert prune(ready, unmeasured=True) == [(2, 0)]
    assert "pruned" in ready.ok("GET", waiting)["reason"]
    assert storage(ready.store).frame_bytes == 0


def test_the_command_says_why_old_images_stay(ready, tmp_path):
    ready.scan("unknown", at(OLD), 6)
    ready.work()
    with closing(Traycast(tmp_path)) as traycast:
        traycast.environment |= ready.store.settings.as_environment()
        said = traycast.run("prune", "--keep-days", 7).stdout
    assert said == "Dropped 0 images, about 0 bytes, but not 1 unmeasured (see --unmeasured)\n"


def test_a_pruned_frame_is_still_a_repeat_and_its_day_still_takes_late_ones(ready):
    first = ready.scan("T1", at(OLD), 5)
    ready.work()
    prune(ready)
    assert ready.scan("T1", at(OLD), 5) == first
    assert has_image(ready, ready.scan("T1", at(OLD, 13), 5))


def test_a_frame_that_arrives_while_its_day_is_pruned_keeps_its_image(ready):
    first = ready.scan("T1", at(OLD), 5)
    ready.work()
    with ready.store.engine.connect() as worker, ThreadPoolExecutor() as pool:
        hold(worker, Lock.CALIBRATIONS, shared=True)
        pruning = pool.submit(prune, ready)
        wait_for_waiters(ready.store.engine, 1)
        late = ready.scan("T1", at(OLD, 13), 6)
        worker.rollback()
        pruning.result()
    assert not has_image(ready, first)
    assert ready.get(f"{late}/image").content == frame(6)


def test_pruning_gives_way_to_a_long_reader_rather_than_stall_ingest(ready, monkeypatch):
    monkeypatch.setattr("app.operations.prune._TRIES", 3)
    first = ready.scan("T1", at(OLD), 5)
    ready.work()
    with ready.store.engine.connect() as reader, ThreadPoolExecutor() as pool:
        reader.execute(text("SELECT count(*) FROM frame_images"))
        pruning = pool.submit(prune, ready)
        while not pruning.done():
            ready.scan("T1", days_ago(0), 5)
        with pytest.raises(Unavailable, match="prune again"):
            pruning.result()
    assert has_image(ready, first)


def test_the_scheduler_prunes_by_the_retention_setting_and_nothing_does_without_it(ready, tmp_path):
    old, recent = ready.scan("T1", days_ago(5), 5), ready.scan("T1", days_ago(1), 5)
    ready.work()
    with closing(Traycast(tmp_path)) as traycast:
        traycast.environment |= ready.store.settings.as_environment()
        assert "--keep-days" in traycast.run("prune", check=False).stderr
        assert has_image(ready, old)
        traycast.environment["TRAYCAST_KEEP_FRAMES_DAYS"] = "2"
        traycast.start("scheduler")
        eventually(lambda: not has_image(ready, old))
    assert has_image(ready, recent)


def test_frames_get_503_while_only_the_reserve_is_left_and_readings_go_on(api, tmp_path):
    with_settings(api, disk_path=tmp_path, reserve_gb=1e9)
    where = {"camera_id": "cam", "taken_at": at(OLD)}
    answer = api.post("/trays/T1/frames", params=where, content=frame(5), headers=PNG)
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
    assert "traycast prune" in answer.json()["detail"]
    assert api.ok("GET", "/frames") == []
    assert api.ok("GET", "/health") == {"status": "degraded", "failing": ["disk"]}
    api.ok("POST", "/readings", day_of_readings(OLD, temp_c=20))
    with_settings(api, disk_path=tmp_path, reserve_gb=0)
    api.scan("T1", at(OLD), 5)


def test_the_warning_comes_a_month_ahead_and_retention_lifts_it(api):
    for days in (2, 3):
        api.scan("T1", days_ago(days), 5)
    unwatched = storage(api.store)
    assert (unwatched.free_bytes, unwatched.days_left, unwatched.warning) == (None, None, None)
    assert len(frame(5)) < unwatched.frame_bytes_a_day == unwatched.frame_bytes // 2

    def with_room_for(days, **settings):
        size = storage(api.store).database_bytes + days * unwatched.frame_bytes_a_day
        return storage(with_settings(api, disk_gb=size / GB, reserve_gb=0, **settings))

    assert with_room_for(60).warning is None
    assert with_room_for(20).days_left == pytest.approx(20, abs=3)
    assert "more days" in with_room_for(20).warning
    assert with_room_for(20, keep_frames_days=7).warning is None


@pytest.mark.parametrize(("frames_to_come", "days"), [(None, 10), (1000, 10), (40, 30), (0, 50)])
def test_with_retention_only_the_rest_goes_on_growing(frames_to_come, days):
    assert days_until_full(100, frames_a_day=8, rest_a_day=2, frames_to_come=frames_to_come) == days
