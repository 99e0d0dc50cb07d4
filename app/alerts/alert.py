"""An alert: one cause, what it touches, and what to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import polars as pl

Kind = Literal[
    "night_failed",
    "night_missed",
    "rebuild_failed",
    "training_failed",
    "disk_filling",
    "camera_silent",
    "sensor_silent",
    "frames_refused",
    "heights_jumped",
    "frames_queued",
    "frames_waiting",
    "tray_not_scanned",
    "tray_lagging",
    "harvest_not_recorded",
    "unlikely_weight",
]
Severity = Literal["critical", "warning"]

_NAMED = 5


@dataclass(frozen=True)
class Alert:
    """`id` stays the same for as long as the cause lasts. A critical alert puts many forecasts at risk."""

    id: str
    kind: Kind
    severity: Severity
    title: str
    detail: str
    action: str
    since: date | None = None
    tray_ids: list[str] = field(default_factory=list)


def alert_table(alerts: Sequence[Alert]) -> pl.DataFrame:
    texts = dict.fromkeys(("id", "kind", "severity", "title", "detail", "action"), pl.String())
    schema = {**texts, "since": pl.Date(), "tray_ids": pl.List(pl.String)}
    return pl.DataFrame([vars(alert) for alert in alerts], schema=schema)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(phrases: Sequence[str]) -> str:
    rest = len(phrases) - _NAMED
    return ", ".join(phrases[:_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
