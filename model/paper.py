"""HINTS as published: "Self-supervised learning predicts plant growth trajectories from multi-modal
industrial greenhouse data". Equation numbers are the paper's.

Its priors suit its own lettuce, so height, mass and age are first scaled to that crop's range.
"""

import copy
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from model.forecast import LEADS, Curves, Floats, Ints
from model.network import padded_rows
from model.timeline import Timeline, median

_HEIGHT_CM, _MASS_KG, _AGE_DAYS = 14.0, 2.0, 23.0  # the paper's usual harvest
_WIDTH, _LAYERS, _DROPOUT = 128, 3, 0.05
_BINS = 30  # of a centimetre of leaf each
_LAG_PRIOR, _RATE_PRIOR, _DENSITY_PRIOR = 12.0, -0.5, -2.0  # before the softplus
_PATIENCE, _MAX_EPOCHS, _BATCH = 10, 200, 64
_LEAST_HARVESTS = 5


class Scales(NamedTuple):
    """The site's units in one of the paper's, and the centre and spread of its climate."""

    cm: float
    g: float
    days: float
    climate_mean: Floats
    climate_sd: Floats


class Hints(nn.Module):
    """Pre-norm residual LSTM layers over the sum of three embeddings (section 3.6)."""

    def __init__(self, *, learns_sun: bool) -> None:
        super().__init__()
        self.environment = nn.Linear(8, _WIDTH)
        self.heights = nn.Linear(11, _WIDTH)
        self.genotype = nn.Linear(16, _WIDTH)
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(_LAYERS))
        self.layers = nn.ModuleList(nn.LSTM(_WIDTH, _WIDTH) for _ in range(_LAYERS))
        self.dropout = nn.Dropout(_DROPOUT)
        self.head = nn.Linear(_WIDTH, 2 + _BINS)
        self.sun = nn.Parameter(torch.zeros(()), requires_grad=learns_sun)
        with torch.no_grad():
            self.head.bias.copy_(torch.tensor([_LAG_PRIOR, _RATE_PRIOR, *[_DENSITY_PRIOR] * _BINS]))

    def forward(self, environment: Tensor, heights: Tensor, genotype: Tensor) -> Tensor:
        """Each day's lag, rate and densities, before the softplus (eq. 6)."""
        state = self.environment(environment) + self.heights(heights) + self.genotype(genotype)
        for norm, layer in zip(self.norms, self.layers, strict=True):
            state = state + self.dropout(layer(norm(state))[0])
        parameters: Tensor = self.head(state)
        return parameters


@dataclass(frozen=True)
class Paper:
    network: Hints
    scales: Scales
    usual_cut_cm: float
    knows_height: bool
    knows_mass: bool


def genotype(variety: str) -> Floats:
    """The 16 bytes of the name's MD5, each in [0, 1] (section A.3)."""
    digest = hashlib.md5(variety.encode(), usedforsecurity=False).digest()
    return np.frombuffer(digest, np.uint8).astype(np.float32) / 255


def pseudo_huber(error: Tensor, delta: float) -> Tensor:
    """Eq. 14."""
    return delta**2 * (torch.sqrt(1 + (error / delta) ** 2) - 1)


def leaf_mass(densities: Tensor, leaf_length: Tensor) -> Tensor:
    """Eq. 8, with the last bin filled in part, so that mass has a gradient."""
    return (densities * (leaf_length[..., None] - torch.arange(densities.shape[-1])).clamp(0, 1)).sum(-1)


