from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pvlib.solarposition import spa_python

from ingest.site import Site
from ingest.sun import elevation_deg, sun_up

TROMSO = Site(ZoneInfo("Europe/Oslo"), 69.65, 18.96)


@pytest.mark.parametrize(("latitude", "longitude"), [(52, 4.5), (36, -80), (-37, 175), (0, -179), (70, 19)])
def test_elevation_is_within_half_a_degree_of_nrels_algorithm(latitude, longitude):
    seconds = np.random.default_rng(1).uniform(1e9, 4e9, 500)
    expected = spa_python(pd.to_datetime(seconds, unit="s", utc=True), latitude, longitude)["elevation"]
    found = elevation_deg(seconds, Site(ZoneInfo("UTC"), latitude, longitude))
    assert found == pytest.approx(expected.to_numpy(), abs=0.5)


def test_the_arctic_has_sun_at_midsummer_midnight_and_none_at_midwinter_noon():
    moments = pl.Series([datetime(2025, 6, 21, 23, tzinfo=UTC), datetime(2025, 12, 21, 11, tzinfo=UTC), None])
    assert sun_up(moments, TROMSO).to_list() == [True, False, None]


def test_no_moments_give_no_flags():
    flags = sun_up(pl.Series([], dtype=pl.Datetime("us", "UTC")), TROMSO)
    assert (flags.dtype, len(flags)) == (pl.Boolean, 0)
