from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


def means(group: Indices, values: Floats, groups: int = 0) -> Floats:
    """The mean of each group's values, or NaN where it has none."""
    total, size = np.bincount(group, values, groups), np.bincount(group, minlength=groups)
    return np.asarray(np.divide(total, size, out=np.full(len(size), np.nan), where=size > 0))


def changes(*columns: NDArray[Any]) -> Flags:
    """Marks the first row, and each row that differs from the one before it."""
    changed = np.zeros(len(columns[0]), dtype=bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed
