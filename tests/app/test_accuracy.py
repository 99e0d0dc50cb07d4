from datetime import timedelta

from tests.app.desk import day, harvest, import_days, iso, night, picked, plant


def overall(api, *fields):
    return picked(api.ok("GET", "/accuracy?by=all"), *fields)[0]


def test_the_first_run_five_days_before_is_read_at_the_real_date_and_cut(api):
    plant(api, ["A", "B"], cut_height_cm=1)
    for as_of, g_per_cm in ((-7, 10), (-6, 100), (-6, 20), (-5, 30)):
        night(api, as_of, g_per_cm=g_per_cm)
    # 15 cm cut at 3: 1,200 g forecast, and 960 g by the baseline.
    harvest(api, "A", -1, 1250, cut_height_cm=3)
    harvest(api, "B", -1, 750, cut_height_cm=3)
    import_days(api, [{"tray_id": "A", "ahead": -1, "height_cm": 15.5}])
    expected = {
        "week": str(day(-1) - timedelta(days=day(-1).weekday())),
        "variety": "Oak",
        "harvests": 2,
        "harvests_unweighed": 0,
        "harvests_without_forecast": 0,
        "harvests_scored": 2,
        "weighed_kg": 2,
        "forecast_kg": 2.4,
        "mass_error_g": 250,
        "mass_error_pct": 25,
        "mass_bias_pct": 20,
        "mass_coverage_pct": 50,
        "baseline_mass_error_g": 250,
        "baseline_mass_error_pct": 25,
        "heights_scored": 1,
        "height_error_cm": 0.5,
        "height_coverage_pct": 100,
        "baseline_height_error_cm": 0.5,
    }
    assert api.ok("GET", "/accuracy") == [expected]
    night(api)
    assert api.ok("GET", "/accuracy") == [expected]


def test_a_corrected_or_deleted_harvest_is_followed_at_once(api):
    plant(api, ["A"])
    night(api, -7, g_per_cm=50)
    night(api, -6)
    harvest(api, "A", -1, 1500)
    night(api)
    url = f"/trays/A/harvests/{iso(-1)}"
    for change, errors in [
        ({}, (0, 300)),
        ({"harvest_mass_g": 1100}, (400, 100)),
        ({"cut_height_cm": 5}, (100, 300)),
        ({"harvested_on": iso(-2)}, (650, 380)),
    ]:
        if change:
            api.ok("PATCH", url, change)
        assert overall(api, "mass_error_g", "baseline_mass_error_g") == errors
    api.ok("DELETE", f"/trays/A/harvests/{iso(-2)}")
    assert overall(api, "harvests", "mass_error_g") == (0, None)


def test_harvests_that_cannot_be_scored_are_counted(api):
    plant(api, ["scored", "unweighed", "old forecast"])
    night(api, -12)
    plant(api, ["no forecast"], variety="Red")
    for tray_id, ahead, mass_g in [
        ("scored", -6, 1000),
        ("unweighed", -7, None),
        ("old forecast", -1, 1000),
        ("no forecast", -7, 1000),
    ]:
        harvest(api, tray_id, ahead, mass_g)
    counts = ("harvests", "harvests_scored", "harvests_unweighed", "harvests_without_forecast")
    assert overall(api, *counts, "mass_error_g") == (4, 1, 1, 2, 0)
    assert picked(api.ok("GET", "/accuracy?by=variety"), "variety", "harvests") == [("Oak", 3), ("Red", 1)]
    assert picked(api.ok("GET", f"/accuracy?by=all&from={iso(-6)}&to={iso(-2)}"), "harvests") == [(1,)]


def test_a_night_run_late_and_a_scan_sent_late_reach_a_stored_score(api):
    plant(api, ["A"])
    harvest(api, "A", -2, 1400)
    night(api)
    assert overall(api, "harvests_scored", "heights_scored") == (0, 0)
    night(api, -7)
    assert overall(api, "harvests_scored", "heights_scored") == (1, 0)
    import_days(api, [{"tray_id": "A", "ahead": -2, "height_cm": 12}])
    night(api)
    assert overall(api, "height_error_cm", "height_coverage_pct") == (2, 0)


def test_a_harvest_of_over_a_year_ago_is_still_scored_and_follows_a_late_scan(api):
    api.plant("A", iso(-410), cut_height_cm=3)
    night(api, -400)
    harvest(api, "A", -395, 1400)
    night(api, -394)
    url = f"/accuracy?by=all&from={iso(-400)}"
    scored = api.ok("GET", url)
    assert picked(scored, "harvests_scored", "heights_scored") == [(1, 0)]
    night(api)
    assert api.ok("GET", url) == scored
    assert api.sql("SELECT count(*) FROM scores") == [(0,)]
    import_days(api, [{"tray_id": "A", "ahead": -395, "height_cm": 12}])
    assert picked(api.ok("GET", url), "heights_scored") == [(1,)]
