from datetime import date, timedelta

import polars as pl
import pytest

from app.forecasts.issuing import training_is_due
from app.forecasts.models import list_models, pin_model
from app.imports import import_tables
from app.night import run_night
from ingest.columns import DAYS, PLANTINGS
from ingest.tables.schema import schema
from simulator.greenhouse import simulate
from tests.app.greenhouse import SITE

END = date(2025, 5, 31)
AS_OF = END - timedelta(days=10)


def grow(api, tray_id="T1", start=date(2025, 4, 1), days=15, **fields):
    """A planting that gains 1 cm a day."""
    api.plant(tray_id, start, **fields)
    rows = [{"tray_id": tray_id, "date": start + timedelta(age), "height_cm": age} for age in range(days)]
    import_tables(api.store, {DAYS: pl.DataFrame(rows, schema=schema(DAYS))}, replace=True, keep=True)


def forecast(api, tray_id="T1", **query):
    return api.ok("GET", f"/trays/{tray_id}/forecast", params=query)


def harvest_some(api, **fields):
    for number in range(3):
        grow(api, f"H{number}", date(2025, 3, 10), days=21)
        row = {"tray_id": f"H{number}", "harvested_on": "2025-03-30", "harvest_mass_g": 1700, **fields}
        api.ok("POST", "/harvests", [row])


def test_each_reason_for_having_no_forecast_says_what_to_do(api):
    assert "POST /plantings" in api.refused(404, "GET", "/trays/T1/forecast")
    grow(api)
    assert "traycast nightly" in api.refused(404, "GET", "/trays/T1/forecast?as_of=2025-04-15")
    assert "starts on 2025-04-01" in api.refused(404, "GET", "/trays/T1/forecast?as_of=2025-03-01")
    api.night("2025-04-15")
    assert "on must be" in api.refused(422, "GET", "/trays/T1/forecast?on=2026-01-01")
    api.ok("PATCH", "/trays/T1/plantings/2025-04-01", {"discarded_on": "2025-04-18"})
    assert "discarded on 2025-04-18" in api.refused(404, "GET", "/trays/T1/forecast")
    assert forecast(api, as_of="2025-04-17")["as_of"] == "2025-04-15"


def test_on_a_sites_first_day_height_comes_from_the_scans_and_mass_is_null(api):
    grow(api)
    api.night("2025-04-15")
    found = forecast(api)
    height = found["height_cm"]
    assert (found["date"], found["last_scan_on"], found["stale"]) == ("2025-04-20", "2025-04-15", True)
    assert height["low"] < height["value"] == pytest.approx(19, abs=2.5)
    assert (found["mass_g"], found["harvest"], found["model"]["version"]) == (None, None, None)
    assert any("weigh" in note for note in found["notes"])
    assert found["trajectory"][4] == {key: found[key] for key in ("date", "height_cm", "mass_g")}


def test_a_forecast_is_stale_once_its_run_or_its_last_scan_is_old(api):
    yesterday = SITE.today() - timedelta(days=1)
    for tray_id, days in (("fresh", 9), ("unseen", 8)):
        grow(api, tray_id, yesterday - timedelta(days=10), days=days)
    api.night(yesterday)
    assert [forecast(api, tray_id)["stale"] for tray_id in ("fresh", "unseen")] == [False, True]


def test_a_blank_plan_takes_the_varietys_setting_else_its_median_and_changes_at_once(api):
    harvest_some(api, cut_height_cm=3)
    grow(api)
    api.night("2025-04-15")

    def plan():
        found = forecast(api)
        return found["harvest"]["date"], found["cut_height_cm"], " ".join(found["notes"])

    assert plan()[:2] == ("2025-04-21", 3)
    assert plan()[2].count("recent median") == 2
    api.ok("PUT", "/varieties/oak", {"days_to_harvest": 22, "cut_height_cm": 4})
    assert plan()[:2] == ("2025-04-23", 4)
    api.ok(
        "PATCH", "/trays/T1/plantings/2025-04-01", {"planned_harvest_on": "2025-04-25", "cut_height_cm": 5}
    )
    assert plan()[:2] == ("2025-04-25", 5)
    assert "variety" not in plan()[2]


