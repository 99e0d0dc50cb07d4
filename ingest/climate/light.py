"""One zone's sun and lamp light through a day, and each tray's share of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ingest.climate import lamps
from ingest.climate.arrays import Flags, Floats, means
from ingest.climate.daylight import is_plainly_sunlit, is_sunless
from ingest.climate.maps import Maps, learn_maps
from ingest.climate.samples import Samples, average_passes
from ingest.climate.stays import Stays
from ingest.climate.timeline import (
    STEP_SECONDS,
    Timeline,
    bridge,
    integral,
    interpolate,
    long_gaps,
    step_of,
)
from ingest.climate.visits import CELL_M, LIT_UMOL, Visits, pooled

# The newest days are recalled in full, until the maps have this many visits for each place, and then some.
# That settles the fine detail. Older days only have to outvote the clouds, so a sample of each will do.
RECALLED_PER_PLACE = 15
RECALLED_AT_LEAST = 5000
SAMPLED_SHARE = 0.2
MAX_PLACES = 100_000  # ten hectares; positions sent in millimetres would otherwise fill the memory
MAX_SUN_GAP_SHARE = 0.3  # of the day's clear-sky light
MAX_LAMP_GAP_SHARE = 0.2  # of the day's length
HIGH_SUN_UMOL = 400
SKY_GLOW_UMOL = 50  # keeps the clearness of dawn and dusk from running wild
LEAST_LAMP_SHARE = 0.2  # a sensor that gets less, such as one above the lamps, cannot measure them


@dataclass(frozen=True)
class LightDay:
    """What one zone's readings say by themselves."""

    visits: Visits
    level: Floats  # the lamps' reported level at each step; NaN where there is none or PAR belies it
    level_heard: Flags


