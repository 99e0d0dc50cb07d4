"""Small sites whose true growth is known, for the tests of `model`."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from model.forecaster import forecast
from model.history import History

DAY_0 = date(2025, 3, 1)


def day(number):
    return DAY_0 + timedelta(number)


def planting(tray_id, transplanted, harvested=None, mass_g=None, *, variety="Oak", cut_height_cm=0.0, **more):
    return {
        "tray_id": tray_id,
        "variety": variety,
        "transplanted_on": day(transplanted),
        "harvested_on": None if harvested is None else day(harvested),
        "harvest_mass_g": mass_g,
        "cut_height_cm": cut_height_cm,
        **more,
    }


def scans(tray_id, first, heights):
    return [
        {
            "tray_id": tray_id,
            "date": day(first + offset),
            "height_cm": height if height is None else float(height),
        }
        for offset, height in enumerate(heights)
    ]


def history(plantings, days=()):
    return History.from_tables(
        *(pl.DataFrame(list(rows), infer_schema_length=None) for rows in (plantings, days))
    )


def logistic_site(*, count=60, every=1, seed=0, cm=1.0, g=1.0):
    """A planting every `every` days, cut at 20 days. Mass is 150 g for each cm above the cut."""
    random = np.random.default_rng(seed)
    plantings, days = [], []
    for number in range(count):
        true = random.normal(16, 2) / (1 + np.exp((12 - np.arange(21)) / 4))
        mass = 150 * (true[-1] - 3) * random.normal(1, 0.04)
        start = number * every
        plantings.append(planting(f"T{number}", start, start + 20, mass * g, cut_height_cm=3 * cm))
        days += scans(f"T{number}", start, (true + random.normal(0, 0.15, 21)) * cm)
    return plantings, days


def ahead(site, as_of, lead, *, forecaster=None, tray_id=None, cut_height_cm=np.nan):
    """One planting's height and mass bands as plain numbers, and its row."""
    issued = forecast(forecaster, site, as_of=day(as_of))
    index = issued.plantings["tray_id"].to_list().index(tray_id) if tray_id else 0
    bands = issued.curves[np.array([index])].at(np.array([[lead]]), np.array([cut_height_cm]))
    height, mass = (type(band)(*(values.item() for values in band)) for band in bands)
    return height, mass, issued.plantings.row(index, named=True)
