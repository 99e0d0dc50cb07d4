"""Several depth frames of one still scene, made into one with less noise and fewer holes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from traycast_robot.errors import RobotError

Depth = NDArray[np.uint16]

_NO_DATA = 65535


def combine(frames: Sequence[Depth]) -> Depth:
    """Each pixel's median over the frames that have data there, and 0 where none has.

    The result is always a depth that was seen: where a leaf's edge flickers, the mean of the two middle
    values would hang in the air between leaf and tray. Neighbouring pixels take the nearer and the farther
    of the two in turn, so that an even count leans neither way.
    """
    if not frames:
        raise RobotError("there are no depth frames to combine; capture at least one")
    if len({frame.shape for frame in frames}) > 1:
        raise RobotError("the depth frames differ in size; combine frames of one stream only")
    stack = np.stack(frames, axis=-1)
    stack[stack == 0] = _NO_DATA
    stack.sort(axis=-1)
    seen = np.count_nonzero(stack != _NO_DATA, axis=-1)
    rows, columns = np.indices(seen.shape, sparse=True)
    middle = np.maximum(seen - (rows + columns) % 2, 0) // 2
    depth: Depth = np.take_along_axis(stack, middle[..., None], axis=-1)[..., 0]
    depth[seen == 0] = 0
    return depth
