from dataclasses import replace

import numpy as np
import pytest

from model.errors import BadHistory
from model.forecaster import Forecaster, forecast
from model.training import train
from tests.model.crops import ahead, day, history, logistic_site, planting, scans

PLANTINGS, DAYS = logistic_site(count=110)
SITE = history(PLANTINGS, DAYS)


@pytest.fixture(scope="module")
def trained():
    return train(SITE, as_of=day(60))


def test_the_same_history_in_any_order_gives_the_same_model(trained):
    again = train(history(PLANTINGS[::-1], DAYS[::-1]), as_of=day(60))
    assert trained.accepted
    assert trained.forecaster.knowledge.members
    assert again.forecaster.to_bytes() == trained.forecaster.to_bytes()


def test_a_stored_model_forecasts_as_it_did(trained):
    stored = Forecaster.from_bytes(trained.forecaster.to_bytes())
    before, after = (forecast(model, SITE, as_of=day(65)) for model in (trained.forecaster, stored))
    assert after.curves.to_bytes() == before.curves.to_bytes()
    assert after.baseline.to_bytes() == before.baseline.to_bytes()


def test_a_damaged_model_is_refused(trained):
    with pytest.raises(BadHistory, match="damaged"):
        Forecaster.from_bytes(trained.forecaster.to_bytes()[:-100])


def test_mass_follows_the_cut_height(trained):
    for cut in (0, 3, 6):
        height, mass, _ = ahead(SITE, 65, 5, forecaster=trained.forecaster, tray_id="T50", cut_height_cm=cut)
        assert mass.value == pytest.approx(150 * (height.value - cut), rel=0.1)


def test_recent_harvests_correct_the_mass(trained):
    heavier = [row | {"harvest_mass_g": 1.3 * row["harvest_mass_g"]} for row in PLANTINGS]
    usual, heavy = (
        ahead(history(rows, DAYS), 80, 5, forecaster=trained.forecaster, tray_id="T65")[1]
        for rows in (PLANTINGS, heavier)
    )
    assert 1.05 < heavy.value / usual.value <= 1.3


def test_a_crop_that_has_stopped_is_not_expected_to_grow_as_earlier_ones_did(trained):
    heights = 16 / (1 + np.exp((12 - np.minimum(np.arange(16), 9)) / 4))
    trays = [f"S{number}" for number in range(20)]
    site = history(
        [planting(name, 200) for name in trays], [row for name in trays for row in scans(name, 200, heights)]
    )
    assert ahead(site, 215, 5, forecaster=trained.forecaster)[0].value == pytest.approx(heights[-1], abs=1.2)


def test_a_new_variety_starts_at_the_average_with_a_wider_interval(trained):
    renamed = [row | {"variety": "New"} if row["tray_id"] == "T50" else row for row in PLANTINGS]
    known, new = (
        ahead(history(rows, DAYS), 65, 5, forecaster=trained.forecaster, tray_id="T50")[1]
        for rows in (PLANTINGS, renamed)
    )
    assert new.value == pytest.approx(known.value, rel=0.1)
    assert new.high / new.low > known.high / known.low


def test_a_bad_current_model_is_replaced(trained):
    knowledge = trained.forecaster.knowledge
    broken = [weights | {"head.bias": weights["head.bias"] + 3} for weights in knowledge.members]
    current = replace(trained.forecaster, knowledge=replace(knowledge, members=broken))
    new = train(SITE, as_of=day(95), current=current)
    assert new.accepted
    assert "no worse than the current" in new.reason
    assert new.scores["new_height_mae_cm"] < new.scores["current_height_mae_cm"] / 2


def test_a_network_that_goes_wrong_is_never_served(trained, monkeypatch):
    monkeypatch.setattr("model.fitting._LEARNING_RATE", 30.0)
    assert not train(SITE, as_of=day(62), current=trained.forecaster).accepted
    first = train(SITE, as_of=day(62))
    assert "failed the sanity check" in first.reason
    assert not first.forecaster.knowledge.members


def test_the_first_weighed_harvest_gives_masses_before_the_next_training():
    unweighed = [
        row | {"harvest_mass_g": None} if row["harvested_on"] <= day(40) else row for row in PLANTINGS
    ]
    site = history(unweighed, DAYS)
    forecaster = train(site, as_of=day(40)).forecaster
    assert np.isnan(ahead(site, 40, 5, forecaster=forecaster)[1].value)
    height, mass, _ = ahead(site, 42, 5, forecaster=forecaster, tray_id="T27")
    assert mass.value == pytest.approx(150 * (height.value - 3), rel=0.15)
