"""Small ray-cast scenes for the depth tests."""

from dataclasses import replace
from functools import cache

import numpy as np

from ingest.depth.calibrate import calibrate
from ingest.depth.camera import Camera
from simulator import depth
from simulator.scene import Bench, Parking, Scene, Sensor, cast, sense
from simulator.scene_trials import slab

BENCH = Bench()
SENSOR = Sensor(holes=0.2)
CENTRED = Parking()


def camera(bench=BENCH, width=424, height=240):
    sizes = {"tray_width_cm": 100 * bench.width_m, "tray_length_cm": 100 * bench.length_m}
    return Camera(**depth.camera(width, height) | sizes)


def level(bench, height_m, **options):
    """A place with a level canopy, or no tray for None."""
    return bench.place(None if height_m is None else slab(None, bench.cells, height_m), **options)


def among(own, neighbours_m=(0.2, 0.0, 0.1, 0.25, 0.03, 0.15, 0.22, 0.08), bench=BENCH, **options):
    """A tray (a height, None or a ready place) among eight level neighbours."""
    around = [level(bench, height_m, **options) for height_m in neighbours_m]
    own = own if isinstance(own, np.ndarray) else level(bench, own, **options)
    return Scene(bench, (*around[:4], own, *around[4:]))


def frame(scene, parking=CENTRED, *, sensor=SENSOR, seed=0, size=(424, 240), **pose):
    mount = depth.mount(depth.camera(*size), **pose)
    return sense(cast(scene, mount, parking, step_m=0.005), sensor, np.random.default_rng(seed))


def plane(height_m=0.0):
    """One level surface that fills the view."""
    bench = replace(BENCH, floor_m=height_m)
    return among(None, [None] * 8, bench)


@cache
def calibration(bench=BENCH):
    return calibrate(frame(among(0.0, bench=bench)), camera(bench))
