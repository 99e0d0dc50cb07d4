"""The widths of the 80 % intervals, set by errors on days later than any that the model had learnt from."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from model.forecast import LEADS, Z_80, Floats

CHECKED_LEADS = np.array([1, 2, 3, 5, 7, 10, 14, 21])
_PRIOR_TRAYS = 10
_PRIOR_DAYS = 3


def _everywhere(value: float) -> Floats:
    return np.full(len(LEADS), value, np.float32)


@dataclass(frozen=True)
class Widths:
    """At each of LEADS: the factors from doubts to half-widths, and the shares of `Curves.build`."""

    height: Floats = field(default_factory=lambda: _everywhere(1.8))
    mass: Floats = field(default_factory=lambda: _everywhere(1.5))
    site_share: Floats = field(default_factory=lambda: _everywhere(0.25))
    variety_share: Floats = field(default_factory=lambda: _everywhere(0.15))


UNIT = Widths(_everywhere(1), _everywhere(1))


def calibrate(errors: pl.DataFrame, earlier: Widths | None) -> Widths:
    """`errors` holds forecasts made with UNIT widths against what happened, as `checks.check` gives them.

    A few weeks hold few spells of weather, so the `earlier` model's widths count as three weeks more.
    """
    prior = earlier or Widths()
    at_leads = [_at_lead(errors.filter(pl.col("lead") == lead), prior, int(lead)) for lead in CHECKED_LEADS]
    found = [
        np.interp(LEADS, CHECKED_LEADS, values).astype(np.float32) for values in zip(*at_leads, strict=True)
    ]
    if earlier:
        days = [errors.filter(pl.col("lead") == lead)["day"].n_unique() for lead in CHECKED_LEADS]
        weight = np.interp(LEADS, CHECKED_LEADS, [count / (count + 21) for count in days]).astype(np.float32)
        found = [old + weight * (new - old) for new, old in zip(found, vars(earlier).values(), strict=True)]
    return Widths(*found)


def _at_lead(errors: pl.DataFrame, prior: Widths, lead: int) -> tuple[float, float, float, float]:
    height, mass, site, variety = (float(np.interp(lead, LEADS, values)) for values in vars(prior).values())
    scanned = errors.drop_nulls("height_z")
    at_harvest = scanned.filter("harvest")
    height = _factor((at_harvest if len(at_harvest) >= 200 else scanned)["height_z"], height)
    weighed = errors.drop_nulls("mass_z")
    mass = _factor(weighed["mass_z"], mass)
    sd = pl.col("mass_g") * (pl.col("mass_width") * mass).sinh() / Z_80
    lots = weighed.group_by("day", "variety", maintain_order=True).agg(
        pl.col("mass_error_g").sum(), together=sd.sum(), apart=(sd**2).sum()
    )
    lot = _shared(lots["mass_error_g"], lots["apart"], lots["together"] ** 2, site + variety)
    within = pl.col("apart") + lot * (pl.col("together") ** 2 - pl.col("apart"))
    days = lots.group_by("day", maintain_order=True).agg(
        pl.col("mass_error_g").sum(),
        apart=within.sum(),
        together=within.sum() + pl.col("together").sum() ** 2 - (pl.col("together") ** 2).sum(),
    )
    site = _shared(days["mass_error_g"], days["apart"], days["together"], site)
    return height, mass, site, max(lot - site, 0)


def _factor(scores: pl.Series, prior: float) -> float:
    if scores.is_empty():
        return prior
    count = len(scores)
    measured = np.quantile(scores.abs().to_numpy(), min(0.8 * (count + 1) / count, 1))
    return float((count * measured + _PRIOR_TRAYS * prior) / (count + _PRIOR_TRAYS))


def _shared(error: pl.Series, apart: pl.Series, together: pl.Series, prior: float) -> float:
    """The share of variance in common at which sums' errors are as large as their deviations say.

    `apart` and `together` are each sum's variance at a share of 0 and of 1.
    """
    telling = together > 1.2 * apart
    errors, low, high = (values.filter(telling).to_numpy() for values in (error, apart, together))
    if not len(errors):
        return prior
    shares = np.linspace(0, 1, 101) ** 2
    sizes = (np.abs(errors) / np.sqrt(low + shares[:, None] * (high - low))).mean(axis=1)
    measured = shares[np.abs(sizes - np.sqrt(2 / np.pi)).argmin()]
    return float((len(errors) * measured + _PRIOR_DAYS * prior) / (len(errors) + _PRIOR_DAYS))
