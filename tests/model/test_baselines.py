import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model.backtest import backtest
from model.growth import fit_directly
from model.timeline import lay_out
from tests.model.crops import day, history, planting, scans


def curve(lag, rate, days=26):
    return rate * np.log1p(np.exp(np.arange(days) - lag))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0, 18), st.floats(0.2, 5))
def test_the_direct_fit_recovers_lag_rate_and_density(lag, rate):
    heights = curve(lag, rate)
    cut = float(heights[-1] / 4)
    site = history(
        [planting("A", 0, 25, 120 * (heights[-1] - cut), cut_height_cm=cut)], scans("A", 0, heights)
    )
    fit = fit_directly(lay_out(site, day(25), days_back=1))
    assert fit.lag_days[0] == pytest.approx(lag, abs=0.05)
    assert fit.rate_cm_per_day[0] == pytest.approx(rate, rel=0.01)
    assert fit.density_g_per_cm[0] == pytest.approx(120, rel=0.01)


def masses(plantings, method):
    return backtest(history(plantings), start=day(100), methods=[method]).forecasts["mass_g"].to_list()


@pytest.mark.parametrize(("method", "mean"), [("rolling-10", 100), ("rolling-30", 200), ("rolling-90", 300)])
def test_a_window_holds_the_harvests_known_on_the_planning_day(method, mean):
    known = [planting("A", 70, 86, 100.0), planting("B", 60, 85, 300.0), planting("C", 0, 20, 500.0)]
    assert masses([*known, planting("late", 70, 96, 9000.0), planting("D", 80, 100)], method) == [mean]


def test_an_empty_window_widens_and_a_new_variety_takes_the_sites_mean():
    known = [planting("A", 0, 20, 500.0), planting("B", 70, 90, 100.0, variety="Kale")]
    due = [planting("C", 80, 100), planting("D", 80, 100, variety="New")]
    assert masses(known + due, "rolling-10") == [500, 100]


def test_height_follows_the_mean_lag_and_rate():
    plantings = [planting("A", 60, 85), planting("B", 60, 85), planting("C", 80, 100)]
    site = history(plantings, scans("A", 60, curve(8, 1)) + scans("B", 60, curve(12, 2)))
    forecasts = backtest(site, start=day(100), methods=["rolling-30"]).forecasts
    assert forecasts["height_cm"][0] == pytest.approx(1.5 * (20 - 10), rel=0.01)
