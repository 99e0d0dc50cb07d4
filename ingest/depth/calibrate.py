"""A frame of an empty tray becomes a calibration: the tray's plane, its outline and the camera's noise."""

import math
import threading

import numpy as np
import open3d
from numpy.typing import NDArray

from ingest.depth.camera import Calibration, Camera, Outline, Plane, Region
from ingest.depth.emptiness import check_is_empty, check_is_even, denoise, deviation
from ingest.depth.grid import LEFT_BAND, NO_DATA, Flags, lay_grid, pixel_rays, plane_axes, sample
from ingest.depth.measure import MIN_VALID, sunken_m
from ingest.depth.outline import Array, View, find_outline
from ingest.depth.refusal import Refusal

DISTANCES_M = (0.3, 5.0)
MAX_TILT_DEG = 25

_SAME_TILT = 0.002  # radians
_SEEDING = threading.Lock()  # Open3D has one random generator a process


def calibrate(depth: NDArray[np.uint16], camera: Camera, region: Region | None = None) -> Calibration:
    camera.check_size(depth.shape[1], depth.shape[0])
    rays = pixel_rays(camera, np.arange(camera.width), np.arange(camera.height)[:, None])
    depth_m = np.where((depth == 0) | (depth == 65535), np.nan, depth * camera.depth_scale_m)
    points = rays * depth_m[..., None]

    tray = _box(region, camera) if region else _middle(rays, depth_m, camera)
    _check_depths(depth_m[tray], camera)
    plane = _refine(_segment(points[tray]), points[tray])
    crop: Outline | Region
    if region:
        crop = region
    else:
        # The first plane may lean on a rim or a neighbour, and an outline holds only for its own plane.
        for _ in range(3):
            try:
                crop = _outline(points, rays, tray, plane, camera)
            except Refusal:  # plants hide the outline, and are the better reason
                check_is_even(_heights(points, plane), tray, plane, camera, on_raft=False)
                raise
            tray = _inside(crop, rays, plane)
            _check_depths(depth_m[tray], camera)
            first, plane = plane, _refine(plane, points[tray])
            if math.dist(first.down, plane.down) < _SAME_TILT:
                break

    heights_m = _heights(points, plane)
    check_is_empty(heights_m, tray, plane, camera, on_raft=region is not None)
    pixel_noise_m = round(deviation(heights_m[tray]), 6)
    grid = lay_grid(camera, plane, crop, pixel_noise_m)
    fall = sample(depth, grid)[0]
    sampled_m = (1 - fall[tray.take(grid.pixels[0]) & (fall < NO_DATA)]) * plane.distance_m
    sample_noise_m = round(deviation(sampled_m), 6)
    return Calibration(
        camera=camera,
        plane=plane,
        crop=crop,
        pixel_noise_m=pixel_noise_m,
        sample_noise_m=sample_noise_m,
        sunken_share=round(float(np.mean(sampled_m < -sunken_m(sample_noise_m))), 4),
    )


def _box(region: Region, camera: Camera) -> Flags:
    if region.x1 > camera.width or region.y1 > camera.height:
        raise Refusal(
            f"region {region} runs off the {camera.width}×{camera.height} frame; give one inside it"
        )
    box = np.zeros((camera.height, camera.width), bool)
    box[region.y0 : region.y1, region.x0 : region.x1] = True
    return box


def _middle(rays: Array, depth_m: Array, camera: Camera) -> Flags:
    """The pixels around the optical axis that are mostly tray, wherever it was parked."""
    off_axis = np.hypot(rays[..., 0], rays[..., 1])
    around = depth_m[off_axis < 0.25]
    _check_depths(around, camera, least_valid=0.1)
    radius_m = 0.35 * min(camera.tray_width_cm, camera.tray_length_cm) / 100
    return np.asarray(off_axis < max(radius_m / np.nanquantile(around, 0.25), 0.08))


