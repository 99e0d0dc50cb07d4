from datetime import date

import pytest

from bench.light import Scenario, errors
from simulator.greenhouse import simulate

END = date(2025, 3, 11)  # the clocks went forward two days before


def test_each_trays_dli_is_within_four_percent_and_half_the_error_of_the_sites_mean():
    greenhouse = simulate(trays=3000, days=9, end=END, seed=11)
    error = errors(greenhouse, Scenario(count=30_000, history_days=6)).mean().row(0, named=True)
    assert error["missing"] == 0
    assert error["sun_pct"] < min(4, error["sun_by_mean_pct"] / 2)
    assert error["led_pct"] < min(4, error["led_by_mean_pct"] / 2)
    assert error["temp_mean_c"] < 0.15


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(count=3000, history_days=3, lamps=False, laps=15.3),
        Scenario(count=3000, history_days=3, sun=False, led_pct=False),
        Scenario(count=3000, history_days=3, hours=(3, 23), fixed_par=True),
    ],
    ids=["no lamps", "no sun or led_pct", "parked at night"],
)
def test_other_kinds_of_site_are_within_four_percent(scenario):
    greenhouse = simulate(trays=200, days=6, end=END, seed=12, sun=scenario.sun, lamps=scenario.lamps)
    error = errors(greenhouse, scenario).mean().row(0, named=True)
    assert error["missing"] == 0
    assert max(error["sun_pct"], error["led_pct"]) < 4
