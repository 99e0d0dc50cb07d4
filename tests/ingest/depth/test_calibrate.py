import numpy as np
import pytest

from ingest.depth.calibrate import calibrate
from ingest.depth.camera import Calibration, parse_region
from ingest.depth.measure import measure
from ingest.depth.refusal import Refusal
from simulator.scene import Bench, Parking, Sensor
from simulator.scene_trials import CANOPIES
from tests.ingest.depth.scenes import BENCH, among, calibration, camera, frame, level, plane

LONE = [None] * 8


@pytest.mark.parametrize(
    ("bench", "neighbours", "above_m"),
    [
        (Bench(gap_m=0.024), [0.0] * 8, 1.25),
        (Bench(gap_m=0.04, floor_m=-0.04), [0.2] * 8, 1.1),
        (Bench(rim_width_m=0.02, rim_height_m=0.04), [0.0, 0.2] * 4, 1.4),
        (Bench(gap_m=0.0, rim_width_m=0.02, rim_height_m=0.03), [0.0] * 8, 1.3),
        (Bench(0.6, 0.4, floor_m=-0.05), LONE, 0.9),
        (Bench(0.8, 1.2, gap_m=0.304), [0.1] * 8, 2.1),
    ],
    ids=["narrow gaps", "shallow bench", "rim", "rim to rim", "small and alone", "oblong and far"],
)
def test_the_plane_and_outline_of_an_empty_tray_are_found(bench, neighbours, above_m):
    depth = frame(
        among(0.0, neighbours, bench), Parking(0.05, 0, 4), above_m=above_m, pitch_deg=-3, roll_deg=4
    )
    found = calibrate(depth, camera(bench))
    assert found.plane.distance_m == pytest.approx(above_m, abs=0.0005)
    assert np.degrees(np.arccos(found.plane.down[2])) == pytest.approx(5, abs=0.1)
    assert found.crop.edges_seen
    assert found.crop.turn_deg == pytest.approx(-4, abs=1)
    assert found.crop.centre_m == pytest.approx((-0.05, 0), abs=0.015)
    assert found.crop.size_m == pytest.approx((bench.width_m, bench.length_m), abs=0.03)
    assert found.crop.rim_m == pytest.approx(bench.rim_width_m, abs=0.01)


def test_a_rim_with_tall_neighbours_right_against_it_is_a_tray_and_no_hollow():
    bench = Bench(gap_m=0.024, rim_width_m=0.02, rim_height_m=0.045)
    found = calibrate(frame(among(0.0, [0.15] * 8, bench, overhang_m=0.02), above_m=1.4), camera(bench))
    assert found.plane.distance_m == pytest.approx(1.4, abs=0.0005)
    assert found.crop.centre_m == pytest.approx((0, 0), abs=0.01)
    assert found.crop.rim_m == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize("pitch_deg", [-4.7, 4.7])
def test_a_small_trays_outline_is_right_although_the_camera_aims_at_its_low_rim(pitch_deg):
    bench = Bench(0.6, 0.4, gap_m=0.04, rim_width_m=0.024, rim_height_m=0.017)
    scene = among(0.0, [0.08] * 8, bench, overhang_m=0.02)
    depth = frame(scene, size=(848, 480), above_m=1.49, pitch_deg=pitch_deg, roll_deg=0)
    assert calibrate(depth, camera(bench, 848, 480)).crop.centre_m == pytest.approx((0, 0), abs=0.01)


def test_an_oblong_tray_may_lie_either_way_round():
    found = calibrate(frame(among(0.0, bench=Bench(1.2, 0.8))), camera(Bench(0.8, 1.2)))
    assert found.crop.size_m == pytest.approx((1.2, 0.8))


def test_the_same_frame_gives_the_same_calibration_and_it_survives_json():
    again = calibrate(frame(among(0.0)), camera())
    assert again == calibration() == Calibration.model_validate_json(again.model_dump_json())


def test_the_cameras_noise_is_measured():
    assert calibration().pixel_noise_m == pytest.approx(0.002 * 1.25**2, rel=0.1)


@pytest.mark.parametrize(
    ("kind", "height_m"), [("seedlings", 0.03), ("seedlings", 0.2), ("bumpy", 0.08), ("patchy", 0.15)]
)
@pytest.mark.parametrize("region", [None, parse_region("150,60,280,190")])
def test_a_planted_tray_is_refused(kind, height_m, region):
    canopy = CANOPIES[kind](np.random.default_rng(1), BENCH.cells, height_m)
    with pytest.raises(Refusal, match="plants in it"):
        calibrate(frame(among(BENCH.place(canopy))), camera(), region)


def test_a_level_canopy_is_given_away_by_one_bare_patch():
    place = level(BENCH, 0.06)
    place[110:160, 110:160] = 0
    with pytest.raises(Refusal, match="not an empty tray"):
        calibrate(frame(among(place)), camera())


def test_a_rafts_planting_holes_are_not_plants_and_count_as_bare_tray():
    rows, columns = np.indices(BENCH.cells)
    raft = level(BENCH, 0.0) - np.float32(0.04) * (np.hypot(rows % 44 - 22, columns % 44 - 22) < 6)
    found = calibrate(frame(among(raft)), camera())
    assert found.plane.distance_m == pytest.approx(1.25, abs=0.001)
    assert measure(frame(among(raft), seed=1), found).deciles_cm == pytest.approx([0] * 10, abs=0.3)


@pytest.mark.parametrize("floor_m", [-0.04, -0.6])
def test_the_place_of_a_missing_tray_is_refused(floor_m):
    with pytest.raises(Refusal, match="no tray under the camera"):
        calibrate(frame(among(None, bench=Bench(floor_m=floor_m))), camera())


def test_a_plane_without_edges_is_a_tray_only_at_a_height_that_suits_the_tray():
    found = calibrate(frame(plane()), camera())
    assert not found.crop.edges_seen
    assert measure(frame(plane(0.12)), found).height_cm == pytest.approx(12, abs=0.05)
    with pytest.raises(Refusal, match=r"no tray.*region"):
        calibrate(frame(plane(-0.7)), camera())


def test_a_gap_without_data_is_an_edge():
    depth = frame(among(0.0, LONE), Parking(0.06, 0, 0))
    depth[depth > 1450] = 0
    assert calibrate(depth, camera()).crop.centre_m == pytest.approx((-0.06, 0), abs=0.015)


def test_a_tray_of_another_size_is_refused_with_the_size_seen():
    with pytest.raises(Refusal, match=r"no tray of 100×100 cm.* (59|60|61) cm across"):
        calibrate(frame(among(0.0, LONE, Bench(0.6, 0.6))), camera())


@pytest.mark.parametrize("unit_m", [0.0001, 0.01])
def test_a_wrong_depth_unit_is_refused(unit_m):
    with pytest.raises(Refusal, match="depth unit"):
        calibrate(frame(among(0.0), sensor=Sensor(unit_m=unit_m)), camera())


@pytest.mark.parametrize("holes", [0.7, 1.0])
def test_a_frame_that_is_mostly_holes_is_refused(holes):
    with pytest.raises(Refusal, match="too few valid pixels"):
        calibrate(frame(among(0.0), sensor=Sensor(holes=holes)), camera())


def test_a_region_must_lie_inside_the_frame():
    with pytest.raises(Refusal, match="runs off the 424×240 frame"):
        calibrate(frame(plane()), camera(), parse_region("0,0,500,100"))


def test_random_bytes_are_refused():
    with pytest.raises(Refusal):
        calibrate(np.random.default_rng(0).integers(500, 3000, (240, 424), np.uint16), camera())
