import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ingest.depth.areas import hole_weights
from ingest.depth.calibrate import calibrate
from ingest.depth.camera import Camera, parse_region
from ingest.depth.measure import measure, survey
from ingest.depth.picture import draw_height_map
from ingest.depth.refusal import Refusal
from simulator.scene import CELL_M, PERCENTILES, Bench, Disc, Parking, Sensor
from simulator.scene_trials import CANOPIES, bumpy, random_setup, slab
from tests.ingest.depth.scenes import BENCH, among, calibration, camera, frame, level, plane

CORNERS = [
    Parking(0.08, 0.08, 5),
    Parking(-0.08, 0.08, -5),
    Parking(0.08, -0.08, -5),
    Parking(-0.08, -0.08, 5),
]


def is_right(scan, truth_cm):
    errors = np.abs(np.array(scan.deciles_cm) - truth_cm)
    return abs(scan.height_cm - truth_cm[4]) <= 0.2 and errors.max() <= 0.5


def test_closed_canopies_in_random_greenhouses_are_within_2_mm_and_their_deciles_within_5():
    right = []
    for seed in range(7):
        rng = np.random.default_rng([7, seed])
        setup = random_setup(rng)
        found = calibrate(setup.frame(setup.empty_scene(rng), Parking(), rng), Camera(**setup.camera))
        for canopy in (slab, bumpy, bumpy):
            depth, truth_cm = setup.trial(rng, canopy)
            right.append(is_right(measure(depth, found), truth_cm))
    assert np.mean(right) >= 0.95


@pytest.mark.parametrize("parking", CORNERS)
@pytest.mark.parametrize(("height_m", "neighbours_m"), [(0.0, 0.25), (0.25, 0.0), (0.12, 0.12)])
def test_the_tray_is_found_however_the_robot_parks(parking, height_m, neighbours_m):
    depth = frame(among(height_m, [neighbours_m] * 8), parking)
    assert is_right(measure(depth, calibration()), [100 * height_m] * 10)
    crop = survey(depth, calibration()).crop
    assert np.degrees(crop.turn) == pytest.approx(-parking.yaw_deg, abs=1.1)
    assert np.add(crop.low_m, crop.high_m) / 2 == pytest.approx((-parking.x_m, -parking.y_m), abs=0.025)
    assert crop.area_m2 > 0.88


def test_hidden_edges_fall_back_to_the_outline_drawn_in():
    crop = survey(frame(plane(0.1)), calibration()).crop
    assert crop.high_m == pytest.approx([0.5 - 0.08 - 0.5 * np.sin(np.radians(5))] * 2, abs=0.01)


def test_leaves_that_close_the_gaps_or_lean_in_are_not_counted():
    leaning = tuple(Disc(0.5, y_m, 0.2, 0.035) for y_m in np.linspace(-0.45, 0.45, 10))
    scene = replace(among(0.05, [0.22] * 8, overhang_m=0.03), other_discs=leaning)
    assert is_right(measure(frame(scene, CORNERS[0]), calibration()), [5] * 10)


def test_a_rim_is_not_a_crop():
    bench = Bench(rim_width_m=0.02, rim_height_m=0.04)
    assert is_right(measure(frame(among(0.0, bench=bench), CORNERS[1]), calibration(bench)), [0] * 10)


def test_deciles_are_by_area_although_the_tall_end_fills_more_pixels():
    x_m = (np.arange(BENCH.cells[1]) + 0.5) * CELL_M - BENCH.gap_m / 2
    ramp = np.tile(0.25 * x_m, (BENCH.cells[0], 1)).astype(np.float32)
    scan = measure(frame(among(BENCH.place(ramp))), calibration())
    assert is_right(scan, [2.5, 5, 7.5, 10, 12.5, 15, 17.5, 20, 22.5, 24.75])


def test_ground_that_plants_hide_still_counts():
    rows, columns = np.indices(BENCH.cells)
    heads = np.hypot(rows % 50 - 32, columns % 50 - 32) < 19  # 44 % of the tray, but most of the pixels
    depth = frame(among(BENCH.place(np.float32(0.12) * heads)), size=(848, 480))
    found = calibrate(frame(among(0.0), size=(848, 480)), camera(BENCH, 848, 480))
    assert measure(depth, found).deciles_cm == pytest.approx([0] * 5 + [12] * 5, abs=0.5)


