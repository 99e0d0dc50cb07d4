from tests.app.desk import AS_CSV, day, harvest, import_days, import_heights, iso, named, night, picked, plant
from tests.app.greenhouse import at


def test_a_tray_has_its_place_its_latest_figures_and_its_harvest(api):
    plant(api, ["done"], start=-30, due=None, harvested_on=iso(-6), harvest_mass_g=2600)
    plant(api, ["T1"], cut_height_cm=3)
    plant(api, ["ahead"], start=1)
    for ahead, x_m in ((-9, 1), (-2, 5)):
        row = {"tray_id": "T1", "placed_at": at(day(ahead)), "x_m": x_m, "y_m": 2, "zone": "North"}
        api.ok("POST", "/placements", [row])
    days = [(-9, 7, 40), (-2, 14, 10), (-1, None, 12)]
    import_days(
        api, [{"tray_id": "T1", "ahead": a, "height_cm": h, "dli_sun": d, "dli_led": 4} for a, h, d in days]
    )
    night(api)
    [tray] = api.ok("GET", "/trays", params={"zone": "NORTH"})
    assert picked([tray], "x_m", "age_days", "height_cm", "last_scan_on", "dli") == [(5, 20, 14, iso(-2), 15)]
    assert (tray["readiness_pct"], tray["harvest_mass_g"]["value"], tray["state"]) == (50, 1700, "planned")

    api.calibrate(valid_from=at(day(-5)))
    api.scan("T1", at(day(-1)), 9)
    api.work()
    [tray] = api.ok("GET", "/trays")
    assert (round(tray["height_cm"]), tray["last_scan_on"]) == (9, iso(-1))


def test_a_tray_is_compared_with_its_batch_on_the_same_day(api):
    plant(api, named("T", 3))
    import_heights(api, {"T000": [9, None], "T001": [10, 11], "T002": [12, 13]})
    night(api)
    api.calibrate(valid_from=at(day(-5)))
    api.scan("T000", at(day(-1)), 10.5)
    api.work()
    tray = api.ok("GET", "/trays")[0]
    assert (tray["last_scan_on"], tray["above_batch_cm"]) == (iso(-1), -1)


def test_trays_are_filtered_and_paged_but_a_csv_is_whole(api):
    plant(api, named("T", 5))
    plant(api, ["late"], due=-1, variety="Red")
    plant(api, ["cut"])
    night(api)
    harvest(api, "cut", 1, 100)
    plant(api, ["new"], start=0)

    def found(**query):
        return [tray["tray_id"] for tray in api.ok("GET", "/trays", params=query)]

    assert found(variety="red") == found(state="overdue") == found(harvest_on=iso(-1)) == ["late"]
    assert found(state="no_forecast") == found(transplanted_on=iso(0)) == ["new"]
    assert found(lagging=True) == found(variety="none") == []
    page = api.get("/trays?state=planned&limit=3")
    assert [tray["tray_id"] for tray in page.json() + api.ok("GET", page.links["next"]["url"])] == named(
        "T", 5
    )
    header, *rows = api.get("/trays", headers=AS_CSV).text.splitlines()
    assert (len(rows), "harvest_mass_low_g" in header) == (7, True)


def test_earlier_forecasts_are_those_served_each_night_for_the_harvest(api):
    plant(api, ["T"])
    for as_of, g_per_cm in ((-3, 90), (-2, 10), (-2, 95), (-1, 100)):
        night(api, as_of, g_per_cm=g_per_cm)

    def masses(**query):
        return [row["mass_g"]["value"] for row in api.ok("GET", "/trays/t/forecasts", params=query)]

    assert masses() == [1800, 1900, 2000]
    harvest(api, "T", 0, 1400, cut_height_cm=6)
    plant(api, ["T"], start=0)
    assert (masses(), masses(transplanted_on=iso(-20))) == ([], [900, 950, 1000])
    assert "no planting of" in api.refused(404, "GET", f"/trays/T/forecasts?transplanted_on={iso(-3)}")
