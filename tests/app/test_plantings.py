from datetime import timedelta

import pytest

from tests.app.greenhouse import CSV, SITE

OAK = {"tray_id": "T1", "variety": "Oak", "transplanted_on": "2025-04-01"}
CUT = {"tray_id": "T1", "harvested_on": "2025-04-25"}


def history(api, *fields, tray_id="T1"):
    return [tuple(row[field] for field in fields) for row in api.ok("GET", f"/trays/{tray_id}/plantings")]


def test_sending_a_planting_twice_is_safe_in_any_spelling(api):
    assert api.ok("POST", "/plantings", [OAK]) == {"inserted": 1, "duplicates": 0}
    again = {**OAK, "tray_id": " t1 ", "variety": "OAK"}
    assert api.ok("POST", "/plantings", [again]) == {"inserted": 0, "duplicates": 1}
    assert history(api, "tray_id", "variety") == [("T1", "Oak")]


def test_a_conflict_names_what_is_stored_and_stores_none_of_the_rows(api):
    api.plant(cut_height_cm=3)
    rows = [{**OAK, "tray_id": "T2"}, {**OAK, "cut_height_cm": 4}]
    assert "cut_height_cm 3.0, not 4.0" in api.refused(409, "POST", "/plantings", rows)
    assert "POST /plantings" in api.refused(404, "GET", "/trays/T2/plantings")


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"transplanted_on": "1970-01-01"}, "transplanted_on"),
        ({"transplanted_on": "soon"}, "transplanted_on"),
        ({"tray_id": "a\0b"}, "tray_id"),
        ({"tray_id": " "}, "tray_id"),
        ({"variety": "x" * 101}, "variety"),
        ({"cut_height_cm": -1}, "cut_height_cm"),
        ({"cut_height": 3}, "cut_height is not a known field"),
        ({"planned_harvest_on": "2025-03-01"}, "planned_harvest_on"),
    ],
)
def test_a_malformed_row_is_refused_by_the_name_of_its_field(api, fault, named):
    assert named in api.refused(422, "POST", "/plantings", [{**OAK, "tray_id": "T2"}, {**OAK, **fault}])
    assert api.sql("SELECT count(*) FROM plantings") == [(0,)]


def test_a_csv_with_semicolons_gives_the_same_planting(api):
    body = "Tray ID;Variety;Transplanted on;Cut height (mm)\r\nT1;Oak;25.04.2025;35\r\n"
    api.ok("POST", "/plantings", content=body, headers=CSV)
    assert history(api, "transplanted_on", "cut_height_cm") == [("2025-04-25", 3.5)]


def test_a_harvest_on_a_turnover_day_belongs_to_the_outgoing_planting(api):
    api.plant()
    api.plant(transplanted_on="2025-04-25", variety="Kale")
    api.ok("POST", "/harvests", [{**CUT, "weight_before_g": 9000, "weight_after_g": 7100}])
    assert history(api, "variety", "harvest_mass_g") == [("Oak", 1900), ("Kale", None)]
    assert api.ok("POST", "/harvests", [{**CUT, "harvest_mass_g": 1900}])["duplicates"] == 1
    assert "1900" in api.refused(409, "POST", "/harvests", [{**CUT, "harvest_mass_g": 2000}])


def test_a_new_planting_ends_an_open_one_until_it_is_deleted(api):
    api.plant()
    api.plant(transplanted_on="2025-04-25")
    assert str(api.sql("SELECT min(ended_on) FROM plantings")[0][0]) == "2025-04-25"
    api.ok("DELETE", "/trays/T1/plantings/2025-04-25")
    assert api.sql("SELECT ended_on FROM plantings") == [(None,)]


def test_a_tray_holds_one_planting_at_a_time(api):
    api.plant()
    api.ok("POST", "/harvests", [CUT])
    assert "2025-04-25" in api.refused(409, "POST", "/plantings", [{**OAK, "transplanted_on": "2025-04-20"}])


def test_regrowth_is_a_new_planting_that_follows_its_harvest(api):
    api.plant(cut_height_cm=3)
    second = {**CUT, "harvested_on": "2025-05-10"}
    assert api.ok("POST", "/harvests", [second, {**CUT, "regrows": True}])["inserted"] == 2
    assert history(api, "transplanted_on", "cut_number", "harvested_on")[1] == ("2025-04-25", 2, "2025-05-10")
    for corrected, day in (("2025-04-25", "2025-04-27"), ("2025-04-27", "2025-04-24")):
        api.ok("PATCH", f"/trays/T1/harvests/{corrected}", {"harvested_on": day})
        assert history(api, "transplanted_on", "harvested_on") == [("2025-04-01", day), (day, "2025-05-10")]
    assert "its own harvest" in api.refused(409, "DELETE", "/trays/T1/harvests/2025-04-24")
    api.ok("DELETE", "/trays/T1/harvests/2025-05-10")
    api.ok("DELETE", "/trays/T1/harvests/2025-04-24")
    assert history(api, "harvested_on", "cut_height_cm") == [(None, 3)]


