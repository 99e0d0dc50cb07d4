"""What a capable analyst would try first: gradient boosting, and two rules of thumb on the latest scans."""

from datetime import date, timedelta

import lightgbm
import numpy as np
import polars as pl

from model.backtest import KEY
from model.forecast import Floats, Ints
from model.growth import fit_curve, height_cm
from model.history import History
from model.timeline import Timeline, day_number, lay_out

_SETTINGS = {"objective": "l1", "learning_rate": 0.05, "deterministic": True, "num_threads": 1, "verbose": -1}
_ROUNDS = 600
_MAX_EXAMPLES = 150_000


def rivals(history: History, *, start: date, lead: int = 5) -> pl.DataFrame:
    """KEY, method, height_cm and mass_g for every planting harvested on or after `start`.

    Boosting is trained two ways, since neither is always the better: on every day of every planting, and on
    the planning days of the harvests alone.
    """
    past = lay_out(history, start - timedelta(lead), days_back=36_500)
    weighed = np.flatnonzero(past.harvested & (past.length > lead))
    planning = past.last_row[weighed] - lead
    every = np.flatnonzero(np.isfinite(past.scans_ahead(np.arange(len(past.age)), np.array([lead]))[:, 0]))
    every = np.random.default_rng(0).permutation(every)[:_MAX_EXAMPLES]

    whole = lay_out(history, history.plantings.select(pl.col("harvested_on").max()).item(), days_back=36_500)
    due = np.flatnonzero(whole.harvested & (whole.ended >= day_number(start)) & (whole.length > lead))
    rows = whole.last_row[due] - lead
    whole = whole.with_varieties(past.varieties)
    asked = _features(whole, rows, lead)

    def height(examples: Ints) -> Floats:
        known = _features(past, examples, lead)
        forecast: Floats = asked[:, 1] + _boost(known, past.height_cm[examples + lead] - known[:, 1], asked)
        return forecast

    scans = _window(whole, rows, whole.length.max())
    unknown = np.full(len(rows), np.nan)
    mass = _boost(_features(past, planning, lead), past.mass_g[weighed], asked)
    forecasts = {
        "boosting, all days": (height(every), mass),
        "boosting, planning days": (height(planning), mass),
        "median of last 3": (np.array([_median_of_last(row) for row in scans]), unknown),
        "line through last 7": (np.array([_line_through_last(row, lead) for row in scans]), unknown),
    }
    return pl.concat(
        whole.plantings[due].select(
            *KEY, method=pl.lit(name), height_cm=cm.astype(float), mass_g=g.astype(float)
        )
        for name, (cm, g) in forecasts.items()
    ).fill_nan(None)


def _window(timeline: Timeline, rows: Ints, days: int) -> Floats:
    """Each row's scans, latest first."""
    back = np.arange(days)
    inside = back <= timeline.age[rows, None]
    return np.where(inside, timeline.height_cm[np.where(inside, rows[:, None] - back, 0)], np.nan)


def _features(timeline: Timeline, rows: Ints, lead: int) -> Floats:
    """The variety comes first and the latest scan second."""
    planting, age = timeline.planting[rows], timeline.age[rows]
    scans = _window(timeline, rows, timeline.length.max())
    example, back = np.nonzero(np.isfinite(scans))
    lag, rate = fit_curve(example, age[example] - back, scans[example, back], len(rows))
    latest = np.where(timeline.last_scan[rows] >= 0, timeline.height_cm[timeline.last_scan[rows]], 0)
    sums = np.nancumsum(np.vstack([np.zeros(8), timeline.climate]), axis=0)
    curve = height_cm(age + lead, np.nan_to_num(lag), rate)
    return np.column_stack(
        [
            timeline.variety[planting],
            latest,
            age,
            timeline.cut_height_cm[planting],
            scans[:, :10],
            latest[:, None] - scans[:, 1:10],
            lag,
            rate,
            curve,
            curve - latest,
            sums[rows + 1] - sums[rows - age],
        ]
    )


def _boost(known: Floats, target: Floats, asked: Floats) -> Floats:
    usable = np.isfinite(target)
    if not usable.any():
        return np.full(len(asked), np.nan)
    data = lightgbm.Dataset(known[usable], target[usable], categorical_feature=[0])
    return np.asarray(lightgbm.train(_SETTINGS, data, _ROUNDS).predict(asked))


def _median_of_last(scans: Floats) -> float:
    latest = scans[np.isfinite(scans)][:3]
    return float(np.median(latest)) if len(latest) else np.nan


def _line_through_last(scans: Floats, lead: int) -> float:
    back = np.flatnonzero(np.isfinite(scans))[:7]
    return float(np.polyval(np.polyfit(-back, scans[back], 1), lead)) if len(back) > 1 else np.nan
