"""What the pages show, and what their forms do."""

import csv
import io

import psycopg
import pytest

from tests.app.greenhouse import at
from tests.app.pages import TODAY, Desk, Page, grow, in_days, order, token_of


@pytest.fixture
def desk(api):
    return Desk(api).sign_in(token_of(api, "planner"))


def addresses(variety, tray_id):
    return [
        *((name, {}) for name in ("plan", "floor", "trays", "record", "accuracy", "alerts", "upload")),
        ("day", {"on": in_days(4)}),
        ("day", {"on": in_days(4), "variety": variety}),
        ("tray", {"id": tray_id, "harvest_on": in_days(6), "height_cm": 13, "mass_g": 1900}),
        ("tray", {"id": tray_id, "transplanted_on": in_days(-45)}),
        ("batch", {"variety": variety, "transplanted_on": in_days(-20), "cut_height_cm": 4}),
    ]


def latest(api, tray_id="T1"):
    return api.ok("GET", f"/trays/{tray_id}/plantings")[-1]


def test_an_empty_site_shows_the_steps_and_ticks_them_off(api, desk):
    for name in ("floor", "trays", "record", "accuracy", "alerts", "upload"):
        assert desk.page(name).status == 200
    assert "Say what is growing One row a tray" in desk.page("plan").text
    api.plant("T1", in_days(-3))
    assert "Say what is growing Done" in desk.page("plan").text
    assert "has no forecast yet" in desk.page("tray", id="T1").text
    api.night(in_days(-1))
    assert "Steps to forecasts from scans" in desk.page("plan").text
    assert desk.page("tray", id="T1").status == 200


def test_weights_that_come_after_the_first_night_ask_for_another(api, desk):
    api.plant("Undated", in_days(-3), "Cos")
    api.plant("T1", in_days(-20), planned_harvest_on=str(in_days(4)))
    api.night(in_days(-1))
    api.plant("T1", in_days(-45), harvested_on=str(in_days(-21)), harvest_mass_g=2000)
    assert f"run traycast nightly --as-of {TODAY}" in desk.page("plan").text
    api.night(TODAY)
    assert "traycast nightly" not in desk.page("plan").text
    listed = desk.page("trays").text
    assert listed.index("T1 No recent scan") < listed.index("Undated")


def test_the_plan_says_what_is_short_and_what_is_safe_to_promise(api, desk):
    """Trays that are cut and weighed leave nothing to chance, so the figures can be worked out by hand."""
    api.ok("PUT", "/varieties/Oak", {"packout_pct": 90})
    api.plant("T1", in_days(-24), "Oak", harvested_on=str(TODAY), harvest_mass_g=2000)
    api.plant("T2", in_days(-24), "Cos", harvested_on=str(TODAY), harvest_mass_g=3280)
    order(api, 2.5, "Oak", due_in=0)
    order(api, 1.0, "Cos", due_in=0)
    text = desk.page("plan").text
    assert "Short of orders 0.7 kg First: Oak" in text
    assert "Safe to promise 2.2 kg more On top of 3.5 kg ordered" in text
    assert "Harvest 5.3 kg" in text


def test_orders_at_about_even_odds_are_tight_and_not_short(api, desk):
    grow(api)
    api.night(in_days(-1))
    [row] = api.ok("GET", "/plan")
    order(api, row["saleable_kg"] + 0.01)
    assert "None is short, but 1 is tight" in desk.page("plan").text


def test_trays_that_no_total_holds_are_shown_apart(api, desk):
    grow(api)
    api.plant("Late", in_days(-30), planned_harvest_on=str(in_days(-3)))
    api.plant("Undated", in_days(-10), "Cos")
    api.night(in_days(-1))
    api.plant("New", in_days(-5), planned_harvest_on=str(in_days(4)))
    api.plant("Ahead", in_days(2), "Cos")
    assert (
        "4 trays 1 overdue, 1 with no date, 1 with no forecast, 1 not transplanted yet"
        in desk.page("plan").text
    )
    for state, tray_id in (("overdue", "Late"), ("undated", "Undated"), ("no_forecast", "New")):
        listed = desk.page("trays", state=state).text
        assert (tray_id in listed, "T1" in listed) == (True, False)


def test_past_days_offer_nothing_and_their_overdue_trays_are_in_the_totals(api, desk):
    grow(api, due_in=-2)
    api.plant("Cut", in_days(-25), harvested_on=str(in_days(-1)), harvest_mass_g=2000)
    api.night(in_days(-1))
    text = desk.page("plan", **{"from": in_days(-7)}).text
    assert "Safe to promise 0.0 kg more" in text
    assert "from 4 trays Not in these totals 0 trays" in text
    assert "Over the orders 2.0 kg" in desk.page("day", on=in_days(-1), variety="oak").text


