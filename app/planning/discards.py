"""How likely a growing tray is to be thrown away, and how much that goes by whole batches."""

import numpy as np
import polars as pl

from model.forecast import Floats

# A variety's own rate counts as much as the site's once it has this many endings behind it.
_ENDINGS_TO_TRUST = 200


def discard_chances(endings: pl.DataFrame, variety_key: pl.Series, age_days: Floats) -> Floats:
    """For each tray, the share discarded among the recent plantings that outlived its age."""
    ended, discarded = _outliving(endings, age_days)
    site_rate = discarded / np.maximum(ended, 1)
    chances: Floats = site_rate.copy()
    for (key,), of_variety in endings.partition_by("variety_key", as_dict=True).items():
        own = (variety_key == key).to_numpy()
        ended, discarded = _outliving(of_variety, age_days[own])
        chances[own] = (discarded + _ENDINGS_TO_TRUST * site_rate[own]) / (ended + _ENDINGS_TO_TRUST)
    return chances


def _outliving(endings: pl.DataFrame, age_days: Floats) -> Floats:
    """How many ended later than each age, and how many of those were discarded."""
    ages, *counts = endings.select("age_days", "ended", "discarded").sort("age_days").to_numpy().T
    from_here = np.pad(np.cumsum(np.array(counts, float)[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
    return from_here[:, np.searchsorted(ages, age_days, side="right")]


def clumping(endings: pl.DataFrame) -> float:
    """The correlation between the fates of two trays in a batch: 0 if each goes alone, 1 if all or none do.

    It comes from how often both of a pair were discarded, plus the doubt about the rate itself.
    """
    batches = endings.group_by("variety_key", "transplanted_on").agg(pl.sum("ended", "discarded"))
    ended, discarded = batches.select("ended", "discarded").to_numpy().T.astype(float)
    rate, pairs = discarded.sum() / max(ended.sum(), 1), (ended * (ended - 1)).sum()
    doubt = 1 / (ended.sum() + 2)
    if not pairs or rate in (0, 1):
        return float(doubt)
    both = (discarded * (discarded - 1)).sum() / pairs
    return float(np.clip((both - rate**2) / (rate * (1 - rate)), 0, 0.99 - doubt) + doubt)
