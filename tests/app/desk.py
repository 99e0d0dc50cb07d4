"""A site whose forecasts are set by hand, so that the planner's figures can be worked out on paper."""

from datetime import timedelta

import numpy as np
import polars as pl

from app.forecasts.queries import insert_forecasts, insert_run
from app.imports import import_tables
from app.planning.nightly import after_run
from ingest.columns import DAYS
from ingest.tables.schema import schema
from model.forecast import LEADS, Curves
from tests.app.greenhouse import SITE

AS_CSV = {"Accept": "text/csv"}


def day(ahead):
    return SITE.today() + timedelta(days=ahead)


def iso(ahead):
    return str(day(ahead))


def plant(api, tray_ids, *, start=-20, due=4, variety="Oak", **fields):
    """Days are counted from today."""
    due = {} if due is None else {"planned_harvest_on": iso(due)}
    row = {"variety": variety, "transplanted_on": iso(start), **due, **fields}
    api.ok("POST", "/plantings", [{"tray_id": tray_id, **row} for tray_id in tray_ids])


def named(prefix, count):
    return [f"{prefix}{number:03}" for number in range(count)]


def harvest(api, tray_id, ahead, mass_g, **fields):
    row = {"tray_id": tray_id, "harvested_on": iso(ahead), "harvest_mass_g": mass_g, **fields}
    api.ok("POST", "/harvests", [row])


def order(api, ahead, mass_kg, variety="Oak"):
    row = {"order_id": f"{ahead} {mass_kg}", "due_on": iso(ahead), "variety": variety, "mass_kg": mass_kg}
    api.ok("POST", "/orders", [row])


def curve(as_of, *, g_per_cm=100.0, shared=0.0):
    """16 cm today and 1 cm more each day. Every cm above the cut, by default 0, weighs the same.

    The intervals are 1 cm and about 10 % each way, and `shared` of a mass's variance is the whole site's.
    """
    height = np.maximum(16.0 + as_of + LEADS, 0)
    return Curves.build(
        1,
        cut_height_cm=0,
        taper=1,
        variety_key=0,
        height_cm=height,
        height_width_cm=1,
        standing_g=g_per_cm * height,
        mass_width=np.arcsinh(0.1),
        site_share=shared,
        variety_share=0,
    ).to_bytes()[0]


def night(api, as_of=-1, **shape):
    """A run that gives each growing planting `curve`, beside a baseline of 80 g a cm."""
    on = day(as_of)
    growing = "SELECT id FROM plantings WHERE transplanted_on <= :on AND (ended_on IS NULL OR ended_on > :on)"
    made = (on, curve(as_of, **shape), curve(as_of, g_per_cm=80), [])
    ids = api.sql(growing, on=on)
    with api.store.engine.begin() as db:
        run = insert_run(db, as_of=on, model_version=None, method="default")
        insert_forecasts(db, [(each, on, run, *made) for (each,) in ids])
        after_run(db, as_of=on, site=SITE)


def import_days(api, rows):
    """Each row has `ahead` in place of a date."""
    dated = [{**row, "date": day(row["ahead"])} for row in rows]
    import_tables(api.store, {DAYS: pl.DataFrame(dated, schema=schema(DAYS))}, replace=True, keep=True)


def import_heights(api, heights):
    """Each tray's heights, day by day up to yesterday. None is a missed scan."""
    rows = [
        {"tray_id": tray_id, "ahead": ahead, "height_cm": height}
        for tray_id, series in heights.items()
        for ahead, height in enumerate(series, -len(series))
    ]
    import_days(api, rows)


def picked(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]
