"""Deciles of height over the tray's area, as if seen from straight above and without noise."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ingest.depth.grid import Floats

SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)

_BIN_M = 0.0005
_QUIET_M = 0.0075  # in more noise than this, a young crop reaches below the plane as bare tray does
_SCORES = np.array([NormalDist().inv_cdf(share) for share in SHARES])
_SPAN = 0.3  # in normal scores, either side of a decile
_ASKED = np.array([[NormalDist().cdf(score + span) for score in _SCORES] for span in (-_SPAN, 0, _SPAN)])


def deciles_m(heights_m: Floats, area: Floats, *, noise_m: float) -> NDArray[np.float64]:
    """P10 to P90 and P99. `noise_m` is the deviation of one height, which widens their spread."""
    lowest = math.floor(float(heights_m.min()) / _BIN_M) - 1
    bins = (heights_m * np.float32(1 / _BIN_M) + np.float32(1 - lowest)).astype(np.intp)
    below = np.bincount(bins, area).cumsum()  # the area under (lowest + index) bins
    if lowest < -1 and noise_m < _QUIET_M:
        below, lowest = _without_noise_on_bare_tray(below, -lowest, noise_m), -1
    below = np.maximum.accumulate(below)  # single areas can be negative
    under, deciles, over = _BIN_M * (lowest + np.interp(_ASKED * area.sum(), below, np.arange(below.size)))
    # Around each decile the heights look like a normal of some deviation: take the noise's variance off it.
    spread = (over - under) / (2 * _SPAN)
    # Few samples lie around P99, so its spread can exceed the noise by chance: allow one standard error.
    noise = noise_m * (1 + 1 / np.sqrt(heights_m.size * (_ASKED[2] - _ASKED[0])))
    narrowed = deciles - _SCORES * (spread - np.sqrt(np.maximum(spread**2 - noise**2, 0)))
    median = narrowed[4]
    narrowed[:4] = np.minimum(np.sort(narrowed[:4]), median)
    narrowed[5:] = np.maximum(np.sort(narrowed[5:]), median)
    return np.asarray(narrowed, dtype=np.float64)


def _without_noise_on_bare_tray(
    below: NDArray[np.float64], plane: int, noise_m: float
) -> NDArray[np.float64]:
    """The areas under each height from one bin below the plane, which is at index `plane`.

    Nothing grows below the plane. So what lies there is noise on bare tray, and as much again lies as far
    above it, where it would pass for plants.
    """
    reach = min(plane, math.ceil(3.5 * noise_m / _BIN_M))
    above = np.concatenate([[0], below[plane:], np.full(reach + 1, below[-1])])
    above[1 : reach + 2] += below[plane - reach : plane + 1][::-1] - below[plane - reach]
    return above.clip(None, float(below[-1]))
