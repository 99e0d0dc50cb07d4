from tests.app.desk import harvest, iso, named, night, picked, plant

BATCH = f"/batches/oak/{iso(-20)}"


def test_another_date_and_cut_are_set_beside_the_plan_and_change_nothing(api):
    plant(api, ["T"], cut_height_cm=3)
    night(api)
    before = api.ok("GET", "/plan")
    found = api.ok("GET", "/trays/T/what-if", params={"on": iso(7), "cut_height_cm": 2})
    assert (found["planned_mass_kg"]["value"], found["mass_kg"]["value"]) == (1.7, 2.1)
    assert (found["change_kg"], found["height_cm"], found["notes"]) == (0.4, 23, [])
    assert api.ok("GET", "/plan") == before


def test_the_day_that_a_height_or_mass_is_reached_comes_with_its_interval(api):
    plant(api, named("T", 2), cut_height_cm=3)
    night(api)
    found = api.ok("GET", f"{BATCH}/what-if", params={"height_cm": 19.5, "mass_g": 1950})
    assert found["reaches_height"] == {"on": iso(4), "earliest": iso(3), "latest": iso(5)}
    # 1,950 g is 22.5 cm, or with 10 % more and less to the cm, 20.6 and 24.5.
    assert found["reaches_mass"] == {"on": iso(7), "earliest": iso(5), "latest": iso(9)}
    found = api.ok("GET", f"{BATCH}/what-if", params={"height_cm": 500})
    assert (found["reaches_height"]["on"], found["reaches_mass"]) == (None, None)


def test_what_cannot_be_answered_says_why(api):
    plant(api, ["T"])
    assert api.ok("GET", "/trays/T/what-if?height_cm=9")["notes"] == [
        "1 of 1: no forecast yet; wait for the night's run"
    ]
    night(api)
    plant(api, ["late"])
    found = api.ok("GET", f"{BATCH}/what-if?mass_g=1650")
    assert picked([found], "trays", "trays_without_forecast") == [(2, 1)]
    assert (found["mass_kg"]["value"], found["reaches_mass"]["on"]) == (2, iso(1))
    far = api.ok("GET", f"/trays/T/what-if?on={iso(200)}")
    assert (far["mass_kg"], far["change_kg"], "90 days" in far["notes"][0]) == (None, None, True)
    assert "after the transplant" in api.refused(422, "GET", f"/trays/T/what-if?on={iso(-20)}")
    assert "check its id" in api.refused(404, "GET", "/trays/none/what-if")
    assert "GET /trays" in api.refused(404, "GET", f"/batches/red/{iso(-20)}/what-if")


def test_replanning_a_batch_moves_its_standing_trays_at_once(api):
    plant(api, named("T", 3))
    plant(api, ["other"], start=-19)
    night(api)
    harvest(api, "T000", 0, 1300, cut_height_cm=3)
    assert api.ok("PATCH", BATCH, {"planned_harvest_on": iso(6), "cut_height_cm": 2}) == {"trays": 2}
    moved = [(iso(0), 1, 1.3), (iso(4), 1, 2), (iso(6), 2, 4)]
    assert picked(api.ok("GET", "/plan"), "date", "trays", "saleable_kg") == moved
    assert api.ok("GET", "/trays/T000/plantings")[0]["cut_height_cm"] == 3
    assert "after the transplant" in api.refused(422, "PATCH", BATCH, {"planned_harvest_on": iso(-21)})
    assert "nothing to change" in api.refused(422, "PATCH", BATCH, {})


def test_a_date_that_has_passed_or_that_the_next_planting_forbids_is_noted(api):
    plant(api, named("T", 2))
    plant(api, ["T000"], start=4, due=28)
    night(api)
    assert [api.ok("GET", f"{BATCH}/what-if?on={iso(ahead)}")["notes"] for ahead in (-1, 0, 4, 5)] == [
        ["2 of 2: that date has passed; record the harvest, or plan a later one"],
        [],
        [],
        ["1 of 2: the tray's next planting starts before that date; move it too"],
    ]
