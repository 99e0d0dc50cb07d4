"""The sun map and the lamp map of one zone, learned together from its recent visits.

    PAR = clear sky × clearness(time) × sun map(place) + lamp level(time) × output × lamp map(place)

The logs of the maps are surfaces, and the log of clearness is drift. Each round linearises the model about
the last, and judges anew from what is left over how restless the sky was, so that calm hours count most.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d

from ingest.climate.arrays import Flags, Floats, Indices, changes, means
from ingest.climate.drift import Drift, Effects, fit_effects
from ingest.climate.lamps import output_from_switches
from ingest.climate.surface import Knots, knots_near
from ingest.climate.visits import LIT_UMOL, Visits

ROUNDS = (8, 12, 20)  # iterations of the solver in each
DRIFT_SECONDS = 3600
BLOCK_SECONDS = 180
RESTLESS_BLOCKS = 15
CLEARNESS_SECONDS = 600
# Standard deviations of logs.
CALM_SKY_SD = 0.08
STEADY_LAMP_SD = 0.01
SPELL_SD = {"day": 2.0, "reported": 0.02, "guessed": 0.1}
NOISE_SD = (0.02, 0.1)
GUESSED_LAMP_SD = 0.25
ROUGHNESS = (0.2, 2.5)
HABIT = 3  # the expected roughness counts for this many coefficients


@dataclass(frozen=True)
class Maps:
    """Light at each place, relative to the floor's mean."""

    knots: Knots
    coefficients: Floats  # [knot, (sun, lamp)]
    floor_mean: Floats
    has_positions: bool
    lamp_umol: float  # at the full reported level, on the floor's mean; NaN if unknown

    def at_visits(self, visits: Visits) -> Floats:
        """[visit, (sun, lamp)]."""
        place, x_m, y_m = _places(visits)
        return self._at(x_m, y_m)[place]

    def at_trays(self, x_m: Floats, y_m: Floats) -> Floats:
        shares = np.ones((len(x_m), 2))
        placed = ~np.isnan(x_m) & self.has_positions
        shares[placed] = self._at(x_m[placed], y_m[placed])
        return shares

    def _at(self, x_m: Floats, y_m: Floats) -> Floats:
        return np.asarray(np.exp(self.knots.basis(x_m, y_m) @ self.coefficients) / self.floor_mean)


def learn_maps(visits: Visits, day: Indices) -> Maps:
    """From at least one visit. `day` tells the visits of different days apart."""
    place, x_m, y_m = _places(visits)
    knots = knots_near(x_m, y_m)
    basis = knots.basis(x_m, y_m)
    coefficients = _fit(visits, day, place, knots, basis) if len(x_m) > 1 else np.zeros((len(knots.keys), 2))
    shares = np.exp(basis @ coefficients)
    has_positions = not np.isnan(x_m).all()
    floor_mean = shares[np.isnan(x_m) != has_positions].mean(axis=0)
    lamp_umol = _lamp_output(visits, shares[place, 1] / floor_mean[1], visits.reported)
    return Maps(knots, coefficients, floor_mean, has_positions, lamp_umol)


def _places(visits: Visits) -> tuple[Indices, Floats, Floats]:
    """Each visit's place, and each place's mean position."""
    distinct, place = np.unique(visits.places(), return_inverse=True)
    return place, means(place, visits.x_m, len(distinct)), means(place, visits.y_m, len(distinct))


def _lamp_output(visits: Visits, share: Floats, among: Flags) -> float:
    """µmol/m²/s for each unit of lamp level."""
    shining = among & (visits.clear_umol == 0) & (visits.lamp_level > 0) & (visits.par_umol >= LIT_UMOL)
    if not shining.any():
        return output_from_switches(visits[among])
    level = visits.lamp_level[shining]
    outputs = visits.par_umol[shining] / (level * share[shining])
    return float(np.quantile(outputs, 0.5, weights=level, method="inverted_cdf"))


