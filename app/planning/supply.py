"""What a day's trays may really give: a normal forecast error, on however many escape being discarded."""

from dataclasses import dataclass
from math import lgamma
from statistics import NormalDist
from typing import Self

import numpy as np

from model.forecast import Floats, Ints, Totals

_Z = np.linspace(-6, 6, 1201)
_NORMAL_CDF = np.array([NormalDist().cdf(z) for z in _Z])
_log_gamma = np.vectorize(lgamma, otypes=[float])


@dataclass(frozen=True)
class Supply:
    """For each row of the plan, a mixture of normals: one outcome for each number of trays lost."""

    row: Ints
    chance: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, *, certain: Floats, standing: Totals, trays: Ints, loss: Floats, clumping: float) -> Self:
        """Each of a row's `trays` is lost with the chance `loss`, and the number lost is beta-binomial."""
        outcomes = trays + 1
        row = np.repeat(np.arange(len(trays)), outcomes)
        lost = np.arange(len(row)) - (np.cumsum(outcomes) - outcomes)[row]
        kept = trays[row] - lost
        rate, strength = np.clip(loss, 1e-12, 1 - 1e-12)[row], 1 / clumping - 1
        log_odds = (
            _log_gamma(lost + rate * strength)
            + _log_gamma(kept + (1 - rate) * strength)
            - _log_gamma(lost + 1)
            - _log_gamma(kept + 1)
        )
        peak = np.full(len(trays), -np.inf)
        np.maximum.at(peak, row, log_odds)
        odds = np.exp(log_odds - peak[row])
        share = kept / np.maximum(trays, 1)[row]
        return cls(
            row,
            odds / np.bincount(row, odds)[row],
            certain[row] + share * standing.mean[row],
            np.maximum(share * standing.sd[row], 1e-9),
        )

    def expected(self) -> Floats:
        return self._by_row(self.mean)

    def chance_of(self, amount: Floats) -> Floats:
        """The chance that each row gives at least its amount."""
        # The allowance lets an order for exactly what was weighed count as filled.
        z = (self.mean - amount[self.row] + 1e-6) / self.sd
        return np.where(amount > 0, self._by_row(np.interp(z, _Z, _NORMAL_CDF)), 1)

    def amount_met(self, chance: float) -> Floats:
        """The most that each row gives with this chance."""
        high = self._by_row(self.mean + 6 * self.sd) / (1 - chance)
        low = np.zeros_like(high)
        for _ in range(40):
            middle = (low + high) / 2
            met = self.chance_of(middle) >= chance
            low, high = np.where(met, middle, low), np.where(met, high, middle)
        return low

    def _by_row(self, values: Floats) -> Floats:
        return np.bincount(self.row, self.chance * values).astype(float)
