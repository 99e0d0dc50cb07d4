"""The growing trays, one row each, and one tray's earlier forecasts."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.forecasts.reading import LEAD_DAYS
from app.planning import queries
from app.planning.crops import curves_of, interval, numbers, read_at, stale, state
from app.planning.schemas import EarlierForecast, GrowingState, Tray
from app.plantings.operations import no_such_planting
from app.plantings.queries import tray_history
from ingest.names import fold
from ingest.site import Site


def growing_trays(
    db: Connection,
    *,
    site: Site,
    tray_id: str | None = None,
    variety: str | None = None,
    transplanted_on: date | None = None,
    harvest_on: date | None = None,
    zone: str | None = None,
    in_state: GrowingState | None = None,
    lagging: bool | None = None,
) -> pl.DataFrame:
    """Rows of `schemas.Tray` in order of tray, for those that pass every filter given."""
    today = site.today()
    crops = queries.growing_crops(
        db,
        today=today,
        tray_key=tray_id and fold(tray_id),
        variety_key=variety and fold(variety),
        transplanted_on=transplanted_on,
    )
    details = queries.tray_details(
        db, crops["id"].to_list(), now=datetime.now(UTC), timezone=site.timezone.key
    )
    crops = crops.join(details, on="id", maintain_order="left")
    crops = crops.join(
        queries.usual_harvests(db, day=today), on="variety_key", how="left", maintain_order="left"
    )
    curves = curves_of(crops)
    height, mass = read_at(crops, curves, pl.col("harvest_on"))
    height_today, mass_today = read_at(crops, curves, pl.lit(today))
    by_mass = mass_today.value / numbers(crops, pl.col("usual_g"))
    # Until a variety has been weighed, readiness is the share of its height at harvest.
    readiness = np.where(np.isnan(by_mass), height_today.value / np.maximum(height.value, 0.1), by_mass)
    trays = crops.with_columns(harvest_height_cm=interval(height, 2), mass_g=interval(mass, 1)).with_columns(
        pl.col("height_cm", "above_batch_cm", "dli").round(2),
        harvest_mass_g="mass_g",
        age_days=(today - pl.col("transplanted_on")).dt.total_days().cast(pl.Int32),
        readiness_pct=pl.Series((100 * readiness).round(), nan_to_null=True),
        state=state(today=today),
        stale=stale(crops, today=today),
        last_scan_on="scanned_on",
    )
    wanted = {"harvest_on": harvest_on, "zone": zone and fold(zone), "state": in_state, "lagging": lagging}
    filters = [pl.col(name) == value for name, value in wanted.items() if value is not None]
    return trays.filter(True, *filters).select(list(Tray.model_fields))


def earlier_forecasts(
    db: Connection, tray_id: str, *, today: date, transplanted_on: date | None = None, on: date | None = None
) -> pl.DataFrame:
    """Rows of `schemas.EarlierForecast`: what each night said of one date, oldest first.

    The date is `on`, else the harvest's, else five days after each night. The planting is by default the
    latest that has begun.
    """
    planting = queries.find_planting(db, fold(tray_id), transplanted_on=transplanted_on, today=today)
    if planting is None:
        starts = [each.transplanted_on for each in tray_history(db, tray_id)]
        raise no_such_planting(tray_id, transplanted_on or today, starts)
    nights = queries.forecasts_of(db, planting.id).with_columns(
        date=pl.coalesce(
            pl.lit(on or planting.harvest_on, pl.Date), pl.col("as_of") + pl.duration(days=LEAD_DAYS)
        ),
        cut_height_cm=pl.lit(planting.cut_height_cm, pl.Float64),
    )
    height, mass = read_at(nights, curves_of(nights), pl.col("date"))
    nights = nights.with_columns(height_cm=interval(height, 2), mass_g=interval(mass, 1))
    return nights.select(list(EarlierForecast.model_fields))
