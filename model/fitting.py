"""Teaching the networks: every day's output is scored against the scans and the harvest that followed."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from model import anchor, features
from model.features import Source
from model.forecast import AHEAD, Floats, Ints, cut_mass_g, interpolation
from model.knowledge import KNOTS, USUAL_DOUBT, Corrections, Knowledge, Weights, log_density
from model.network import Network, load, padded_rows, side_by_side
from model.timeline import Timeline

_MEMBERS = 4
_BATCH_ROWS = 800
_LEARNING_RATE = 0.017
_WEIGHT_DECAY = 0.3
_DECAY_STEPS = 600
_VARIETY_PRIOR = 0.3
_LEADS = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 18, 23, 30, 42])
_TO_LEADS = torch.from_numpy(interpolation(_LEADS, AHEAD[:KNOTS]))
# By Source: how often a planting is shown without it, and how much it is blurred. What the whole site
# shares names the date, from which a network would learn the weather that followed by heart.
_HIDDEN_SHARE = np.array([0, 0.05, 0.2, 0.05, 0.3, 0.05])
_BLUR = np.array([0.05, 0.01, 0.2, 0.1, 0.5, 0.3], np.float32)


@dataclass(frozen=True)
class _Lessons:
    """What the networks learn from: arrays by the timeline's rows or by its plantings."""

    timeline: Timeline
    knowledge: Knowledge
    features: Floats
    source: Ints
    variety: Ints
    anchor_cm: Floats
    unit_cm: Floats
    cut_height_cm: Floats
    due_age: Floats  # at harvest, or the usual one
    chance: Floats  # of each planting being drawn


def _lead_weight(lead: Ints) -> Floats:
    """Planners look one to fourteen days ahead, and most of all about five."""
    weight: Floats = (np.exp(-(((lead - 5.5) / 3) ** 2)) + np.where(lead <= 14, 0.5, 0.15)).astype(np.float32)
    return weight


def fit(timeline: Timeline, knowledge: Knowledge, *, start: Knowledge | None, effort: float) -> Knowledge:
    """Add networks to `knowledge`, going on from those of `start`. `effort` is a share of the full budget."""
    habit = knowledge.habit
    assert habit is not None
    track = anchor.follow(timeline, habit)
    described, source = features.describe(timeline, habit, track)
    scaling = features.learn_scaling(described)
    rows = np.arange(len(timeline.age))
    # Recent plantings are most like the coming ones.
    chance = (timeline.length > 1) * (1 + np.exp((timeline.transplanted - timeline.today) / 60))
    variety = timeline.places_in(knowledge.yields.varieties)
    usual_age = np.nan_to_num(knowledge.yields.harvest_age[variety], nan=habit.oldest_age)
    lessons = _Lessons(
        timeline,
        knowledge,
        features.standardise(described, scaling),
        source,
        variety,
        anchor.extrapolate(habit, track, timeline.age, rows, AHEAD[:KNOTS]),
        knowledge.unit_cm * habit.size(track.level_cm),
        knowledge.yields.cut_heights(timeline),
        np.where(timeline.harvested, timeline.length - 1, usual_age),
        chance / chance.sum(),
    )
    steps = max(10, round(effort * _budget(len(rows))))
    networks = [_starting_network(lessons, start, seed) for seed in range(_MEMBERS)]
    members = side_by_side(lambda seed: _teach(networks[seed], lessons, steps, seed), range(_MEMBERS))
    return replace(knowledge, scaling=scaling, members=members)


def _budget(rows: int) -> float:
    """Steps for each member. They are fixed beforehand, so no data is spent on deciding when to stop."""
    return float(min(35 * rows / _BATCH_ROWS, 250 + 2.7 * rows**0.5, 3000))


def _starting_network(lessons: _Lessons, start: Knowledge | None, seed: int) -> Network:
    varieties = lessons.knowledge.yields.varieties
    if start is None or not start.members:
        network = Network(len(lessons.source), len(varieties))
        network.reset(torch.Generator().manual_seed(seed))
        return network
    weights = start.members[seed % len(start.members)]
    places = {name: place for place, name in enumerate(start.yields.varieties)}
    return load(
        weights | {"variety": weights["variety"][[*(places.get(name, -1) for name in varieties), -1]]}
    )


def _teach(network: Network, lessons: _Lessons, steps: int, seed: int) -> Weights:
    random = np.random.default_rng([seed, steps])
    # Decay acts at every step, so a longer history's many steps each take less.
    decay = _WEIGHT_DECAY * min(_DECAY_STEPS / _budget(len(lessons.features)), 1)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay, betas=(0.9, 0.98), fused=True)
    count = len(lessons.chance)
    for step, plantings in enumerate(_batches(lessons, steps, random)):
        progress = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(progress / 0.1, (1 - progress) / 0.9)
        priors = _VARIETY_PRIOR * network.variety.square().sum() + 20 * network.log_taper.square()
        loss = _loss(network, lessons, plantings, random) + priors / count
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        assert network.variety.grad is not None
        network.variety.grad[-1] = 0
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
    return {name: values.numpy().copy() for name, values in network.state_dict().items()}


