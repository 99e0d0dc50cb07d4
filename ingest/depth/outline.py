"""The outline of an empty tray among its neighbours: where the calibrated plane ends."""

from dataclasses import dataclass
from itertools import chain, product

import numpy as np
from numpy.typing import NDArray

from ingest.depth.camera import Camera, Outline
from ingest.depth.refusal import Refusal

Array = NDArray[np.float64]

_BIN_M = 0.005
_WIDEST_RIM_M = 0.07
_SIZE_TOLERANCE = 0.08
_FILLS_VIEW = 0.55
_USE_REGION = "for a fixed camera over a raft, give a region (--region X0,Y0,X1,Y1)"


@dataclass(frozen=True)
class View:
    """Pixels, by where their rays cross the plane, measured from the point under the camera."""

    crossing_m: Array  # [2, pixels]
    height_m: Array  # smoothed; NaN without data
    tolerance_m: float
    above_m: float
    aim_m: Array  # a point on the tray

    def turned(self, turn_deg: float, points: Array) -> Array:
        cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
        return np.array([cos * points[0] + sin * points[1], cos * points[1] - sin * points[0]])


@dataclass(frozen=True)
class _Edge:
    at_m: float
    rimmed: bool
    walled: bool  # nothing beyond it comes back down to the plane


def _profile(across: Array, height_m: Array, tolerance_m: float, bin_m: float) -> tuple[Array, Array]:
    """Positions along an axis, and the share of the pixels at each that are off the plane."""
    start = across.min()
    bins = ((across - start) / bin_m).astype(np.intp)
    pixels, valid = np.bincount(bins), np.bincount(bins, np.isfinite(height_m))
    off = np.bincount(bins, np.abs(height_m) > tolerance_m) / np.maximum(valid, 1)
    off[(valid < 0.08 * pixels) & (pixels > 0.5 * np.median(pixels))] = 1  # a gap too dark to see into
    return start + bin_m * (np.arange(off.size) + 0.5), off


def _find_turn(view: View, reach_m: float, bin_m: float) -> float:
    """The turn at which the plane's edges are sharpest along both axes."""
    near = np.flatnonzero(np.hypot(*(view.crossing_m - view.aim_m[:, None])) < reach_m)
    near = np.random.default_rng(0).permutation(near)[:40_000]
    points, heights = view.crossing_m[:, near], view.height_m[near]
    valid = np.isfinite(heights)
    off = np.where(valid, np.abs(heights) > view.tolerance_m, 0.5)
    off -= off.mean()

    def sharpness(turn_deg: float) -> float:
        total = 0.0
        for across in view.turned(turn_deg, points):
            bins = ((across - across.min()) / bin_m).astype(np.intp)
            share = np.bincount(bins, off) / (np.bincount(bins) + near.size * bin_m / reach_m / 8)
            total += float(np.sum((share[2:] - share[:-2]) ** 2))
        return total

    rough = max(np.arange(-45.0, 45.0, 1.5), key=sharpness)
    return float(max(rough + np.arange(-1.5, 1.6, 0.25), key=sharpness))


def _edges(view: View, out: Array, along: Array, width_m: float, bin_m: float) -> list[_Edge]:
    """Where the plane ends along a strip of this width, going outwards from the aim."""
    strip = (np.abs(along) < width_m / 2) & (out > 0)
    out, heights = out[strip], view.height_m[strip]
    if out.size < 50:
        return []
    positions, off = _profile(out, heights, view.tolerance_m, bin_m)
    edges = []
    for n in np.flatnonzero((off[1:] > 0.6) & (off[:-1] <= 0.6)):
        at_m = positions[n] + bin_m * (1 - min(off[n] + off[n + 1], 1.5) + 0.5)
        first, beyond = (
            heights[(out > at_m) & (out < at_m + far) & ~np.isnan(heights)] for far in (0.015, 0.2)
        )
        rises = first.size > 0 and np.median(first) > 0
        later = (positions > at_m + 0.015) & (positions < at_m + 0.2)
        comes_down = np.any(off[later] < 0.4) or (beyond.size and np.mean(beyond < -view.tolerance_m) > 0.02)
        edges.append(_Edge(float(at_m), bool(rises and comes_down), bool(rises and not comes_down)))
    return edges


def _fitting_pair(opposite: list[list[_Edge]], size_m: float) -> tuple[_Edge, _Edge] | None:
    """The nearest two opposite edges that are a tray apart."""
    for pair in sorted(product(*opposite), key=lambda pair: pair[0].at_m + pair[1].at_m):
        least = size_m * (1 - _SIZE_TOLERANCE) - _WIDEST_RIM_M * sum(edge.rimmed for edge in pair)
        most = size_m * (1 + _SIZE_TOLERANCE) + 0.12 * sum(edge.walled for edge in pair)
        if least <= pair[0].at_m + pair[1].at_m <= most:
            return pair[0], pair[1]
    return None


