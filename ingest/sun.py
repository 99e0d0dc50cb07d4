"""Where the sun stands, and how bright it would be under a clear sky."""

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from pvlib import clearsky, solarposition

from ingest.site import Site

PAR_UMOL_PER_WATT = 2.04
SUNSET_UMOL = 15.0
DAYS_FROM_1970_TO_2000 = 10_957


def sun_up(moments: pl.Series, site: Site) -> pl.Series:
    """Whether the sun's centre is above the horizon at each moment."""
    degrees = elevation_deg(moments.dt.epoch("s").to_numpy().astype(np.float64), site)
    return pl.Series("sun_up", degrees, nan_to_null=True) > 0


def elevation_deg(unix_seconds: NDArray[np.float64], site: Site) -> NDArray[np.float64]:
    """By Spencer's series: within half a degree of NREL's algorithm, and far quicker."""
    days = unix_seconds / 86_400
    day_of_year = (days - DAYS_FROM_1970_TO_2000) % 365.2422 + 1
    solar_minutes = (
        days % 1 * 1440 + 4 * site.longitude + solarposition.equation_of_time_spencer71(day_of_year)
    )
    zenith = solarposition.solar_zenith_analytical(
        np.radians(site.latitude),
        np.radians(solar_minutes / 4 - 180),
        solarposition.declination_spencer71(day_of_year),
    )
    return np.asarray(90 - np.degrees(zenith))


def clear_sky_umol(elevation: NDArray[np.float64]) -> NDArray[np.float64]:
    """PAR outdoors, in µmol/m²/s: Haurwitz's clear sky, and a twilight that fades below the horizon."""
    watts = clearsky.haurwitz(pd.Series(90 - elevation))["ghi"].to_numpy()
    return np.asarray(PAR_UMOL_PER_WATT * watts + SUNSET_UMOL * np.exp(np.minimum(elevation, 0) / 1.5))
