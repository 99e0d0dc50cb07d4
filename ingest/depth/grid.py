"""The frame as a level camera would see it: samples on a square grid in the tray's plane.

The ray through the node (a, b) meets something after `fall` times the way down to the plane. That point
lies over (a·fall, b·fall), at a height of (1 − fall) times the camera's: no frame needs rotating.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ingest.depth.camera import Camera, Outline, Plane, Region

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]

NO_DATA = np.float32(100)  # as a fall: deeper than anything real
LEFT_BAND = 0.06  # of the frame's width, where the two imagers do not overlap
_NODES_ON_TRAY = 6500
_SEARCHED_M = 0.13  # beyond the calibrated outline, at the top of a crop this tall:
_TALL_CROP_M = 0.25
_FEW_PIXELS = ((0, 0), (0, 1), (1, 0), (1, 1))
_MANY_PIXELS = (*_FEW_PIXELS, (0, -1), (-1, 0), (-1, -1), (1, -1), (-1, 1))
_NOISY_M = 0.006


def plane_axes(plane: Plane, turn_deg: float = 0.0) -> NDArray[np.float64]:
    """As rows, in the camera's axes: two directions in the plane, and straight down."""
    down = np.array(plane.down)
    first = np.array([1.0, 0, 0]) - down[0] * down
    first /= np.linalg.norm(first)
    first = np.cos(np.radians(turn_deg)) * first + np.sin(np.radians(turn_deg)) * np.cross(down, first)
    return np.array([first, np.cross(down, first), down])


def pixel_rays(camera: Camera, u: NDArray[np.integer], v: NDArray[np.integer]) -> NDArray[np.float64]:
    """The point that each pixel sees at a depth of 1, with x, y and z on a new last axis."""
    x, y = np.broadcast_arrays((u - camera.ppx) / camera.fx, (v - camera.ppy) / camera.fy)
    return np.stack([x, y, np.ones_like(x)], axis=-1)


@dataclass(frozen=True, eq=False)
class Grid:
    """Arrays are flat, row after row, so a node's neighbours are 1 and `columns` away."""

    columns: int
    step_m: float
    a: Floats
    b: Floats
    pixels: NDArray[np.intp]  # [pixels of a sample, nodes]
    fall_per_unit: Floats
    in_view: Flags
    edge_links: Flags  # [axis, nodes]: where a step to the next node could be a side of the tray
    core: NDArray[np.intp]  # a few nodes that show the tray however the robot parks
    agreement: int  # pixels of one sample that differ by no more than this many units show one surface


@lru_cache(maxsize=64)
def lay_grid(camera: Camera, plane: Plane, crop: Outline | Region, pixel_noise_m: float) -> Grid:
    axes = plane_axes(plane, crop.turn_deg if isinstance(crop, Outline) else 0.0)
    box = crop if isinstance(crop, Region) else Region(x0=0, y0=0, x1=camera.width, y1=camera.height)
    corners = pixel_rays(camera, np.array([box.x0, box.x1]), np.array([[box.y0], [box.y1]])) @ axes.T
    seen = (plane.distance_m * corners[..., :2] / np.maximum(corners[..., 2:], 0.2)).reshape(4, 2)
    low, high = seen.min(axis=0), seen.max(axis=0)
    if isinstance(crop, Outline):
        centre, half = np.array(crop.centre_m), np.array(crop.size_m) / 2
        spread = plane.distance_m / max(plane.distance_m - _TALL_CROP_M, plane.distance_m / 2)
        low = np.maximum(low, (centre - half - _SEARCHED_M) * spread)
        high = np.minimum(high, (centre + half + _SEARCHED_M) * spread)
        core_half = np.maximum(half - 0.13, half / 3)
    else:
        centre, half = (low + high) / 2, (high - low) / 2
        core_half = half
    step_m = float(max(np.sqrt(4 * half.prod() / _NODES_ON_TRAY), 1.5 * plane.distance_m / camera.fx))
    across, along = (
        np.arange(lo, max(hi, lo + 4 * step_m), step_m) for lo, hi in zip(low, high, strict=True)
    )
    a, b = (nodes.ravel() for nodes in np.meshgrid(across, along))

    x, y, z = (np.column_stack([a, b, np.full_like(a, plane.distance_m)]) @ axes).T
    u = np.rint(camera.ppx + camera.fx * x / np.maximum(z, 1e-3)).astype(np.intp)
    v = np.rint(camera.ppy + camera.fy * y / np.maximum(z, 1e-3)).astype(np.intp)
    in_view = (u > box.x0) & (u < box.x1 - 1) & (v > box.y0) & (v < box.y1 - 1)
    u, v = u.clip(1, camera.width - 2), v.clip(1, camera.height - 2)
    offsets = np.array(_MANY_PIXELS if pixel_noise_m > _NOISY_M else _FEW_PIXELS)
    rays = pixel_rays(camera, u + offsets[:, 1].mean(), v + offsets[:, 0].mean())
    fall_per_unit = in_view * camera.depth_scale_m * (rays @ axes[2]) / plane.distance_m
    noise_m = max(pixel_noise_m, 0.0015 * plane.distance_m**2)  # a calibration may be quieter than a scan
    clear = in_view & (u > LEFT_BAND * camera.width)
    links = np.zeros((2, a.size), bool)
    for axis, (stride, position) in enumerate(((1, a), (across.size, b))):
        outer = abs(position - centre[axis]) > half[axis] - 0.22
        links[axis, :-stride] = (
            (clear & outer)[:-stride] & clear[stride:] & (position[stride:] > position[:-stride])
        )
    core = np.flatnonzero(in_view & (abs(a - centre[0]) < core_half[0]) & (abs(b - centre[1]) < core_half[1]))
    return Grid(
        columns=across.size,
        step_m=step_m,
        a=a.astype(np.float32),
        b=b.astype(np.float32),
        pixels=(v + offsets[:, :1]) * camera.width + u + offsets[:, 1:],
        fall_per_unit=fall_per_unit.astype(np.float32),
        in_view=in_view,
        edge_links=links,
        core=core[:: 1 + core.size // 1500],
        agreement=min(round(3.5 * noise_m / camera.depth_scale_m) + 1, 1500),
    )


def sample(depth: NDArray[np.uint16], grid: Grid) -> tuple[Floats, Flags]:
    """Each node's fall (or NO_DATA), and whether its own pixel had data.

    A sample is its first pixel with data, averaged with those of its neighbours that agree with it to
    within the noise. That halves the noise and fills pinholes, but never blends a leaf with the ground.
    """
    pixels = depth.take(grid.pixels, mode="clip")
    valid = pixels - np.uint16(1) < 65534  # 0 wraps round, to join 65535
    pixels *= valid
    first = pixels[0].copy()
    for other in pixels[1:]:
        first += other * (first == 0)
    offsets = (pixels - first).view(np.int16)
    agrees = valid & (np.abs(offsets).view(np.uint16) <= grid.agreement)
    offsets *= agrees
    count = agrees.view(np.uint8).sum(axis=0, dtype=np.uint8)
    fall: Floats = offsets.sum(axis=0, dtype=np.int16).astype(np.float32)
    fall /= np.maximum(count, 1)
    fall += first
    fall *= grid.fall_per_unit
    fall += (fall == 0) * NO_DATA
    return fall, valid[0]
