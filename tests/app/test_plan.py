import csv
import io

import psycopg
import pytest

from tests.app.desk import AS_CSV, harvest, import_heights, iso, named, night, order, picked, plant


def plan(api, **query):
    return api.ok("GET", "/plan", params=query)


def ended(api, prefix, start, *, harvested, discarded, age=18):
    """A batch of the past, harvested at 24 days but for those discarded at `age`."""
    if harvested:
        plant(api, named(f"{prefix}h", harvested), start=start, due=None, harvested_on=iso(start + 24))
    if discarded:
        plant(api, named(f"{prefix}d", discarded), start=start, due=None, discarded_on=iso(start + age))


def test_a_row_sums_its_trays_and_sets_them_against_the_orders(api):
    plant(api, named("T", 4))
    plant(api, ["R"], variety="Red", due=5, cut_height_cm=3)
    api.ok("PUT", "/varieties/oak", {"packout_pct": 90})
    order(api, 4, 4.2)
    order(api, 4, 3)
    night(api)
    oak, red = plan(api)
    assert list(oak)[:8] == [
        *("date", "variety", "trays", "trays_without_forecast"),
        *("mass_kg", "saleable_kg", "safe_kg", "ordered_kg"),
    ]
    # Four trays of 2 kg, each 0.2 kg either way and independent: 0.4 kg either way.
    assert oak["mass_kg"] == {"value": 8, "low": 7.6, "high": 8.4}
    assert picked([oak], "saleable_kg", "safe_kg", "ordered_kg", "surplus_kg") == [(7.2, 6.84, 7.2, 0)]
    assert oak["fill_chance_pct"] == 50
    assert picked([red], "date", "saleable_kg", "fill_chance_pct") == [(iso(5), 1.8, None)]
    assert api.ok("GET", "/trays/R/forecast")["harvest"]["mass_g"]["value"] == 1800
    assert plan(api, variety=" RED") == [red]
    trays = api.ok("GET", "/plan/trays", params={"from": iso(4), "to": iso(4), "variety": "oak"})
    assert [(tray["tray_id"], tray["mass_g"]["value"]) for tray in trays] == [
        (t, 2000) for t in named("T", 4)
    ]


def test_errors_that_trays_share_do_not_cancel(api):
    plant(api, named("T", 25))
    night(api, shared=1)
    [row] = plan(api)
    assert (row["mass_kg"]["low"], row["safe_kg"]) == (45, 45)


def test_no_tray_or_order_is_left_out_without_being_counted(api):
    plant(api, ["due"])
    plant(api, ["overdue"], due=-3)
    plant(api, ["undated"], due=None, variety="Red")
    plant(api, ["later"], due=14)
    plant(api, ["lost"], discarded_on=iso(-2))
    night(api)
    plant(api, ["new"], start=0)
    plant(api, ["ahead"], start=2)
    plant(api, ["alone"], start=0, due=6)
    order(api, 7, 5, "Basil")
    rows = plan(api)
    counts = ("trays", "trays_without_forecast", "trays_not_transplanted", "trays_overdue", "trays_undated")
    assert picked(rows, "date", "variety", *counts, "apart_kg", "saleable_kg") == [
        (iso(0), "Oak", 0, 0, 0, 1, 0, 1.6, 0),
        (iso(0), "Red", 0, 0, 0, 0, 1, 1.6, 0),
        (iso(4), "Oak", 3, 2, 1, 0, 0, 0, 2),
        (iso(6), "Oak", 1, 1, 0, 0, 0, 0, None),
        (iso(7), "Basil", 0, 0, 0, 0, 0, 0, 0),
    ]
    assert picked(rows[3:], "surplus_kg", "fill_chance_pct") == [(None, None), (-5, 0)]
    assert rows[3]["mass_kg"] is None
    assert dict(picked(api.ok("GET", "/plan/trays"), "tray_id", "state")) == {
        "due": "planned",
        "overdue": "overdue",
        "undated": "undated",
        "new": "no_forecast",
        "ahead": "not_transplanted",
        "alone": "no_forecast",
    }
    assert sum(row["trays"] for row in plan(api, **{"from": iso(5)})) == 2
    assert picked(plan(api, **{"from": iso(-3), "to": iso(-1)}, variety="Oak"), "trays", "trays_overdue") == [
        (1, 1)
    ]