def domes(bench, pitch_m, radius_m):
    """Half spheres in rows, centred on the tray."""
    y_m, x_m = ((np.arange(n) + 0.5) * CELL_M - bench.gap_m / 2 for n in bench.cells)
    out_m = np.hypot(x_m % pitch_m - pitch_m / 2, y_m[:, None] % pitch_m - pitch_m / 2)
    return np.sqrt(np.maximum(radius_m**2 - out_m**2, 0)).astype(np.float32)


@pytest.mark.parametrize("bench", [BENCH, Bench(rim_width_m=0.012, rim_height_m=0.03)], ids=["plain", "rim"])
def test_half_spheres_keep_their_hidden_shoulders_and_their_bare_border(bench):
    found = calibrate(frame(among(0.0, bench=bench), size=(848, 480)), camera(bench, 848, 480))
    scene = among(bench.place(domes(bench, 0.2, 0.09)), bench=bench)  # no decile at their sheer foot
    # Above a height h, 25 half spheres of radius r cover 25π(r² − h²).
    area_m2 = (1 - 2 * bench.rim_width_m) ** 2
    squares = 0.09**2 - (1 - np.array(PERCENTILES) / 100) * area_m2 / (25 * np.pi)
    scan = measure(frame(scene, Parking(0.04, -0.03, 3), size=(848, 480)), found)
    assert is_right(scan, 100 * np.sqrt(np.maximum(squares, 0)))


def test_noise_on_bare_tray_does_not_pass_for_plants():
    sensor, place = Sensor(noise_at_1m=0.004), level(BENCH, 0.0)
    place[8:-8, 8:122] = 0.05  # 46 % of the tray
    found = calibrate(frame(among(0.0), sensor=sensor), camera())
    scan = measure(frame(among(place), sensor=sensor, seed=1), found)
    assert scan.deciles_cm[:5] == pytest.approx([0] * 5, abs=0.2)


def test_a_hole_counts_for_the_samples_beside_it():
    found = calibration()
    grid = survey(frame(among(0.0)), found).grid
    row, column = np.divmod(np.arange(grid.a.size), grid.columns)
    hole = (abs(row - 40) <= 3) & (abs(column - 50) <= 3)
    extra = hole_weights(grid, np.flatnonzero(~hole), np.flatnonzero(hole)) - 1
    assert extra.sum() == pytest.approx(49)
    assert not extra[np.maximum(abs(row - 40), abs(column - 50))[~hole] > 8].any()


def test_a_low_box_that_stands_clear_of_the_crop_is_in_the_way():
    box = Disc(0.1, 0, 0.32, 0.15)
    with pytest.raises(Refusal, match="in the way, 32 cm"):
        measure(frame(replace(among(0.18), other_discs=(box,))), calibration())


def test_a_tall_crop_with_a_bare_patch_is_not_in_the_way():
    place = level(BENCH, 0.32)
    place[90:170, 90:170] = 0
    assert measure(frame(among(place)), calibration()).height_cm == pytest.approx(32, abs=0.2)


def test_a_canopy_of_loose_leaves_is_measured_by_its_top():
    rng = np.random.default_rng(0)
    leaves = tuple(Disc(*rng.uniform(-0.48, 0.48, 2), rng.uniform(0.08, 0.11), 0.03) for _ in range(1500))
    scene = replace(among(0.0), own_leaves=leaves)
    assert is_right(measure(frame(scene, CORNERS[2]), calibration()), scene.true_deciles_cm())


@pytest.mark.parametrize("noise_px", [0, 5])
def test_noise_does_not_widen_the_deciles(noise_px):
    sensor = Sensor(noise_at_1m=0.004, noise_px=noise_px)
    found = calibrate(frame(among(0.0), sensor=sensor), camera())
    assert is_right(measure(frame(among(0.03), sensor=sensor, seed=1), found), [3] * 10)