def test_a_shortfall_shows_although_no_tray_has_a_forecast(api, desk):
    api.plant("T1", in_days(-20), planned_harvest_on=str(in_days(4)))
    order(api, 3)
    order(api, 5, "Basil")
    text = desk.page("plan").text
    assert "Short of orders 5.0 kg First: Basil" in text
    assert "3.0 kg is ordered from trays with no forecast" in text


def test_a_day_with_no_trays_offers_the_batches_around_it(api, desk):
    grow(api, due_in=6)
    order(api, 3)
    api.night(in_days(-1))
    api.plant("New", in_days(-20), planned_harvest_on=str(in_days(6)))
    page = desk.page("day", on=in_days(4), variety="Oak")
    assert "No tray is due on this day" in page.text
    [address] = [each["href"] for tag, each in page.tags if tag == "a" and "batch?" in each["href"]]
    batch = Page(desk.get(address))
    assert batch.values["planned_harvest_on"] == str(in_days(4))
    assert "without 1 tray with no forecast" in batch.text


def test_a_shortfall_points_to_what_was_cut_a_day_early(api, desk):
    api.plant("T1", in_days(-24), harvested_on=str(in_days(-1)), harvest_mass_g=2000)
    order(api, 0.5, due_in=-1)
    order(api, 1.2, due_in=0)
    assert "The day before has 1.5 kg beyond its orders" in desk.page("day", on=TODAY, variety="Oak").text


def test_accuracy_takes_a_variety_in_any_letter_case(api, desk):
    grow(api)
    assert "Accuracy for Oak" in desk.page("accuracy", variety="OAK").text


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", '"><img src=x>', "=1+1"])
def test_a_name_stays_text_on_every_page_and_in_every_export(api, desk, name):
    tray_id = name.replace('"', "'")
    grow(api, name, [tray_id, "T2", "T3"])
    order(api, 50, name, customer=name)
    api.plant("Late", in_days(-30), name, planned_harvest_on=str(in_days(-5)))
    api.night(in_days(-27))
    api.night(in_days(-1))
    pages = [desk.page(page, **query) for page, query in addresses(name, tray_id)]
    sent = 'tray_id,variety,transplanted_on\nT7,"{}",2025-04-01\n'.format(name.replace('"', '""'))
    pages += [desk.submit("upload", kind="plantings", file=sent.encode())]
    assert {page.status for page in pages} == {200}
    pages += [desk.page("tray", id=f"{name}!"), desk.submit("record", action="discard", tray_id=f"{name}!")]
    assert sum(name in page.text for page in pages) >= 10
    for tag, attributes in (each for page in pages for each in page.tags):
        assert tag not in ("script", "img") or attributes["src"].startswith("/desk/")
    for export in ("plan.csv", "trays.csv", "accuracy.csv", f"day.csv?on={in_days(4)}", "alerts.csv"):
        rows = list(csv.DictReader(io.StringIO(desk.get(f"/desk/{export}").content.decode("utf-8-sig"))))
        assert rows, export
        assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]
        assert export == "alerts.csv" or {row["variety"].removeprefix("'") for row in rows} == {name}


def test_no_page_asks_more_of_the_database_when_there_are_more_trays(api, desk, monkeypatch):
    statements, execute = [], psycopg.Cursor.execute

    def queries_by_page():
        api.night(in_days(-1))
        counts = []
        for page, query in [*addresses("Oak", "T1"), ("floor.json", {})]:
            statements.clear()
            desk.get(f"/desk/{page}", params=query).raise_for_status()
            counts.append(len(statements))
        return counts

    def counting(cursor, statement, *arguments, **options):
        if statement[:4] != b"SET ":  # which only a new connection sends
            statements.append(statement)
        return execute(cursor, statement, *arguments, **options)

    # Counted in the driver, which the bulk reads use directly.
    monkeypatch.setattr(psycopg.Cursor, "execute", counting)
    grow(api)
    few = queries_by_page()
    grow(api, trays=[f"U{n}" for n in range(20)])
    grow(api, "Cos", [f"V{n}" for n in range(20)], due_in=6)
    assert queries_by_page() == few
    assert min(few) > 0


