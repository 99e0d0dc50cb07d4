"""Where the tray is in this frame, given that the robot never parks twice in the same place.

Every step in height between neighbouring samples votes for a side of the tray. The crop is the outline of
the calibrated size that the votes support best, drawn in wherever they say little.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ingest.depth.camera import Outline
from ingest.depth.grid import NO_DATA, Flags, Floats, Grid

PARKING_M = 0.08
PARKING_DEG = 5.0

_BIN_M = 0.01
_REACH = 18  # bins either way: the calibration may have been parked badly too
_SLACK = 12  # further bins, for the ends of a turned side
_BINS = 2 * (_REACH + _SLACK) + 1
_PIECES = 10  # of a side
_TURNS = np.radians(np.arange(-10.0, 10.5))
_OFFSETS_M = _BIN_M * np.arange(-_REACH, _REACH + 1)
_SEEN = 0.4
_MARGIN_M = 0.012


@dataclass(frozen=True)
class Crop:
    """A rectangle, turned about the calibrated centre. Pairs are for the two axes."""

    centre_m: tuple[float, float]
    turn: float
    low_m: tuple[float, float]
    high_m: tuple[float, float]

    @property
    def area_m2(self) -> float:
        return (self.high_m[0] - self.low_m[0]) * (self.high_m[1] - self.low_m[1])

    def positions(self, a: Floats, b: Floats, fall: Floats) -> tuple[Floats, Floats]:
        cos, sin = float(np.cos(self.turn)), float(np.sin(self.turn))
        x, y = a * fall - self.centre_m[0], b * fall - self.centre_m[1]
        return cos * x + sin * y, cos * y - sin * x

    def holds(self, x: Floats, y: Floats) -> Flags:
        return (x > self.low_m[0]) & (x < self.high_m[0]) & (y > self.low_m[1]) & (y < self.high_m[1])


@dataclass(frozen=True)
class Levels:
    """In falls: the span of heights in the middle of the tray, and the least step that is not noise."""

    top: float
    bottom: float
    step: float


@dataclass(frozen=True)
class _Search:
    lines: NDArray[np.intp]  # [piece, side, turn, offset]: where each candidate side finds its votes
    turn_cost: Floats
    pair_cost: Floats  # [axis, low side's offset, high side's offset]


@lru_cache(maxsize=64)
def _plan_search(size_m: tuple[float, float]) -> _Search:
    """Sides are numbered low x, high x, low y, high y, and offsets count outwards."""
    piece, side, turn, offset = np.ix_(range(_PIECES), range(4), range(_TURNS.size), range(_OFFSETS_M.size))
    half = np.array(size_m)[side // 2] / 2
    along = ((piece + 0.5) / _PIECES - 0.5) * np.array(size_m)[1 - side // 2]
    lean = np.array([1, -1, -1, 1])[side] * np.tan(_TURNS[turn])
    out = (half + _OFFSETS_M[offset]) / np.cos(_TURNS[turn]) + lean * along - half
    bins = np.rint(out / _BIN_M + _REACH + _SLACK).clip(0, _BINS - 1).astype(np.intp)

    shift, growth = abs(_OFFSETS_M - _OFFSETS_M[:, None]) / 2, _OFFSETS_M + _OFFSETS_M[:, None]
    cost = 0.3 * shift + 5 * np.maximum(shift - PARKING_M - 0.015, 0)
    cost += 2 * abs(growth) + 8 * np.maximum(-growth - 0.02, 0) + 8 * np.maximum(growth - 0.06, 0)
    too_far = shift > 0.45 * np.array(size_m)[:, None, None]
    turn_cost = 0.5 * abs(_TURNS) + 5 * np.maximum(abs(_TURNS) - np.radians(PARKING_DEG + 1), 0)
    return _Search(
        (side * _PIECES + piece) * _BINS + bins,
        turn_cost.astype(np.float32),
        (cost + 100 * too_far).astype(np.float32),
    )


def _votes(fall: Floats, grid: Grid, outline: Outline, levels: Levels, axis: int) -> NDArray[np.float64]:
    """[side, piece, bin] for one axis, flat. A clean drop all along a piece scores about 1."""
    stride, across, along = (1, grid.a, grid.b) if axis == 0 else (grid.columns, grid.b, grid.a)
    steps = np.abs(fall[stride:] - fall[:-stride]) > levels.step
    links = np.flatnonzero(steps & grid.sees_edges[stride:] & grid.sees_edges[:-stride])
    before, after = fall.take(links), fall.take(links + stride)
    upper, lower = np.minimum(before, after), np.maximum(before, after)
    x = (across.take(links) + grid.step_m / 2) * upper - outline.centre_m[axis]
    y = along.take(links) * upper - outline.centre_m[1 - axis]

    high_side = x > 0
    drops = (after > before) == high_side
    leaves_below = (lower > levels.bottom) & (upper <= levels.bottom)
    leaves_above = (upper < levels.top) & (lower >= levels.top) & (lower < NO_DATA)
    drop = np.minimum((lower - upper) * (0.15 / levels.step), 0.5) * (upper <= levels.bottom)
    strength = np.where(drops, drop + np.float32(0.7) * leaves_below, np.float32(0.5) * leaves_above)

    length_m = outline.size_m[1 - axis]
    piece = np.floor(y * (_PIECES / length_m) + _PIECES / 2)
    out = np.rint((np.abs(x) - outline.size_m[axis] / 2) / _BIN_M) + (_REACH + _SLACK)
    counted = (piece >= 0) & (piece < _PIECES) & (out > 0) & (out < _BINS - 1)
    cell = ((piece + np.float32(_PIECES) * high_side) * _BINS + out) * counted
    strength *= upper * counted * (grid.step_m * _PIECES / length_m)
    return np.asarray(np.bincount(cell.astype(np.intp), strength, 2 * _PIECES * _BINS), dtype=np.float64)


def find_crop(fall: Floats, grid: Grid, outline: Outline, levels: Levels) -> Crop:
    search = _plan_search(outline.size_m)
    votes = np.concatenate([_votes(fall, grid, outline, levels, axis) for axis in (0, 1)])
    votes = np.convolve(votes, (0.6, 1, 0.6), "same").astype(np.float32)
    support = votes.take(search.lines, mode="clip").sum(axis=0) / _PIECES
    turn = int(np.argmax(support.max(axis=2).sum(axis=0) - search.turn_cost))
    sides = support[:, turn]
    # A rough canopy votes everywhere, so only what stands above the usual counts.
    sides = sides - np.sort(sides[:, : _REACH + 1], axis=1)[:, _REACH // 2, None]
    pairs = (sides[0::2, :, None] + sides[1::2, None, :] - search.pair_cost).reshape(2, -1).argmax(axis=1)
    best = [offset for pair in pairs.tolist() for offset in divmod(pair, _OFFSETS_M.size)]
    found = [float(_OFFSETS_M[n]) if sides[side, n] > _SEEN else None for side, n in enumerate(best)]

    turn_known = any(offset is not None for offset in found)
    reach = []
    for side, offset in enumerate(found):
        half, opposite = outline.size_m[side // 2] / 2, found[side ^ 1]
        askew = (
            0.0 if turn_known else float(np.sin(np.radians(PARKING_DEG))) * outline.size_m[1 - side // 2] / 2
        )
        if offset is not None and opposite is not None:
            # Leaves that overhang make the crop wider than its tray, about equally on both sides.
            shift = min(offset, (offset - opposite) / 2)
        elif offset is not None:
            shift = offset - 0.01
        elif opposite is not None:
            shift = -opposite - 0.02
        else:
            shift = -PARKING_M - askew
        reach.append(max(half + shift - outline.rim_m - _MARGIN_M, half / 5))
    return Crop(
        outline.centre_m, float(_TURNS[turn]) * turn_known, (-reach[0], -reach[2]), (reach[1], reach[3])
    )


def strays(x: Floats, y: Floats, fall: Floats, crop: Crop, levels: Levels) -> NDArray[np.intp]:
    """Samples of a taller neighbour that leans in: above the middle of the tray, and so is much outside."""
    tall = np.flatnonzero(fall < levels.top)
    x, y = x.take(tall), y.take(tall)
    outside = np.stack([crop.low_m[0] - x, x - crop.high_m[0], crop.low_m[1] - y, y - crop.high_m[1]])
    beyond = outside.max(axis=0, initial=-np.inf)
    leaning = ((outside == beyond) & (beyond > 0.03)).sum(axis=1) > 30
    return tall[(outside[leaning] > -0.06).any(axis=0)]
