"""From a model and a timeline to trajectories: the anchor, the network's corrections, then recent bias."""

import zlib
from dataclasses import dataclass

import numpy as np

from model import anchor, features, growth
from model.forecast import AHEAD, LEADS, PAST, Curves, Floats, Ints, cut_mass_g, interpolation
from model.intervals import Widths
from model.knowledge import KNOTS, OUTPUTS, USUAL_DOUBT, Corrections, Knowledge, log_density
from model.limits import MAX_AGE_DAYS
from model.timeline import Timeline, group_median

BIAS_DAYS = 12  # harvests this recent correct the mass
_CHECK_LEAD = 5
_CORRECTED = np.minimum(np.arange(len(AHEAD)), KNOTS - 1)


@dataclass(frozen=True)
class Outlook:
    """A model's view from every day of a timeline. The view from a day uses nothing later."""

    timeline: Timeline
    knowledge: Knowledge
    track: anchor.Track
    outputs: Floats
    variety: Ints
    cut_height_cm: Floats
    taper: Floats


def look(timeline: Timeline, knowledge: Knowledge) -> Outlook:
    habit, yields = knowledge.habit, knowledge.yields
    variety, rows = timeline.places_in(yields.varieties), len(timeline.age)
    track = anchor.follow(timeline, habit) if habit else anchor.Track._make(np.full((5, rows), np.nan))
    outputs, taper = np.zeros((rows, OUTPUTS), np.float32), 1.0
    if habit and knowledge.members and rows:
        from model import network  # torch takes seconds to load

        described = features.standardise(features.describe(timeline, habit, track)[0], knowledge.scaling)
        learnt = np.minimum(variety, len(knowledge.members[0]["variety"]) - 1)
        outputs = network.run(knowledge.members, timeline, described, learnt)
        # A few harvests are soon learnt by heart.
        outputs[:, KNOTS : KNOTS + 2] *= yields.weighed.sum() / (yields.weighed.sum() + 20)
        taper = float(np.exp(np.mean([weights["log_taper"] for weights in knowledge.members])))
    tapers = np.where(yields.follows_height[variety], np.float32(taper), np.float32(0))
    return Outlook(timeline, knowledge, track, outputs, variety, yields.cut_heights(timeline), tapers)


def curves_on(outlook: Outlook, day: int, plantings: Ints, widths: Widths) -> Curves:
    """The forecasts made at the end of `day` for plantings growing then."""
    timeline, habit, yields = outlook.timeline, outlook.knowledge.habit, outlook.knowledge.yields
    rows, variety = timeline.row_on(plantings, day), outlook.variety[plantings]
    age, cut = day - timeline.transplanted[plantings], outlook.cut_height_cm[plantings]
    keys = np.array([zlib.crc32(name.encode()) >> 8 for name in timeline.varieties], float)
    height: Floats
    doubt: Floats
    if habit is None:
        height = doubt = np.full((len(rows), len(LEADS)), np.nan, np.float32)
    else:
        ahead = _with_recent_growth(outlook, day, plantings, _heights(outlook, rows))
        past = outlook.track.level_cm[timeline.row_on(plantings[:, None], day + PAST)]
        height = np.concatenate([past, ahead], axis=1)
        doubt = _doubt_cm(outlook, rows)
    standing = _standing_g(outlook, rows, height, age[:, None] + LEADS)
    from_height = np.where(
        yields.follows_height[variety, None], doubt / np.maximum(height - cut[:, None], doubt), 0
    )
    standing = standing * np.exp(_recent_mass_bias(outlook, day))[timeline.variety[plantings], None]
    unfamiliar = yields.variety_spread**2 / (1 + 2 * yields.weighed[variety, None])
    mass_doubt = np.sqrt((0.7 * yields.tray_spread) ** 2 + unfamiliar + from_height**2)
    known = np.where(age <= MAX_AGE_DAYS, np.float32(1), np.float32(np.nan))[:, None]
    lag, rate = _lag_and_rate(height * known, age, yields.harvest_age[variety])
    return Curves.build(
        len(rows),
        lag_days=lag,
        rate_cm_per_day=rate,
        cut_height_cm=cut,
        taper=outlook.taper[plantings],
        variety_key=keys[timeline.variety[plantings]],
        height_cm=height * known,
        height_width_cm=doubt * widths.height,
        standing_g=standing * known,
        mass_width=np.minimum(mass_doubt * widths.mass, 2),
        site_share=widths.site_share,
        variety_share=widths.variety_share,
    )


