import numpy as np
import polars as pl
import pytest

from app.planning.discards import clumping
from app.planning.supply import Supply
from model.forecast import Totals


@pytest.mark.parametrize("seed", range(8))
def test_the_safe_amount_is_met_in_nine_draws_of_ten(seed):
    rng = np.random.default_rng(seed)
    rows, draws = 5, 20_000
    trays, loss, together = rng.integers(1, 300, rows), rng.uniform(0, 0.08, rows), rng.uniform(0.001, 0.5)
    certain, mean = rng.uniform(0, 20, rows), 2.0 * trays
    sd = mean * rng.uniform(0.02, 0.2, rows)
    supply = Supply.of(certain=certain, standing=Totals(mean, sd), trays=trays, loss=loss, clumping=together)

    strength = 1 / together - 1
    lost = rng.binomial(trays, rng.beta(loss * strength, (1 - loss) * strength, (draws, rows)))
    given = certain + (1 - lost / trays) * rng.normal(mean, sd, (draws, rows))
    assert (given >= supply.amount_met(0.9)).mean(axis=0) == pytest.approx([0.9] * rows, abs=0.01)
    assert supply.chance_of(certain + mean) == pytest.approx(
        (given >= certain + mean).mean(axis=0), abs=0.015
    )
    assert supply.expected() == pytest.approx(given.mean(axis=0), rel=0.01)


@pytest.mark.parametrize("together", [0.02, 0.3, 0.8])
def test_clumping_is_recovered_from_batches_drawn_with_it(together):
    rng = np.random.default_rng(0)
    ended, strength = rng.integers(5, 60, 4000), 1 / together - 1
    discarded = rng.binomial(ended, rng.beta(0.1 * strength, 0.9 * strength, len(ended)))
    batches = {
        "variety_key": "oak",
        "transplanted_on": range(len(ended)),
        "trays": ended,
        "discarded": discarded,
    }
    assert clumping(pl.DataFrame(batches)) == pytest.approx(together, abs=0.03)
