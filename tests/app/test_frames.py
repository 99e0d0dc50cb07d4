import os
import signal

import pytest
from sqlalchemy.exc import OperationalError

from app.frames.measuring import measure_batch
from app.jobs.worker import sweep
from ingest.depth.frames import decode_png, encode_png
from tests.app.greenhouse import CAMERA, PNG, SITE, at, frame

NOON = at("2025-04-10")
WHERE = {"camera_id": "cam", "taken_at": NOON}


def about(height_cm):
    return pytest.approx(height_cm, abs=0.3)


def state(api, location):
    api.work()
    return api.ok("GET", location)


def deeper(image, millimetres):
    depth = decode_png(image)
    return encode_png(depth + (depth > 0).astype(depth.dtype) * millimetres)


@pytest.fixture
def ready(api):
    api.plant()
    api.calibrate()
    api.work()
    return api


def test_a_frame_waits_for_its_camera_calibration_and_planting_and_is_then_used(api):
    location = api.scan("T1", NOON, 8)
    assert "PUT /cameras/cam" in state(api, location)["reason"]
    api.ok("PUT", "/cameras/cam", CAMERA)
    assert "empty tray" in state(api, location)["reason"]
    api.calibrate()
    waiting = state(api, location)
    assert (waiting["status"], "POST /plantings" in waiting["reason"]) == ("waiting", True)
    api.plant()
    scan = state(api, location)
    assert (scan["status"], scan["height_cm"], len(scan["deciles_cm"])) == ("measured", about(8), 10)
    api.night("2025-04-10")
    day = api.days()["2025-04-10"]
    assert (day["height_cm"], day["sun_up"]) == (about(8), True)


def test_a_frame_and_its_job_are_stored_together_once(ready):
    ready.sql("DELETE FROM procrastinate_jobs")
    location = ready.scan("T1", NOON, 8)
    assert location == ready.scan("t1", "2025-04-10T10:00:00Z", 8)
    assert ready.sql("SELECT (SELECT count(*) FROM frame_images), count(*) FROM procrastinate_jobs") == [
        (1, 1)
    ]
    other = {"params": WHERE, "content": frame(9), "headers": PNG}
    assert location in ready.refused(409, "POST", "/trays/T1/frames", **other)


def test_raw_z16_measures_as_its_png_does(ready):
    raw = {"content": decode_png(frame(8)).tobytes(), "headers": {"Content-Type": "application/octet-stream"}}
    location = ready.post("/trays/T1/frames", params=WHERE, **raw).headers["location"]
    twin = ready.scan("T1", at("2025-04-11"), 8)
    assert state(ready, location)["deciles_cm"] == state(ready, twin)["deciles_cm"]
    assert ready.get(f"{location}/image").content == raw["content"]


@pytest.mark.parametrize(
    ("status", "change", "said"),
    [
        (422, {"content": b"\x89PNG\r\n\x1a\n\0\0\0"}, "corrupt"),
        (422, {"content": b""}, "empty"),
        (415, {"content": b"12", "headers": {"Content-Type": "image/jpeg"}}, "image/png"),
        (422, {"params": {"taken_at": NOON}}, "camera_id"),
        (422, {"params": {**WHERE, "taken_at": "1970-01-01T00:00:00Z"}}, "taken_at"),
        (422, {"params": {**WHERE, "taken_at": "2090-01-01T00:00:00Z"}}, "clock"),
        (422, {"params": {**WHERE, "x_m": "nan", "y_m": 1}}, "x_m"),
    ],
)
def test_a_bad_frame_is_refused_with_advice(api, status, change, said):
    call = {"params": WHERE, "content": frame(8), "headers": PNG, **change}
    assert said in api.refused(status, "POST", "/trays/T1/frames", **call)


def test_a_frame_of_the_wrong_size_is_kept_and_refused(ready):
    small = encode_png(decode_png(frame(8))[:100, :200].copy())
    location = ready.post("/trays/T1/frames", params=WHERE, content=small, headers=PNG).headers["location"]
    assert "200×100" in state(ready, location)["reason"]
    assert [row["status"] for row in ready.ok("GET", "/frames?tray_id=T1")] == ["refused"]