def test_a_harvest_put_on_the_wrong_tray_can_be_moved(api):
    api.plant()
    api.plant("T2")
    api.ok("POST", "/harvests", [{**CUT, "harvest_mass_g": 1800}])
    assert api.ok("PATCH", "/trays/T1/harvests/2025-04-25", {"tray_id": "T2"})["harvest_mass_g"] == 1800
    assert history(api, "harvested_on", "harvest_mass_g") == [(None, None)]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"harvested_on": "2025-04-01"}, "no planting transplanted before"),
        ({"tray_id": "T9"}, "no planting transplanted before"),
        ({"weight_before_g": 5}, "give both"),
        ({"weight_before_g": 5, "weight_after_g": 9}, "swap"),
        ({"weight_before_g": 90, "weight_after_g": 10, "harvest_mass_g": 50}, "differ by 80"),
        ({"harvested_on": str(SITE.today() + timedelta(days=9))}, "still to come"),
    ],
)
def test_an_impossible_harvest_is_refused(api, fault, said):
    api.plant()
    assert said in api.refused(422, "POST", "/harvests", [{**CUT, **fault}])


def test_any_field_of_a_planting_can_be_corrected_and_a_discard_undone(api):
    api.plant()
    fields = {
        "tray_id": "T2",
        "variety": "Kale",
        "transplanted_on": "2025-04-02",
        "discarded_on": "2025-04-09",
    }
    assert api.ok("PATCH", "/trays/T1/plantings/2025-04-01", fields).items() >= fields.items()
    assert "both" in api.refused(422, "POST", "/harvests", [{**CUT, "tray_id": "T2"}])
    assert api.ok("PATCH", "/trays/T2/plantings/2025-04-02", {"discarded_on": None})["discarded_on"] is None
    assert "2025-04-02" in api.refused(404, "PATCH", "/trays/T2/plantings/2025-04-01", {})


def test_an_id_may_hold_a_slash(api):
    api.plant("A/12")
    assert history(api, "tray_id", tray_id="a/12") == [("A/12",)]


def test_a_variety_named_as_a_formula_stays_text_in_a_csv(api):
    api.ok("PUT", "/varieties/=1+1", {"days_to_harvest": 24})
    assert api.ok("GET", "/varieties")[0]["name"] == "=1+1"
    assert "'=1+1" in api.get("/varieties", headers={"Accept": "text/csv"}).text


@pytest.mark.parametrize("regrows", [True, False])
def test_a_harvest_beside_a_second_cut_that_was_entered_first_can_be_sent_twice(api, regrows):
    api.plant()
    api.plant(transplanted_on="2025-04-25", cut_number=2)
    assert [api.ok("POST", "/harvests", [{**CUT, "regrows": regrows}])["inserted"] for _ in "12"] == [1, 0]
    assert history(api, "cut_number") == [(None,), (2,)]


def test_regrowth_follows_a_harvest_date_that_is_corrected_on_the_planting(api):
    api.plant()
    api.ok("POST", "/harvests", [{**CUT, "regrows": True}])
    api.ok("PATCH", "/trays/T1/plantings/2025-04-01", {"harvested_on": "2025-04-23"})
    assert history(api, "transplanted_on") == [("2025-04-01",), ("2025-04-23",)]


def test_a_plan_and_what_the_api_shows_after_its_harvest_are_both_duplicates(api):
    api.plant(cut_height_cm=3)
    for cut_height_cm in (4, None):
        api.ok("POST", "/harvests", [CUT])
        api.ok("PATCH", "/trays/T1/harvests/2025-04-25", {"cut_height_cm": cut_height_cm})
        rows = [{**OAK, "cut_height_cm": 3}, *api.ok("GET", "/trays/T1/plantings")]
        assert api.ok("POST", "/plantings", rows) == {"inserted": 0, "duplicates": 2}


def test_the_harvest_of_a_planting_never_entered_does_not_pass_for_a_correction(api):
    api.plant()
    api.ok("POST", "/harvests", [CUT])
    assert "add the planting" in api.refused(
        409, "POST", "/harvests", [{**CUT, "harvested_on": "2025-05-20"}]
    )
