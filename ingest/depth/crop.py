"""Where the tray is in this frame, given that the robot never parks twice in the same place.

Every step in height between neighbouring samples votes for a side of the tray. The crop is the outline of
the calibrated size that the votes support best, drawn in wherever they say little.
"""

import math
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
_SEEN, _SEEN_IN_PAIR = 0.25, 0.13
_MARGIN_M, _NEAR_RIM_M = 0.002, 0.015
_LEAST_SIDE_M = 0.08
_LEANS_IN_M = 0.06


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

    def positions(self, a: Floats, b: Floats, fall: Floats | np.float32) -> tuple[Floats, Floats]:
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        x, y = a * fall - self.centre_m[0], b * fall - self.centre_m[1]
        return np.add(cos * x, sin * y), np.subtract(cos * y, sin * x)

    def holds(self, x: Floats, y: Floats, margin_m: float = 0.0) -> Flags:
        (left, near), (right, far) = self.low_m, self.high_m
        return (x > left + margin_m) & (x < right - margin_m) & (y > near + margin_m) & (y < far - margin_m)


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
    cost += 2 * abs(growth) + 3 * np.maximum(-growth - 0.02, 0) + 8 * np.maximum(growth - 0.06, 0)
    too_far = shift > 0.45 * np.array(size_m)[:, None, None]
    turn_cost = 0.5 * abs(_TURNS) + 5 * np.maximum(abs(_TURNS) - np.radians(PARKING_DEG + 1), 0)
    return _Search(
        (side * _PIECES + piece) * _BINS + bins,
        turn_cost.astype(np.float32),
        (cost + 100 * too_far).astype(np.float32),
    )


def _votes(fall: Floats, grid: Grid, outline: Outline, levels: Levels) -> Floats:
    """[side, piece, bin], flat. A clean drop all along a piece scores about 1."""
    in_rows, in_columns = (
        np.flatnonzero((np.abs(fall[stride:] - fall[:-stride]) > levels.step) & watched[:-stride])
        for stride, watched in zip((1, grid.columns), grid.edge_links, strict=True)
    )
    links, split = np.concatenate([in_rows, in_columns]), in_rows.size
    before, after = fall.take(links), fall.take(np.concatenate([in_rows + 1, in_columns + grid.columns]))
    upper, lower = np.minimum(before, after), np.maximum(before, after)
    x, y = grid.a.take(links) * upper - outline.centre_m[0], grid.b.take(links) * upper - outline.centre_m[1]
    across = np.concatenate([x[:split], y[split:]]) + upper * (grid.step_m / 2)
    along = np.concatenate([y[:split], x[split:]])
    axis, size_m, length_m = np.repeat(
        np.array([(0, 1), outline.size_m, outline.size_m[::-1]], np.float32), (split, in_columns.size), axis=1
    )

    # Any drop may be the tray's side, but a step out of the crop's own span of heights says much more.
    high_side, plane = across > 0, 1 + 1.5 * levels.step
    outwards_down, not_sunken = (after > before) == high_side, upper <= plane
    leaves_span = (lower > plane) | ((lower > levels.bottom) & (upper <= levels.bottom))
    drop = np.minimum((lower - upper) * (0.15 / levels.step), 0.5) + np.float32(0.7) * leaves_span
    to_taller = ~outwards_down & (upper < levels.top) & (lower >= levels.top) & (lower < NO_DATA)
    strength = drop * (outwards_down & not_sunken) + np.float32(0.5) * to_taller

    piece = np.floor(along * _PIECES / length_m + _PIECES / 2)
    out = np.rint((np.abs(across) - size_m / 2) / _BIN_M) + (_REACH + _SLACK)
    counted = (piece >= 0) & (piece < _PIECES) & (out > 0) & (out < _BINS - 1)
    cell = (((2 * axis + high_side) * _PIECES + piece) * _BINS + out) * counted
    strength *= upper * counted * (grid.step_m * _PIECES) / length_m
    votes = np.bincount(cell.astype(np.intp), strength, 4 * _PIECES * _BINS)
    return np.convolve(votes, (0.6, 1, 0.6), "same").astype(np.float32)