def train_paper(timeline: Timeline, progress: Callable[[str], None] = lambda _: None) -> Paper | None:
    """Learn from the harvested plantings, stopping early on the latest tenth. None if there are too few."""
    harvested = np.flatnonzero(timeline.harvested)
    if len(harvested) < _LEAST_HARVESTS:
        return None
    timeline = timeline.take(harvested[np.argsort(timeline.ended[harvested], kind="stable")])
    learnt, held_out = np.split(np.arange(len(harvested)), [len(harvested) * 9 // 10])
    scanned = np.isfinite(timeline.height_cm)
    random = np.random.default_rng(0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Hints(learns_sun={0, 1} <= set(np.unique(timeline.sun_up[scanned])))
        weighed = bool(np.isfinite(timeline.mass_g).any())
        paper = Paper(
            network, _scales(timeline), median(timeline.cut_height_cm, 0), bool(scanned.any()), weighed
        )
        optimiser = torch.optim.AdamW(network.parameters(), lr=0.001)
        # The paper gives no batch size. Small ones give a small site enough steps within the patience.
        size = int(np.clip(len(learnt) // 20, 4, _BATCH))
        least, best, best_epoch = np.inf, copy.deepcopy(network.state_dict()), 0
        for epoch in range(_MAX_EPOCHS):
            network.train()
            for batch in _batches(random.permutation(learnt), size):
                optimiser.zero_grad()
                _loss(paper, timeline, batch).backward()  # type: ignore[no-untyped-call]
                optimiser.step()
            network.eval()
            with torch.no_grad():
                loss = sum(float(_loss(paper, timeline, batch)) * len(batch) for batch in _batches(held_out))
            progress(f"epoch {epoch + 1}, held-out loss {loss / len(held_out):.3f}")
            if loss < least:
                least, best, best_epoch = loss, copy.deepcopy(network.state_dict()), epoch
            elif epoch - best_epoch >= _PATIENCE:
                break
    network.load_state_dict(best)
    return paper


@torch.no_grad()
def forecast_paper(paper: Paper, timeline: Timeline, plantings: Ints) -> Curves:
    """From each planting's last row, for its own cut height. HINTS gives no intervals."""
    scales, length = paper.scales, timeline.length[plantings]
    latest = [
        _parameters(paper, timeline, batch)[timeline.length[batch] - 1, np.arange(len(batch))]
        for batch in _batches(plantings)
    ]
    parameters = softplus(torch.cat(latest))
    lag, rate, densities = parameters[:, :1], parameters[:, 1:2], parameters[:, None, 2:]
    height = rate * softplus(_tensor((length[:, None] - 1 + LEADS) / scales.days) - lag)
    cut = np.nan_to_num(timeline.cut_height_cm[plantings], nan=paper.usual_cut_cm)
    mass = leaf_mass(densities, height - _tensor(cut[:, None] / scales.cm))
    return Curves.build(
        len(plantings),
        lag_days=lag[:, 0].numpy() * scales.days,
        rate_cm_per_day=rate[:, 0].numpy() * scales.cm / scales.days,
        height_cm=height.numpy() * scales.cm if paper.knows_height else np.nan,
        standing_g=mass.numpy() * scales.g if paper.knows_mass else np.nan,
        cut_height_cm=cut,
        taper=0,
        variety_key=0,
    )


def _batches(plantings: Ints, size: int = _BATCH) -> list[Ints]:
    return np.array_split(plantings, -(-len(plantings) // size))


def _tensor(values: np.ndarray) -> Tensor:
    """What is missing is masked with zeros (section 3.5)."""
    return torch.from_numpy(np.nan_to_num(values).astype(np.float32))


def _scales(timeline: Timeline) -> Scales:
    final = timeline.last_scan[timeline.last_row]
    climate = np.ma.masked_invalid(timeline.climate[:: 1 + len(timeline.age) // 100_000])
    return Scales(
        max(median(timeline.height_cm[final[final >= 0]], _HEIGHT_CM), 0.1) / _HEIGHT_CM,
        max(median(timeline.mass_g, 1), 0.1) / _MASS_KG,
        max(float(np.median(timeline.length - 1)), 1) / _AGE_DAYS,
        climate.mean(axis=0).filled(np.nan),
        np.maximum(climate.std(axis=0).filled(1), 0.1),
    )


def _parameters(paper: Paper, timeline: Timeline, plantings: Ints) -> Tensor:
    rows, scales = padded_rows(timeline, plantings)[0], paper.scales
    heights = np.concatenate([timeline.height_cm[rows][..., None], timeline.deciles_cm[rows]], axis=-1)
    parameters: Tensor = paper.network(
        _tensor((timeline.climate[rows] - scales.climate_mean) / scales.climate_sd),
        _tensor(heights / scales.cm),
        _tensor(np.array([genotype(timeline.varieties[index]) for index in timeline.variety[plantings]])),
    )
    return parameters


def _loss(paper: Paper, timeline: Timeline, plantings: Ints) -> Tensor:
    """Eq. 11 to 18, for every day's parameters against the whole trajectory and the harvest."""
    network, scales = paper.network, paper.scales
    rows, real = padded_rows(timeline, plantings)
    raw = _parameters(paper, timeline, plantings)
    lag, rate, densities = softplus(raw[..., :1]), softplus(raw[..., 1:2]), softplus(raw[..., 2:])
    heights = rate * softplus(
        _tensor(timeline.age[rows].T / scales.days) - lag
    )  # [from day, planting, of day]
    # Eq. 2 divides the forecast: shrinking the scan instead would reward a factor of 0.
    seen = heights / (1 - network.sun * _tensor(timeline.sun_up[rows].T))
    scans, masses = timeline.height_cm[rows].T / scales.cm, timeline.mass_g[plantings] / scales.g
    height_loss = (pseudo_huber(_tensor(scans) - seen, 3) * _tensor(np.isfinite(scans) & real.T)).sum(-1)
    cut = np.nan_to_num(timeline.cut_height_cm[plantings], nan=paper.usual_cut_cm) / scales.cm
    mass = leaf_mass(densities, heights[..., -1] - _tensor(cut))
    mass_loss = pseudo_huber(_tensor(masses) - mass, 2) * _tensor(np.isfinite(masses))
    priors = (
        0.1 * (raw[..., 2:] - _DENSITY_PRIOR).abs().mean(-1)
        + 0.01 * (raw[..., 0] - _LAG_PRIOR).abs()
        + 0.1 * (raw[..., 1] - _RATE_PRIOR).abs()
    )
    return (height_loss + mass_loss + priors)[
        torch.from_numpy(real)
    ].mean() + 0.01 * network.genotype.weight.abs().mean()