def _fit(visits: Visits, day: Indices, place: Indices, knots: Knots, basis: sparse.csr_array) -> Floats:
    dark = visits.clear_umol == 0
    # A spell is one day's daylight, or a stretch of its dark. Each has a mean drift of its own.
    new_spell = changes(day, dark)
    spell = np.cumsum(new_spell) - 1
    night_sd = np.where(visits.reported, SPELL_SD["reported"], SPELL_SD["guessed"])
    spell_sd = np.where(dark, night_sd, SPELL_SD["day"])[new_spell]
    places, count = basis.shape
    effects = Effects(
        basis=sparse.block_diag([basis, basis, sparse.eye_array(len(spell_sd))], format="csr"),
        sd=np.concatenate([knots.sd, knots.sd, spell_sd]),
        family=np.concatenate([2 * knots.grid, 2 * knots.grid + 1, np.full(len(spell_sd), -1)]),
    )
    columns = np.column_stack([place, places + place, 2 * places + spell]).astype(np.int32).ravel()
    rows = np.arange(0, len(columns) + 1, 3, dtype=np.int32)
    second = visits.second + spell * 10**6

    solution, usual_sd = np.zeros(len(effects.sd)), effects.sd
    for number, iterations in enumerate(ROUNDS):
        logs = effects.basis @ solution
        log_sun, log_lamp = logs[place], logs[places + place]
        sun_umol, lamp_umol, log_clearness = _expected(visits, second, np.exp(log_sun), np.exp(log_lamp))
        total = sun_umol + lamp_umol + 1e-6
        of_sun, of_lamp = sun_umol / total, lamp_umol / total
        loading = np.where(dark, 1, of_sun)
        # What the maps leave unexplained, were all of it drift.
        leftover = np.log(np.maximum(visits.par_umol, 0.01 * total) / total) + of_sun * log_clearness
        noise = _noise(leftover) + (LIT_UMOL / 4 / total) ** 2
        noise += np.where(visits.reported | dark, 0, (GUESSED_LAMP_SD * of_lamp) ** 2)
        # Lamps are taken to be steady until a first map shows otherwise.
        drift = _drift(leftover, noise, loading, second, dark, steady=dark & (number == 0))
        design = sparse.csr_array(
            (np.column_stack([of_sun, of_lamp, loading]).ravel(), columns, rows),
            shape=(len(visits), len(logs)),
        )
        solution, settled = fit_effects(
            leftover + of_sun * log_sun + of_lamp * log_lamp,
            noise=noise,
            design=design,
            drift=drift,
            effects=effects,
            start=solution,
            iterations=iterations,
        )
        effects = replace(effects, sd=usual_sd * _roughness(solution / usual_sd, settled, effects.family))
    return solution[: 2 * count].reshape(2, count).T


def _roughness(scaled: Floats, settled: Floats, family: Indices) -> Floats:
    """How much each grid varies on this floor, relative to what was expected (MacKay's evidence update).

    A floor without stripes then stops taking clouds for them.
    """
    grid = family + 1
    variance = (np.bincount(grid, scaled**2) + HABIT) / (np.bincount(grid, settled) + HABIT)
    return np.where(family < 0, 1, np.clip(np.sqrt(variance), *ROUGHNESS)[grid])


def _expected(
    visits: Visits, second: Floats, sun_share: Floats, lamp_share: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each visit's sun under the clearness of the minutes around it, its lamp light, and log clearness."""
    reported_umol = np.nan_to_num(_lamp_output(visits, lamp_share, visits.reported))
    guessed_umol = np.nan_to_num(_lamp_output(visits, lamp_share, ~visits.reported), nan=1)
    lamp_umol = visits.lamp_level * lamp_share * np.where(visits.reported, reported_umol, guessed_umol)
    clear_umol = visits.clear_umol * sun_share
    block = np.cumsum(changes((second / CLEARNESS_SECONDS).astype(np.int64))) - 1
    seen, possible = np.bincount(block, visits.par_umol - lamp_umol), np.bincount(block, clear_umol)
    # Twilight beside the lamps says little, so it leans on a usual clearness.
    doubt = 0.2 * np.bincount(block, lamp_umol) + 1e-6
    usual = max(seen[possible > 0].sum() / max(possible.sum(), 1e-6), 0.01)
    clearness = np.maximum((seen + usual * doubt) / (possible + doubt), 0.05 * usual)[block]
    return clear_umol * clearness, lamp_umol, np.log(clearness / usual)


def _noise(leftover: Floats) -> float:
    """The variance of one visit, from how much neighbours in time differ."""
    return float(np.clip(np.median(np.abs(np.diff(leftover))) / 0.954, *NOISE_SD) ** 2)


def _drift(
    leftover: Floats, noise: Floats, loading: Floats, second: Floats, dark: Flags, *, steady: Flags
) -> Drift:
    """Drift as restless as the leftover is within a quarter of an hour, and free to jump where that jumps."""
    seen, doubt = leftover / (loading + 1e-6), noise / (loading + 1e-6) ** 2
    block = np.cumsum(changes((second / BLOCK_SECONDS).astype(np.int64))) - 1
    weight = np.bincount(block, 1 / doubt)
    level = np.bincount(block, seen / doubt) / weight
    apart = np.diff(means(block, second, len(weight)), prepend=-np.inf)
    surprise = np.diff(level, prepend=0) ** 2 - 2 * (1 / weight + np.roll(1 / weight, 1))
    follows = apart < 10**5
    variance = np.maximum(surprise, 0) / (2 - 2 * np.exp(-np.maximum(apart, BLOCK_SECONDS) / DRIFT_SECONDS))
    variance = uniform_filter1d(np.minimum(variance, 4) * follows, RESTLESS_BLOCKS)
    variance = (
        np.where(steady, 0, np.maximum(variance, 0)[block]) + np.where(dark, STEADY_LAMP_SD, CALM_SKY_SD) ** 2
    )

    kept = np.exp(-np.diff(second, prepend=-np.inf) / DRIFT_SECONDS)
    news = variance * (1 - kept**2) + 1e-8
    jump = np.diff(seen, prepend=0) ** 2 - 12 * (news + doubt + np.roll(doubt, 1)) - 0.35**2 * steady
    return Drift(kept=kept, news=news + np.maximum(jump, 0) * (kept > 1e-9), loading=loading)
