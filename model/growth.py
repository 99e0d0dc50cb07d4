"""The paper's growth curve, and its direct fit to one planting (HINTS, sections 3.2 and 3.4)."""

from typing import NamedTuple

import numpy as np

from model.forecast import Floats, Ints, cut_mass_g
from model.timeline import Timeline

# Half days while a lag is likely, and coarser after. The fit is refined between them.
_LAGS = np.concatenate([np.arange(0, 30, 0.5), np.arange(30, 120, 2)]).astype(float)


class DirectFit(NamedTuple):
    """One value a planting: NaN where it has under two scans or, for density, no weighed harvest."""

    lag_days: Floats
    rate_cm_per_day: Floats
    density_g_per_cm: Floats


def height_cm(age_days: Floats | Ints, lag_days: Floats, rate_cm_per_day: Floats | float) -> Floats:
    """Canopy height: flat while the seedling establishes, then linear (HINTS, eq. 1)."""
    height: Floats = rate_cm_per_day * np.logaddexp(0, age_days - lag_days)
    return height


def fit_curve(planting: Ints, age: Ints, heights_cm: Floats, count: int) -> tuple[Floats, Floats]:
    """Least-squares lag and rate, neither negative, for each of `count` plantings. Ages may not repeat."""
    known = np.isfinite(heights_cm)
    planting, age = planting[known], age[known]
    ages = np.arange(age.max(initial=0) + 1)
    heights, seen = np.zeros((2, count, len(ages)), np.float32)
    heights[planting, age], seen[planting, age] = heights_cm[known], 1
    # For a given lag the best rate is linear, so only the lag is searched.
    latest = np.maximum((seen * ages).max(axis=1), _LAGS[2])
    lags = _LAGS[: np.searchsorted(_LAGS, len(ages)) + 3]
    shapes = height_cm(ages[:, None], lags, 1.0)
    explained = np.maximum(heights @ shapes, 0) ** 2 / (seen @ shapes**2 + 1e-3)
    best = np.clip((explained * (lags <= latest[:, None])).argmax(axis=1), 1, len(lags) - 2)
    before, peak, after = (explained[np.arange(count), best + step] for step in (-1, 0, 1))
    vertex = np.clip((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9), -1, 1)
    lag = np.interp(best + vertex, np.arange(len(lags)), lags)
    shape = height_cm(age, lag[planting], 1.0)
    rate = np.bincount(planting, shape * heights_cm[known], count) / (
        np.bincount(planting, shape**2, count) + 1e-3
    )
    enough = seen.sum(axis=1) >= 2
    return np.where(enough, lag, np.nan), np.where(enough, np.maximum(rate, 0), np.nan)


def fit_directly(timeline: Timeline) -> DirectFit:
    """Each planting's own lag, rate and density (HINTS, eq. 5)."""
    lag, rate = fit_curve(timeline.planting, timeline.age, timeline.height_cm, len(timeline.length))
    final = height_cm(timeline.length - 1, np.nan_to_num(lag), rate)
    leaf_cm = cut_mass_g(final, final, np.nan_to_num(timeline.cut_height_cm), 1)
    return DirectFit(lag, rate, timeline.mass_g / np.where(leaf_cm > 1e-3, leaf_cm, np.nan))
