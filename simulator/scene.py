"""A ray-cast bench of trays whose true heights are known. Lengths are in metres.

The tray under the camera is centred on the origin with its growing surface at height 0.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

CELL_M = 0.004
PERCENTILES = (10, 20, 30, 40, 50, 60, 70, 80, 90, 99)


@dataclass(frozen=True)
class Mount:
    width: int
    height: int
    fx: float
    fy: float
    ppx: float
    ppy: float
    above_m: float = 1.25
    pitch_deg: float = 3.0
    roll_deg: float = -2.0


@dataclass(frozen=True)
class Parking:
    x_m: float = 0.0
    y_m: float = 0.0
    yaw_deg: float = 0.0


@dataclass(frozen=True)
class Bench:
    """Three by three places for trays, numbered by rows: 4 is under the camera."""

    width_m: float = 1.0
    length_m: float = 1.0
    gap_m: float = 0.06
    floor_m: float = -0.6
    rim_width_m: float = 0.0
    rim_height_m: float = 0.0

    @property
    def cells(self) -> tuple[int, int]:
        """Rows and columns of one place: a tray with half of the gap all round."""
        return round((self.length_m + self.gap_m) / CELL_M), round((self.width_m + self.gap_m) / CELL_M)

    def inset_m(self) -> Floats:
        """How far inside the tray's edge each cell of a place lies."""
        rows, columns = self.cells
        x, y = (np.abs(np.arange(n) - (n - 1) / 2) * CELL_M for n in (columns, rows))
        return np.asarray(np.minimum(self.width_m / 2 - x, self.length_m / 2 - y[:, None]), dtype=np.float32)

    def place(self, canopy: Floats | None, *, overhang_m: float = 0.0) -> Floats:
        """A place's surface, given the canopy's height in each cell. None is a place without a tray."""
        if canopy is None:
            return np.full(self.cells, self.floor_m, np.float32)
        inset = self.inset_m()
        tray = np.select([inset < 0, inset < self.rim_width_m], [self.floor_m, self.rim_height_m], 0.0)
        grows = (inset >= self.rim_width_m) | ((inset >= -overhang_m) & (canopy > 0.02) & (overhang_m > 0))
        return np.asarray(np.maximum(tray, np.where(grows, canopy, -np.inf)), dtype=np.float32)


@dataclass(frozen=True)
class Disc:
    """A level leaf, or something in the way, with open air beneath it."""

    x_m: float
    y_m: float
    height_m: float
    radius_m: float


@dataclass(frozen=True)
class Scene:
    bench: Bench
    places: tuple[Floats, ...]
    own_leaves: tuple[Disc, ...] = ()
    other_discs: tuple[Disc, ...] = ()

    def true_deciles_cm(self) -> NDArray[np.float64]:
        """Of the crop's top as seen from straight above, over the whole tray inside its rim."""
        top = self.places[4].copy()
        y, x = ((np.arange(n) - (n - 1) / 2) * CELL_M for n in top.shape)
        for leaf in self.own_leaves:
            box = np.ix_(abs(y - leaf.y_m) < leaf.radius_m, abs(x - leaf.x_m) < leaf.radius_m)
            under = np.hypot(y[box[0]] - leaf.y_m, x[box[1]] - leaf.x_m) < leaf.radius_m
            top[box] = np.where(under, np.maximum(top[box], leaf.height_m), top[box])
        inside = top[self.bench.inset_m() >= self.bench.rim_width_m]
        return np.asarray(100 * np.percentile(inside, PERCENTILES), dtype=np.float64)


@dataclass(frozen=True)
class _Rays:
    rotation: NDArray[np.float64]
    descent: Floats  # metres of fall for each metre along the optical axis
    east: Floats  # metres sideways for each metre of fall
    north: Floats
    slope: Floats
    bearing: Floats  # in turns


@lru_cache(maxsize=2)
def _rays(mount: Mount) -> _Rays:
    pitch, roll = np.radians([mount.pitch_deg, mount.roll_deg])
    about_x = np.array([[1, 0, 0], [0, np.cos(pitch), -np.sin(pitch)], [0, np.sin(pitch), np.cos(pitch)]])
    about_y = np.array([[np.cos(roll), 0, np.sin(roll)], [0, 1, 0], [-np.sin(roll), 0, np.cos(roll)]])
    rotation = about_x @ about_y
    u = (np.arange(mount.width) - mount.ppx) / mount.fx
    v = (np.arange(mount.height)[:, None] - mount.ppy) / mount.fy
    x, y, descent = ((row[0] * u + row[1] * v + row[2]).astype(np.float32) for row in rotation)
    east, north = x / descent, y / descent
    return _Rays(
        rotation,
        descent,
        east,
        north,
        np.hypot(east, north) + 1e-6,
        np.arctan2(north, east) / (2 * np.pi) % 1,
    )


def cast(scene: Scene, mount: Mount, parking: Parking, *, step_m: float = 0.003) -> Floats:
    """Exact depths along the optical axis, with every occlusion. `step_m` is the finest detail kept.

    Along one bearing from the point under the camera, a ray meets the surface where the running
    maximum of (distance out) / (fall) first reaches the ray's own slope.
    """
    rays, bench = _rays(mount), scene.bench
    bearings = round(2 * np.pi * 0.7 / step_m)
    near = np.arange(0, 0.8 * max(bench.width_m, bench.length_m) + 0.2, step_m)
    out = np.concatenate([near, np.arange(near[-1] + step_m, 2.6, 5 * step_m), [50]]).astype(np.float32)
    angle = (np.arange(bearings)[:, None] + 0.5) * (2 * np.pi / bearings) + np.radians(parking.yaw_deg)

    surface = np.block([list(scene.places[row : row + 3]) for row in (0, 3, 6)])
    surface = np.pad(surface, 1, constant_values=bench.floor_m)
    row, column = (
        np.clip(out * (along / CELL_M).astype(np.float32) + (start / CELL_M + n / 2), 0, n - 1).astype(
            np.intp
        )
        for along, start, n in (
            (np.sin(angle), parking.y_m, surface.shape[0]),
            (np.cos(angle), parking.x_m, surface.shape[1]),
        )
    )
    fall = mount.above_m - surface.take(row * surface.shape[1] + column)
    horizon = np.minimum(np.maximum.accumulate(out / fall, axis=1), 9) + 10.0 * np.arange(bearings)[:, None]

    line = (rays.bearing * bearings).astype(np.intp) % bearings
    hit = np.searchsorted(horizon.ravel(), rays.slope + 10.0 * line)
    step = hit - line * out.size
    before, after = fall.take(hit - 1), fall.take(hit)
    short = rays.slope * before - out.take(step - 1)
    past = out.take(step) - rays.slope * after
    fallen = before + (after - before) * np.clip(short / np.maximum(short + past, 1e-9), 0, 1)
    for disc in scene.own_leaves + scene.other_discs:
        _cover(fallen, disc, mount, parking)
    return np.asarray(fallen / rays.descent, dtype=np.float32)


def _cover(fallen: Floats, disc: Disc, mount: Mount, parking: Parking) -> None:
    rays, yaw, fall = _rays(mount), np.radians(parking.yaw_deg), mount.above_m - disc.height_m
    dx, dy = disc.x_m - parking.x_m, disc.y_m - parking.y_m
    east, north = dx * np.cos(yaw) + dy * np.sin(yaw), dy * np.cos(yaw) - dx * np.sin(yaw)
    x, y, z = rays.rotation.T @ (east, north, fall)
    u, v, reach = mount.ppx + mount.fx * x / z, mount.ppy + mount.fy * y / z, mount.fx * disc.radius_m / z
    box = tuple(slice(max(int(c - 1.3 * reach) - 1, 0), max(int(c + 1.3 * reach) + 2, 0)) for c in (v, u))
    under = np.hypot(rays.east[box] * fall - east, rays.north[box] * fall - north) < disc.radius_m
    fallen[box] = np.where(under, np.minimum(fallen[box], fall), fallen[box])


def smooth_field(rng: np.random.Generator, shape: tuple[int, int], size: float) -> Floats:
    """Random hills about `size` cells across, with mean 0 and deviation 1."""
    down, across = (
        np.exp(-(((np.arange(n)[:, None] / size * 2 - np.arange(-2, 2 * n / size + 3)) / 1.1) ** 2))
        for n in shape
    )
    field = down @ rng.standard_normal((down.shape[1], across.shape[1])) @ across.T
    return np.asarray((field - field.mean()) / field.std(), dtype=np.float32)


@dataclass(frozen=True)
class Sensor:
    """A D455's faults. Sizes in pixels are for a frame 848 wide."""

    noise_at_1m: float = 0.002
    noise_px: float = 0.0  # 0: each pixel errs by itself
    holes: float = 0.05
    hole_px: float = 0.0  # 0: scattered
    left_band_px: int = 40
    unit_m: float = 0.001


def sense(depth_m: Floats, sensor: Sensor, rng: np.random.Generator) -> NDArray[np.uint16]:
    rows, columns = depth_m.shape
    zoom = columns / 848
    if sensor.noise_px:
        noise = smooth_field(rng, (rows, columns), sensor.noise_px * zoom)
    else:
        noise = rng.standard_normal(depth_m.shape, dtype=np.float32)
    units = np.rint((depth_m + noise * sensor.noise_at_1m * depth_m**2) / sensor.unit_m)
    frame: NDArray[np.uint16] = np.clip(units, 0, 65535).astype(np.uint16)
    if sensor.hole_px:
        glare = smooth_field(rng, (rows, columns), sensor.hole_px * zoom)
        frame *= glare >= np.quantile(glare[::4, ::4], sensor.holes)
    else:
        frame *= rng.random(depth_m.shape, dtype=np.float32) >= sensor.holes
    frame[:, : round(sensor.left_band_px * zoom)] = 0
    return frame
