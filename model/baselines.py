"""Rolling averages: a variety's mean lag, rate and harvest mass in a window of days (HINTS, section 4)."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from model import growth
from model.forecast import LEADS, Curves
from model.timeline import Timeline

_AVERAGED = ("lag_days", "rate_cm_per_day", "mass_g")
HARVESTS = pl.Schema({"variety": pl.String(), "day": pl.Int64(), **dict.fromkeys(_AVERAGED, pl.Float64())})


def fit_harvests(timeline: Timeline) -> pl.DataFrame:
    """A row for each harvest: `variety`, `day`, and the planting's own lag, rate and mass."""
    fit = growth.fit_directly(timeline)
    values = (fit.lag_days, fit.rate_cm_per_day, timeline.mass_g)
    columns = {name: value.astype(float) for name, value in zip(_AVERAGED, values, strict=True)}
    table = pl.DataFrame({"variety": timeline.plantings["variety"], "day": timeline.ended, **columns})
    return table.fill_nan(None).filter(timeline.harvested)


def latest_means(harvests: pl.DataFrame, *, today: int, window_days: int) -> pl.DataFrame:
    """Each variety's means, dated as its latest harvest. An empty window triples until it is not."""
    ago = (today - pl.col("day") + 1) / window_days
    widenings = (ago.log(3) - 1e-9).ceil().clip(0)

    def mean(name: str) -> pl.Expr:
        return pl.col(name).filter(widenings == widenings.filter(pl.col(name).is_not_null()).min()).mean()

    known = harvests.filter(pl.col("day") <= today)
    return known.group_by("variety").agg(pl.col("day").max(), *map(mean, _AVERAGED)).sort("variety")


def rolling(
    harvests: pl.DataFrame,
    varieties: Sequence[str] | pl.Series,
    ages: np.ndarray,
    *,
    today: int,
    window_days: int,
) -> Curves:
    """Forecasts for these varieties and ages. A variety never harvested takes the site's means."""
    site = latest_means(harvests.with_columns(variety=pl.lit("")), today=today, window_days=window_days)
    own = pl.DataFrame({"variety": varieties}, schema={"variety": pl.String}).join(
        latest_means(harvests, today=today, window_days=window_days), "variety", "left", maintain_order="left"
    )
    lag, rate, mass = (
        own.select(pl.col(name).fill_null(pl.lit(site[name].first(), pl.Float64)))[name].to_numpy()
        for name in _AVERAGED
    )
    return Curves.build(
        len(ages),
        lag_days=lag,
        rate_cm_per_day=rate,
        height_cm=growth.height_cm(ages[:, None] + LEADS, np.nan_to_num(lag)[:, None], rate[:, None]),
        standing_g=mass[:, None],
        cut_height_cm=0,
        taper=0,
        variety_key=0,
    )
