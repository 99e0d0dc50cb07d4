"""How likely a growing tray is to be thrown away, and how much that goes by whole batches."""

import numpy as np
import polars as pl

from model.forecast import Floats, Ints

# A variety's own rate at an age counts as much as the site's once this many of its trays have reached it.
_TRAYS_TO_TRUST = 200
# Or one forgotten tray, thrown out at an age that no other reached, would make a rate of 100 %.
_FEWEST_AT_RISK = 10


def discard_chances(lives: pl.DataFrame, variety_key: pl.Series, first_age: Ints, last_age: Ints) -> Floats:
    """Each tray's chance of being discarded from the one age to the other, by Kaplan and Meier's estimate.

    `lives` are from `queries.recent_lives`. The trays still growing are among them: discards end sooner than
    harvests, so the ended ones alone would overstate the rate on a site that is new or filling up.
    """
    ages = int(last_age.max(initial=0)) + 1
    at_risk, discarded = _by_age(lives, ages)
    site_rate = discarded / np.maximum(at_risk, _FEWEST_AT_RISK)
    chances = np.zeros(len(variety_key))
    for key in variety_key.unique():
        at_risk, discarded = _by_age(lives.filter(variety_key=key), ages)
        rate = (discarded + _TRAYS_TO_TRUST * site_rate) / (at_risk + _TRAYS_TO_TRUST)
        log_kept = np.pad(np.log(np.maximum(1 - rate, 1e-12)).cumsum(), (1, 0))
        own = (variety_key == key).to_numpy() & (first_age <= last_age)
        chances[own] = 1 - np.exp(log_kept[last_age[own] + 1] - log_kept[first_age[own]])
    return chances


def _by_age(lives: pl.DataFrame, ages: int) -> tuple[Floats, Floats]:
    """How many trays were seen at each age, and how many of those were discarded at it."""
    first, last, trays, discarded = (
        lives[name].to_numpy() for name in ("first_age", "last_age", "trays", "discarded")
    )

    def count(age: Ints, weights: Ints) -> Floats:
        return np.bincount(age, weights, ages)[:ages].astype(float)

    return (count(first, trays) - count(last + 1, trays)).cumsum(), count(last, discarded)


def clumping(lives: pl.DataFrame) -> float:
    """The correlation between the fates of two trays in a batch: 0 if each goes alone, 1 if all or none do.

    It comes from how often both of a pair were discarded, plus the doubt about the rate itself.
    """
    batches = lives.group_by("variety_key", "transplanted_on").agg(pl.sum("trays", "discarded"))
    trays, discarded = batches.select("trays", "discarded").to_numpy().T.astype(float)
    rate, pairs = discarded.sum() / max(trays.sum(), 1), (trays * (trays - 1)).sum()
    doubt = 1 / (trays.sum() + 2)
    if not pairs or rate in (0, 1):
        return float(doubt)
    both = (discarded * (discarded - 1)).sum() / pairs
    return float(np.clip((both - rate**2) / (rate * (1 - rate)), 0, 0.99 - doubt) + doubt)
