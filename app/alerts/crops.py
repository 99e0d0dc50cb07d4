"""Alerts about trays and their harvests."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.alerts import queries
from app.alerts.alert import Alert, counted, some_of
from app.planning.crops import curves_of, numbers, read_at
from app.planning.queries import usual_harvests, weighed_crops
from ingest.site import Site

UNSCANNED_DAYS = 3
# Harvests slip by a day or two without anything being wrong.
_SLIP = timedelta(days=2)
_WEIGHTS_WATCHED = timedelta(days=7)
_RECORDS_WATCHED = timedelta(days=30)
# A weight is unlikely if it is out by all three: a factor, a mass, and so many widths of its interval.
_FORECAST_FACTOR = 2.0
_SCALE_ERROR_G = 20.0
_INTERVAL_WIDTHS = 3.0
# Without a forecast a sick tray cannot be told from a slip, so only a misplaced digit or unit is caught.
_USUAL_FACTOR = 5.0
_FEWEST_USUAL = 5


def lagging_alerts(trays: pl.DataFrame) -> list[Alert]:
    """One for each batch with trays that the last night found behind."""
    alerts = []
    sized = trays.with_columns(batch=pl.len().over("variety", "transplanted_on"))
    for (variety, start), behind in sized.filter("lagging").group_by("variety", "transplanted_on"):
        heights = [
            f"{tray} is {height:.1f} cm"
            for tray, height in behind.sort("height_cm")["tray_id", "height_cm"].iter_rows()
        ]
        batch_cm = behind["batch_height_cm"].drop_nulls()
        against = "" if batch_cm.is_empty() else f", against the batch's {batch_cm.sort()[-1]:.1f} cm"
        alerts.append(
            Alert(
                id=f"tray_lagging:{start}:{variety}",
                kind="tray_lagging",
                severity="warning",
                title=f"{behind.height:,} of {counted(behind['batch'][0], 'tray')} of {variety} "
                f"from {start} falling behind",
                detail=f"{some_of(heights)}{against}.",
                action="Look at their roots, water and pests, then discard them or plan a later harvest.",
                tray_ids=behind["tray_id"].to_list(),
            )
        )
    return alerts


def unscanned_alerts(db: Connection, trays: pl.DataFrame, *, site: Site, today: date) -> list[Alert]:
    """One for the trays last scanned on each date. With no tray scanned, the cause is not in the trays."""
    first = today - timedelta(days=UNSCANNED_DAYS)
    since = site.start_of(first)
    measured = (pl.col("status") == "measured") & (pl.col("taken_at") >= since)
    missed = trays.filter(~((pl.col("last_scan_on") >= first) | measured).fill_null(False))
    scanned = queries.scanned_since(db, missed["tray_key"].to_list(), since=since)
    missed = missed.filter(~pl.col("tray_key").is_in(scanned))
    if missed.height == trays.height:
        return []
    # A tray past its harvest day may be gone, which is another alert.
    missed = missed.filter(pl.col("transplanted_on") <= first, pl.col("harvest_on").fill_null(today) >= today)
    frame_on = pl.when(status="measured").then(
        pl.col("taken_at").dt.convert_time_zone(site.timezone.key).dt.date()
    )
    last_on = pl.max_horizontal("last_scan_on", frame_on, "transplanted_on")
    alerts = []
    for (day,), unseen in missed.group_by(day=last_on):
        tray_ids, reasons = unseen["tray_id"].to_list(), unseen["reason"].drop_nulls()
        refused = f" The last frame of {len(reasons):,} was refused: {reasons[0]}" if len(reasons) else ""
        alerts.append(
            Alert(
                id=f"tray_not_scanned:{day}",
                kind="tray_not_scanned",
                severity="warning",
                title=f"{counted(len(tray_ids), 'tray')} not scanned since {day}",
                detail=f"The forecast goes stale for {some_of(tray_ids)}.{refused}",
                action="Check that the robot reaches them and reads their ids. If one is gone, record that.",
                since=day + timedelta(days=1),
                tray_ids=tray_ids,
            )
        )
    return alerts


def still_watched(*, today: date) -> pl.Expr:
    """False for a planting that imported history left open, long past its harvest or its likely life."""
    end = pl.col("harvest_on").fill_null(pl.col("transplanted_on") + 2 * _RECORDS_WATCHED)
    return (end >= today - _RECORDS_WATCHED) | (end >= pl.col("entered_on"))


def unrecorded_alerts(db: Connection, trays: pl.DataFrame, *, site: Site, today: date) -> list[Alert]:
    """One for each date's overdue trays, and one for those replanted on it with their crop still open."""
    overdue = trays.filter(pl.col("harvest_on") < today - _SLIP).select("tray_id", day="harvest_on")
    replaced = queries.replaced_unharvested(
        db, first=today - _RECORDS_WATCHED, today=today, midnight=site.start_of(today)
    )
    causes = (
        ("due", overdue, "Record the harvest or the discard, or plan a later date."),
        ("replanted", replaced.rename({"ended_on": "day"}), "Record the earlier crop's harvest or discard."),
    )
    return [
        Alert(
            id=f"harvest_not_recorded:{cause}:{day}",
            kind="harvest_not_recorded",
            severity="warning",
            title=f"No harvest recorded for {counted(found.height, 'tray')} {cause} on {day}",
            detail=f"There is neither a harvest nor a discard for {some_of(found['tray_id'].to_list())}.",
            action=action,
            since=day,
            tray_ids=found["tray_id"].to_list(),
        )
        for cause, rows, action in causes
        for (day,), found in rows.group_by("day")
    ]


