import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model.errors import BadHistory
from model.forecast import LEADS, Z_80, Curves, cut_mass_g


def curves(count=1, **fields):
    """10 cm today and 1 cm more each day, at 100 g a cm."""
    height = np.maximum(10.0 + LEADS, 0)
    usual = {
        "height_cm": height,
        "height_width_cm": 1,
        "standing_g": 100 * height,
        "mass_width": 0.1,
        "cut_height_cm": 3,
        "taper": 1,
        "variety_key": 0,
        "site_share": 0,
        "variety_share": 0,
    }
    return Curves.build(count, **usual | fields)


def total(of, group=None, groups=1, share=None):
    count = len(of)
    group = np.zeros(count, int) if group is None else np.array(group)
    return of.total_mass_g(np.zeros(count), np.full(count, np.nan), group, groups, share)


def test_any_lead_is_answered_and_growth_levels_off_far_ahead():
    height, _ = curves().at(np.array([[-4, 0, 6, 90, 5000]]), np.array([np.nan]))
    assert height.value[0] == pytest.approx([6, 10, 16, 100, 100])
    assert (height.low[0, 1], height.high[0, 1]) == (9, 11)


def test_mass_is_the_density_times_the_leaf_above_the_cut():
    _, mass = curves(4).at(np.full((4, 1), 5), np.array([np.nan, 0, 5, 30]))
    assert mass.value[:, 0] == pytest.approx([1200, 1500, 1000, 0], abs=1e-3)


@settings(derandomize=True, deadline=None)
@given(st.floats(0, 200), st.floats(0, 200), st.floats(0, 50), st.floats(0.5, 2))
def test_a_higher_cut_never_yields_more(height, cut, rise, taper):
    low, high = cut_mass_g(1000.0, np.array(height), np.array([cut, cut + rise]), taper)
    assert 0 <= high <= low + 1e-9 <= 1000 + 1e-6


def test_rows_of_different_nights_stack():
    stacked = Curves.from_bytes(curves(lag_days=4).to_bytes() + curves(2, lag_days=9).to_bytes())
    assert stacked.lag_days.tolist() == [4, 9, 9]
    assert len(Curves.from_bytes([])) == 0


@pytest.mark.parametrize("row", [b"short", curves(format=2).to_bytes()[0]], ids=["size", "version"])
def test_a_row_in_another_format_is_refused(row):
    with pytest.raises(BadHistory, match="upgrade"):
        Curves.from_bytes([row])


def test_independent_errors_cancel_and_shared_ones_do_not():
    one = 700 * np.sinh(0.1) / Z_80
    assert total(curves(100)).sd == pytest.approx([10 * one])
    assert total(curves(100, site_share=1)).sd == pytest.approx([100 * one])
    assert total(curves(100, variety_share=1, variety_key=np.arange(100) % 4)).sd == pytest.approx([50 * one])


def test_totals_take_shares_and_skip_what_is_unknown():
    some = Curves.from_bytes(curves(2).to_bytes() + curves(standing_g=np.nan).to_bytes())
    totals = total(some, [0, 2, 2], 3, np.array([0.5, 1, 1]))
    assert totals.mean == pytest.approx([350, 0, 700])
    assert np.isfinite(totals.band()).all()


def test_stored_forecasts_need_only_numpy_and_training_loads_torch_late():
    code = (
        "import sys, model.forecast, model.limits; assert 'polars' not in sys.modules;"
        "import model.training; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_canopy_just_under_the_blade_may_still_yield():
    curves = Curves.build(1, taper=1, height_cm=2.5, height_width_cm=1.5, standing_g=400, mass_width=0.2)
    _, mass = curves.at(np.array([[5]]), np.array([3.0]))
    # At 4 cm, a quarter of the canopy is above a cut of 3.
    assert (mass.value[0, 0], mass.high[0, 0]) == pytest.approx((0, 100), abs=0.01)
