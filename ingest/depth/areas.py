"""How much of the tray each sample stands for, and the heights of what the plants hide from the camera."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ingest.depth.grid import NO_DATA, Flags, Floats, Grid

_Number = TypeVar("_Number", np.uint8, np.float32)

_HOLE_REACHES = (2, 5)  # in nodes: a hole goes to the smaller square around it that has samples enough
_LEAST_NEAR = 0.15
_LEAST_SHADOW = 0.5  # cells
_ALONG_SHADOW = np.array([[1], [3], [5]], np.float32) / 6
_ROUNDED = 0.2  # of a ray's steepness: a top that falls away by less ends in an edge, not a shoulder


def areas(fall: Floats, grid: Grid, on_tray: Flags) -> tuple[Floats, Floats]:
    """For each sample on the tray, in grid cells: the area that it shows, and the shadow that ends at it.

    Counting pixels would favour tall leaves, which are nearer, and the sides of plants that face the
    camera. The area is fall² plus a term for the slope away from the camera, which is nothing on a wall.
    At a jump, the ground hidden behind a leaf (or seen beneath it: negative) goes to the lower sample.
    """
    chosen = on_tray.reshape(-1, grid.columns)
    rows, columns = np.flatnonzero(chosen.any(axis=1)), np.flatnonzero(chosen.any(axis=0))
    box = np.s_[max(rows[0] - 2, 0) : rows[-1] + 3, max(columns[0] - 2, 0) : columns[-1] + 3]
    fall, a, b = (values.reshape(chosen.shape)[box].ravel() for values in (fall, grid.a, grid.b))

    has_data = fall < NO_DATA
    squared = fall * fall
    shown, shadow = squared.copy(), np.zeros_like(squared)
    for stride, position in ((1, a), (chosen[box].shape[1], b)):
        rise = squared[stride:] - squared[:-stride]
        rise *= has_data[stride:] & has_data[:-stride]
        extra = rise * (position[:-stride] * (0.5 / grid.step_m) + 0.25)
        # A sample's own slope is the gentler of its two links, and none on a ridge or beside a jump.
        before, after = extra[:-stride], extra[stride:]
        own = np.zeros_like(shown)
        np.maximum(
            np.minimum(before, after), np.minimum(np.maximum(before, after), 0), out=own[stride:-stride]
        )
        shown += own
        extra -= 0.5 * (own[:-stride] + own[stride:])
        to_next = extra * (rise > 0)
        shadow[stride:] += to_next
        shadow[:-stride] += extra - to_next
    inside = chosen[box].ravel()
    return shown[inside], shadow[inside]


def with_shadows(
    fall: Floats, grid: Grid, nodes: NDArray[np.intp], shown: Floats, shadow: Floats
) -> tuple[Floats, Floats]:
    """The falls and areas of the nodes, and after them of points along each long shadow."""
    ends = np.flatnonzero(shadow > _LEAST_SHADOW)
    area = shown + shadow
    area[ends] = shown.take(ends)
    hidden = _hidden_falls(fall, grid, nodes.take(ends))
    return (
        np.concatenate([fall.take(nodes), *hidden]),
        np.concatenate([area, *[shadow.take(ends) / len(hidden)] * len(hidden)]),
    )


def _hidden_falls(fall: Floats, grid: Grid, nodes: NDArray[np.intp]) -> Floats:
    """[points along a shadow, shadows], for the shadows that end at these nodes.

    Behind a rounded top the plant goes on: along the parabola that keeps the last slope seen and just
    stays under the next ray, down to the level at which the shadow ends.
    """
    a, b = grid.a.take(nodes), grid.b.take(nodes)
    out = np.hypot(a, b) + 1e-3
    right, down = np.rint(1.3 * a / out), np.rint(1.3 * b / out)  # the nearest of eight ways outwards
    stride = (right + down * grid.columns).astype(np.intp)
    end, top, before, earlier = fall.take(nodes - np.arange(4)[:, None] * stride, mode="clip")
    top = np.minimum(top, end)
    # Lengths are scaled so that the rays fall by 1 in 1, and lie `spacing` apart.
    spacing = top * np.maximum(right * a + down * b, 1e-3) * grid.step_m / (out * out)
    drops = np.array([top - before, before - earlier])
    runs = np.maximum(drops + spacing, 0.3 * spacing)
    last, previous = drops / runs * (np.array([before, earlier]) < NO_DATA)
    # The slope at the top itself, if it goes on steepening as it did.
    slope = (last + np.maximum(last - previous, 0) * runs[0] / (runs[0] + runs[1])).clip(0, 1)
    bend = (1 - slope) ** 2 / (2 * spacing) * np.maximum(_ROUNDED / (slope + 1e-3), 1) ** 2
    along = spacing / 2 + _ALONG_SHADOW * (end - top)
    return np.asarray(np.minimum(top + along * (slope + bend * along), end), dtype=np.float32)


def hole_weights(grid: Grid, nodes: NDArray[np.intp], holes: NDArray[np.intp]) -> Floats:
    """How much more each of the nodes must count, so that a hole goes to the samples around it."""
    kept, weights = np.zeros(grid.a.size, np.uint8), np.ones(nodes.size, np.float32)
    kept[nodes] = 1
    for reach in _HOLE_REACHES:
        near = _square_sums(kept, grid.columns, reach).take(holes)
        served = near > _LEAST_NEAR * (2 * reach + 1) ** 2
        lost = np.zeros(grid.a.size, np.float32)
        lost[holes] = served / np.maximum(near, 1)
        weights += _square_sums(lost, grid.columns, reach).take(nodes)
        holes = holes[~served]
        if not holes.size:
            break
    return weights


def _square_sums(values: NDArray[_Number], columns: int, reach: int) -> NDArray[_Number]:
    """For each node, the sum over those up to `reach` away along both axes."""
    for stride in (1, columns):
        sums = values.copy()
        for shift in range(stride, stride * reach + 1, stride):
            sums[shift:] += values[:-shift]
            sums[:-shift] += values[shift:]
        values = sums
    return values
