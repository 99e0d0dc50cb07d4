"""Tells what belongs to a place from what belongs to a time.

One robot sees one place at a time, so a dim reading may be a dim place or a passing cloud. But the cloud
barely changes between two readings seconds apart, and the place is as dim on the next lap. In symbols,

    observed = design @ effects + loading * drift + noise

where the drift wanders in time (an Ornstein–Uhlenbeck process). Its precision matrix is tridiagonal, so it
can be integrated out in linear time, and conjugate gradients then find the most probable effects.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ingest.climate.arrays import Floats, Indices


@dataclass(frozen=True)
class Drift:
    """For observations in order of time: drift[i] = kept[i] × drift[i − 1] + news of variance news[i]."""

    kept: Floats
    news: Floats
    loading: Floats


@dataclass(frozen=True)
class Effects:
    """Effects are `basis @ coefficients`. Before any data, each coefficient is 0 give or take its `sd`."""

    basis: sparse.csr_array
    sd: Floats
    family: Indices  # coefficients of one family reach about equally far


def fit_effects(
    observed: Floats,
    *,
    noise: Floats,
    design: sparse.csr_array,
    drift: Drift,
    effects: Effects,
    start: Floats,
    iterations: int,
) -> tuple[Floats, Floats]:
    """The most probable coefficients, sought from `start`, and roughly how far the data settle each (0 to 1).

    `noise` is a variance.
    """
    weigh = _weigher(noise, drift)
    basis, design_t, basis_t = effects.basis, design.T, effects.basis.T
    prior = effects.sd**-2

    def curvature(coefficients: Floats) -> Floats:
        return np.asarray(basis_t @ (design_t @ weigh(design @ (basis @ coefficients))))

    # Drift can mimic a wide effect better than a narrow one. One random probe a family says by how much.
    diagonal = basis_t.power(2) @ (design_t.power(2) @ (1 / noise))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(prior))
    for family in np.unique(effects.family):
        members = effects.family == family
        probe = design @ (basis @ (signs * members))
        diagonal[members] *= _dot(probe, weigh(probe)) / max(diagonal[members].sum(), 1e-12)

    coefficients = _conjugate_gradients(
        lambda coefficients: curvature(coefficients) + prior * coefficients,
        basis_t @ (design_t @ weigh(observed)),
        diagonal=diagonal + prior,
        start=start,
        iterations=iterations,
    )
    return coefficients, diagonal / (diagonal + prior)


def _weigher(noise: Floats, drift: Drift) -> Callable[[Floats], Floats]:
    """Multiplies by the inverse covariance of drift and noise together (Woodbury's identity)."""
    weight = 1 / noise
    coupling = drift.loading * weight
    diagonal = 1 / drift.news + drift.loading * coupling
    diagonal[:-1] += (drift.kept**2 / drift.news)[1:]
    factors = lapack.dpttrf(diagonal, -(drift.kept / drift.news)[1:])[:2]
    return lambda values: weight * values - coupling * lapack.dpttrs(*factors, coupling * values)[0]


def _conjugate_gradients(
    multiply: Callable[[Floats], Floats], target: Floats, *, diagonal: Floats, start: Floats, iterations: int
) -> Floats:
    solution, residual = start, target - multiply(start)
    direction = residual / diagonal
    size = _dot(residual, direction)
    for _ in range(iterations):
        if size < 1e-3:  # in squared standard errors
            break
        image = multiply(direction)
        length = size / _dot(direction, image)
        solution, residual = solution + length * direction, residual - length * image
        scaled = residual / diagonal
        size, previous = _dot(residual, scaled), size
        direction = scaled + size / previous * direction
    return solution


def _dot(left: Floats, right: Floats) -> float:
    # Not BLAS, as SciPy's solver would use: its sums depend on how many threads it has.
    return float((left * right).sum())
