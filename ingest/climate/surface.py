"""A surface over the floor: the sum of a few grids of different spacing, each interpolated bilinearly."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ingest.climate.arrays import Floats, Indices
from ingest.climate.samples import CELL_BITS, cell_of

# Spacing along x and y in metres, and how much log light is expected to vary at that scale.
GRIDS = {
    (1.0, 1.0): 0.04,
    (3.0, 3.0): 0.04,
    (9.0, 9.0): 0.05,
    (27.0, 27.0): 0.08,
    # Gutters, screens and lines of lamps make stripes.
    (1.5, 300.0): 0.06,
    (300.0, 1.5): 0.06,
}
NO_POSITION_SD = 1.0  # such a sensor may be anywhere, even on the roof
GRID_SHIFT = 2 * CELL_BITS


@dataclass(frozen=True)
class Knots:
    """The grid points near any visit, and one knot for each sensor with no position."""

    keys: Indices

    @property
    def grid(self) -> Indices:
        return self.keys >> GRID_SHIFT

    @property
    def sd(self) -> Floats:
        return np.array([*GRIDS.values(), NO_POSITION_SD])[self.grid]

    def basis(self, x_m: Floats, y_m: Floats) -> sparse.csr_array:
        """[point, knot]. Far from every knot the surface is 0."""
        keys, weight = _corners(x_m, y_m)
        knot = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        weight = np.where(self.keys[knot] == keys, weight, 0)
        rows = np.arange(len(x_m) + 1) * keys.shape[1]
        return sparse.csr_array((weight.ravel(), knot.ravel(), rows), shape=(len(x_m), len(self.keys)))


def knots_near(x_m: Floats, y_m: Floats) -> Knots:
    return Knots(np.unique(_corners(x_m, y_m)[0]))


def _corners(x_m: Floats, y_m: Floats) -> tuple[Indices, Floats]:
    keys, weights = [], []
    for grid, (x_spacing, y_spacing) in enumerate(GRIDS):
        x, y = x_m / x_spacing, y_m / y_spacing
        corner = (grid << GRID_SHIFT) + cell_of(np.floor(x), np.floor(y), 1)
        across, along = x - np.floor(x), y - np.floor(y)
        for right in (0, 1):
            for up in (0, 1):
                keys.append(corner + (right << CELL_BITS) + up)
                weights.append((across if right else 1 - across) * (along if up else 1 - along))
    key, weight = np.column_stack(keys), np.column_stack(weights)
    unplaced = np.isnan(x_m)
    key[unplaced] = (len(GRIDS) << GRID_SHIFT) + y_m[unplaced, None].astype(np.int64)
    weight[unplaced] = 1 / len(keys)
    return key, weight