def _batches(lessons: _Lessons, steps: int, random: np.random.Generator) -> list[Ints]:
    """Plantings of roughly one length go together, so that a few old ones do not pad every batch."""
    length = lessons.timeline.length
    size = max(4, round(_BATCH_ROWS / float(length @ lessons.chance)))
    drawn = random.choice(len(length), steps * size, p=lessons.chance)
    long = length[drawn] > 1.3 * np.quantile(length[drawn], 0.9)
    return list(random.permutation(drawn[np.argsort(long, kind="stable")].reshape(steps, size)))


def _disturbed(
    lessons: _Lessons, rows: Ints, plantings: Ints, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    shown = (random.random((len(plantings), len(Source))) >= _HIDDEN_SHARE)[:, lessons.source]
    shape = (*rows.shape, len(lessons.source))
    noise = (random.random(shape, np.float32) - 0.5) * 2.5 + 0.7 * random.standard_normal(
        shape[1:], np.float32
    )
    blur = _BLUR[lessons.source] * (lessons.features[rows] != 0)
    variety = np.where(random.random(len(plantings)) < 0.15, -1, lessons.variety[plantings])
    return torch.from_numpy((lessons.features[rows] + noise * blur) * shown), torch.from_numpy(variety)


def _loss(network: Network, lessons: _Lessons, plantings: Ints, random: np.random.Generator) -> Tensor:
    timeline = lessons.timeline
    rows, real = padded_rows(timeline, plantings)
    out = Corrections.split(network(*_disturbed(lessons, rows, plantings, random)))
    unit = torch.from_numpy(lessons.unit_cm[rows])[..., None]
    heights = torch.from_numpy(lessons.anchor_cm[rows]) + unit * out.height

    scans = timeline.scans_ahead(rows, _LEADS)
    # The height that counts is that of a crop about to be cut.
    days_left = lessons.due_age[plantings, None] - timeline.age[rows][..., None] - _LEADS
    ripeness = 1 + 1.5 * lessons.due_age[plantings, None] * np.exp(-np.abs(days_left) / 1.5)
    weight = (np.isfinite(scans) & real[..., None]) * _lead_weight(_LEADS) * ripeness
    weight[..., 0] *= 0.2  # today's scan is among the inputs
    weight = torch.from_numpy((weight / max(weight.sum(), 1)).astype(np.float32))
    error = (heights @ _TO_LEADS - torch.from_numpy(np.nan_to_num(scans))) / lessons.knowledge.unit_cm
    usual = torch.from_numpy(USUAL_DOUBT[:KNOTS]) @ _TO_LEADS
    height_loss = (weight * _absolute(error) / usual.sqrt()).sum()

    # The doubt is a Laplace scale, learnt without moving the forecast.
    log_doubt = out.log_doubt @ _TO_LEADS
    relative = (error.detach().abs() * lessons.knowledge.unit_cm / unit / usual).clamp(max=6)
    doubt_loss = (weight * (relative * torch.exp(-log_doubt) + log_doubt)).sum()
    mass_loss = _mass_loss(network, lessons, plantings, rows, real, out, heights.detach())
    loss: Tensor = height_loss + 0.3 * doubt_loss + 1.5 * mass_loss
    return loss


def _mass_loss(
    network: Network,
    lessons: _Lessons,
    plantings: Ints,
    rows: Ints,
    real: np.ndarray,
    out: Corrections,
    heights: Tensor,
) -> Tensor:
    timeline, yields = lessons.timeline, lessons.knowledge.yields
    variety, harvest_age = lessons.variety[plantings], timeline.length[plantings] - 1
    weighed = (
        timeline.harvested[plantings] & (timeline.mass_g[plantings] > 0) & yields.follows_height[variety]
    )
    if not weighed.any():
        return torch.zeros(())
    lead = harvest_age - timeline.age[rows]
    weight = (real & weighed) * _lead_weight(lead) * np.where(lead > 14, 0.3, 1)
    to_harvest = interpolation(np.arange(len(rows)), AHEAD[:KNOTS]).T[lead]
    height = np.maximum((heights.numpy() * to_harvest).sum(-1), 1e-3)
    relative_age = (harvest_age / np.maximum(yields.harvest_age[variety], 1)).astype(np.float32)
    correction = log_density(out.density, out.ripening, torch.from_numpy(relative_age))
    uncorrected = yields.standing_g(variety, height, harvest_age, timeline.light_so_far[rows])
    standing = torch.from_numpy(np.nan_to_num(uncorrected)) * correction.exp()
    cut = torch.from_numpy(lessons.cut_height_cm[plantings])
    mass = cut_mass_g(standing, torch.from_numpy(height), cut, network.log_taper.exp())
    unit = torch.from_numpy(yields.mean_mass_g[variety] * yields.tray_spread)
    error = (mass - torch.from_numpy(np.nan_to_num(timeline.mass_g[plantings]))) / unit
    return (torch.from_numpy((weight / weight.sum()).astype(np.float32)) * _absolute(error)).sum()


def _absolute(error: Tensor) -> Tensor:
    """Absolute error with a rounded tip: the Pseudo-Huber loss."""
    return (error.square() + 0.04).sqrt()