def test_regrowth_and_first_cuts_each_follow_their_own_median(api):
    harvest_some(api)
    grow(api, "first")
    grow(api, "second", cut_number=2)
    api.night("2025-04-08")
    assert forecast(api, "second")["harvest"]["date"] == "2025-04-21"

    api.plant("R", "2025-03-20", cut_number=2, harvested_on="2025-04-01")
    api.night("2025-04-09")
    planned = [forecast(api, tray_id)["harvest"]["date"] for tray_id in ("first", "second")]
    assert planned == ["2025-04-21", "2025-04-13"]


def test_a_higher_cut_or_an_earlier_day_yields_less(api):
    harvest_some(api, cut_height_cm=3)
    grow(api, cut_height_cm=3)
    api.night("2025-04-15")
    planned = forecast(api, on="2025-04-21")["mass_g"]["value"]
    assert planned == pytest.approx(1700, rel=0.2)
    assert forecast(api, on="2025-04-21", cut_height_cm=8)["mass_g"]["value"] < planned
    assert forecast(api, on="2025-04-18")["mass_g"]["value"] < planned


def test_past_forecasts_stay_as_made_and_a_rerun_is_served_from_then_on(api):
    grow(api, days=10)
    api.night("2025-04-14")
    made = forecast(api)
    grow(api, days=15)
    api.night("2025-04-15")
    assert forecast(api, as_of="2025-04-14") == made
    api.night("2025-04-14")
    assert forecast(api, as_of="2025-04-14")["last_scan_on"] == "2025-04-14"
    assert forecast(api)["as_of"] == "2025-04-15"


def test_a_failed_training_leaves_the_night_its_forecasts(api, monkeypatch):
    grow(api)
    monkeypatch.setattr("app.night.train_model", lambda *_, **__: 1 / 0)
    assert api.night("2025-04-15", train=True).forecasts == 1
    [(status, error)] = api.sql("SELECT status, training_error FROM nights")
    assert (status, "ZeroDivisionError" in error) == ("done", True)


def test_a_night_uses_no_data_and_no_model_from_after_its_date(api):
    greenhouse = simulate(trays=40, days=70, end=END)
    import_tables(
        api.store, {PLANTINGS: greenhouse.plantings, DAYS: greenhouse.days}, replace=False, keep=True
    )

    def issued(**options):
        run = run_night(api.store, as_of=AS_OF, **options)
        rows = "SELECT planting_id, curve, baseline FROM forecasts WHERE run_id = (SELECT max(id) FROM runs)"
        return run.model_version, sorted(api.sql(rows))

    version, before = issued()
    assert (version, len(before) > 30) == (1, True)
    with api.store.engine.connect() as db:
        due = [training_is_due(db, as_of=AS_OF + timedelta(days), every_days=7) for days in (0, 6, 7)]
    assert due == [False, False, True]

    api.sql(
        """UPDATE imported_days SET height_cm = random() * 40, decile_9_cm = random() * 40,
           temp_mean_c = random() * 40, dli_sun = random() * 40 WHERE date > :day""",
        day=AS_OF,
    )
    api.sql(
        """UPDATE plantings SET harvest_mass_g = random() * 9000, harvested_on = :day + 1
           WHERE harvested_on > :day AND transplanted_on <= :day""",
        day=AS_OF,
    )
    api.sql("UPDATE plantings SET discarded_on = NULL WHERE discarded_on > :day", day=AS_OF)
    api.sql("DELETE FROM plantings WHERE transplanted_on > :day", day=AS_OF)
    run_night(api.store, as_of=END, train=True)
    with api.store.engine.begin() as db:
        assert [model.as_of for model in list_models(db)] == [AS_OF, END]
        pin_model(db, 2)
    assert issued() == (1, before)
    assert run_night(api.store, as_of=END).model_version == 2
    with api.store.engine.begin() as db:
        pin_model(db, 1)
    assert run_night(api.store, as_of=END).model_version == 1
