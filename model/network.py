"""The LSTM. Its outputs are corrections to the anchor, so an untrained one forecasts as the anchor does."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from model.forecast import AHEAD, Floats, Ints
from model.knowledge import KNOTS, OUTPUTS, Weights
from model.timeline import Timeline

HIDDEN = 48
_VARIETY_SIZE = 6
_VARIETY_GAIN = 4  # a variety is in few batches, so it must learn more from each
_CHUNK_ROWS = 8192
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Heights are corrected step by step, so that the leads with no data to learn from carry on from those with.
_STEPS = np.sqrt(np.diff(AHEAD[:KNOTS], prepend=-1) / 5)
_ACCUMULATE = torch.tensor(np.triu(np.ones((KNOTS, KNOTS))) * _STEPS[:, None], dtype=torch.float32)


class Network(nn.Module):
    def __init__(self, features: int, varieties: int) -> None:
        super().__init__()
        self.variety = nn.Parameter(torch.zeros(varieties + 1, _VARIETY_SIZE))  # the last row stays average
        self.embed = nn.Linear(features + _VARIETY_SIZE, HIDDEN)
        self.lstm = nn.LSTM(HIDDEN, HIDDEN)
        self.mix = nn.Linear(2 * HIDDEN, HIDDEN)
        self.head = nn.Linear(HIDDEN, KNOTS + 2)
        self.shortcut = nn.Linear(features, KNOTS + 2, bias=False)
        self.doubt = nn.Linear(HIDDEN, KNOTS)
        self.log_taper = nn.Parameter(torch.zeros(()))

    def reset(self, generator: torch.Generator) -> None:
        for name, weights in self.named_parameters():
            if name.startswith(("embed", "lstm", "mix")) and weights.ndim == 2:
                bound = weights.shape[1] ** -0.5 * (3 if name.startswith("embed") else 1)
                nn.init.uniform_(weights, -bound, bound, generator=generator)
            else:
                nn.init.zeros_(weights)

    def forward(self, features: Tensor, variety: Tensor) -> Tensor:
        """[days, plantings, features] to [days, plantings, OUTPUTS], laid out as `knowledge.Corrections`."""
        genotype = (_VARIETY_GAIN * self.variety[variety]).expand(len(features), -1, -1)
        today = nn.functional.silu(self.embed(torch.cat([features, genotype], -1)))
        so_far, _ = self.lstm(today)
        mixed = nn.functional.silu(self.mix(torch.cat([today, so_far], -1)))
        out = self.head(mixed) + 0.3 * self.shortcut(features)
        return torch.cat([out[..., :KNOTS] @ _ACCUMULATE, out[..., KNOTS:], self.doubt(mixed.detach())], -1)


def load(weights: Weights) -> Network:
    network = Network(weights["shortcut.weight"].shape[1], len(weights["variety"]) - 1)
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network


def side_by_side(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """One thread an item: faster for small networks, and the same numbers on any count of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)


def padded_rows(timeline: Timeline, plantings: Ints) -> tuple[Ints, np.ndarray]:
    """Rows [days, plantings], in which a shorter planting repeats its last, and which of them are real."""
    length = timeline.length[plantings]
    age = np.arange(length.max())[:, None]
    return timeline.first_row[plantings] + np.minimum(age, length - 1), age < length


def run(members: list[Weights], timeline: Timeline, features: Floats, variety: Ints) -> Floats:
    """The members' mean output for each row."""
    networks = [load(weights) for weights in members]
    outputs = np.empty((len(features), OUTPUTS), np.float32)

    @torch.inference_mode()
    def fill(plantings: Ints) -> None:
        rows, real = padded_rows(timeline, plantings)
        inputs = torch.from_numpy(features[rows]), torch.from_numpy(variety[plantings])
        outputs[rows[real]] = torch.stack([network(*inputs) for network in networks]).mean(0).numpy()[real]

    side_by_side(fill, _chunks(timeline))
    return outputs


def _chunks(timeline: Timeline) -> Iterator[Ints]:
    order = np.argsort(-timeline.length, kind="stable")
    while len(order):
        count = _CHUNK_ROWS // timeline.length[order[0]]
        yield order[:count]
        order = order[count:]
