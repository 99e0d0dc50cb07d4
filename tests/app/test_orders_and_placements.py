from tests.app.greenhouse import at, day_of_readings

ORDER = {"order_id": "INV/7", "due_on": "2025-04-25", "variety": "Oak", "mass_kg": 40}


def test_an_order_has_one_line_a_variety(api):
    rows = [ORDER, {**ORDER, "variety": "Kale"}, ORDER]
    assert api.ok("POST", "/orders", rows) == {"inserted": 2, "duplicates": 1}
    assert api.ok("POST", "/orders", [{**ORDER, "order_id": "inv/7"}]) == {"inserted": 0, "duplicates": 1}
    assert "mass_kg 40.0, not 41.0" in api.refused(409, "POST", "/orders", [{**ORDER, "mass_kg": 41}])
    assert "?variety=" in api.refused(422, "PATCH", "/orders/INV/7", {"mass_kg": 5})
    api.ok("PATCH", "/orders/INV/7?variety=oak", {"mass_kg": 5})
    lines = api.ok("PATCH", "/orders/INV/7", {"due_on": "2025-04-26"})
    assert [(line["due_on"], line["mass_kg"]) for line in lines] == [("2025-04-26", 40), ("2025-04-26", 5)]
    api.ok("DELETE", "/orders/INV/7?variety=Kale")
    assert [line["variety"] for line in api.ok("GET", "/orders")] == ["Oak"]


def test_rows_that_contradict_each_other_are_refused(api):
    assert "twice" in api.refused(409, "POST", "/orders", [ORDER, {**ORDER, "mass_kg": 1}])


def test_an_empty_array_stores_nothing(api):
    for path in ("/orders", "/placements", "/plantings", "/harvests", "/readings"):
        assert api.ok("POST", path, []) == {"inserted": 0, "duplicates": 0}


def test_a_long_list_is_paged_but_its_csv_is_whole(api):
    api.ok("POST", "/orders", [{**ORDER, "order_id": f"N{number}"} for number in range(1001)])
    first = api.get("/orders")
    rest = api.get(first.links["next"]["url"])
    assert (len(first.json()), len(rest.json()), rest.links) == (1000, 1, {})
    assert len(api.get("/orders", headers={"Accept": "text/csv"}).text.splitlines()) == 1002


def test_the_days_follow_a_placement_that_is_sent_late_corrected_and_undone(api):
    api.plant()
    for zone, temp_c in (("Warm", 25), ("Cool", 15)):
        for day in ("2025-04-02", "2025-04-03"):
            api.ok("POST", "/readings", day_of_readings(day, sensor_id=zone, zone=zone, temp_c=temp_c))
    place = {"tray_id": "T1", "x_m": 1, "y_m": 1}
    api.ok("POST", "/placements", [{**place, "placed_at": at("2025-04-01"), "zone": "warm"}])

    def means():
        api.night("2025-04-03")
        return [round(day["temp_mean_c"]) for day in api.days().values() if day["temp_mean_c"]]

    assert means() == [25, 25]
    api.ok("POST", "/placements", [{**place, "placed_at": at("2025-04-02"), "zone": "COOL"}])
    assert means() == [20, 15]
    api.ok("PATCH", f"/trays/T1/placements/{at('2025-04-02')}", {"placed_at": at("2025-04-03")})
    assert means() == [25, 20]
    api.ok("DELETE", f"/trays/T1/placements/{at('2025-04-03')}")
    assert means() == [25, 25]
