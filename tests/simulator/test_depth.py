from dataclasses import replace

import numpy as np
import pytest

from simulator import depth
from simulator.scene import Bench, Disc, Mount, Parking, Scene, Sensor, cast, sense
from simulator.scene_trials import slab

LEVEL = Mount(201, 201, 100, 100, 100, 100, above_m=1.0, pitch_deg=0, roll_deg=0)
BENCH = Bench(gap_m=0.2, floor_m=-0.5)


def scene(own_m, neighbours_m):
    own, other = (BENCH.place(slab(None, BENCH.cells, height_m)) for height_m in (own_m, neighbours_m))
    return Scene(BENCH, (*[other] * 4, own, *[other] * 4))


def test_depth_is_along_the_optical_axis_and_walls_hide_what_is_behind_them():
    row = cast(scene(0.2, 0.2), LEVEL, Parking())[100]
    assert row[100:162] == pytest.approx(0.8)  # the canopy ends 0.5 m out, at a slope of 0.625
    assert row[165:186] == pytest.approx(0.7 / (np.arange(65, 86) / 100), abs=0.01)  # the neighbour's side
    assert row[190:] == pytest.approx(0.8)


def test_a_tilt_lengthens_the_optical_axis_by_its_cosine():
    depth_m = cast(scene(0, 0), replace(LEVEL, pitch_deg=5), Parking())
    assert depth_m[100, 100] == pytest.approx(1 / np.cos(np.radians(5)))


def test_parking_moves_the_tray_the_other_way():
    on_tray = np.flatnonzero(np.isclose(cast(scene(0, 0.1), LEVEL, Parking(0.08, 0, 0))[100, 30:155], 1))
    assert (on_tray[0] + 30, on_tray[-1] + 30) == pytest.approx((42, 142), abs=1)


def test_a_leaf_covers_its_own_area_in_the_truth_and_more_in_the_frame():
    leafy = replace(scene(0, 0), own_leaves=(Disc(0, 0, 0.5, np.sqrt(0.15 / np.pi)),))
    assert leafy.true_deciles_cm() == pytest.approx([0] * 8 + [50] * 2)
    assert np.count_nonzero(cast(leafy, LEVEL, Parking()) < 0.6) == pytest.approx(0.15 * 200**2, rel=0.02)


@pytest.mark.parametrize("px", [0, 6])
def test_the_sensor_adds_the_noise_and_holes_asked_for(px):
    sensor = Sensor(holes=0.2, hole_px=px, noise_px=px)
    frame = sense(np.full((480, 848), 2, np.float32), sensor, np.random.default_rng(0))
    assert not frame[:, :40].any()
    assert np.mean(frame[:, 40:] == 0) == pytest.approx(0.2, abs=0.01)
    assert frame[frame > 0].std() == pytest.approx(8, rel=0.05)


def test_a_rendered_frame_depends_on_its_seed_alone_and_shows_the_height_asked_for():
    camera = depth.camera(424, 240)
    empty, grown = (depth.render(camera, deciles, seed=3) for deciles in (None, [12.0] * 10))
    assert np.array_equal(grown, depth.render(camera, [12.0] * 10, seed=3))
    middle = np.s_[100:140, 190:230]
    assert np.median(empty[middle]) - np.median(grown[middle]) == pytest.approx(120, abs=2)
