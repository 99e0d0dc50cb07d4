"""PAR averaged over each pass of a sensor through a cell. A day's visits are its evidence for the maps."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from ingest.climate.arrays import Flags, Floats, Indices
from ingest.climate.samples import cell_of

CELL_M = 1.0
LIT_UMOL = 8.0  # less is a sensor's offset, twilight or a work light
KEPT_PER_PLACE = 5
KEPT_AT_LEAST = 1500
FORMAT = b"traycast light 1\n"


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
    """The visits with any light, thinned so that the evidence grows with the floor and not with the readings."""
    visits = visits[(visits.par_umol >= LIT_UMOL) | (visits.lamp_level > 0)]
    limit = KEPT_PER_PLACE * len(np.unique(visits.places())) + KEPT_AT_LEAST
    if len(visits) <= limit:
        return visits
    # By chance and not by stride, which could fall in step with the robot's route.
    return visits[np.random.default_rng(0).random(len(visits)) < limit / len(visits)]


def write_evidence(zones: Mapping[str, Visits]) -> bytes:
    names = sorted(name for name, visits in zones.items() if visits)
    if not names:
        return b""
    visits, zone = pooled([zones[name] for name in names])
    table = pl.DataFrame(
        {
            "zone": pl.Series(names).gather(zone).cast(pl.Enum(names)),
            "second": visits.second.astype(np.int32),
            "x_m": (np.round(visits.x_m * 16) / 16).astype(np.float32),
            "y_m": (np.round(visits.y_m * 16) / 16).astype(np.float32),
            "par_umol": visits.par_umol.astype(np.float16),
            "clear_umol": visits.clear_umol.astype(np.float16),
            "lamp_level": visits.lamp_level.astype(np.float16),
            "reported": visits.reported,
        }
    )
    file = io.BytesIO()
    table.write_ipc(file, compression="zstd", compat_level=pl.CompatLevel.oldest())
    return FORMAT + file.getvalue()


def read_evidence(evidence: bytes) -> dict[str, Visits]:
    """Evidence in another format counts as none: the maps are then learned again from the days that follow."""
    if not evidence.startswith(FORMAT):
        return {}
    table = pl.read_ipc(evidence.removeprefix(FORMAT))
    *numbers, reported = (table[field.name].to_numpy() for field in fields(Visits))
    second, x_m, y_m, par_umol, clear_umol, lamp_level = (column.astype(np.float64) for column in numbers)
    visits = Visits(second, x_m, y_m, par_umol, clear_umol, lamp_level, reported)
    zone = table["zone"]
    starts = np.flatnonzero(np.diff(zone.to_physical().to_numpy().astype(np.int64), prepend=-1))
    ends = np.append(starts[1:], len(zone))
    return {zone[int(start)]: visits[np.arange(start, end)] for start, end in zip(starts, ends, strict=True)}
