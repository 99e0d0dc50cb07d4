"""How bright the lamps were: measured in the dark, and reported or inferred by day."""

import numpy as np
from scipy.ndimage import median_filter

from ingest.climate.arrays import Flags, Floats
from ingest.climate.samples import Samples
from ingest.climate.timeline import BRIDGE_STEPS, STEP_SECONDS
from ingest.climate.visits import LIT_UMOL, Visits

DISAGREEMENT = 0.35  # of the lamps' full output
MAX_DISAGREEING_SHARE = 0.08
LEVELS = np.linspace(0, 1, 6)
# Minus the log of the odds, in any five minutes, that the lamps are switched or dimmed.
SWITCH_COST = 4.0
DIM_COST = 2.0


def reported_level(led_pct: Samples, second: Floats) -> Floats:
    """From 0 to 1: the latest report at each time, or NaN where that is over three hours old."""
    if not led_pct:
        return np.full(len(second), np.nan)
    order = np.argsort(led_pct.second, kind="stable")
    reported_at = led_pct.second[order]
    latest = np.searchsorted(reported_at, second, side="right") - 1
    fresh = (latest >= 0) & (second - reported_at[latest] <= BRIDGE_STEPS * STEP_SECONDS)
    return np.where(fresh, led_pct.value[order[latest]] / 100, np.nan)


def is_credible(level: Floats, par_umol: Floats, dark: Flags) -> bool:
    """Whether reported levels fit the measured PAR, step by step. Some controllers say 100 % all day."""
    known = ~np.isnan(level + par_umol)
    level, par_umol, dark = level[known], par_umol[known], dark[known]
    lit = par_umol >= LIT_UMOL
    wrong = np.where(lit, dark & (level == 0), level > DISAGREEMENT)
    if (shining := dark & lit & (level > 0)).any():
        excess = par_umol / np.median(par_umol[shining] / level[shining]) - level
        wrong = (excess < -DISAGREEMENT) | (dark & (excess > DISAGREEMENT))
    return bool(wrong.sum() <= MAX_DISAGREEING_SHARE * len(wrong))


def output_from_switches(visits: Visits) -> float:
    """µmol/m²/s at full level, from how PAR jumps with the reported level. For lamps never seen in the dark."""
    switch, seconds = np.diff(visits.lamp_level), np.diff(visits.second)
    useful = visits.reported[1:] & visits.reported[:-1] & (np.abs(switch) >= 0.05)
    useful &= (seconds >= 0) & (seconds <= 3600)
    if not useful.any():
        return np.nan
    jumps = np.diff(visits.par_umol)[useful] / switch[useful]
    weight = switch[useful] ** 2 / (60 + seconds[useful])
    output = float(np.quantile(jumps, 0.5, weights=weight, method="inverted_cdf"))
    return output if output >= LIT_UMOL else np.nan


def infer_lamps(par_umol: Floats, clear_umol: Floats, usual_umol: float = 0) -> Floats:
    """The lamps' part of PAR at each step where nothing reports their level. NaN where PAR is.

    By day it is the likeliest sequence of levels (Viterbi): one that leaves a sun with few jumps and the
    shape of the clear sky, is seldom switched, and is more often off when the sun is bright.
    """
    lamp_umol = np.where(par_umol < LIT_UMOL, 0, par_umol * (clear_umol == 0))
    shining = lamp_umol[lamp_umol > 0]
    full = float(np.quantile(shining, 0.6)) if len(shining) else usual_umol
    steps = np.flatnonzero(~np.isnan(par_umol))
    par, clear = par_umol[steps], clear_umol[steps]
    if not full or not (clear > 0).any():
        return lamp_umol

    spare = par[:, None] - full * LEVELS
    sun = np.maximum(spare, 0)
    high = clear >= clear.max() / 2
    clearness = np.median(np.maximum(par - full / 2, par / 4)[high] / clear[high])
    apart = np.diff(steps, prepend=steps[0] - 1)
    softness = 0.15 * full
    unlike_sky = np.log((sun + softness) / (clearness * clear[:, None] + softness)) ** 2
    impossible = np.minimum(spare, 0) ** 2 + np.maximum(spare - 1.2 * clear[:, None], 0) ** 2
    stay_cost = impossible / softness**2 + np.minimum(apart, 12)[:, None] * (
        0.2 * unlike_sky + 0.015 * LEVELS * sun / full
    )

    roughness = median_filter(np.abs(np.diff(par)), size=9, mode="mirror") + 0.04 * full * np.sqrt(apart[1:])
    expected = sun[:-1] * ((clear[1:] + 100) / (clear[:-1] + 100))[:, None]
    jump = (sun[1:, None, :] - expected[:, :, None]) / roughness[:, None, None]
    change = np.abs(LEVELS[:, None] - LEVELS)
    between = (LEVELS > 0) & (LEVELS < 1)
    change_cost = np.where(change > 0, DIM_COST + (SWITCH_COST - DIM_COST) * change + between, 0)
    path = _cheapest_path(stay_cost, 1.5 * np.log1p(jump**2 / 2) + change_cost)
    by_day = np.where(par < LIT_UMOL, 0, np.minimum(full * LEVELS[path], par))
    lamp_umol[steps] = np.where(clear > 0, by_day, lamp_umol[steps])
    return lamp_umol


def _cheapest_path(stay_cost: Floats, move_cost: Floats) -> list[int]:
    """Through stay_cost[step, state] and move_cost[step, from, to]."""
    total, came_from = stay_cost[0], []
    for stay, move in zip(stay_cost[1:], move_cost, strict=True):
        options = total[:, None] + move
        came_from.append(options.argmin(axis=0))
        total = options.min(axis=0) + stay
    path = [int(total.argmin())]
    for choices in reversed(came_from):
        path.append(int(choices[path[-1]]))
    return path[::-1]
