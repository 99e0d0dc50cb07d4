"""Random greenhouses and crops, to score a measurement against known heights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.depth import camera, mount, park
from simulator.scene import (
    CELL_M,
    Bench,
    Disc,
    Floats,
    Mount,
    Parking,
    Scene,
    Sensor,
    cast,
    sense,
    smooth_field,
)

Canopy = Callable[[np.random.Generator, tuple[int, int], float], Floats]


def slab(rng: np.random.Generator, cells: tuple[int, int], height_m: float) -> Floats:
    return np.full(cells, height_m, np.float32)


def bumpy(rng: np.random.Generator, cells: tuple[int, int], height_m: float) -> Floats:
    """A closed canopy: plant-sized hills on a slow swell."""
    hills = rng.uniform(0.05, 0.15) * smooth_field(rng, cells, rng.uniform(0.05, 0.15) / CELL_M)
    swell = rng.uniform(0, 0.06) * smooth_field(rng, cells, 0.5 / CELL_M)
    return np.asarray(np.maximum(height_m * (1 + hills + swell), 0), dtype=np.float32)


def patchy(rng: np.random.Generator, cells: tuple[int, int], height_m: float) -> Floats:
    """A closed canopy with bare patches. Their share lies between deciles, as the truth jumps there."""
    field = smooth_field(rng, cells, rng.uniform(0.15, 0.3) / CELL_M)
    return np.where(
        field > np.quantile(field, rng.choice([0.05, 0.15, 0.25])), bumpy(rng, cells, height_m), 0
    )


def seedlings(rng: np.random.Generator, cells: tuple[int, int], height_m: float) -> Floats:
    """Separate domes in rows, of uneven size, with one in twenty missing."""
    pitch_m = rng.uniform(0.08, 0.2)
    counts = [max(round(n * CELL_M / pitch_m), 1) for n in cells]
    y, x = ((np.arange(n) + 0.5) / n * count for n, count in zip(cells, counts, strict=True))
    vigour = rng.normal(1, 0.1, counts) * (rng.random(counts) > 0.05)
    spread = np.hypot(x % 1 - 0.5, y[:, None] % 1 - 0.5) / min(0.2 + 3.5 * height_m, 0.75)
    domes = height_m * vigour[np.ix_(y.astype(int), x.astype(int))] * np.maximum(1 - spread**2, 0)
    return np.asarray(domes, dtype=np.float32)


CANOPIES: Mapping[str, Canopy] = {"slab": slab, "bumpy": bumpy, "patchy": patchy, "seedlings": seedlings}


@dataclass(frozen=True)
class Setup:
    """What stays the same from a calibration to the frames that it covers."""

    camera: dict[str, Any]
    mount: Mount
    bench: Bench
    sensor: Sensor
    lone: bool = False

    def frame(self, scene: Scene, parking: Parking, rng: np.random.Generator) -> NDArray[np.uint16]:
        return sense(cast(scene, self.mount, parking), self.sensor, rng)

    def scene(self, rng: np.random.Generator, canopy: Canopy, height_m: float) -> Scene:
        """The crop among taller, shorter and equal neighbours. In half of the scenes leaves overhang."""
        bench, overhang_m = self.bench, rng.choice([0, rng.uniform(0.01, 0.04)])
        heights = np.where(rng.random(9) < 0.25, height_m, rng.uniform(0, 0.25, 9))
        heights[4] = height_m
        places = tuple(
            bench.place(
                None if self.lone and n != 4 else canopy(rng, bench.cells, height), overhang_m=overhang_m
            )
            for n, height in enumerate(heights)
        )
        if self.lone or not overhang_m:
            return Scene(bench, places)
        return Scene(bench, places, other_discs=_stray_leaves(rng, bench, heights))

    def empty_scene(self, rng: np.random.Generator) -> Scene:
        around = self.scene(rng, bumpy, 0.0)
        empty = self.bench.place(slab(rng, self.bench.cells, 0.0))
        return replace(around, places=(*around.places[:4], empty, *around.places[5:]), other_discs=())

    def trial(
        self, rng: np.random.Generator, canopy: Canopy
    ) -> tuple[NDArray[np.uint16], NDArray[np.float64]]:
        """A frame of a crop 0–25 cm high from a badly parked robot, and the true deciles in cm."""
        scene = self.scene(rng, canopy, rng.uniform(0, 0.25))
        return self.frame(scene, park(rng), rng), scene.true_deciles_cm()


def _stray_leaves(rng: np.random.Generator, bench: Bench, heights: NDArray[np.float64]) -> tuple[Disc, ...]:
    """Leaves of the four neighbours that hang across the gap, and up to 3 cm over the tray."""
    leaves = []
    for place, side_x, side_y in ((1, 0, -1), (3, -1, 0), (5, 1, 0), (7, 0, 1)):
        for _ in range(12 if heights[place] > 0.08 else 0):
            radius, along = rng.uniform(0.015, 0.03), rng.uniform(-0.5, 0.5)
            out = max(bench.gap_m - rng.uniform(0, 0.06), radius - 0.03)
            x = side_x * (bench.width_m / 2 + out) if side_x else along * bench.width_m
            y = side_y * (bench.length_m / 2 + out) if side_y else along * bench.length_m
            leaves.append(Disc(x, y, heights[place] * rng.uniform(0.7, 1), radius))
    return tuple(leaves)


def random_setup(rng: np.random.Generator) -> Setup:
    """Any mount, tray and bench that the product is meant for, with 20 % holes."""
    width_m, length_m = ((1.0, 1.0), (1.0, 1.0), (1.2, 0.8), (0.6, 0.9), (0.6, 0.4))[rng.integers(5)]
    described = camera(*((848, 480), (1280, 720))[rng.integers(2)])
    described |= {"tray_width_cm": 100 * width_m, "tray_length_cm": 100 * length_m}
    above_m = rng.choice([rng.uniform(0.9, 1.5), rng.uniform(1.1, 1.4), rng.uniform(1.5, 2.1)])
    tilt, towards, rimmed = rng.uniform(0, 5), rng.uniform(0, 2 * np.pi), rng.random() < 0.5
    return Setup(
        described,
        mount(described, above_m=above_m, pitch_deg=tilt * np.cos(towards), roll_deg=tilt * np.sin(towards)),
        Bench(
            width_m,
            length_m,
            gap_m=rng.choice([0.024, 0.04, 0.064, 0.104, 0.304]),
            floor_m=-rng.choice([0.04, 0.1, 0.8]),
            rim_width_m=rimmed * rng.uniform(0.01, 0.025),
            rim_height_m=rimmed * rng.uniform(0.015, 0.05),
        ),
        Sensor(
            noise_at_1m=rng.uniform(0.002, 0.004 if above_m < 1.5 else 0.0025),
            noise_px=rng.choice([0, 0, 5]),
            holes=0.2,
            hole_px=rng.choice([0, 0, 8, 25]),
        ),
        lone=rng.random() < 0.15,
    )