def _heights(outlook: Outlook, rows: Ints) -> Floats:
    """[rows, AHEAD], before any correction for recent bias."""
    knowledge, track = outlook.knowledge, outlook.track
    assert knowledge.habit is not None
    anchored = anchor.extrapolate(knowledge.habit, track, outlook.timeline.age, rows)
    unit = knowledge.unit_cm * knowledge.habit.size(track.level_cm[rows])
    steps = np.diff(Corrections.split(outlook.outputs[rows]).height[:, _CORRECTED], axis=1, prepend=0)
    # Past the oldest age that it has seen, the network can only guess.
    unseen = (outlook.timeline.age[rows, None] + AHEAD > knowledge.habit.oldest_age + 1) & (AHEAD > 0)
    correction = np.cumsum(np.where(unseen, 0.3 * steps, steps), axis=1)
    heights: Floats = np.maximum(anchored + unit[:, None] * correction, 0)
    return heights


def _doubt_cm(outlook: Outlook, rows: Ints) -> Floats:
    """[rows, LEADS]: the size of the error to expect, up to the factor that calibration finds."""
    knowledge, habit, track = outlook.knowledge, outlook.knowledge.habit, outlook.track
    assert habit is not None
    unit = knowledge.unit_cm * habit.size(track.level_cm[rows])
    learnt = np.exp(np.clip(Corrections.split(outlook.outputs[rows]).log_doubt[:, _CORRECTED], -1.5, 2))
    ahead = np.maximum.accumulate(unit[:, None] * USUAL_DOUBT * learnt, axis=1)
    # A tray long unscanned is rare in training, but the filter knows how little it knows.
    ahead = np.maximum(ahead, 0.6 * track.doubt_cm[rows, None])
    # Growth past the oldest age ever scanned is a guess, and a wild one if that age is a seedling's.
    grown, age = np.cumsum(habit.growth_cm), outlook.timeline.age[rows, None]
    guessed = grown[age + AHEAD] - grown[np.maximum(age, habit.oldest_age)]
    ahead = np.maximum(ahead, guessed * (0.25 + 2 * np.exp(-habit.oldest_age / 5)))
    return np.concatenate([np.repeat(ahead[:, :1], len(PAST), axis=1), ahead], axis=1)


def _standing_g(outlook: Outlook, rows: Ints, height_cm: Floats, age: Ints) -> Floats:
    timeline, yields = outlook.timeline, outlook.knowledge.yields
    plantings, out = timeline.planting[rows, None], Corrections.split(outlook.outputs[rows])
    variety = outlook.variety[plantings]
    relative_age = age / np.maximum(yields.harvest_age[variety], 1)
    correction = log_density(out.density[:, None], out.ripening[:, None], relative_age)
    mass: Floats = yields.standing_g(variety, height_cm, age, timeline.light_so_far[rows, None])
    if np.isnan(yields.cut_height_cm).all():
        # The harvests were cut at a height that nobody recorded, and most likely at this planting's.
        grown = np.maximum(height_cm, yields.height_cm)
        share = cut_mass_g(
            np.ones_like(grown), grown, outlook.cut_height_cm[plantings], outlook.taper[plantings]
        )
        mass /= np.maximum(share, 0.2)
    return np.where(
        yields.follows_height[variety], mass * np.exp(correction), yields.usual_mass_g(variety, age)
    )