def test_coverage_is_the_share_of_the_tray_with_data_and_65535_is_no_data():
    depth = frame(among(0.1))
    scan = measure(depth, calibration())
    assert scan.coverage == pytest.approx(0.8, abs=0.02)
    assert measure(np.where(depth == 0, 65535, depth).astype(np.uint16), calibration()) == scan


def test_a_region_measures_only_its_own_pixels():
    found = calibrate(frame(plane()), camera(), parse_region("100,50,300,200"))
    depth = frame(plane(0.2))
    depth[50:200, 100:300] = frame(plane(0.07))[50:200, 100:300]
    assert is_right(measure(depth, found), [7] * 10)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: frame(among(0.1), sensor=Sensor(holes=0.7)), "too few valid pixels"),
        (lambda: np.zeros((240, 424), np.uint16), "too few valid pixels"),
        (lambda: frame(among(None)), "no tray"),
        (lambda: frame(among(None, bench=Bench(floor_m=-0.03))), "no tray"),
        (lambda: frame(among(0.1), Parking(0.5, 0, 0)), "no tray"),
        (lambda: frame(replace(among(0.1), other_discs=(Disc(0.1, 0, 0.6, 0.06),))), "in the way"),
        (lambda: frame(replace(among(0.1), other_discs=(Disc(0.2, 0.2, 0.38, 0.1),))), "in the way"),
        (lambda: frame(plane(0.7)), "in the way"),
        (lambda: frame(among(0.1), size=(640, 480)), "640×480 but the camera is registered as 424×240"),
        (lambda: frame(among(0.1), sensor=Sensor(unit_m=0.0001)), "depth unit"),
        (lambda: frame(among(0.1), sensor=Sensor(unit_m=0.01)), "depth unit"),
    ],
)
def test_a_frame_that_would_mislead_is_refused_and_can_still_be_drawn(make, reason):
    depth = make()
    with pytest.raises(Refusal, match=reason):
        measure(depth, calibration())
    assert Image.open(io.BytesIO(draw_height_map(depth, calibration()))).height > depth.shape[0]


def test_a_tall_crop_is_measured_once_the_camera_allows_it():
    depth = frame(among(0.5))
    with pytest.raises(Refusal, match="max_height_cm"):
        measure(depth, calibration())
    tall = calibration().model_copy(update={"camera": camera().model_copy(update={"max_height_cm": 70})})
    assert measure(depth, tall).height_cm == pytest.approx(50, abs=0.1)


@pytest.mark.filterwarnings("error")
def test_any_frame_gives_rising_finite_deciles_or_a_refusal():
    rng = np.random.default_rng(0)
    good = frame(among(BENCH.place(CANOPIES["seedlings"](rng, BENCH.cells, 0.1))))
    outcomes = set()
    for _ in range(150):
        depth = good.copy()
        for _ in range(rng.integers(1, 4)):
            (top, bottom), (left, right) = np.sort(rng.integers(0, 241, 2)), np.sort(rng.integers(0, 425, 2))
            box = depth[top:bottom, left:right]
            low = rng.choice([0, 1, 900, 1200, 1300, 40_000, 65_535])
            box[:] = np.minimum(low + rng.integers(0, rng.choice([1, 200, 60_000]), box.shape), 65_535)
        try:
            scan = measure(depth, calibration())
        except Refusal:
            outcomes.add("refused")
        else:
            outcomes.add("measured")
            assert np.all(np.diff([0, *scan.deciles_cm, 45.1]) >= 0)
            assert 0.3 <= scan.coverage <= 1
    assert outcomes == {"refused", "measured"}


def test_the_picture_draws_the_crop_on_the_trays_edges():
    depth = frame(among(level(BENCH, 0.0), [None] * 8))
    picture = np.asarray(Image.open(io.BytesIO(draw_height_map(depth, calibration()))))
    drawn = np.flatnonzero((picture[120] == (255, 40, 90)).all(axis=1))
    tray = np.flatnonzero((depth[120] > 0) & (depth[120] < 1400))
    assert (drawn[0], drawn[-1]) == pytest.approx((tray[0], tray[-1]), abs=4)