def _find_sides(votes: Floats, search: _Search) -> tuple[float, list[float | None]]:
    """The tray's turn, and how far out from its calibrated place each side is. None: it is hidden."""
    support = votes.take(search.lines, mode="clip").sum(axis=0) / _PIECES
    turn = int(np.argmax(support.max(axis=2).sum(axis=0) - search.turn_cost))
    sides = support[:, turn]
    # A rough canopy votes everywhere, so only what stands above the usual counts.
    sides = sides - np.sort(sides[:, : _REACH + 1], axis=1)[:, _REACH // 2, None]
    pairs = (sides[0::2, :, None] + sides[1::2, None, :] - search.pair_cost).reshape(2, -1).argmax(axis=1)
    best = [offset for pair in pairs.tolist() for offset in divmod(pair, _OFFSETS_M.size)]
    score = sides[range(4), best].tolist()
    seen = [score[n] > (_SEEN_IN_PAIR if score[n ^ 1] > _SEEN_IN_PAIR else _SEEN) for n in range(4)]
    return float(_TURNS[turn]), [float(_OFFSETS_M[best[n]]) if seen[n] else None for n in range(4)]


def find_crop(fall: Floats, grid: Grid, outline: Outline, levels: Levels) -> Crop:
    turn, found = _find_sides(_votes(fall, grid, outline, levels), _plan_search(outline.size_m))
    askew = 0.0
    if all(offset is None for offset in found):
        turn, askew = 0.0, math.sin(math.radians(PARKING_DEG))
    margin_m = outline.rim_m + _MARGIN_M
    reach = []
    for side, offset in enumerate(found):
        half, opposite = outline.size_m[side // 2] / 2, found[side ^ 1]
        if offset is not None and opposite is not None:
            # A crop is wider or narrower than its tray by about as much on both sides.
            shift = min((offset - opposite) / 2, offset + 0.02)
        elif offset is not None:
            shift = offset - 0.01
        elif opposite is not None:
            shift = -opposite - 0.03
        else:
            shift = -PARKING_M - askew * outline.size_m[1 - side // 2] / 2
        reach.append(half + shift - margin_m)
    return Crop(outline.centre_m, turn, *_with_room(reach))


def _with_room(reach: list[float]) -> tuple[tuple[float, float], tuple[float, float]]:
    """The low and high corners. A small tray is not drawn in to nothing."""
    x, y = (max(_LEAST_SIDE_M - reach[side] - reach[side + 1], 0) / 2 for side in (0, 2))
    return (-reach[0] - x, -reach[2] - y), (reach[1] + x, reach[3] + y)


def strays(x: Floats, y: Floats, fall: Floats, crop: Crop, levels: Levels) -> NDArray[np.intp]:
    """Samples of a neighbour that leans in: near a side, and taller than anything further inside."""
    tall = np.flatnonzero(fall < levels.top)
    x, y, fall = x.take(tall), y.take(tall), fall.take(tall)
    outside = np.stack([crop.low_m[0] - x, x - crop.high_m[0], crop.low_m[1] - y, y - crop.high_m[1]])
    beyond = outside.max(axis=0, initial=-np.inf)
    own = np.sort(fall[beyond < -_LEANS_IN_M])
    foreign = fall < (own[4] - 1.5 * levels.step if own.size > 4 else levels.top)
    leaning = ((outside == beyond) & (foreign & (beyond > 0.03))).sum(axis=1) > 30
    return tall.compress(foreign & (outside[leaning] > -_LEANS_IN_M).any(axis=0))


def on_rim(x: Floats, y: Floats, fall: Floats, crop: Crop, levels: Levels) -> NDArray[np.intp]:
    """Samples of the rim that a slight error in the crop lets in: at a side, and taller than the rest.

    Drawing the whole crop in would lose the border, which is barer than the middle.
    """
    tall = np.flatnonzero(fall < levels.top + levels.step)
    fall, inner = fall.take(tall), crop.holds(x.take(tall), y.take(tall), _NEAR_RIM_M)
    own = np.sort(fall[inner])
    return tall.compress(~inner & (fall < (own[2] if own.size > 2 else np.inf)))