def test_saving_a_what_if_changes_only_what_was_tried(api, desk):
    grow(api)
    api.night(in_days(-1))
    batch = {"variety": "Oak", "transplanted_on": in_days(-20)}
    tried = desk.page("batch", **batch, harvest_on=in_days(7), cut_height_cm=3)
    assert "more than planned" in tried.text
    assert tried.values["planned_harvest_on"] == str(in_days(7))
    assert [each["name"] for tag, each in tried.tags if tag == "input"].count("cut_height_cm") == 1
    assert latest(api)["planned_harvest_on"] == str(in_days(4))
    assert "The plan now cuts 3 trays" in desk.submit("replan", **batch, planned_harvest_on=in_days(7)).text
    assert {latest(api, each)["planned_harvest_on"] for each in ("T1", "T2", "T3")} == {str(in_days(7))}
    assert "The plan now cuts" not in desk.page("plan").text


def test_an_impossible_what_if_keeps_what_was_typed(api, desk):
    grow(api)
    page = desk.page("tray", id="t1", harvest_on=in_days(-30), height_cm=12)
    assert "The harvest must be after the transplant" in page.text
    assert (page.values["harvest_on"], page.values["height_cm"]) == (str(in_days(-30)), "12")
    assert "Save as the plan" not in page.text


def test_a_harvest_and_a_discard_are_recorded_and_undone(api, desk):
    grow(api)
    harvest = {"tray_id": " t1 ", "harvested_on": TODAY}
    assert (
        "1,850 g"
        in desk.submit("record", action="harvest", **harvest, harvest_mass_g=1850, cut_height_cm="").text
    )
    assert (latest(api)["harvested_on"], latest(api)["harvest_mass_g"]) == (str(TODAY), 1850)
    again = desk.submit("record", action="harvest", **harvest, harvest_mass_g=185)
    assert "already has weight 1850.0, not 185.0; undo that record first" in again.text
    assert again.values["harvest_mass_g"] == "185"
    desk.submit("record", action="undo-harvest", **harvest)
    assert latest(api)["harvested_on"] is None

    discard = {"tray_id": "T2", "discarded_on": TODAY}
    desk.submit("record", action="discard", **discard)
    assert latest(api, "T2")["discarded_on"] == str(TODAY)
    assert desk.submit("record", action="discard", tray_id="T2", discarded_on=in_days(-1)).status == 409
    desk.submit("record", action="undo-discard", **discard)
    assert latest(api, "T2")["discarded_on"] is None


def test_a_discard_on_a_turnover_day_is_the_outgoing_crops(api, desk):
    api.plant("T1", in_days(-20))
    api.plant("T1", TODAY)
    desk.submit("record", action="discard", tray_id="T1", discarded_on=TODAY)
    assert [row["discarded_on"] for row in api.ok("GET", "/trays/T1/plantings")] == [str(TODAY), None]


def test_a_replaced_crops_harvest_is_offered_for_its_own_last_day_and_not_today(api, desk):
    api.plant("T1", in_days(-30))
    api.plant("T1", in_days(-5))
    links = desk.page("tray", id="T1", transplanted_on=in_days(-30)).tags
    [address] = [each["href"] for tag, each in links if tag == "a" and "record?" in each["href"]]
    assert Page(desk.get(address)).values["harvested_on"] == str(in_days(-5))


def test_a_harvest_recorded_late_does_not_end_the_seedlings_that_followed_it(api, desk):
    api.plant("T1", in_days(-25))
    api.plant("T1", in_days(-1))
    harvest = {"action": "harvest", "tray_id": "T1", "harvest_mass_g": 1800}
    assert f"was replanted on {in_days(-1)}" in desk.submit("record", **harvest, harvested_on=TODAY).text
    desk.submit("record", **harvest, harvested_on=in_days(-1))
    assert [row["harvest_mass_g"] for row in api.ok("GET", "/trays/T1/plantings")] == [1800, None]


def test_an_unlikely_weight_leads_to_its_own_crop_and_can_be_corrected_among_many(api, desk):
    def follow(page, part):
        [address] = [each["href"] for tag, each in page.tags if tag == "a" and part in each["href"]]
        return Page(desk.get(address))

    cut = [("T1", -2, 1.8), *((f"U{n}", -1, 1800) for n in range(30))]
    api.ok(
        "POST",
        "/plantings",
        [{"tray_id": t, "variety": "Oak", "transplanted_on": str(in_days(-25))} for t, _, _ in cut],
    )
    api.ok(
        "POST",
        "/harvests",
        [{"tray_id": t, "harvested_on": str(in_days(d)), "harvest_mass_g": g} for t, d, g in cut],
    )
    api.plant("T1", in_days(-2))
    record = follow(follow(desk.page("alerts"), "id=T1"), "record?")
    assert (record.text.count("Undo"), record.values["harvested_on"]) == (1, str(in_days(-2)))
    form = desk.submit("record", action="undo-harvest", tray_id="T1", harvested_on=in_days(-2)).values
    assert (form["tray_id"], form["harvested_on"]) == ("T1", str(in_days(-2)))


