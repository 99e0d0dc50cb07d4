"""Small logs whose right answers can be worked out by hand."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from ingest.climate.daily import day_climate
from ingest.columns import QUANTITIES
from ingest.site import Site

SITE = Site(ZoneInfo("Europe/Amsterdam"), 52.03, 4.53)
DAY = date(2025, 3, 20)  # the sun rises at about 06:45 and sets at about 18:50
MOL_PER_UMOL_HOUR = 3600 / 1e6
SUN_DLI = 800 * 12 * 2 / np.pi * MOL_PER_UMOL_HOUR
LAMP_DLI = 150 * 10 * MOL_PER_UMOL_HOUR
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def sun(hour):
    return 800 * np.sin(np.pi * np.clip((hour - 6.8) / 12, 0, 1))


def lamps_on(hour):
    return ((hour >= 3) & (hour < 9)) | ((hour >= 17) & (hour < 21))


def sun_and_lamps(hour):
    return sun(hour) + 150 * lamps_on(hour)


def led_pct(hour):
    return 100.0 * lamps_on(hour)


def warm_afternoon(hour):
    """From 16 to 24 °C, with a mean of 20."""
    return 20 + 4 * np.sin((hour - 9) * np.pi / 12)


def log(
    sensor="s1", *, minutes=5, hours=(-1, 26), day=DAY, site=SITE, at=(None, None), zone=None, **quantities
):
    """Each quantity, and each of `at`, is a constant or a function of the hours since the day began."""
    hour = np.arange(hours[0] * 60, hours[1] * 60, minutes) / 60

    def column(value):
        value = value(hour) if callable(value) else value
        return pl.Series(
            np.full(len(hour), np.nan if value is None else value, dtype=float), nan_to_null=True
        )

    start = site.start_of(day).timestamp()
    return pl.DataFrame(
        {
            "measured_at": pl.Series(
                np.round(start + hour * 3600).astype(int) * 10**6, dtype=pl.Datetime("us", "UTC")
            ),
            "x_m": column(at[0]),
            "y_m": column(at[1]),
            **{name: column(quantities.get(name)) for name in QUANTITIES},
        }
    ).with_columns(sensor_id=pl.lit(sensor), zone=pl.lit(zone, pl.String))


def place(tray, x_m=0.0, y_m=0.0, *, zone=None, hour=None):
    return tray, LONG_AGO if hour is None else SITE.start_of(DAY) + timedelta(hours=hour), x_m, y_m, zone


def derive(*logs, placed=(), trays=("a",), earlier=(), day=DAY, site=SITE):
    placements = pl.DataFrame(
        list(placed),
        schema={
            "tray_id": pl.String,
            "placed_at": pl.Datetime("us", "UTC"),
            "x_m": pl.Float64,
            "y_m": pl.Float64,
            "zone": pl.String,
        },
        orient="row",
    )
    return day_climate(pl.concat(logs), placements, pl.Series(trays, dtype=pl.String), earlier, site, day)


def one_tray(*logs, **options):
    return derive(*logs, **options).days.row(0, named=True)
