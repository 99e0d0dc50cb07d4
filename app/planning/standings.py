"""Each growing planting beside its batch: its height, its light, and whether it is falling behind."""

from datetime import date, timedelta

import polars as pl

from app.forecasts.reading import LEAD_DAYS

_WEEK = timedelta(days=7)
_BATCH = ("variety", "transplanted_on", "cut_number")
_FEWEST_IN_A_BATCH = 3
_FEWEST_FOR_SPREAD = 10
_FRESH_DAYS = 3
# A lagging tray is a length behind already, and is heading for both a share of the height and so many of
# the deviations by which the site's trays of about that height differ from their batches.
_BEHIND_SHARE = 0.1
_BEHIND_CM = 1.0
_BEHIND_DEVIATIONS = 2.75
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
    """Draw a line through each tray's gap to its batch over the week, and follow it five days on.

    A tray that started late keeps its distance, and a sick one drops back. The line is Theil and Sen's,
    which one bad scan does not move.
    """
    gaps = scans.filter(pl.col("batch_height_cm").is_not_null(), pl.col("date") >= as_of - _WEEK).select(
        "id",
        "batch_height_cm",
        gap_cm=pl.col("batch_height_cm") - pl.col("height_cm"),
        day=(pl.col("date") - as_of).dt.total_days(),
    )
    gap, day, batch = pl.col("gap_cm"), pl.col("day"), pl.col("batch_height_cm")
    apart = day - pl.col("day_right")
    pairs = gaps.join(gaps, on="id").filter(apart >= 2)
    slopes = pairs.group_by("id").agg(slope=((gap - pl.col("gap_cm_right")) / apart).median())
    trays = (
        gaps.join(slopes, on="id", maintain_order="left")
        .filter(day.max().over("id") > -_FRESH_DAYS)
        .group_by("id")
        .agg((gap + pl.col("slope") * (LEAD_DAYS - day)).median(), batch.last(), now_cm=gap.last())
    )
    # A tray that is its batch's median says nothing about the spread. Among a few trays a sick one would set
    # the spread itself, so there only those that are ahead count.
    telling = pl.when(pl.len() >= _FEWEST_FOR_SPREAD).then(gap != 0).otherwise(gap < 0)
    deviation = _MAD_TO_SD * gap.abs().filter(telling).median().over(batch.clip(1).log(2).floor())
    limit = pl.max_horizontal(_BEHIND_SHARE * batch, _BEHIND_DEVIATIONS * deviation)
    return trays.filter(gap > limit, pl.col("now_cm") > _BEHIND_CM)["id"]
