"""Depth frames for the simulated greenhouse: one mount, and a canopy with the deciles asked for."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.scene import (
    PERCENTILES,
    Bench,
    Floats,
    Mount,
    Parking,
    Scene,
    Sensor,
    cast,
    sense,
    smooth_field,
)


def camera(width: int = 848, height: int = 480) -> dict[str, Any]:
    """The camera.json of a D455 over trays of 1 m²."""
    zoom = width / 848
    return {
        "width": width,
        "height": height,
        "fx": round(425.6 * zoom, 2),
        "fy": round(425.1 * zoom, 2),
        "ppx": round(width / 2 + 3.3 * zoom, 2),
        "ppy": round(height / 2 + 3.9 * zoom, 2),
        "depth_scale_m": 0.001,
        "tray_width_cm": 100,
        "tray_length_cm": 100,
    }


def mount(camera: Mapping[str, Any], **pose: Any) -> Mount:
    lens = {key: camera[key] for key in ("width", "height", "fx", "fy", "ppx", "ppy")}
    return Mount(**lens, **pose)


def park(rng: np.random.Generator) -> Parking:
    """Up to 8 cm off along each axis, and 5° askew."""
    return Parking(rng.uniform(-0.08, 0.08), rng.uniform(-0.08, 0.08), rng.uniform(-5, 5))


@lru_cache(maxsize=16)
def _ranks(bench: Bench, pattern: int) -> Floats:
    """Plant-sized hills, as each cell's percentile within the tray."""
    field = smooth_field(np.random.default_rng(pattern), bench.cells, 18)
    ordered = np.sort(field[bench.inset_m() >= 0])
    return (100 * np.searchsorted(ordered, field) / ordered.size).astype(np.float32)


@lru_cache(maxsize=16)
def _neighbour(bench: Bench, age: int) -> Floats:
    canopy = 0.03 * age * (0.7 + 0.005 * _ranks(bench, age))
    return bench.place(canopy.astype(np.float32), overhang_m=0.002 * age)


def render(camera: Mapping[str, Any], deciles_cm: Sequence[float] | None, *, seed: int) -> NDArray[np.uint16]:
    """A frame of a tray whose canopy has these ten deciles. None is the empty tray, parked with care."""
    rng = np.random.default_rng(seed)
    bench = Bench(camera["tray_width_cm"] / 100, camera["tray_length_cm"] / 100)
    places = [_neighbour(bench, int(age)) for age in rng.integers(0, 8, 9)]
    if deciles_cm is None:
        places[4], parking = _neighbour(bench, 0), Parking()
    else:
        deciles = np.maximum(np.sort(deciles_cm), 0) / 100
        lowest = max(2 * deciles[0] - deciles[1], 0)
        canopy = np.interp(_ranks(bench, seed % 8), (0, *PERCENTILES), (lowest, *deciles))
        places[4], parking = bench.place(canopy.astype(np.float32)), park(rng)
    depth_m = cast(Scene(bench, tuple(places)), mount(camera), parking, step_m=0.006)
    return sense(depth_m, Sensor(unit_m=camera["depth_scale_m"]), rng)
