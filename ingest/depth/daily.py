"""Several scans of a tray in one day give one robust height."""

from datetime import date

import polars as pl

from ingest.columns import DECILES

LOOKBACK_DAYS = 3

_CUT_FRACTION = 0.6  # of the crop's height: no crop shrinks below this by wilting
_STUBBLE_CM = 1.0  # above the cut height
_AGREE_CM, _AGREE_FRACTION = 1.0, 0.15


def day_heights(scans: pl.DataFrame, endings: pl.DataFrame, day: date) -> pl.DataFrame:
    """One row a tray that has a usable scan on `day`: tray_id, height_cm, the deciles and sun_up.

    `endings` (tray_id, cut_height_cm) names the trays whose planting ends on `day`. `scans` holds that day's,
    those of the LOOKBACK_DAYS before, and each ending tray's last before those.
    """
    height = pl.col("height_cm")
    scans = scans.with_columns(pl.col("height_cm", *DECILES, "coverage").cast(pl.Float64))
    last_known = (
        scans.filter(pl.col("date") < day)
        .filter(pl.col("date") == pl.col("date").max().over("tray_id"))
        .group_by("tray_id")
        .agg(before_cm=height.median())
    )
    today = scans.filter(pl.col("date") == day).join(last_known, on="tray_id", how="left")
    today = _before_the_cut(today, endings)

    # The anchor is the scan nearest to the day's median. Two scans tie, and the last known height decides.
    anchor = height.sort_by(
        (height - height.median()).abs().round(6),
        (height - pl.col("before_cm")).abs().fill_null(0),
        -pl.col("coverage"),
        "taken_at",
        height,
    ).first()
    agreeing = today.with_columns(anchor_cm=anchor.over("tray_id")).filter(
        _agrees(height, pl.col("anchor_cm"))
    )
    # Leaves stand differently by night, so a day's value comes from one kind of scan: the more common.
    mostly_sun = (pl.col("sun_up").mean().over("tray_id") >= 0.5).fill_null(value=True)
    return (
        agreeing.filter((pl.col("sun_up") == mostly_sun).fill_null(value=True))
        .group_by("tray_id")
        .agg(pl.col("height_cm", *DECILES).median(), pl.col("sun_up").drop_nulls().first())
        .sort("tray_id")
    )


def _agrees(height_cm: pl.Expr, known_cm: pl.Expr) -> pl.Expr:
    return (height_cm - known_cm).abs() <= _AGREE_CM + _AGREE_FRACTION * known_cm.abs()


def _before_the_cut(today: pl.DataFrame, endings: pl.DataFrame) -> pl.DataFrame:
    """No time of cut is recorded, so a scan is after it if the crop has fallen, or is down to stubble."""
    height = pl.col("height_cm")
    ending = endings.select(
        pl.col("tray_id").cast(pl.String), pl.col("cut_height_cm").cast(pl.Float64), ends=pl.lit(value=True)
    ).unique("tray_id")
    earlier_today = height.cum_max().over("tray_id", order_by="taken_at")
    crop_cm = pl.coalesce("before_cm", earlier_today)
    stubble = (height <= pl.col("cut_height_cm") + _STUBBLE_CM) & (
        (height < pl.col("before_cm") - _STUBBLE_CM).fill_null(value=True)
    )
    fallen = (height < _CUT_FRACTION * crop_cm) & (height < crop_cm - _STUBBLE_CM)
    # A high cut takes little off. It shows once a scan has found the crop still standing that day.
    standing = pl.when(_agrees(height, pl.col("before_cm"))).then(height).otherwise(-1)
    standing_cm = standing.cum_max().over("tray_id", order_by="taken_at")
    dropped = (height < pl.min_horizontal(standing_cm, crop_cm - _STUBBLE_CM)) & ~_agrees(height, standing_cm)
    bare = pl.col("before_cm").is_null() & (height < _STUBBLE_CM)
    cut = pl.col("ends").is_not_null() & (fallen | dropped | stubble.fill_null(value=False) | bare)
    return today.join(ending, on="tray_id", how="left").filter(~cut)
