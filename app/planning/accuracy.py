"""How good the forecasts were: as they stood five days before, at the real date and cut height."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.errors import Invalid
from app.planning import score_queries
from app.planning.crops import curves_of, read_at
from app.planning.queries import latest_night
from app.planning.schemas import AccuracyRow
from app.planning.tables import PREDICTED

_DEFAULT_WEEKS = 52


@dataclass(frozen=True)
class Accuracy:
    """Tables of `schemas.AccuracyRow`, the latest week first. A `week` or `variety` summed over is null.

    `rows` is by week and variety, and `overall` is always one row.
    """

    rows: pl.DataFrame
    weeks: pl.DataFrame
    varieties: pl.DataFrame
    overall: pl.DataFrame


def accuracy(db: Connection, *, first: date | None = None, last: date | None = None) -> Accuracy:
    """For the harvests from `first` to `last`: by default, those since a year before the latest run.

    Give it `store.snapshot()`, so that its queries agree.
    """
    if first and last and last < first:
        raise Invalid(f"`to` ({last}) is before `from` ({first}); swap them")
    if first is None:
        end = last or latest_night(db)
        first = _default_first(end) if end else date.min
    stored = score_queries.stored_sums(db, first=first, last=last or date.max)
    # Harvests recorded or corrected since the last night are scored now.
    unscored = [each for ids in stored["unscored"].drop_nulls().to_list() for each in ids]
    fresh = score_queries.sums_of(db, _scores(score_queries.forecasts_to_score(db, unscored)))
    sums = pl.concat([stored.drop("unscored"), fresh], how="diagonal")
    sums = sums.with_columns(week=pl.col("harvested_on").dt.truncate("1w")).drop("harvested_on")
    groupings: list[list[str]] = [["week", "variety"], ["week"], ["variety"], []]
    return Accuracy(*(_figures(sums, keys) for keys in groupings))


def update_scores(db: Connection) -> None:
    """Keep those of the default view. Older ones are scored when asked for, to keep the night short."""
    if night := latest_night(db):
        first = _default_first(night)
        score_queries.forget_scores(db, before=first)
        score_queries.store_scores(db, _scores(score_queries.outdated_scores(db, first=first)))


def _default_first(end: date) -> date:
    return end - timedelta(weeks=_DEFAULT_WEEKS, days=end.weekday())


def _scores(harvests: pl.DataFrame) -> pl.DataFrame:
    on = pl.col("harvested_on")
    height, mass = read_at(harvests, curves_of(harvests), on)
    usual_height, usual_mass = read_at(harvests, curves_of(harvests, "baseline"), on)
    # The baseline is judged only where the forecast is, or the two could not be compared.
    baseline_g = np.where(np.isnan(mass.value), np.nan, usual_mass.value)
    baseline_cm = np.where(np.isnan(height.value), np.nan, usual_height.value)
    predicted = zip(PREDICTED, (*mass, baseline_g, *height, baseline_cm), strict=True)
    return harvests.drop("as_of", "curve", "baseline").with_columns(
        pl.Series(name, values, nan_to_null=True) for name, values in predicted
    )


def _figures(sums: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    added = pl.exclude("week", "variety").sum()
    blanks = {"week": pl.lit(None, pl.Date), "variety": pl.lit(None, pl.String)}
    figures = (sums.group_by(keys).agg(added) if keys else sums.select(added)).with_columns(
        **{name: blank for name, blank in blanks.items() if name not in keys},
        harvests_unweighed=pl.col("harvests") - pl.col("harvests_weighed"),
        harvests_without_forecast=pl.col("harvests_weighed") - pl.col("harvests_scored"),
        weighed_kg=(pl.col("weighed_g") / 1000).round(3),
        forecast_kg=(pl.col("forecast_g") / 1000).round(3),
        mass_error_g=_ratio("error_g", "harvests_scored").round(1),
        mass_error_pct=_percent("error_g", "weighed_g"),
        mass_bias_pct=(100 * _ratio("forecast_g", "weighed_g") - 100).round(1),
        mass_coverage_pct=_percent("masses_inside", "harvests_scored"),
        baseline_mass_error_g=_ratio("baseline_error_g", "baselines").round(1),
        baseline_mass_error_pct=_percent("baseline_error_g", "baseline_weighed_g"),
        height_error_cm=_ratio("error_cm", "heights_scored").round(2),
        height_coverage_pct=_percent("heights_inside", "heights_scored"),
        baseline_height_error_cm=_ratio("baseline_error_cm", "height_baselines").round(2),
    )
    return figures.select(list(AccuracyRow.model_fields)).sort("week", "variety", descending=[True, False])


def _ratio(part: str, whole: str) -> pl.Expr:
    return pl.when(pl.col(whole) > 0).then(pl.col(part) / pl.col(whole))


def _percent(part: str, whole: str) -> pl.Expr:
    return (100 * _ratio(part, whole)).round(1)
