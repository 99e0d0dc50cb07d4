import hashlib
import io
import json
import os
import resource
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.robot.samples import NOON, add_frame, reading
from traycast_robot.errors import RobotError
from traycast_robot.spool import Spool


def test_a_frame_is_kept_exactly_for_a_later_process(spool):
    depth = np.random.default_rng(0).integers(0, 65536, (48, 64), dtype=np.uint16)
    spool.add_frame(depth, tray_id=" T1 ", camera_id="c1", taken_at=NOON, x_m=np.float32(1.5), y_m=2)
    later = Spool(spool.folder)
    [frame] = map(later.read, later.waiting())
    assert np.array_equal(np.array(Image.open(io.BytesIO(frame.body))), depth)
    assert frame.labels == {
        "tray_id": "T1",
        "camera_id": "c1",
        "taken_at": "2025-04-19T12:00:00+00:00",
        "x_m": 1.5,
        "y_m": 2,
    }


def test_the_file_is_synced_before_it_is_visible_and_its_folder_after(spool, monkeypatch):
    syncs = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: syncs.append((stat.S_ISDIR(os.fstat(fd).st_mode), len(spool.waiting())))
    )
    add_frame(spool)
    assert syncs == [(False, 0), (True, 1)]


def test_a_disk_that_takes_no_more_is_an_error_and_nothing_is_evicted(spool):
    add_frame(spool)
    before = spool.waiting()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        with pytest.raises(RobotError, match="free space"):
            add_frame(spool, "T2")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in spool.folder.glob("*/*")] == before


def test_a_write_that_a_power_cut_left_is_never_sent_and_is_cleared_in_time(spool):
    old, fresh = spool.folder / "writing" / "old", spool.folder / "writing" / "fresh"
    old.write_bytes(b"half")
    fresh.write_bytes(b"half")
    os.utime(old, (0, 0))
    assert Spool(spool.folder).waiting() == []
    assert (old.exists(), fresh.exists()) == (False, True)


def write_by_hand(spool, version):
    content = b'{"format": %d, "kind": "readings", "labels": {}}\n[{"temp_c": 1}]' % version
    Path(spool.folder, "waiting", "1.readings").write_bytes(content + hashlib.sha256(content).digest())


def test_the_first_format_stays_readable_and_a_newer_one_is_left_alone(spool):
    write_by_hand(spool, 1)
    assert spool.read("1.readings").body == b'[{"temp_c": 1}]'
    write_by_hand(spool, 2)
    with pytest.raises(RobotError, match="newer traycast-robot"):
        spool.read("1.readings")


def test_what_a_sensor_did_not_measure_is_left_out(spool):
    assert spool.add_readings([reading(par_umol=float("nan")), reading(temp_c=None)]) == 1
    [item] = map(spool.read, spool.waiting())
    assert json.loads(item.body) == [
        {"sensor_id": "r1", "measured_at": "2025-04-19T12:00:00+00:00", "temp_c": 20}
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"measured_at": NOON.replace(tzinfo=None)}, "not a time with an offset"),
        ({"temp": 20}, "no field 'temp'"),
        ({"temp_c": "warm"}, "not a number"),
        ({"sensor_id": " "}, "sensor_id"),
        ({"x_m": 1}, "not a position"),
        ({"x_m": float("nan"), "y_m": float("nan")}, "not a position"),
    ],
)
def test_a_mistake_in_one_reading_is_raised_at_once_and_spools_none(spool, fields, cause):
    with pytest.raises(RobotError, match=cause):
        spool.add_readings([reading(), reading(**fields)])
    assert spool.waiting() == []


def test_a_frame_in_metres_is_refused(spool):
    with pytest.raises(RobotError, match="uint16"):
        spool.add_frame(np.ones((4, 4)), tray_id="T1", camera_id="c1", taken_at=NOON)