def weight_alerts(db: Connection, *, today: date) -> list[Alert]:
    """One for each recent harvest day with weights far from the tray's forecast, or else its variety's."""
    harvests = weighed_crops(db, today=today, since=today - _WEIGHTS_WATCHED)
    harvests = harvests.join(
        usual_harvests(db, day=today), on="variety_key", how="left", maintain_order="left"
    )
    _, mass = read_at(harvests, curves_of(harvests), pl.col("harvest_on"))
    usual_g = numbers(harvests, pl.when(pl.col("usual_of") >= _FEWEST_USUAL).then("usual_g"))
    forecast = mass.value > 0
    spread = (mass.high / np.maximum(mass.value, 1e-9)) ** _INTERVAL_WIDTHS
    harvests = harvests.with_columns(
        expected_g=pl.Series(np.where(forecast, mass.value, usual_g), nan_to_null=True),
        high_g=pl.Series(mass.high, nan_to_null=True),
        factor=pl.Series(np.where(forecast, spread.clip(_FORECAST_FACTOR, _USUAL_FACTOR), _USUAL_FACTOR)),
    )
    weighed, expected, factor = pl.col("weighed_g"), pl.col("expected_g"), pl.col("factor")
    # A canopy near the blade is expected to give next to nothing, but its interval reaches far above that.
    most = pl.max_horizontal(expected * factor, "high_g")
    unlikely = harvests.filter(
        ~weighed.is_between(expected / factor, most), (weighed - expected).abs() > _SCALE_ERROR_G
    )
    return [
        Alert(
            id=f"unlikely_weight:{day}",
            kind="unlikely_weight",
            severity="warning",
            title=f"{counted(found.height, 'unlikely weight')} harvested on {day}",
            detail=some_of(
                [
                    f"{tray} weighed {weight:,g} g where {likely:,.0f} g was expected"
                    for tray, weight, likely in found["tray_id", "weighed_g", "expected_g"].iter_rows()
                ]
            )
            + ".",
            action="Check the scale, its tare and that the weights are in grams. Correct any that is wrong.",
            since=day,
            tray_ids=found["tray_id"].to_list(),
        )
        for (day,), found in unlikely.group_by("harvest_on")
    ]