def test_a_tray_with_a_height_but_no_mass_is_without_forecast(api):
    plant(api, ["T"])
    night(api, g_per_cm=float("nan"))
    assert picked(plan(api), "trays_without_forecast", "mass_kg", "safe_kg") == [(1, None, None)]


def test_trays_cut_today_still_fill_todays_orders(api):
    plant(api, ["weighed", "unweighed", "replanted", "standing"], due=0)
    plant(api, ["early"], variety="Red")
    order(api, 0, 1.5, "Red")
    night(api)
    harvest(api, "weighed", 0, 1000)
    harvest(api, "unweighed", 0, None, cut_height_cm=4)
    harvest(api, "early", 0, 1500)
    plant(api, ["replanted"], start=0, due=24)
    oak, red = plan(api)
    assert (oak["trays"], oak["trays_cut"], oak["mass_kg"]["value"]) == (4, 3, 1 + 1.2 + 1.6 + 1.6)
    assert picked([red], "date", "safe_kg", "fill_chance_pct") == [(iso(0), 1.5, 100)]


def test_a_tray_replanted_with_no_harvest_recorded_is_not_offered_again_on_that_day(api):
    plant(api, ["due before"], due=-2)
    plant(api, ["due later"], due=3)
    night(api, -3)
    plant(api, ["due before", "due later"], start=0, due=24)
    fields = ("date", "trays", "trays_cut", "saleable_kg")
    assert picked(plan(api), *fields) == [(iso(0), 1, 1, 1.6)]
    assert picked(plan(api, **{"from": iso(-2), "to": iso(-1)}), *fields) == [(iso(-2), 1, 1, 1.4)]
    assert picked(api.ok("GET", "/plan/trays"), "tray_id", "state") == [("due later", "unrecorded")]


def test_an_unweighed_harvest_counts_at_its_last_forecast_before_the_cut(api):
    plant(api, ["T"], due=-2)
    night(api, -3)
    night(api, -2, g_per_cm=5)
    harvest(api, "T", -2, None)
    assert picked(plan(api, **{"from": iso(-2)}), "saleable_kg") == [(1.4,)]


def test_as_of_shows_the_trays_and_forecasts_of_that_day(api):
    plant(api, ["cut", "lost", "kept"], due=-2)
    night(api, -7)
    night(api, -6, g_per_cm=50)
    harvest(api, "cut", -2, 900)
    api.ok("PATCH", f"/trays/lost/plantings/{iso(-20)}", {"discarded_on": iso(-4)})
    plant(api, ["since"], start=-5, due=3)
    fields = ("date", "trays", "trays_cut", "trays_overdue", "trays_stale", "saleable_kg")
    assert picked(plan(api, as_of=iso(-7)), *fields) == [(iso(-2), 3, 0, 0, 0, 4.2)]
    assert picked(plan(api, as_of=iso(-5)), *fields)[0] == (iso(-2), 3, 0, 0, 3, 2.1)


def test_only_discards_between_a_trays_age_and_its_harvest_count_against_it(api):
    ended(api, "A", -40, harvested=89, discarded=10)
    plant(api, ["cut before"], start=-10, due=4)
    plant(api, ["past it"], start=-21, due=5)
    plant(api, ["at risk"], start=-10, due=9)
    night(api)
    # Of the 100 trays that have been 18 days old, 10 were discarded then.
    assert [row["saleable_kg"] for row in plan(api)] == [2.0, 2.1, 2.5 * 0.9]