def observe_light(par: Samples, led_pct: Samples, timeline: Timeline) -> LightDay:
    steps, dark = timeline.steps, timeline.clear_umol == 0
    passes, (level,) = average_passes(par, CELL_M, lamps.reported_level(led_pct, par.second))
    step = step_of(passes.second)
    par_umol = means(step, passes.value, steps)
    minutes = (np.arange(steps * STEP_SECONDS // 60) + 0.5) * 60
    held = lamps.reported_level(led_pct, minutes).reshape(steps, -1).mean(axis=1)
    step_level = np.where(np.isnan(par_umol), held, means(step, level, steps))
    if not lamps.is_credible(step_level, par_umol, dark):
        level, step_level = level * np.nan, step_level * np.nan

    reported = ~np.isnan(level)
    visits = Visits(
        second=passes.second,
        x_m=passes.x_m,
        y_m=np.where(np.isnan(passes.x_m), passes.sensor % 2**19, passes.y_m),
        par_umol=passes.value,
        clear_umol=timeline.clear_at(passes.second),
        lamp_level=level,
        reported=reported,
    )
    if not reported.all():
        guess = lamps.infer_lamps(visits, np.ones((len(visits), 2)), usual_umol=0)
        # In the dark the guess is the reading itself, which would leave nothing for the lamp map to learn.
        if (shining := dark[step] & (guess > 0)).any():
            guess[shining] = np.median(guess[shining])
        level = np.where(reported, level, guess)
    level[dark[step] & (par_umol[step] < LIT_UMOL)] = 0
    heard = timeline.measured(led_pct.second) & ~np.isnan(step_level)
    return LightDay(replace(visits, lamp_level=level), step_level, heard)


def visits_in_day(light: LightDay, timeline: Timeline) -> Visits:
    return light.visits[_in_day(light.visits.second, timeline)]


def tray_light(light: LightDay, memory: Sequence[Visits], stays: Stays, timeline: Timeline) -> Floats:
    """[sun, lamps] × stay, in mol/m², or NaN where too much is missing.

    `memory` is the evidence of this day and then of those before it.
    """
    visits, clear_umol = light.visits, timeline.clear_umol
    maps, shares, sunless, guessed_umol = None, np.ones((len(visits), 2)), False, 0.0
    if memory := _recall(memory):
        recalled, day = pooled(memory)
        sunny = [is_plainly_sunlit(each) for each in memory]
        usually_sunny = 2 * sum(sunny) >= len(sunny)
        sunless = not (usually_sunny or sunny[0]) and is_sunless(recalled)
        if sunless:
            recalled, clear_umol = _all_from_lamps(recalled), 0 * clear_umol
        elif usually_sunny:
            visits = _without_dead_sensor(visits)
        guessed_umol = float(np.median(guesses)) if len(guesses := _guesses(recalled)) else 0.0
        maps = learn_maps(recalled, day)
        shares = maps.at_visits(visits)

    sun_umol, lamp_umol = _split(visits, shares, light.level, clear_umol, maps, guessed_umol)
    sun_known, lamps_known = _known(sun_umol, lamp_umol, light, timeline)
    sun_mol = integral(_fill_sun(sun_umol, clear_umol), stays.start, stays.end) / 1e6
    lamp_mol = integral(interpolate(lamp_umol), stays.start, stays.end) / 1e6
    known = np.array([[lamps_known if sunless else sun_known], [lamps_known]])
    tray_shares = maps.at_trays(stays.x_m, stays.y_m).T if maps else 1
    return np.where(known, np.stack([sun_mol, lamp_mol]) * tray_shares, np.nan)


def _in_day(second: Floats, timeline: Timeline) -> Flags:
    return np.asarray(
        (second >= timeline.day.start * STEP_SECONDS) & (second < timeline.day.stop * STEP_SECONDS)
    )


def _recall(memory: Sequence[Visits]) -> list[Visits]:
    days: list[Visits] = []
    places = np.empty(0, np.int64)
    for visits in filter(None, memory):
        in_full = sum(map(len, days)) <= RECALLED_PER_PLACE * len(places) + RECALLED_AT_LEAST
        days.append(visits if in_full else visits.sample(SAMPLED_SHARE))
        if in_full:
            places = np.union1d(places, visits.places())
        if len(places) > MAX_PLACES:
            break
    return days


def _guesses(visits: Visits) -> Floats:
    return np.asarray(
        visits.lamp_level[~visits.reported & (visits.clear_umol == 0) & (visits.lamp_level > 0)]
    )


def _all_from_lamps(visits: Visits) -> Visits:
    visits = replace(visits, clear_umol=0 * visits.clear_umol)
    guess = np.where(visits.par_umol >= LIT_UMOL, np.quantile(visits.par_umol, 0.75), 0)
    return replace(visits, lamp_level=np.where(visits.reported, visits.lamp_level, guess))


def _without_dead_sensor(visits: Visits) -> Visits:
    """Where the sun gets in, it is never pitch dark at noon, nor equally bright from dawn to noon."""
    high_sun = visits.clear_umol > HIGH_SUN_UMOL
    frozen = high_sun.any() and np.ptp(visits.par_umol) < 1e-6
    return visits[~(frozen | (high_sun & (visits.par_umol < 1)))]


def _split(
    visits: Visits, shares: Floats, level: Floats, clear_umol: Floats, maps: Maps | None, guessed_umol: float
) -> tuple[Floats, Floats]:
    """Sun and lamp light on the floor's mean at each step, adding up to what was measured. NaN if unknown."""
    step, dark = step_of(visits.second), clear_umol == 0
    par, sun_share, lamp_share = (means(step, values, len(dark)) for values in (visits.par_umol, *shares.T))
    at_most = np.where(lamp_share > LEAST_LAMP_SHARE, np.maximum(par, 0) / lamp_share, np.nan)

    output = maps.lamp_umol if maps else np.nan
    if (shining := dark & (at_most >= LIT_UMOL) & (level > 0)).sum() >= 3:
        output = float(np.median(at_most[shining] / level[shining]))
    lamp_umol = np.where(level == 0, 0, level * output)
    if (unreported := np.isnan(lamp_umol) & ~np.isnan(at_most))[~dark].any():
        usual_umol = guessed_umol or float(np.nan_to_num(output))
        inferred = means(step, lamps.infer_lamps(visits, shares, usual_umol), len(dark))
        lamp_umol[unreported] = inferred[unreported]
    # Measured PAR outranks any level: in the dark it is the lamps' light, and by day the most they can give.
    measured = np.where(at_most < LIT_UMOL, 0, at_most)
    lamp_umol = np.where((dark & ~np.isnan(measured)) | (measured < lamp_umol), measured, lamp_umol)
    sun_umol = np.maximum(par - np.nan_to_num(lamp_umol * lamp_share), 0) / sun_share
    return np.where(dark, 0 * sun_umol, sun_umol), lamp_umol


def _fill_sun(sun_umol: Floats, clear_umol: Floats) -> Floats:
    """Across a gap the sky keeps the clearness of its edges at first, and then that of the whole day."""
    sky_umol = np.where(clear_umol > 0, clear_umol + SKY_GLOW_UMOL, np.nan)
    seen = ~np.isnan(sun_umol + sky_umol)
    usual = sun_umol[seen].sum() / max(sky_umol[seen].sum(), 1e-9)
    return np.asarray(np.nan_to_num((usual + bridge(sun_umol / sky_umol - usual)) * sky_umol))


def _known(sun_umol: Floats, lamp_umol: Floats, light: LightDay, timeline: Timeline) -> tuple[bool, bool]:
    """Whether enough of the day was measured to give its sun, and its lamp light."""
    measured, night = ~np.isnan(sun_umol), timeline.clear_umol == 0
    sun_known = measured[timeline.day].any() and (
        timeline.share(long_gaps(measured), timeline.clear_umol) <= MAX_SUN_GAP_SHARE
    )
    heard = (measured | light.level_heard) & ~np.isnan(lamp_umol)
    # A robot parked for the night misses nothing if it saw the lamps off, in the dark, before and after.
    seen_off = interpolate(np.where(heard, (lamp_umol > 0) | ~night, np.nan)) == 0
    never_on = not (lamp_umol > 0).any() and (heard & (night | light.level_heard)).any()
    missing = long_gaps(heard) & ~((night & seen_off) | (never_on and sun_known))
    return bool(sun_known), bool(heard.any()) and timeline.share(missing) <= MAX_LAMP_GAP_SHARE
