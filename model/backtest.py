"""Replaying the past: each harvest is forecast from what was known so many days before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from model import baselines
from model.errors import BadHistory
from model.forecast import Curves
from model.forecaster import Forecaster, forecast
from model.history import History
from model.limits import MAX_PLANTINGS, TRAINING_DAYS
from model.timeline import day_number, lay_out
from model.training import train

BASELINES = {"rolling-10": 10, "rolling-30": 30, "rolling-90": 90}
USUAL_METHODS = ("default", *BASELINES)
METHODS = (*USUAL_METHODS, "paper")
KEY = ["tray_id", "transplanted_on"]
HEIGHT = ("height_cm", "height_low_cm", "height_high_cm")
MASS = ("mass_g", "mass_low_g", "mass_high_g")
MAX_LEAD = 90
_LONG_AGO = date(1900, 1, 1)  # leaves room to count days back from
_UNTRAINED = "too little history by {} to train on; a later --from, or --retrain-days, gives it more"

Progress = Callable[[str], None]
# Each planning day with the day on which its model is trained, in order.
Schedule = list[tuple[date, date]]
# For each planning day: a table with KEY, and a curve for each of its rows.
Nights = Iterator[tuple[pl.DataFrame, Curves]]


@dataclass(frozen=True)
class Backtest:
    forecasts: pl.DataFrame  # KEY, method, lead, HEIGHT, MASS, harvested_on, true_height_cm, true_mass_g
    totals: pl.DataFrame  # for each method, lead and harvested_on: MASS and true_mass_g


def backtest(
    history: History,
    *,
    start: date,
    methods: Sequence[str] = USUAL_METHODS,
    leads: Sequence[int] = (5,),
    retrain_days: int | None = None,
    progress: Progress = lambda _: None,
) -> Backtest:
    """Forecast every planting harvested on or after `start`. Training starts the longest lead before it."""
    for method in methods:
        if method not in METHODS:
            raise BadHistory(f'there is no method "{method}"; choose from {", ".join(METHODS)}')
    if not all(1 <= lead <= MAX_LEAD for lead in leads):
        raise BadHistory(f"the lead must be from 1 to {MAX_LEAD} days")
    harvests, start = outcomes(history, start), max(start, _LONG_AGO)
    due = harvests.join(pl.DataFrame({"lead": leads}), how="cross").with_columns(
        planned_on=pl.col("harvested_on") - pl.duration(days="lead")
    )
    by_day = due.sort("planned_on", maintain_order=True).partition_by("planned_on")
    schedule = _schedule(
        [day["planned_on"][0] for day in by_day], start - timedelta(max(leads)), retrain_days
    )
    forecasts, totals = [], []
    for method in dict.fromkeys(methods):
        answers = []
        for wanted, (plantings, curves) in zip(
            by_day, _nights(method, history, schedule, progress), strict=True
        ):
            answer, total = _answer(wanted, plantings, curves)
            answers.append(answer)
            totals.append(total.with_columns(method=pl.lit(method)))
        rows = due.join(pl.concat(answers), [*KEY, "lead"], "left", maintain_order="left")
        forecasts.append(rows.drop("planned_on").with_columns(method=pl.lit(method)))
    return Backtest(pl.concat(forecasts), pl.concat(totals))


def outcomes(history: History, start: date) -> pl.DataFrame:
    """The plantings harvested on or after `start`, with the harvest day's scan and the weighed mass."""
    harvests = history.plantings.filter(pl.col("harvested_on") >= start)
    if harvests.is_empty():
        last = history.plantings["harvested_on"].max()
        fix = f"the last was on {last!s}, so start earlier" if last else "fill in harvested_on"
        raise BadHistory(f"no planting was harvested on or after {start}; {fix}")
    scans = history.days.select("planting", harvested_on="date", true_height_cm="height_cm")
    return (
        harvests.join(scans, ["planting", "harvested_on"], "left")
        .select(*KEY, "harvested_on", "true_height_cm", true_mass_g="harvest_mass_g")
        .sort("harvested_on", *KEY)
    )


