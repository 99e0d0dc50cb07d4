import threading
from contextlib import contextmanager

import numpy as np
import pytest

from tests.real_data import REAL_DATA, needs_real_data
from tests.robot.recordings import LENS, record, show, software_camera
from tests.robot.samples import flat
from traycast_robot.camera import DepthCamera
from traycast_robot.combine import combine
from traycast_robot.errors import RobotError
from traycast_robot.recording import read_recording


@pytest.mark.parametrize("compressed", [False, True])
def test_a_recording_gives_the_frames_after_its_warm_up_and_its_own_intrinsics(tmp_path, compressed):
    frames = [flat(1000 + n) for n in range(60)]
    played = read_recording(record(tmp_path / "a.db3", frames, depth_scale_m=0.0001, compressed=compressed))
    assert np.array_equal(played.frames, frames[30:35])
    assert played.intrinsics == {"width": 64, "height": 48, "depth_scale_m": 0.0001, **LENS}


@pytest.mark.parametrize(("count", "kept"), [(1, [0]), (8, [3, 4, 5, 6, 7])])
def test_a_short_recording_gives_its_last_frames(tmp_path, count, kept):
    played = read_recording(record(tmp_path / "a.db3", [flat(n) for n in range(count)]))
    assert [frame[0, 0] for frame in played.frames] == kept


@needs_real_data
def test_a_real_bag_gives_both_of_its_frames():
    played = read_recording(REAL_DATA / "depth" / "single_depth_color_640x480.bag")
    assert [frame.shape for frame in played.frames] == [(480, 640)] * 2
    assert played.intrinsics["depth_scale_m"] == 0.001


@pytest.mark.parametrize("name", ["a.bag", "a.db3"])
def test_a_file_that_is_no_recording_is_refused(tmp_path, name):
    with pytest.raises(RobotError, match="no recording at"):
        read_recording(tmp_path / name)
    (tmp_path / name).write_text("not a recording")
    with pytest.raises(RobotError, match="cannot play"):
        read_recording(tmp_path / name)


@contextmanager
def streaming(sensor, profile, scene):
    done = threading.Event()

    def stream():
        number = 0
        while not done.wait(0.002):
            show(sensor, profile, scene(number), number)
            number += 1

    thread = threading.Thread(target=stream)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_live_capture_shows_neither_the_warm_up_nor_the_last_tray():
    device, sensor, profile = software_camera(64, 48)
    unsettled, tray = flat(1), [flat(1000)]
    with (
        DepthCamera(device, size=(64, 48)) as camera,
        streaming(sensor, profile, lambda number: unsettled if number < 30 else tray[0]),
    ):
        first = camera.capture(frames=1)
        tray[0] = flat(900)
        second = camera.capture(frames=1)
    assert (first.depth == 1000).all()
    assert (second.depth == 900).all()
    assert second.taken_at > first.taken_at
    assert camera.intrinsics["fx"] == LENS["fx"]


def test_a_size_that_the_camera_lacks_is_refused_with_those_that_it_has():
    device, _, _ = software_camera(64, 48)
    with pytest.raises(RobotError, match="no depth stream of 848x480; choose one of 64x48"):
        DepthCamera(device)


def test_combining_fills_holes_and_outvotes_a_stray_value():
    frames = np.array([[[0, 1000, 65535, 0]], [[0, 400, 65535, 65535]], [[990, 1001, 0, 7]]], np.uint16)
    assert combine(list(frames)).tolist() == [[990, 1000, 0, 7]]


@pytest.mark.parametrize("count", [2, 5])
def test_combining_invents_no_depth_and_leans_neither_way(count):
    chance = np.random.default_rng(0)
    frames = chance.normal(1000, 10, (count, 200, 200)).round().astype(np.uint16)
    frames[chance.random(frames.shape) < 0.2] = 0
    depth = combine(list(frames))
    assert (frames == depth).any(axis=0).all()
    assert depth[depth > 0].mean() == pytest.approx(1000, abs=0.15)


def test_frames_of_different_sizes_are_not_combined():
    with pytest.raises(RobotError, match="differ in size"):
        combine([flat(1), flat(1, shape=(2, 2))])