def _narrower(pair: tuple[_Edge, _Edge], size_m: float) -> bool:
    """Walls closer than a tray's size are its rim or leaves over it. A missing tray's place is wider."""
    return pair[0].at_m + pair[1].at_m < size_m - 0.015


def find_outline(view: View, camera: Camera) -> Outline:
    size = (camera.tray_width_cm / 100, camera.tray_length_cm / 100)
    bin_m = max(_BIN_M, 1.5 * view.above_m / camera.fx)
    turn_deg = _find_turn(view, 0.5 * float(np.hypot(*size)) + 0.15, bin_m)
    aim, points = view.turned(turn_deg, view.aim_m), view.turned(turn_deg, view.crossing_m)
    points -= aim[:, None]
    sides = [
        [_edges(view, sign * points[axis], points[1 - axis], 0.5 * min(size), bin_m) for sign in (-1, 1)]
        for axis in (0, 1)
    ]

    def fit(size: tuple[float, float]) -> tuple[int, float]:
        pairs = [(_fitting_pair(sides[axis], size[axis]), size[axis]) for axis in (0, 1)]
        errors = [abs(pair[0].at_m + pair[1].at_m - side) for pair, side in pairs if pair]
        return len(errors), -sum(errors)

    size = max(size, (size[1], size[0]), key=fit)  # the tray may lie either way round
    pairs = [_fitting_pair(sides[axis], size[axis]) for axis in (0, 1)]
    rims = [
        max((side - pair[0].at_m - pair[1].at_m) / 2, 0.0)
        for pair, side in zip(pairs, size, strict=True)
        if pair and all(edge.rimmed or (edge.walled and _narrower(pair, side)) for edge in pair)
    ]
    rim_m = float(np.mean(rims)) if rims else 0.0

    centre, outer, used = list(aim), list(size), list[_Edge]()
    for axis, pair in enumerate(pairs):
        nearest = [(sign, edges[0]) for sign, edges in zip((-1, 1), sides[axis], strict=True) if edges]
        if pair:
            centre[axis] += (pair[1].at_m - pair[0].at_m) / 2
            measured_m = pair[0].at_m + pair[1].at_m + 2 * rim_m
            if abs(measured_m - size[axis]) > 0.02 and not any(edge.walled for edge in pair):
                outer[axis] = measured_m
            used += pair
            continue
        # One edge places the tray where the other is out of view, or lies against the next tray.
        close = [(sign, edge) for sign, edge in nearest if edge.at_m < 0.5 * size[axis] + 0.25]
        if len(close) == 2 and not (any(pairs) and close[0][1].at_m + close[1][1].at_m > size[axis]):
            across_cm = 100 * (close[0][1].at_m + close[1][1].at_m)
            raise Refusal(
                f"no tray of {camera.tray_width_cm:g}×{camera.tray_length_cm:g} cm under the camera: the "
                f"flat surface there is {across_cm:.0f} cm across; use an empty tray, check the tray's size "
                f"and the depth unit (depth_scale_m), or, {_USE_REGION}"
            )
        if close:
            sign, edge = min(close, key=lambda side: side[1].at_m)
            centre[axis] += sign * (edge.at_m + rim_m - size[axis] / 2)
            used.append(edge)

    edges_seen = rim_m > 0 or any(not edge.walled for edge in used)
    if not edges_seen:
        _check_is_no_floor(
            view, camera, in_a_hollow=any(edge.walled for edges in chain(*sides) for edge in edges[:1])
        )
    return Outline(
        turn_deg=turn_deg if used else 0.0,
        centre_m=(centre[0], centre[1]) if used else (view.aim_m[0], view.aim_m[1]),
        size_m=(outer[0], outer[1]),
        rim_m=rim_m,
        edges_seen=edges_seen,
    )


def _check_is_no_floor(view: View, camera: Camera, *, in_a_hollow: bool) -> None:
    """A plane without edges passes for a tray only where a camera would be hung for one of that size.

    One that is lower than its surroundings is the bench, where a tray is missing.
    """
    view_m = view.above_m * min(camera.width / camera.fx, camera.height / camera.fy)
    if in_a_hollow or max(camera.tray_width_cm, camera.tray_length_cm) / 100 < _FILLS_VIEW * view_m:
        raise Refusal(
            f"no tray under the camera: the flat surface {view.above_m:.2f} m away has no edges of its own, "
            f"so it may be the floor or the bench; put an empty tray there, or, {_USE_REGION}"
        )