def stubble_scans(history: History, start: date) -> int:
    """How many harvests from `start` on have a scan that day of under half the one before."""
    harvests = history.plantings.filter(pl.col("harvested_on") >= start).select(
        "planting", date="harvested_on"
    )
    fell = pl.col("height_cm") < pl.col("height_cm").shift().over("planting") / 2
    return history.days.drop_nulls("height_cm").filter(fell).join(harvests, ["planting", "date"]).height


def _schedule(days: list[date], first: date, retrain_days: int | None) -> Schedule:
    if not retrain_days:
        return [(day, first) for day in days]
    return [(day, day - timedelta((day - first).days % retrain_days)) for day in days]


def _nights(method: str, history: History, schedule: Schedule, progress: Progress) -> Nights:
    def say(message: str) -> None:
        progress(f"{method}: {message}")

    if method in BASELINES:
        return _rolling_nights(history, schedule, BASELINES[method])
    return (_default_nights if method == "default" else _paper_nights)(history, schedule, say)


def _default_nights(history: History, schedule: Schedule, progress: Progress) -> Nights:
    current: Forecaster | None = None
    tried_on = None
    for day, training_day in schedule:
        if training_day != tried_on:
            tried_on = training_day
            trained = train(history, as_of=training_day, current=current, progress=progress)
            if trained is None:
                progress(_UNTRAINED.format(training_day))
            elif trained.accepted:
                current = trained.forecaster
        progress(f"forecasting from {day}")
        issued = forecast(current, history, as_of=day)
        yield issued.plantings, issued.curves


def _paper_nights(history: History, schedule: Schedule, progress: Progress) -> Nights:
    from model.paper import forecast_paper, train_paper  # torch takes seconds to load

    paper = tried_on = None
    for day, training_day in schedule:
        if training_day != tried_on:
            known = lay_out(history, training_day, days_back=TRAINING_DAYS, at_most=MAX_PLANTINGS)
            paper, tried_on = train_paper(known, progress), training_day
            if paper is None:
                progress(_UNTRAINED.format(training_day))
        timeline = lay_out(history, day, days_back=0)
        growing = timeline.growing_on(timeline.today)
        curves = forecast_paper(paper, timeline, growing) if paper and len(growing) else None
        yield timeline.plantings[growing], curves or Curves.build(len(growing), variety_key=0)


def _rolling_nights(history: History, schedule: Schedule, window_days: int) -> Nights:
    harvests, fitted_to = pl.DataFrame(schema=baselines.HARVESTS), date.min
    for day, _ in schedule:
        timeline, fitted_to = lay_out(history, day, days_back=(day - fitted_to).days - 1), day
        harvests = pl.concat([harvests, baselines.fit_harvests(timeline)])
        growing = timeline.growing_on(timeline.today)
        plantings, ages = timeline.plantings[growing], day_number(day) - timeline.transplanted[growing]
        yield (
            plantings,
            baselines.rolling(
                harvests, plantings["variety"], ages, today=timeline.today, window_days=window_days
            ),
        )


def _answer(
    wanted: pl.DataFrame, plantings: pl.DataFrame, curves: Curves
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One night's forecasts of the harvests wanted from it, and of each day's weighed total."""
    rows = wanted.join(plantings.select(KEY).with_row_index(), KEY, maintain_order="left")
    curves, lead, cut = curves[rows["index"].to_numpy()], rows["lead"].to_numpy(), np.full(len(rows), np.nan)
    height, mass = curves.at(lead[:, None], cut)
    values = {name: band[:, 0] for name, band in zip(HEIGHT + MASS, height + mass, strict=True)}
    answer = rows.select(*KEY, "lead").hstack(pl.DataFrame(values, nan_to_null=True))

    counted = np.flatnonzero(np.isfinite(rows["true_mass_g"].to_numpy() + mass.value[:, 0]))
    truth = (
        rows[counted]
        .group_by("lead", "harvested_on")
        .agg(pl.col("true_mass_g").cast(pl.Float64).sum())
        .sort("lead")
    )
    group = np.searchsorted(truth["lead"].to_numpy(), lead[counted])
    band = curves[counted].total_mass_g(lead[counted], cut[counted], group, len(truth)).band()
    return answer, truth.hstack(pl.DataFrame(dict(zip(MASS, band, strict=True)), nan_to_null=True))