def test_a_calibration_remeasures_the_frames_that_it_covers_and_the_days_follow(ready):
    ready.scan("T1", at("2025-04-09"), 8)
    ready.scan("T1", NOON, 8)

    def heights():
        ready.night("2025-04-10")
        return [day["height_cm"] for day in ready.days().values()]

    assert heights() == [about(8), about(8)]
    lower = ready.calibrate(image=deeper(frame(None), 10), valid_from=at("2025-04-10", 0))
    assert heights() == [about(8), about(9)]
    ready.ok("DELETE", f"/calibrations/{lower['calibration_id']}")
    assert heights() == [about(8), about(8)]


def test_a_zones_calibration_serves_the_trays_that_stand_in_it(ready):
    ready.calibrate(image=deeper(frame(None), 10), zone="Low")
    first = ready.scan("T1", at("2025-04-09"), 8)
    second = ready.scan("T1", NOON, 8, x_m=1, y_m=2)
    assert state(ready, second)["height_cm"] == about(8)
    move = {"tray_id": "T1", "placed_at": at("2025-04-10", 6), "x_m": 1, "y_m": 2, "zone": "low"}
    ready.ok("POST", "/placements", [move])
    assert [state(ready, each)["height_cm"] for each in (first, second)] == [about(8), about(9)]


def test_correcting_the_camera_redoes_a_refused_calibration(api):
    api.plant()
    location = api.scan("T1", NOON, 8)
    api.ok("PUT", "/cameras/cam", {**CAMERA, "depth_scale_m": 0.1})
    sent = api.post("/cameras/cam/calibrations", content=frame(None), headers=PNG).headers["location"]
    assert state(api, sent)["status"] == "refused"
    assert api.calibrate()["calibration_id"] == 1
    assert (state(api, sent)["status"], state(api, location)["height_cm"]) == ("measured", about(8))


def test_new_frames_go_before_remeasuring(ready, monkeypatch, sandbox):
    old = ready.scan("T1", at("2025-04-09"), 8)
    ready.work()
    ready.ok("PATCH", old, {"tray_id": "T1"})
    new = ready.scan("T1", NOON, 8)
    monkeypatch.setattr("app.frames.measuring.BATCH", 1)
    with ready.store.engine.begin() as db:
        measure_batch(db, sandbox.run, site=SITE)
    assert [ready.ok("GET", each)["status"] for each in (old, new)] == ["queued", "measured"]


def test_a_moved_or_withdrawn_frame_stays_so_when_the_robot_sends_it_again(ready):
    ready.plant("T2")
    location = ready.scan("T1", NOON, 8, x_m=3, y_m=4)
    ready.night("2025-04-10")
    ready.ok("PATCH", location, {"tray_id": "T2"})
    ready.scan("T1", NOON, 8, x_m=3, y_m=4)
    ready.night("2025-04-10")
    assert (ready.days("T1"), ready.days("T2")["2025-04-10"]["height_cm"]) == ({}, about(8))
    assert ready.sql("SELECT tray_key, x_m FROM placements") == [("t2", 3)]
    ready.ok("DELETE", location)
    ready.scan("T1", NOON, 8)
    ready.night("2025-04-10")
    assert ready.days("T2") == {}
    assert state(ready, ready.scan("T1", NOON, 9))["height_cm"] == about(9)


def test_a_scan_after_the_cut_is_not_the_crops_height(ready):
    for taken_at, height_cm in ((at("2025-04-24"), 13), (at("2025-04-25", 7), 14), (at("2025-04-25", 15), 3)):
        ready.scan("T1", taken_at, height_cm)
    ready.night("2025-04-25")
    ready.ok("POST", "/harvests", [{"tray_id": "T1", "harvested_on": "2025-04-25", "cut_height_cm": 3}])
    ready.night("2025-04-25")
    assert ready.days()["2025-04-25"]["height_cm"] == about(14)