def _with_recent_growth(outlook: Outlook, day: int, plantings: Ints, heights: Floats) -> Floats:
    """Where trays of about one age have lately grown far from their forecasts, expect that to go on.

    A season unlike any in training shows here first. Misses of the size that weather causes are left alone.
    """
    timeline, level = outlook.timeline, outlook.track.level_cm
    peers = timeline.growing_on(day - 1)
    now, then = timeline.row_on(peers, day), timeline.row_on(peers, day - _CHECK_LEAD)
    checkable = (
        (now - then == _CHECK_LEAD) & (timeline.last_scan[then] >= 0) & (timeline.last_scan[now] >= now - 2)
    )
    now, then = now[checkable], then[checkable]
    expected = _heights(outlook, then) @ interpolation(np.array([_CHECK_LEAD]))[:, 0] - level[then]
    grown = level[now] - level[then]
    age, peer_age = timeline.age[timeline.row_on(plantings, day)], timeline.age[now]
    # Slower growth scales the forecast down, so that it cannot turn to shrinking. Faster growth is added.
    shift = np.zeros(MAX_AGE_DAYS + 1, np.float32)
    pace = np.ones(MAX_AGE_DAYS + 1, np.float32)
    for one in np.unique(age):
        near = np.abs(peer_age - one) <= 2
        if near.sum() >= 8:
            miss, usual = grown[near] - expected[near], abs(np.median(expected[near]))
            centre = np.median(miss)
            chance = 0.25 * usual + 3 * np.median(np.abs(miss - centre)) / np.sqrt(near.sum())
            excess = centre * max(1 - (chance / max(abs(centre), 1e-9)) ** 2, 0)
            if excess < 0 < np.median(expected[near]):
                pace[one] = max(1 + excess / usual, 0)
            else:
                shift[one] = excess * 0.5
    lasting = np.minimum(AHEAD, 10) / _CHECK_LEAD
    growth_cm = heights - heights[:, :1]
    corrected: Floats = heights[:, :1] + growth_cm * pace[age, None] + shift[age, None] * lasting
    return np.maximum(corrected, 0)


def _recent_mass_bias(outlook: Outlook, day: int) -> Floats:
    """For each of the timeline's varieties, how far the logarithm of mass has lately been off."""
    timeline, yields = outlook.timeline, outlook.knowledge.yields
    count = len(timeline.varieties)
    recent = (timeline.ended <= day) & (timeline.ended > day - BIAS_DAYS)
    weighed = np.flatnonzero(timeline.harvested & recent & (timeline.mass_g > 0))
    rows = timeline.last_row[weighed]
    age, cut, taper = (
        timeline.age[rows, None],
        outlook.cut_height_cm[weighed, None],
        outlook.taper[weighed, None],
    )
    height = _heights(outlook, rows)[:, :1] if outlook.knowledge.habit else np.full(age.shape, np.nan)
    expected = cut_mass_g(_standing_g(outlook, rows, height, age), height, cut, taper)[:, 0]
    miss = np.log(timeline.mass_g[weighed] / np.maximum(expected, 1e-6))
    variety = timeline.variety[weighed]
    centre = group_median(miss, variety, count)[variety]
    miss = np.nan_to_num(np.clip(miss, centre - yields.tray_spread, centre + yields.tray_spread))
    familiar = np.zeros(count, bool)
    familiar[timeline.variety] = yields.weighed[outlook.variety] > 0
    # A familiar variety's miss is a passing drift, so it fades. A new one's is its level, and does not.
    weight = np.where(familiar[variety], 0.7 ** (day - timeline.ended[weighed]), 1)
    site_weight = weight * familiar[variety]
    site = site_weight @ miss / (site_weight.sum() + 8)
    # A variety that the model has never weighed takes its first harvests almost at face value.
    prior = np.where(familiar, 20, 0.3)
    own = np.bincount(variety, weight * (miss - site), count) / (np.bincount(variety, weight, count) + prior)
    bias: Floats = (site + own) * np.where(familiar, 0.8, 1)
    return bias


def _lag_and_rate(heights: Floats, age: Ints, harvest_age: Floats) -> tuple[Floats, Floats]:
    """The paper's two numbers, fitted to the trajectory up to the usual harvest."""
    ages = np.minimum(age, MAX_AGE_DAYS)[:, None] + LEADS
    until = np.fmax(harvest_age, age + 10)[:, None]
    planting, knot = np.nonzero((ages >= 0) & (ages <= until))
    return growth.fit_curve(planting, ages[planting, knot], heights[planting, knot], len(age))
