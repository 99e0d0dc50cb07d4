"""What the harvests so far say of mass: how it rises with height, and how each variety differs."""

from dataclasses import dataclass

import numpy as np

from model.forecast import Floats, Ints, cut_mass_g
from model.timeline import Timeline, group_mean, group_median, median

_PRIOR_SPREAD = 0.2  # of the logarithm of mass, between trays and between varieties alike


@dataclass(frozen=True)
class Yields:
    """Arrays have a value for each of `varieties`, and a last one for any other."""

    varieties: list[str]
    cut_height_cm: Floats
    harvest_age: Floats
    weighed: Floats  # how many harvests
    mean_mass_g: Floats  # for a site that scans nothing
    log_standing_g: Floats  # at `height_cm`
    height_cm: float
    exponent: float  # standing mass goes as this power of height
    tray_spread: float
    variety_spread: float

    def index(self, timeline: Timeline) -> Ints:
        """Each planting's place in the arrays."""
        places = {name: place for place, name in enumerate(self.varieties)}
        return np.array([places.get(name, len(places)) for name in timeline.varieties], int)[timeline.variety]

    def cut_heights(self, timeline: Timeline) -> Floats:
        given = timeline.cut_height_cm
        return np.where(np.isnan(given), self.cut_height_cm[self.index(timeline)], given)

    def standing_g(self, variety: Ints, height_cm: Floats) -> Floats:
        mass: Floats = np.exp(self.log_standing_g[variety]) * (height_cm / self.height_cm) ** self.exponent
        return mass


def learn_yields(timeline: Timeline, level_cm: Floats) -> Yields:
    """`level_cm` is each row's filtered height."""
    count, harvested = len(timeline.varieties) + 1, timeline.harvested
    variety, mass = timeline.variety[harvested], timeline.mass_g[harvested]

    def usual(values: Floats, default: float) -> Floats:
        medians = group_median(values, variety, count)
        return np.where(np.isnan(medians), np.float32(median(values, default)), medians)

    cut = timeline.cut_height_cm[harvested]
    usual_cut = usual(cut, 0)
    height = np.maximum(level_cm[timeline.last_row[harvested]], 1e-3)
    share = cut_mass_g(np.ones_like(height), height, np.where(np.isnan(cut), usual_cut[variety], cut), 1)
    usual_height = median(height, 1)
    log_height = np.log(height / usual_height)
    log_mass = np.log(np.where(mass > 0, mass, np.nan) / np.maximum(share, 0.05))
    exponent = _exponent(log_height, log_mass, variety)
    log_standing, tray_spread, variety_spread = _shrunk_means(
        log_mass - exponent * log_height, variety, count
    )
    log_mean, _, _ = _shrunk_means(np.log(np.where(mass > 0, mass, np.nan)), variety, count)
    return Yields(
        varieties=timeline.varieties,
        cut_height_cm=usual_cut,
        harvest_age=usual((timeline.length[harvested] - 1).astype(np.float32), np.nan),
        weighed=np.bincount(variety, mass > 0, count).astype(np.float32),
        mean_mass_g=np.exp(log_mean),
        log_standing_g=log_standing,
        height_cm=usual_height,
        exponent=exponent,
        tray_spread=tray_spread,
        variety_spread=variety_spread,
    )


def _exponent(log_height: Floats, log_mass: Floats, variety: Ints) -> float:
    """The slope within varieties, drawn towards the paper's constant density."""
    known = np.isfinite(log_mass + log_height)
    x, y = (
        values[known] - group_mean(values[known], variety[known])[variety[known]]
        for values in (log_height, log_mass)
    )
    x, y = np.clip(x, -0.5, 0.5), np.clip(y, -1, 1)
    return float(np.clip((x @ y + 0.1) / (x @ x + 0.1), 0.5, 2.5))


def _shrunk_means(values: Floats, variety: Ints, count: int) -> tuple[Floats, float, float]:
    """Each variety's centre, drawn to the site's as far as its few harvests call for, and both spreads."""
    centres = group_median(values, variety, count)
    harvests = np.bincount(variety, np.isfinite(values), count)
    seen, site = harvests > 0, median(values)
    freedom = harvests.sum() - seen.sum()
    within = np.nansum(np.clip(values - centres[variety], -0.7, 0.7) ** 2)
    tray_var = (within + 2 * _PRIOR_SPREAD**2) / (freedom + 2)
    between = np.sum((centres[seen] - site) ** 2 - tray_var / harvests[seen])
    variety_var = (max(between, 0) + _PRIOR_SPREAD**2) / max(seen.sum(), 1)
    trust = harvests * variety_var / (harvests * variety_var + tray_var)
    means = site + trust * np.nan_to_num(centres - site)
    return means.astype(np.float32), float(np.sqrt(tray_var)), float(np.sqrt(variety_var))