def test_a_new_sites_first_discards_are_set_against_the_trays_still_growing(api):
    plant(api, named("G", 95), start=-15, due=9)
    ended(api, "A", -15, harvested=0, discarded=5, age=12)
    plant(api, ["young"], start=-10, due=4)
    night(api)
    assert [row["saleable_kg"] for row in plan(api)] == [2 * 0.95, 95 * 2.5]


def test_one_forgotten_tray_does_not_write_off_a_slower_variety(api):
    ended(api, "A", -50, harvested=50, discarded=1, age=35)
    plant(api, ["slow"], start=-33, variety="Cos")
    night(api)
    assert picked(plan(api), "saleable_kg") == [(1.8,)]


@pytest.mark.parametrize(("whole_batches", "low", "high"), [(False, 26, 31), (True, 0, 0)])
def test_the_same_discard_rate_is_less_safe_when_whole_batches_go(api, whole_batches, low, high):
    for batch in range(5):
        discarded = (20 if batch == 0 else 0) if whole_batches else 4
        ended(api, f"B{batch}", -40 - batch, harvested=20 - discarded, discarded=discarded, age=12)
    plant(api, named("T", 20), start=-10)
    night(api)
    [row] = plan(api)
    assert row["saleable_kg"] == pytest.approx(32)
    assert low <= row["safe_kg"] <= high


def test_a_bad_range_or_role_is_refused(api):
    assert "needs `to`" in api.refused(422, "GET", "/plan?from=2025-04-02&to=2025-04-01")
    assert "needs `to`" in api.refused(422, "GET", "/plan?from=2025-04-02&to=2027-04-01")
    robot = api.signed_in_as("robot")
    for url in ("/plan", "/trays", "/accuracy", "/alerts", "/trays/T/what-if"):
        assert "planner" in api.refused(403, "GET", url, headers=robot)


def test_a_formula_for_a_name_stays_text_in_every_export(api):
    plant(api, ["=A1", "=A2"], variety="=1+1")
    plant(api, ["=A3"], variety="=1+1", due=-5)
    night(api, -5)
    harvest(api, "=A2", 0, 1500)
    for url in ("/plan", "/plan/trays", "/trays", "/accuracy", "/alerts", "/trays/=A1/what-if"):
        _, *rows = csv.reader(io.StringIO(api.get(url, headers=AS_CSV).text))
        cells = [cell for row in rows for cell in row]
        assert any(cell.startswith("'=") for cell in cells), url
        assert not any(cell.startswith("=") for cell in cells), url


def test_the_number_of_queries_does_not_grow_with_the_trays(api, monkeypatch):
    sent = []
    for name in ("execute", "executemany", "copy"):

        def counting(*arguments, method=getattr(psycopg.Cursor, name), **options):  # noqa: B008
            sent.append(arguments[1])
            return method(*arguments, **options)

        monkeypatch.setattr(psycopg.Cursor, name, counting)

    def queries(batches, trays):
        for batch in batches:
            tray_ids = named(f"B{batch}-", trays)
            plant(api, tray_ids, start=-20 - batch, due=batch, variety=f"V{batch}")
            import_heights(api, {tray: [3 if tray.endswith("1") else 12] * 3 for tray in tray_ids})
            order(api, batch, 5, f"V{batch}")
        night(api, -5)
        night(api)
        for batch in batches:
            harvest(api, f"B{batch}-000", 0, 10)
        counts = {}
        batch_url = f"/batches/V{batches[0]}/{iso(-20 - batches[0])}/what-if"
        for url in ("/plan", "/plan/trays", "/trays", "/accuracy", "/alerts", batch_url):
            sent.clear()
            assert api.ok("GET", url)
            counts[url.split("/V")[0]] = sum("sha256" not in str(query) for query in sent)
        return counts

    few = queries([0], 4)
    assert queries([1, 2, 3], 30) == few
    assert all(0 < count < 25 for count in few.values()), few
