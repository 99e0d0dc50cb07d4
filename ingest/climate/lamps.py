"""How bright the lamps were: measured in the dark, and reported or inferred by day."""

import numpy as np
from scipy.ndimage import median_filter

from ingest.climate.arrays import Flags, Floats, changes, means
from ingest.climate.samples import Samples
from ingest.climate.timeline import BRIDGE_STEPS, STEP_SECONDS
from ingest.climate.visits import LIT_UMOL, Visits

DISAGREEMENT = 0.35  # of the lamps' full output
MAX_DISAGREEING_SHARE = 0.08
LEVELS = np.linspace(0, 1, 6)
# Costs are minus the log of a probability.
SWITCH_COST = 4.0
DIM_COST = 1.0
DIMMED_COST = 0.02  # a minute
UNLIKE_SKY_COST = 0.12  # a minute
NEEDLESS_COST = 0.0015  # a minute of lamps under a sun as bright as they are
SOFTNESS = 0.15
JITTER = 0.045
JUMP_COST = 1.5
LEAST_CLEARNESS = 0.1  # few days are duller, so a flat PAR more likely means lamps that dim as the sun rises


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
    """µmol/m²/s at full level, from how PAR jumps with it. For lamps never seen in the dark."""
    switch, seconds = np.diff(visits.lamp_level), np.diff(visits.second)
    useful = visits.reported[1:] & visits.reported[:-1] & (np.abs(switch) >= 0.05)
    useful &= (seconds >= 0) & (seconds <= 3600)
    if not useful.any():
        return np.nan
    jumps = np.diff(visits.par_umol)[useful] / switch[useful]
    weight = switch[useful] ** 2 / (60 + seconds[useful])
    output = float(np.quantile(jumps, 0.5, weights=weight, method="inverted_cdf"))
    return output if output >= LIT_UMOL else np.nan


def infer_lamps(visits: Visits, shares: Floats, usual_umol: float) -> Floats:
    """The lamps' light on the floor's mean at each visit, where nothing reports their level.

    In the dark it is what was measured. By day it is the likeliest sequence of levels, up to the one seen in
    the dark, or else `usual_umol`. `shares` is [visit, (sun, lamp)].
    """
    minute = np.cumsum(changes(visits.second // 60)) - 1
    columns = (visits.second, visits.par_umol, visits.clear_umol, *shares.T)
    second, par, clear, sun_share, lamp_share = (means(minute, column) for column in columns)
    at_most = np.where(par < LIT_UMOL, 0, par / lamp_share)
    shining = at_most[(clear == 0) & (at_most > 0)]
    full = float(np.quantile(shining, 0.6)) if len(shining) else usual_umol
    by_day = np.zeros(len(par))
    if full and (clear > 0).any():
        spare = (par[:, None] / full - lamp_share[:, None] * LEVELS) / sun_share[:, None]
        by_day = full * _likeliest_levels(spare, clear / full, np.diff(second, prepend=second[0] - 60) / 60)
    return np.asarray(np.where(clear > 0, np.minimum(by_day, at_most), at_most)[minute])


def _likeliest_levels(spare: Floats, clear: Floats, minutes: Floats) -> Floats:
    """Levels that seldom change, and leave a sun with few jumps and the shape of the clear sky.

    spare[time, level] is the light that each level would leave to the sun, in units of the lamps' output.
    """
    sun = np.maximum(spare, 0)
    impossible = (np.minimum(spare, 0) ** 2 + np.maximum(spare - 1.2 * clear[:, None], 0) ** 2) / SOFTNESS**2
    dimmed = (LEVELS > 0) & (LEVELS < 1)
    # The day's clearness depends on the answer, so each guess at it, lamps off or on at noon, gets a path.
    clearness = np.median((sun / np.maximum(clear, 1e-9)[:, None])[clear >= clear.max() / 2], axis=0)[[0, -1]]
    clearness = np.maximum(clearness, LEAST_CLEARNESS)
    unlike_sky = np.log((sun[:, None] + SOFTNESS) / (np.outer(clear, clearness)[..., None] + SOFTNESS)) ** 2
    by_minute = UNLIKE_SKY_COST * unlike_sky + (NEEDLESS_COST * LEVELS * sun + DIMMED_COST * dimmed)[:, None]
    stay_cost = impossible[:, None] + np.minimum(minutes, 60)[:, None, None] * by_minute

    roughness = median_filter(np.abs(np.diff(spare[:, 0])), size=15, mode="mirror")
    roughness += JITTER * np.sqrt(minutes[1:] + 1)
    expected = sun[:-1] * ((clear[1:] + 0.5) / (clear[:-1] + 0.5))[:, None]
    jump = (sun[1:, None, :] - expected[:, :, None]) / roughness[:, None, None]
    change = np.abs(LEVELS[:, None] - LEVELS)
    change_cost = np.where(change > 0, DIM_COST + (SWITCH_COST - DIM_COST) * change, 0)
    change_cost = np.maximum(
        change_cost - np.log(np.maximum(minutes[1:], 1))[:, None, None] / 2, 0.1 * change
    )
    return LEVELS[_cheapest_path(stay_cost, JUMP_COST * np.log1p(jump**2 / 2) + change_cost)]


def _cheapest_path(stay_cost: Floats, move_cost: Floats) -> list[int]:
    """Viterbi's, through stay_cost[time, guess, state] and move_cost[time, from, to], for the best guess."""
    total, came_from = stay_cost[0], []
    for stay, move in zip(stay_cost[1:], move_cost, strict=True):
        options = total[:, :, None] + move
        came_from.append(options.argmin(axis=1))
        total = options.min(axis=1) + stay
    guess, state = divmod(int(total.argmin()), total.shape[1])
    path = [state]
    for choices in reversed(came_from):
        path.append(int(choices[guess, path[-1]]))
    return path[::-1]
