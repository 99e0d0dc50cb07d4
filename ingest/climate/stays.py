"""Where each tray stood during a day."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ingest.climate.arrays import Flags, Floats, Indices, changes
from ingest.climate.samples import NO_ZONE, encode
from ingest.climate.timeline import STEP_SECONDS, Timeline


@dataclass(frozen=True)
class Stays:
    """A tray's stays follow one another and fill its day. One that was never placed has a NaN position."""

    tray: Indices
    zone: Indices
    start: Floats
    end: Floats
    x_m: Floats
    y_m: Floats

    def __getitem__(self, rows: Flags) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


def find_stays(placements: pl.DataFrame, trays: pl.Series, timeline: Timeline) -> tuple[list[str], Stays]:
    """The zones' names, and the stays in order of tray and time.

    A tray first placed during the day is taken to have stood there since the day began.
    """
    day_start, day_end = timeline.day.start * STEP_SECONDS, timeline.day.stop * STEP_SECONDS
    known = placements.lazy().select(
        pl.col("tray_id", "zone").cast(pl.String),
        pl.col("x_m", "y_m").cast(pl.Float64),
        second=pl.col("placed_at").dt.epoch("us") / 1e6 - timeline.origin.timestamp(),
    )
    placed = (
        pl.LazyFrame({"tray_id": trays.cast(pl.String)})
        .with_row_index("tray")
        .join(known.filter(pl.col("second") < day_end), on="tray_id", how="left")
        .sort("tray", "second")
        .collect()
    )
    zones, zone = encode(placed["zone"].fill_null(NO_ZONE))
    tray = placed["tray"].to_numpy().astype(np.int64)
    first = changes(tray)
    start = np.where(first, day_start, np.maximum(placed["second"].to_numpy(), day_start))
    end = np.where(np.roll(first, -1), day_end, np.roll(start, -1))
    stays = Stays(tray, zone, start, end, placed["x_m"].to_numpy(), placed["y_m"].to_numpy())
    return zones, stays[end > start]