def test_a_crop_whose_tray_is_replanted_today_is_still_due_until_it_is_recorded(api, desk):
    api.plant("T1", in_days(-24), planned_harvest_on=str(TODAY))
    api.plant("T1", TODAY)
    assert "T1 Oak Today" in desk.page("record").text
    desk.submit("record", action="harvest", tray_id="T1", harvested_on=TODAY)
    assert "No tray is waiting to be cut" in desk.page("record").text


def test_a_bad_record_is_explained_in_the_forms_own_words(api, desk):
    api.plant("T1", in_days(-20))
    for fields, words in (
        ({"harvest_mass_g": "nan"}, "Weight: must be a finite number"),
        ({"harvest_mass_g": "-5"}, "Weight: must be greater than or equal to 0"),
        ({"harvested_on": ""}, "Harvest date is required"),
        ({"harvested_on": in_days(9)}, "still to come"),
        ({"tray_id": "T9"}, "check tray and harvest date"),
    ):
        page = desk.submit("record", **{"action": "harvest", "tray_id": "T1", "harvested_on": TODAY} | fields)
        assert (page.status, words in page.text) == (422, True), page.text
    assert latest(api)["harvested_on"] is None


def test_a_file_is_previewed_without_being_stored_and_then_imported(api, desk):
    sent = {"kind": "orders", "file": b"Order;Due;Sorte X;kg\nA1;03/04/2025;Oak;12,5\n"}
    sent["columns"] = "order_id=Order\r\ndue_on=Due\r\nvariety=Sorte X\r\nmass_kg=kg\r\n"
    doubt = desk.submit("upload", **sent, step="preview")
    assert "3 April 2025 (“Day first” under Dates)" in doubt.text
    assert "variety=Sorte X" in doubt.text
    preview = desk.submit("upload", **sent, date_order="dmy", step="preview").text
    assert "A1 3 Apr 2025 Oak 12.5" in preview
    assert "1 new" in preview
    assert api.ok("GET", "/orders") == []
    assert "Imported orders: 1 new" in desk.submit("upload", **sent, date_order="dmy", step="import").text
    assert [(row["due_on"], row["mass_kg"]) for row in api.ok("GET", "/orders")] == [("2025-04-03", 12.5)]


def test_a_file_of_records_with_a_bad_row_or_a_conflict_stores_nothing(api, desk):
    head = b"order_id,due_on,variety,mass_kg\nA1,2025-04-03,Oak,"
    bad = desk.submit("upload", kind="orders", step="import", file=head + b"5\nA2,2025-04-03,Oak,lots\n")
    assert 'Row 3: mass_kg "lots"' in bad.text
    assert api.ok("GET", "/orders") == []
    desk.submit("upload", kind="orders", step="import", file=head + b"5\n")
    assert "tick “Overwrite”" in desk.submit("upload", kind="orders", step="import", file=head + b"6\n").text
    desk.submit("upload", kind="orders", step="import", file=head + b"6\n", replace="on")
    assert api.ok("GET", "/orders")[0]["mass_kg"] == 6


def test_a_loggers_good_rows_are_imported_under_the_sensor_that_was_typed(api, desk):
    log = b"measured_at,temp_c\n2025-04-03 10:00,21.5\n2025-04-03 10:10,999\n"
    page = desk.submit("upload", kind="readings", step="import", sensor_id="north", file=log)
    assert "1 new, 0 updated, 0 already stored, 1 left out" in page.text
    assert api.sql("SELECT temp_c FROM readings") == [(21.5,)]


def test_a_tray_shows_its_own_crops_latest_height_map(api, desk):
    api.plant("T1", in_days(-20))
    api.calibrate()
    api.scan("T1", at(in_days(-2)), 7)
    frame_id = api.scan("T1", at(in_days(-1)), 8).rpartition("/")[2]
    api.work()
    pictures = [each["src"] for tag, each in desk.page("tray", id="T1").tags if tag == "img"]
    assert pictures[-1] == f"/desk/height-map.png?frame_id={frame_id}"
    assert desk.get(pictures[-1]).content.startswith(b"\x89PNG")
    api.ok("POST", "/harvests", [{"tray_id": "T1", "harvested_on": str(in_days(-1)), "regrows": True}])
    assert "No frame of this planting is kept" in desk.page("tray", id="T1").text
    api.plant("T1", TODAY)
    assert "No frame of this planting is kept" in desk.page("tray", id="T1").text
