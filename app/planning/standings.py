"""Each growing planting beside its batch: its height, its light, and whether it is falling behind."""

from datetime import date, timedelta

import polars as pl

_WEEK = timedelta(days=7)
_BATCH = ("variety", "transplanted_on", "cut_number")
_FEWEST_IN_A_BATCH = 3
_LATEST_SCANS = 3
_FRESH_DAYS = 3
# To be lagging, a tray is behind by all three: a share of the height, a length, and so many of the
# deviations by which the site's trays of about that height differ from their batches.
_BEHIND_SHARE = 0.1
_BEHIND_CM = 1.0
_BEHIND_DEVIATIONS = 3.0
_MAD_TO_SD = 1.4826


def standings(plantings: pl.DataFrame, days: pl.DataFrame, *, as_of: date) -> pl.DataFrame:
    """Rows of the `standings` table, from the plantings growing at the end of `as_of` and their days."""
    days = days.join(plantings.select("id", "tray_id", *_BATCH), on="tray_id").sort("id", "date")
    scans = days.filter(pl.col("height_cm").is_not_null())
    scans = scans.with_columns(
        batch_height_cm=pl.when(pl.len().over(*_BATCH, "date") >= _FEWEST_IN_A_BATCH).then(
            pl.col("height_cm").median().over(*_BATCH, "date")
        )
    )
    latest = scans.group_by("id").agg(pl.last("height_cm", "batch_height_cm"), last_scan_on=pl.last("date"))
    lit = pl.any_horizontal(pl.col("dli_sun", "dli_led").is_not_null())
    light = days.filter(lit, pl.col("date") > as_of - _WEEK).group_by("id")
    return (
        plantings.select("id")
        .join(latest, on="id", how="left")
        .join(light.agg(dli=pl.sum_horizontal("dli_sun", "dli_led").mean()), on="id", how="left")
        .with_columns(lagging=pl.col("id").is_in(_lagging(scans, as_of).implode()))
        .rename({"id": "planting_id"})
    )


def _lagging(scans: pl.DataFrame, as_of: date) -> pl.Series:
    gap = (pl.col("batch_height_cm") - pl.col("height_cm")).tail(_LATEST_SCANS)
    trays = (
        scans.filter(pl.col("batch_height_cm").is_not_null(), pl.col("date") > as_of - _WEEK)
        .group_by("id")
        # The median of three passes over one bad scan.
        .agg(behind_cm=gap.quantile(0.5, "lower"), batch_cm=pl.last("batch_height_cm"), on=pl.last("date"))
        .filter(pl.col("on") > as_of - timedelta(days=_FRESH_DAYS))
    )
    behind, batch = pl.col("behind_cm"), pl.col("batch_cm")
    deviation = _MAD_TO_SD * behind.abs().median().over(batch.clip(1).log(2).floor())
    return trays.filter(
        behind > pl.max_horizontal(_BEHIND_SHARE * batch, _BEHIND_CM, _BEHIND_DEVIATIONS * deviation)
    )["id"]
