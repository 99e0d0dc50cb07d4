import pytest

from model.errors import BadHistory
from tests.model.crops import day, history, planting, scans


def owners(site):
    return site.days.sort("date").select("planting", "age").rows()


def test_a_turnover_days_row_is_the_outgoing_plantings():
    site = history([planting("A", 0, 2), planting("A", 2)], scans("A", 0, [1, 2, 3, 1]))
    assert owners(site) == [(0, 0), (0, 1), (0, 2), (1, 1)]


def test_days_of_an_empty_or_unknown_tray_are_left_out():
    site = history([planting("A", 1, 2), planting("A", 4)], scans("A", 0, [1] * 5) + scans("B", 0, [1] * 5))
    assert owners(site) == [(0, 0), (0, 1), (1, 0)]


def test_a_new_planting_or_a_discard_ends_an_open_one():
    site = history([planting("A", 0), planting("A", 9), planting("B", 1, discarded_on=day(4))])
    assert site.plantings["ended_on"].to_list() == [day(9), day(4), None]


def test_a_later_harvest_is_not_known_yet():
    known = history([planting("A", 0, 5, 900.0), planting("B", 4)], scans("A", 0, [1] * 6)).known_on(day(3))
    assert known.plantings.select("tray_id", "harvested_on", "harvest_mass_g").rows() == [("A", None, None)]
    assert known.days["date"].max() == day(3)


def test_varieties_match_in_any_case_and_spacing():
    site = history([planting("A", 0, variety=" Green  Oak"), planting("B", 0, variety="GREEN OAK")])
    assert site.plantings["variety"].n_unique() == 1


@pytest.mark.parametrize(
    ("plantings", "cause"),
    [
        ([planting("A", 0), planting("A", 0)], "two plantings"),
        ([planting("A", 5, 2)], "ends before"),
        ([planting("A", 0, variety=None)], "needs a variety"),
    ],
)
def test_impossible_records_are_refused(plantings, cause):
    with pytest.raises(BadHistory, match=cause):
        history(plantings)
