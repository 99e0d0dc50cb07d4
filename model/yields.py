"""What the harvests say of mass: how it rises with height, age and light, and how varieties differ."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from model.forecast import Floats, Ints, cut_mass_g
from model.timeline import Timeline, group_mean, group_median, median

_PRIOR_SPREAD = 0.2  # of the logarithm of mass, between trays and between varieties alike
_NEARLY_RIPE = 0.8  # of the age at harvest
_LEAST_SHARE = 0.05  # of the height, above the blade
_PRIOR_EXPONENTS: Floats = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Yields:
    """Arrays have a value for each of `varieties`, and a last one for any other."""

    varieties: list[str]
    cut_height_cm: Floats  # NaN where no harvest had one recorded
    harvest_age: Floats
    weighed: Floats  # how many harvests
    mean_mass_g: Floats  # for when mass cannot follow height
    log_standing_g: Floats  # at `height_cm`, `harvest_age` and `dli`; NaN where mass cannot follow height
    height_cm: float
    dli: float
    exponents: Floats  # standing mass goes as these powers of height, age and light
    tray_spread: float
    variety_spread: float

    @property
    def follows_height(self) -> NDArray[np.bool_]:
        return np.isfinite(self.log_standing_g)

    def cut_heights(self, timeline: Timeline) -> Floats:
        given, usual = timeline.cut_height_cm, np.nan_to_num(self.cut_height_cm)
        return np.where(np.isnan(given), usual[timeline.places_in(self.varieties)], given)

    def standing_g(self, variety: Ints, height_cm: Floats, age: Ints, dli: Floats) -> Floats:
        """The mass at a cut height of 0."""
        ratios = _log_ratios(height_cm / self.height_cm, age, self.harvest_age[variety], dli / self.dli)
        effect = sum(exponent * ratio for exponent, ratio in zip(self.exponents, ratios, strict=True))
        mass: Floats = np.exp(self.log_standing_g[variety] + effect).astype(np.float32)
        return mass

    def usual_mass_g(self, variety: Ints, age: Ints) -> Floats:
        """With no heights to go by: the variety's usual harvest, reached a little before its usual age."""
        ripeness = np.clip(age / np.maximum(_NEARLY_RIPE * self.harvest_age[variety], 1), 0, 1)
        mass: Floats = self.mean_mass_g[variety] * ripeness**2
        return mass


def learn_yields(timeline: Timeline, level_cm: Floats, *, oldest_age: int) -> Yields:
    """`level_cm` is each row's filtered height, and `oldest_age` the oldest at which crops were scanned."""
    count, harvested = len(timeline.varieties) + 1, timeline.harvested
    variety, rows = timeline.variety[harvested], timeline.last_row[harvested]
    mass = np.where(timeline.mass_g > 0, timeline.mass_g, np.nan)[harvested]

    def usual(values: Floats) -> Floats:
        medians = group_median(values, variety, count)
        return np.where(np.isnan(medians), np.float32(median(values)), medians)

    cut, age = timeline.cut_height_cm[harvested], timeline.age[rows]
    height, dli = np.maximum(level_cm[rows], 1e-3), timeline.light_so_far[rows]
    usual_cut, usual_age = usual(cut), usual(age.astype(np.float32))
    cut = np.nan_to_num(np.where(np.isnan(cut), usual_cut[variety], cut))
    share = cut_mass_g(np.ones_like(height), height, cut, 1)
    # Heights say nothing of a variety's mass if they are guessed from seedlings, or lie under the blade.
    under = group_median(np.where(mass > 0, share, np.nan), variety, count) < _LEAST_SHARE
    blind = under | (oldest_age < _NEARLY_RIPE * usual_age)
    height, share = (np.where(blind[variety], np.nan, values) for values in (height, share))
    usual_height, usual_dli = median(height, 1), max(median(dli, 1), 1)
    log_mass = np.log(mass / np.maximum(share, _LEAST_SHARE))
    ratios = np.array(_log_ratios(height / usual_height, age, usual_age[variety], dli / usual_dli))
    exponents = _exponents(ratios, log_mass, variety)
    log_standing, tray_spread, variety_spread = _shrunk_means(log_mass - exponents @ ratios, variety, count)
    log_mean, *mean_spreads = _shrunk_means(np.log(mass), variety, count)
    if np.isnan(height).all():
        tray_spread, variety_spread = mean_spreads
    return Yields(
        varieties=timeline.varieties,
        cut_height_cm=usual_cut,
        harvest_age=usual_age,
        weighed=np.bincount(variety, mass > 0, count).astype(np.float32),
        mean_mass_g=np.exp(log_mean),
        log_standing_g=np.where(blind, np.nan, log_standing),
        height_cm=usual_height,
        dli=usual_dli,
        exponents=exponents,
        tray_spread=tray_spread,
        variety_spread=variety_spread,
    )


def _log_ratios(height: Floats, age: Ints, usual_age: Floats, light: Floats) -> list[Floats]:
    """Height, age and light against the usual. Age and light count only within reason."""
    ripeness = np.clip(age / np.maximum(usual_age, 1), 0.05, 1.3)
    return [
        np.log(np.maximum(height, 1e-6)),
        np.log(ripeness),
        np.log(np.nan_to_num(light, nan=1).clip(0.3, 3)),
    ]


def _exponents(ratios: Floats, log_mass: Floats, variety: Ints) -> Floats:
    """A robust regression within varieties, drawn towards the paper's constant density."""
    known = np.isfinite(log_mass + ratios.sum(axis=0))
    columns, variety = np.vstack([ratios, log_mass])[:, known], variety[known]
    centred = np.array([values - group_mean(values, variety)[variety] for values in columns]).clip(-1, 1)
    x, y, exponents = centred[:-1], centred[-1], _PRIOR_EXPONENTS
    for _ in range(4):
        weighted = x / np.maximum(np.abs(y - exponents @ x) / _PRIOR_SPREAD, 1)
        exponents = np.linalg.solve(weighted @ x.T + 0.1 * np.eye(3), weighted @ y + 0.1 * _PRIOR_EXPONENTS)
    return np.clip(exponents, [0.4, 0, 0], [2.5, 2.5, 1]).astype(np.float32)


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