def _check_depths(depth_m: Array, camera: Camera, least_valid: float = MIN_VALID) -> None:
    valid = np.count_nonzero(np.isfinite(depth_m))
    if valid < max(least_valid * depth_m.size, 100):
        raise Refusal(
            f"too few valid pixels: only {valid / max(depth_m.size, 1):.0%} of the tray has depth data; "
            "clean the lens, and capture the empty tray out of direct sun"
        )
    distance_m = np.nanmedian(depth_m)
    if not DISTANCES_M[0] <= distance_m <= DISTANCES_M[1]:
        raise Refusal(
            f"the depth unit cannot be right: with depth_scale_m {camera.depth_scale_m:g} the tray is "
            f"{distance_m:.3g} m away, not {DISTANCES_M[0]:g} to {DISTANCES_M[1]:g} m; use the camera's own "
            "depth unit, usually 0.001"
        )


def _segment(points: Array) -> Plane:
    """The plane that holds the most points, roughly."""
    points = points[np.isfinite(points[:, 2])]
    points = points[:: 1 + len(points) // 5000]
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    tolerance_m = 0.003 + 0.003 * float(np.median(points[:, 2])) ** 2
    with _SEEDING:
        open3d.utility.random.seed(0)
        # With probability 1 it never stops early, which would depend on how its threads were scheduled.
        model, _ = cloud.segment_plane(tolerance_m, ransac_n=3, num_iterations=500, probability=1.0)
    return _plane(np.array(model[:3]), -model[3])


def _plane(normal: Array, distance_m: float) -> Plane:
    scale = np.copysign(np.linalg.norm(normal), normal[2])
    if not abs(normal[2]) > abs(scale) * np.cos(np.radians(MAX_TILT_DEG)) or distance_m / scale < 0.2:
        raise Refusal(
            f"no tray under the camera: nothing flat there faces it to within {MAX_TILT_DEG}°; point the "
            "camera straight down at an empty tray, with no plants in it"
        )
    x, y, z = (normal / scale).round(7).tolist()
    return Plane(down=(x, y, z), distance_m=round(float(distance_m / scale), 6))


def _refine(plane: Plane, points: Array) -> Plane:
    """Least squares in inverse depth, which is linear across a plane and is what a stereo camera measures."""
    points = points[np.isfinite(points[:, 2])]
    rays, inverse = points / points[:, 2:], 1 / points[:, 2]
    fitted = np.array(plane.down) / plane.distance_m
    for _ in range(8):
        miss = np.abs(inverse - rays @ fitted)
        near = miss <= 4.4 * np.median(miss) + 0.0005  # three deviations
        fitted = np.linalg.lstsq(rays[near], inverse[near])[0]
    return _plane(fitted, 1.0)


def _heights(points: Array, plane: Plane) -> Array:
    return np.asarray(plane.distance_m - points @ np.array(plane.down))


def _crossings(rays: Array, plane: Plane, turn_deg: float = 0.0) -> Array:
    along = np.moveaxis(rays @ plane_axes(plane, turn_deg).T, -1, 0)
    return np.asarray(plane.distance_m * along[:2] / np.maximum(along[2], 0.2))


def _outline(points: Array, rays: Array, middle: Flags, plane: Plane, camera: Camera) -> Outline:
    heights_m = denoise(_heights(points, plane), camera)
    tolerance_m = 0.004 + 2 * deviation(heights_m[middle])
    crossing_m, clear = _crossings(rays, plane), np.s_[:, round(LEFT_BAND * camera.width) :]
    # Some mounts are aimed at the tray and some hang over it, so start between the two.
    aim_m = _crossings(np.array([0.0, 0, 1]), plane) / 2
    view = View(
        np.array([axis[clear].ravel() for axis in crossing_m]),
        heights_m[clear].ravel(),
        tolerance_m,
        plane.distance_m,
        aim_m,
    )
    return find_outline(view, camera)


def _inside(outline: Outline, rays: Array, plane: Plane) -> Flags:
    """The pixels well inside the rim."""
    margin_m = outline.rim_m + (0.04 if outline.edges_seen else 0.1)
    x, y = (
        np.abs(axis - centre) < max(size / 2 - margin_m, size / 4)
        for axis, centre, size in zip(
            _crossings(rays, plane, outline.turn_deg), outline.centre_m, outline.size_m, strict=True
        )
    )
    return np.asarray(x & y)
