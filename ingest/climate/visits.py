"""PAR averaged over each pass of a sensor through a cell. A day's visits are its evidence for the maps."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from ingest.climate.arrays import Flags, Floats, Indices
from ingest.climate.samples import cell_of

CELL_M = 1.0
LIT_UMOL = 8.0  # less is a sensor's offset, twilight or a work light
KEPT_PER_PLACE = 5
KEPT_AT_LEAST = 1500
KEPT_AT_MOST = 200_000
# Evidence is this line, a line of JSON with each zone's count of visits, and the columns, deflated.
FORMAT = b"traycast light 1\n"
STORED_AS = {
    "second": "<i4",
    "x_m": "<f4",
    "y_m": "<f4",
    "par_umol": "<f2",
    "clear_umol": "<f2",
    "lamp_level": "<f2",
    "reported": "?",
}


@dataclass(frozen=True)
class Visits:
    """In order of time within each day."""

    second: Floats
    x_m: Floats  # NaN for a sensor with no position,
    y_m: Floats  # whose y_m then holds a number that tells it from other such sensors
    par_umol: Floats
    clear_umol: Floats
    lamp_level: Floats  # from 0 to 1 where reported; otherwise a guess in µmol/m²/s
    reported: Flags

    def __len__(self) -> int:
        return len(self.second)

    def __getitem__(self, rows: Flags | Indices) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def sample(self, share: float) -> Self:
        """By chance and not by stride, which could fall in step with the robot's route."""
        return self[np.random.default_rng(len(self)).random(len(self)) < share] if share < 1 else self

    def places(self) -> Indices:
        """A number for each cell, and for each sensor with no position."""
        return np.where(
            np.isnan(self.x_m), -1 - self.y_m.astype(np.int64), cell_of(self.x_m, self.y_m, CELL_M)
        )


def pooled(days: Sequence[Visits]) -> tuple[Visits, Indices]:
    """Several days' visits as one, and which of the days each came from."""
    columns = zip(*(vars(day).values() for day in days), strict=True)
    return Visits(*map(np.concatenate, columns)), np.repeat(np.arange(len(days)), [len(day) for day in days])


def worth_keeping(visits: Visits) -> Visits:
    """The visits with any light, thinned so that evidence grows with the floor, not with the readings."""
    visits = visits[(visits.par_umol >= LIT_UMOL) | (visits.lamp_level > 0)]
    limit = KEPT_PER_PLACE * len(np.unique(visits.places())) + KEPT_AT_LEAST
    return visits.sample(min(limit, KEPT_AT_MOST) / max(len(visits), 1))


def write_evidence(zones: Mapping[str, Visits]) -> bytes:
    counts = {zone: len(zones[zone]) for zone in sorted(zones) if zones[zone]}
    if not counts:
        return b""
    visits, _ = pooled([zones[zone] for zone in counts])
    visits = replace(visits, x_m=np.round(visits.x_m * 16) / 16, y_m=np.round(visits.y_m * 16) / 16)
    columns = b"".join(getattr(visits, name).astype(dtype).tobytes() for name, dtype in STORED_AS.items())
    return FORMAT + json.dumps(counts).encode() + b"\n" + zlib.compress(columns, level=3)


def read_evidence(evidence: bytes) -> dict[str, Visits]:
    """Evidence in another format counts as none: the maps are learned again from the days that follow."""
    if not evidence.startswith(FORMAT):
        return {}
    header, deflated = evidence.removeprefix(FORMAT).split(b"\n", 1)
    counts: dict[str, int] = json.loads(header)
    layout = [(name, dtype, (sum(counts.values()),)) for name, dtype in STORED_AS.items()]
    stored = np.frombuffer(zlib.decompress(deflated), layout)[0]
    columns = {
        name: stored[name].astype(bool if dtype == "?" else float) for name, dtype in STORED_AS.items()
    }
    ends = accumulate(counts.values())
    return {
        zone: Visits(**{name: column[end - count : end] for name, column in columns.items()})
        for (zone, count), end in zip(counts.items(), ends, strict=True)
    }
