"""Deciles of height over the tray's area, as if seen from straight above and without noise."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ingest.depth.grid import NO_DATA, Flags, Floats, Grid

SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)

_BIN_M = 0.0005
_MOST_WEIGHT = 5
_MOST_HIDDEN = 4.0  # cells; a longer shadow is the drop off the tray
_SCORES = np.array([NormalDist().inv_cdf(share) for share in SHARES])
_SPAN = 0.3  # in normal scores, either side of a decile
_ASKED = np.array([[NormalDist().cdf(score + span) for score in _SCORES] for span in (-_SPAN, 0, _SPAN)])


def areas(fall: Floats, grid: Grid, on_tray: Flags) -> Floats:
    """The area of tray that each sample on it stands for, in grid cells.

    Counting pixels would favour tall leaves, which are nearer, and the sides of plants that face the
    camera. The area is fall² plus a term for the slope away from the camera, which is nothing on a wall.
    At a jump, the ground hidden behind a leaf (or seen beneath it) goes to (or comes off) the lower sample.
    """
    chosen = on_tray.reshape(-1, grid.columns)
    rows, columns = np.flatnonzero(chosen.any(axis=1)), np.flatnonzero(chosen.any(axis=0))
    box = np.s_[max(rows[0] - 2, 0) : rows[-1] + 3, max(columns[0] - 2, 0) : columns[-1] + 3]
    fall, a, b = (values.reshape(chosen.shape)[box].ravel() for values in (fall, grid.a, grid.b))

    has_data = fall < NO_DATA
    squared = fall * fall
    area = squared * has_data
    for stride, position in ((1, a), (chosen[box].shape[1], b)):
        rise = squared[stride:] - squared[:-stride]
        rise *= has_data[stride:] & has_data[:-stride]
        extra = rise * (position[:-stride] * (0.5 / grid.step_m) + 0.25)
        # A sample's own slope is the gentler of its two links, and none on a ridge or beside a jump.
        before, after = extra[:-stride], extra[stride:]
        own = np.zeros_like(area)
        np.maximum(
            np.minimum(before, after), np.minimum(np.maximum(before, after), 0), out=own[stride:-stride]
        )
        area += own
        extra -= 0.5 * (own[:-stride] + own[stride:])
        # Behind a rounded shoulder the plant goes on, so up to half of what is hidden is as high as it.
        shoulder, hidden, next_is_lower = (1.5 * own).clip(0, 0.5), extra.clip(0, _MOST_HIDDEN), rise > 0
        to_next = (extra - hidden * shoulder[:-stride]) * next_is_lower
        to_next += hidden * shoulder[stride:] * ~next_is_lower
        area[stride:] += to_next
        area[:-stride] += extra - to_next
    return area[chosen[box].ravel()]


def hole_weights(grid: Grid, nodes: NDArray[np.intp], holes: NDArray[np.intp]) -> Floats:
    """How much more each of the nodes must count, so that a hole goes to the samples around it."""
    patch, patches = grid.patch.take(nodes), int(grid.patch[-1]) + 1
    lost = np.bincount(grid.patch.take(holes), minlength=patches)
    kept = np.maximum(np.bincount(patch, minlength=patches), 1)
    return np.minimum(1 + lost / kept, _MOST_WEIGHT).astype(np.float32).take(patch)


def deciles_m(heights_m: Floats, area: Floats, *, noise_m: float) -> NDArray[np.float64]:
    """P10 to P90 and P99. `noise_m` is the deviation of one height, which widens their spread."""
    lowest = float(heights_m.min())
    bins = ((heights_m - lowest) / _BIN_M).astype(np.intp)
    below = np.maximum.accumulate(np.bincount(bins + 1, area).cumsum())  # single areas can be negative
    under, deciles, over = lowest + _BIN_M * np.interp(_ASKED * below[-1], below, np.arange(below.size))
    # Around each decile the heights look like a normal of some deviation: take the noise's variance off it.
    spread = (over - under) / (2 * _SPAN)
    narrowed = deciles - _SCORES * (spread - np.sqrt(np.maximum(spread**2 - noise_m**2, 0)))
    median = narrowed[4]
    narrowed[:4] = np.minimum(np.sort(narrowed[:4]), median)
    narrowed[5:] = np.maximum(np.sort(narrowed[5:]), median)
    return np.asarray(narrowed, dtype=np.float64)
