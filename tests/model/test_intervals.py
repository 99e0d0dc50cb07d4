import numpy as np
import polars as pl
import pytest

from model.forecast import LEADS, Z_80
from model.intervals import Widths, calibrate

AT_5 = list(LEADS).index(5)


def errors(*, site, variety, days=600):
    """Normal errors of 5 % in mass and 2 doubts in height, for three varieties of ten trays a day."""
    random = np.random.default_rng(0)
    day, kind, _ = np.indices((days, 3, 10))
    normal = (
        np.sqrt(site) * random.normal(size=(days, 1, 1))
        + np.sqrt(variety) * random.normal(size=(days, 3, 1))
        + np.sqrt(1 - site - variety) * random.normal(size=day.shape)
    ).ravel()
    table = {"day": day.ravel(), "variety": kind.ravel(), "height_z": 2 * normal, "mass_z": normal / 2}
    constants = {"lead": 5, "harvest": True, "mass_g": 1000.0, "mass_width": 0.1}
    return pl.DataFrame(table | constants | {"mass_error_g": 50 * normal})


@pytest.mark.parametrize(("site", "variety"), [(0, 0), (0.4, 0.2), (0.1, 0.5)])
def test_calibration_finds_the_spread_and_how_much_of_it_is_shared(site, variety):
    widths = calibrate(errors(site=site, variety=variety), None)
    assert widths.height[AT_5] == pytest.approx(2 * Z_80, rel=0.05)
    assert widths.mass[AT_5] == pytest.approx(Z_80 / 2, rel=0.05)
    assert widths.site_share[AT_5] == pytest.approx(site, abs=0.07)
    assert widths.variety_share[AT_5] == pytest.approx(variety, abs=0.07)


def test_with_no_errors_the_priors_stand():
    assert calibrate(errors(site=0, variety=0, days=1).clear(), None).mass == pytest.approx(Widths().mass)