def test_a_database_error_never_counts_against_a_frame_and_the_sweep_queues_it_again(ready, sandbox):
    location = ready.scan("T1", NOON, 8)

    def lose_the_database(function, calls):
        ready.sql("""SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                     WHERE datname = current_database() AND state = 'idle in transaction'""")
        return sandbox.run(function, calls)

    for _ in range(5):
        with pytest.raises(OperationalError), ready.store.engine.begin() as db:
            measure_batch(db, lose_the_database, site=SITE)
    ready.sql("UPDATE procrastinate_jobs SET status = 'doing'")
    sweep(ready.store)
    assert ready.sql("SELECT CAST(status AS text) FROM procrastinate_jobs") == [("todo",)]
    assert state(ready, location)["status"] == "measured"


def test_a_call_that_crashes_the_sandbox_is_refused_alone(sandbox):
    def call(number):
        # As large as an image, so that it does not fit in a pipe.
        return f"__import__('signal').raise_signal({number}) or 'fine'", {"image": bytes(2**20)}

    harmless, fatal = call(int(signal.SIGCHLD)), call(int(signal.SIGKILL))
    before, crashed, after = sandbox.run(eval, [harmless, fatal, harmless])
    assert (before, "crashed" in crashed, after) == ("fine", True, "fine")
    assert sandbox.run(os.getpid, [()]) != [os.getpid()]


def test_an_earlier_calibration_sent_again_is_the_way_back_to_it(api):
    api.plant()
    location = api.scan("T1", NOON, 8)
    for image, height_cm in ((frame(None), 8), (deeper(frame(None), 10), 9), (frame(None), 8)):
        api.calibrate(image=image, valid_from=at("2025-04-01"))
        assert state(api, location)["height_cm"] == about(height_cm)


def test_a_planting_moved_to_another_tray_takes_up_that_trays_scans(ready):
    ready.plant("T2", "2025-03-01", discarded_on="2025-03-02")
    ready.scan("T2", NOON, 8)
    ready.night("2025-04-10")
    ready.ok("PATCH", "/trays/T1/plantings/2025-04-01", {"tray_id": "T2"})
    ready.night("2025-04-10")
    assert ready.days("T2")["2025-04-10"]["height_cm"] == about(8)


def test_a_frames_place_keeps_what_it_leaves_out_in_any_order_of_arrival(ready):
    def places():
        return [(row["x_m"], row["zone"]) for row in ready.ok("GET", "/trays/T1/placements")][::-1]

    ready.scan("T1", at("2025-04-10"), 8, x_m=1, y_m=1, zone="north")
    ready.scan("T1", at("2025-04-12"), 8, zone="north")
    ready.scan("T1", at("2025-04-11"), 8, zone="south")
    last = ready.scan("T1", at("2025-04-13"), 8, x_m=2, y_m=1)
    assert places() == [(1, "north"), (1, "south"), (1, "north"), (2, "north")]
    ready.ok("DELETE", last)
    ready.ok("PATCH", last, {"tray_id": "T1"})
    assert ready.ok("PATCH", f"/trays/T1/placements/{at('2025-04-13')}", {"x_m": 2.5})["zone"] == "north"
    assert places()[-1] == (2.5, "north")


def test_a_frames_other_place_or_misspelt_parameter_is_not_dropped(ready):
    ready.scan("T1", NOON, 8, x_m=1, y_m=1)
    for status, query, said in (
        (409, {"x_m": 5, "y_m": 1}, "x_m 1.0, not 5.0"),
        (422, {"zon": "a"}, "?zon="),
    ):
        call = {"params": WHERE | query, "content": frame(8), "headers": PNG}
        assert said in ready.refused(status, "POST", "/trays/T1/frames", **call)


def test_a_late_scan_from_long_before_the_harvest_still_shows_up_the_stubble(ready):
    ready.scan("T1", at("2025-04-25"), 3)
    ready.ok("POST", "/harvests", [{"tray_id": "T1", "harvested_on": "2025-04-25"}])
    ready.night("2025-04-25")
    ready.scan("T1", at("2025-04-19"), 12)
    ready.night("2025-04-25")
    assert list(ready.days()) == ["2025-04-19"]
