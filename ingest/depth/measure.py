"""A frame becomes a scan, or a refusal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ingest.depth.areas import areas, hole_weights, with_shadows
from ingest.depth.camera import Calibration, Camera, Outline
from ingest.depth.crop import Crop, Levels, find_crop, on_rim, strays
from ingest.depth.deciles import deciles_m
from ingest.depth.grid import NO_DATA, Flags, Floats, Grid, lay_grid, sample
from ingest.depth.refusal import Refusal

MIN_VALID = 0.45  # of the pixels that look at the tray
MIN_COVERAGE = 0.3
MAX_SUNKEN = 0.12
MAX_BLOCKED = 0.01
NEAREST_M = 0.15  # no RealSense of the D400 family that would hang over a tray sees closer

_LEAST_SAMPLES = 20
_FEW_HOLES = 50
_SURELY_SEEN = 0.95  # of the crop: the areas add up only to within a few per cent
_SUSPECT = 2 / 3  # of the camera's max_height_cm
_CLEAR_OF_CANOPY_M = 0.1
# Shares of the view. Less than these may be a tall crop's bare patches, more a neighbour's leaves.
_CANOPY_ENDS = np.linspace(0.4, 0.96, 29)
_MOST_NOISE_M = 0.008  # beyond this, an empty tray's spread is its own roughness, which leaves cover


@dataclass(frozen=True)
class Scan:
    height_cm: float
    deciles_cm: tuple[float, ...]
    coverage: float


@dataclass(frozen=True)
class Survey:
    """A frame's samples, and which of them are the tray's."""

    grid: Grid
    fall: Floats
    valid: Flags
    core: Floats  # sorted falls from the middle of the tray
    crop: Crop | None  # None: the calibration's region
    on_tray: Flags


def sunken_m(sample_noise_m: float) -> float:
    """How far below the plane a sample must lie to be off the tray."""
    return 0.015 + 3 * sample_noise_m


def survey(depth: NDArray[np.uint16], calibration: Calibration) -> Survey:
    calibration.camera.check_size(depth.shape[1], depth.shape[0])
    outline, above_m, noise_m = calibration.crop, calibration.plane.distance_m, calibration.sample_noise_m
    grid = lay_grid(calibration.camera, calibration.plane, outline, calibration.pixel_noise_m)
    fall, valid = sample(depth, grid)
    core = np.sort(fall.take(grid.core))
    core = core[: np.searchsorted(core, NO_DATA)]
    if not isinstance(outline, Outline) or not core.size:
        return Survey(grid, fall, valid, core, None, fall < NO_DATA)

    step = (0.005 + 3 * noise_m) / above_m
    tail = core.size // 200
    levels = Levels(float(core[tail]) - step, float(core[-1 - tail]) + step, step)
    crop = find_crop(fall, grid, outline, levels)
    x, y = crop.positions(grid.a, grid.b, fall)
    on_tray = crop.holds(x, y) & (fall < NO_DATA)
    on_tray[strays(x, y, fall, crop, levels)] = False
    if outline.rim_m:
        on_tray[on_rim(x, y, fall, crop, levels)] = False
    return Survey(grid, fall, valid, core, crop, on_tray)


def measure(depth: NDArray[np.uint16], calibration: Calibration) -> Scan:
    seen = survey(depth, calibration)
    above_m = calibration.plane.distance_m
    _check_middle(seen, calibration)
    usual_fall = min(float(seen.core[seen.core.size // 2]), 1.0)

    looking, coverage = _coverage(seen, usual_fall)
    nodes = np.flatnonzero(seen.on_tray)
    if nodes.size < _LEAST_SAMPLES:
        raise _no_whole_tray("next to nothing stands in its place")
    heights_m = (1 - seen.fall.take(nodes)) * above_m
    blocked = heights_m > _ceiling_m(heights_m, calibration.camera)
    if np.count_nonzero(blocked) > MAX_BLOCKED * nodes.size:
        raise _in_the_way(float(np.median(heights_m[blocked])), calibration)
    sunken = heights_m < -sunken_m(calibration.sample_noise_m)
    _check_is_whole(seen, nodes[sunken], nodes.size, calibration)

    shown, shadow = areas(seen.fall, seen.grid, seen.on_tray)
    shadow[blocked | sunken] = shown[blocked] = 0
    shown[sunken] = calibration.sunken_share > 0.002  # a planting hole is bare tray; a gap is not tray
    holes = np.flatnonzero(looking & (seen.fall == NO_DATA))
    if holes.size > _FEW_HOLES:
        weights = hole_weights(seen.grid, nodes, holes)
        shown, shadow = shown * weights, shadow * weights
    fall, area = with_shadows(seen.fall, seen.grid, nodes, shown, shadow)
    fall[: nodes.size][blocked | sunken] = 1
    heights_m = (1 - fall) * above_m
    unseen = _SURELY_SEEN * int(np.count_nonzero(looking)) * usual_fall**2 - float(area.sum())
    if hidden := max(unseen, 0) * _stands_apart(seen, calibration):
        heights_m, area = np.append(heights_m, np.float32(0)), np.append(area, np.float32(hidden))

    noise_m = min(calibration.sample_noise_m, _MOST_NOISE_M) * usual_fall**2
    deciles = (100 * np.maximum(deciles_m(heights_m, area, noise_m=noise_m), 0)).round(2).tolist()
    return Scan(height_cm=deciles[4], deciles_cm=tuple(deciles), coverage=round(coverage, 3))


def _stands_apart(seen: Survey, calibration: Calibration) -> float:
    """From 0 for a closed canopy to 1 for plants on bare tray.

    A shadow that ends beyond the crop leaves area without a sample. Between such plants, it is bare tray.
    """
    if seen.crop is None:
        return 0.0
    ground = 1 - sunken_m(calibration.sample_noise_m) / 2 / calibration.plane.distance_m
    bare = 1 - int(np.searchsorted(seen.core, np.float32(ground))) / seen.core.size
    return min(max(bare / 0.15 - 1, 0), 1)


def _check_middle(seen: Survey, calibration: Calibration) -> None:
    """Refuse what the middle of the tray gives away, whatever the crop."""
    if seen.core.size <= 0.1 * seen.grid.core.size:
        raise _too_few(seen.core.size / max(seen.grid.core.size, 1))
    above_m, fall = calibration.plane.distance_m, float(seen.core[seen.core.size // 2])
    if fall > 3.5 or fall * above_m < max(NEAREST_M, 0.13 * above_m):
        raise Refusal(
            f"the depth unit cannot be right: the frame puts the tray {fall * above_m:.2f} m away, and the "
            f"calibration {above_m:.2f} m; set the device's unit to {calibration.camera.depth_scale_m:g} m, "
            "or correct depth_scale_m and calibrate again"
        )
    height_m = (1 - fall) * above_m
    if height_m < -0.015 - calibration.sample_noise_m:
        raise Refusal(
            f"no tray under the camera: the surface is {-100 * height_m:.0f} cm below the calibrated plane; "
            "if a tray is there, the mount or bench has moved, so calibrate again"
        )
    if height_m > calibration.camera.max_height_cm / 100:
        raise _in_the_way(height_m, calibration)


def _check_is_whole(seen: Survey, sunken: NDArray[np.intp], samples: int, calibration: Calibration) -> None:
    """Refuse a crop that takes in much of the floor, or the gap between two trays."""
    share = sunken.size / samples
    if share > MAX_SUNKEN + calibration.sunken_share:
        raise _no_whole_tray(f"{share:.0%} of its place lies below the calibrated plane")
    if seen.crop is None or share < 0.005 + 1.5 * calibration.sunken_share:
        return
    low, high = np.array(seen.crop.low_m), np.array(seen.crop.high_m)
    at_plane = seen.crop.positions(seen.grid.a[sunken], seen.grid.b[sunken], np.float32(1))
    first, last = np.quantile(at_plane, (0.25, 0.75), axis=1)
    narrow = (last - first < 0.08) & (first > low + 0.06) & (last < high - 0.06)
    if np.any(narrow & (last - first > 0.25 * (high - low))[::-1]):
        raise _no_whole_tray("the gap between two trays runs through its place")


def _ceiling_m(heights_m: Floats, camera: Camera) -> float:
    """The greatest height that can belong to this crop."""
    tallest_m = camera.max_height_cm / 100
    suspect_m = _SUSPECT * tallest_m
    if heights_m.max() <= suspect_m:
        return tallest_m
    heights_m = np.sort(heights_m)
    ceiling_m = min(tallest_m, max(1.3 * float(heights_m[heights_m.size // 2]) + 0.15, 0.75 * tallest_m))
    # Plants rise out of the canopy. What stands clear of it, with next to nothing between, is no plant.
    marks_m = heights_m[(_CANOPY_ENDS * heights_m.size).astype(np.intp)]
    clear = (np.diff(marks_m) > _CLEAR_OF_CANOPY_M) & (marks_m[1:] > suspect_m)
    return min(ceiling_m, float((marks_m[1:][clear] - _CLEAR_OF_CANOPY_M / 2).min(initial=np.inf)))


def _coverage(seen: Survey, usual_fall: float) -> tuple[Flags, float]:
    """The nodes that look at the crop, and the share of it that is in view and has data."""
    grid, in_view = seen.grid, 1.0
    looking = grid.in_view
    if seen.crop is not None:
        looking = looking & seen.crop.holds(*seen.crop.positions(grid.a, grid.b, np.float32(usual_fall)))
        counted_m2 = int(np.count_nonzero(looking)) * (grid.step_m * usual_fall) ** 2
        in_view = min(1.03 * counted_m2 / seen.crop.area_m2, 1)  # the count may be a row and a column short
    valid = np.count_nonzero(looking & seen.valid) / max(int(np.count_nonzero(looking)), 1)
    if valid < MIN_VALID or valid * in_view < MIN_COVERAGE:
        raise _too_few(valid * in_view)
    return looking, float(valid * in_view)


def _no_whole_tray(why: str) -> Refusal:
    return Refusal(
        f"no tray under the camera, or only part of one: {why}; park within 8 cm of the tray's centre"
    )


def _too_few(share: float) -> Refusal:
    return Refusal(
        f"too few valid pixels: only {share:.0%} of the tray has depth data; clean the lens, check that "
        "nothing covers it, and scan out of direct sun"
    )


def _in_the_way(height_m: float, calibration: Calibration) -> Refusal:
    return Refusal(
        f"something is in the way, {100 * height_m:.0f} cm above the tray; clear the view and scan again (if "
        f"crops grow that tall, raise the camera's max_height_cm from {calibration.camera.max_height_cm:g})"
    )
