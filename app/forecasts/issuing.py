"""From the store to the model and back: training, and issuing a run's forecasts."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import repeat
from math import isfinite

import polars as pl
from sqlalchemy import Connection

from app.days.operations import days_of
from app.forecasts import models, queries
from app.plantings.queries import count_harvests, plantings_known
from model.forecaster import Forecaster, forecast
from model.history import History
from model.limits import MAX_AGE_DAYS, MAX_PLANTINGS, RECENT_DAYS, TRAINING_DAYS


@dataclass(frozen=True)
class Run:
    as_of: date
    forecasts: int
    model_version: int | None


def training_is_due(db: Connection, *, as_of: date, every_days: int) -> bool:
    last = models.last_training(db, as_of=as_of)
    if last is None or (as_of - last.as_of).days >= every_days:
        return True
    # Imported history, or a young site's first harvests, should not wait a week to be used.
    return bool(count_harvests(db, through=as_of) >= 1.5 * last.harvests_known + 20)


def train_model(db: Connection, *, as_of: date, progress: Callable[[str], None]) -> None:
    from model.training import train  # torch

    _, history = _history(db, as_of=as_of, days=TRAINING_DAYS, most_ended=MAX_PLANTINGS)
    current = models.serving_model(db, as_of=as_of, heed_pin=False)
    harvests_known = count_harvests(db, through=as_of)
    db.commit()  # training takes minutes, and an open transaction would hold back vacuum
    trained = train(
        history,
        as_of=as_of,
        current=Forecaster.from_bytes(current.weights) if current else None,
        progress=progress,
    )
    if trained is None:
        progress("Too little history to train on yet")
        return
    version = models.insert_model(
        db,
        method=trained.forecaster.method,
        as_of=as_of,
        harvests_known=harvests_known,
        weights=trained.forecaster.to_bytes(),
        scores={name: score for name, score in trained.scores.items() if isfinite(score)},
        accepted=trained.accepted,
        reason=trained.reason,
    )
    progress(f"Model {version} {'accepted' if trained.accepted else 'set aside'}: {trained.reason}")


def issue_forecasts(db: Connection, *, as_of: date) -> Run:
    """Store a run, with a forecast for each planting that is growing at the end of `as_of`."""
    stored = models.serving_model(db, as_of=as_of)
    version, forecaster = (stored.version, Forecaster.from_bytes(stored.weights)) if stored else (None, None)
    plantings, history = _history(db, as_of=as_of, days=RECENT_DAYS, most_ended=None)
    issued = forecast(forecaster, history, as_of=as_of)
    named = issued.plantings.join(
        plantings, on=["tray_id", "transplanted_on"], how="left", maintain_order="left"
    )
    method = forecaster.method if forecaster else "default"
    run_id = queries.insert_run(db, as_of=as_of, model_version=version, method=method)
    rows = zip(
        named["id"].to_list(),
        repeat(as_of),
        repeat(run_id),
        named["last_scan_on"].to_list(),
        issued.curves.to_bytes(),
        issued.baseline.to_bytes(),
        named["notes"].to_list(),
    )
    queries.insert_forecasts(db, list(rows))
    return Run(as_of, named.height, version)


def _history(
    db: Connection, *, as_of: date, days: int, most_ended: int | None
) -> tuple[pl.DataFrame, History]:
    ended_since = as_of - timedelta(days=days)
    plantings = plantings_known(db, as_of=as_of, ended_since=ended_since, most_ended=most_ended)
    forgotten = pl.col("ended_on").is_null() & (pl.col("transplanted_on") < as_of - timedelta(MAX_AGE_DAYS))
    plantings = plantings.filter(~forgotten)
    return plantings, History.from_tables(plantings, days_of(db, plantings, through=as_of))
