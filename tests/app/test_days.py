from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import polars as pl
import pytest

from app.days import rebuild
from app.days.marks import mark_everything
from app.days.operations import all_days
from app.errors import Conflict, Invalid
from app.imports import export_dataset, import_tables
from ingest.columns import DAYS, PLACEMENTS, PLANTINGS
from ingest.dataset import read_dataset
from ingest.tables.options import ReadOptions
from ingest.tables.schema import schema
from simulator.greenhouse import simulate
from tests.app.greenhouse import SITE, at, day_of_readings


def import_days(api, *rows, replace=False):
    table = pl.DataFrame([{"tray_id": "T1", **row} for row in rows], schema=schema(DAYS))
    return import_tables(api.store, {DAYS: table}, replace=replace, keep=True)[0]


def rebuilt(api, through):
    with api.store.engine.connect() as db:
        return rebuild.rebuild_days(db, site=SITE, through=through, progress=print)


@pytest.mark.parametrize(("day", "hours"), [("2025-03-30", 23), ("2025-04-02", 24), ("2025-10-26", 25)])
def test_a_day_is_as_long_as_the_clocks_make_it(api, day, hours):
    api.plant(transplanted_on="2025-03-01")
    api.ok("POST", "/readings", day_of_readings(day, hours=hours, par_umol=200))
    api.night(day)
    found = api.days()[day]
    assert found["dli_sun"] + found["dli_led"] == pytest.approx(200 * hours * 3600 / 1e6, rel=0.01)


def test_imported_cells_lie_over_derived_ones_only_where_they_are_not_empty(api):
    api.plant()
    api.ok("POST", "/readings", day_of_readings("2025-04-02", temp_c=20, humidity_pct=70))
    api.night("2025-04-02")
    import_days(
        api, {"date": date(2025, 4, 2), "temp_mean_c": 18}, {"date": date(2025, 4, 3), "height_cm": 2}
    )
    first, second = api.days().values()
    assert (first["temp_mean_c"], first["humidity_mean_pct"], second["height_cm"]) == (18, 70, 2)


def test_an_import_fills_blanks_but_overwrites_only_when_told_to(api):
    api.plant()
    day = {"date": date(2025, 4, 2), "height_cm": 2.1}
    assert import_days(api, day).inserted == import_days(api, day).duplicates == 1
    assert import_days(api, {"date": day["date"], "dli_sun": 9}).updated == 1
    with pytest.raises(Conflict, match=r"height_cm 2\.1, not 3\.0; import with --replace"):
        import_days(api, {**day, "height_cm": 3})
    import_days(api, {**day, "height_cm": 3}, replace=True)
    assert [(row["height_cm"], row["dli_sun"]) for row in api.days().values()] == [(3, 9)]


def test_a_turnover_day_is_the_outgoing_plantings(api):
    api.plant()
    api.plant(transplanted_on="2025-04-03")
    import_days(api, *({"date": date(2025, 4, day), "height_cm": day} for day in range(1, 6)))
    assert list(api.days()) == ["2025-04-04", "2025-04-05"]
    assert list(api.days(transplanted_on="2025-04-01")) == ["2025-04-01", "2025-04-02", "2025-04-03"]


def test_a_late_reading_rebuilds_only_its_own_day(api):
    api.plant()
    for day in range(2, 6):
        api.ok("POST", "/readings", day_of_readings(date(2025, 4, day), temp_c=20))
    assert len(rebuilt(api, date(2025, 4, 5))) == 4
    assert rebuilt(api, date(2025, 4, 5)) == []
    api.ok("POST", "/readings", [{"sensor_id": "air-1", "measured_at": at("2025-04-03", 9.1), "temp_c": 21}])
    assert rebuilt(api, date(2025, 4, 5)) == [date(2025, 4, 3)]


def test_a_reading_that_arrives_during_its_days_rebuild_is_not_missed(api, monkeypatch):
    api.plant()
    api.ok("POST", "/readings", day_of_readings("2025-04-02", temp_c=20))
    read = rebuild.readings_between

    def read_then_receive(*arguments):
        readings = read(*arguments)
        api.ok("POST", "/readings", day_of_readings("2025-04-02", humidity_pct=60))
        return readings

    monkeypatch.setattr(rebuild, "readings_between", read_then_receive)
    rebuilt(api, date(2025, 4, 2))
    assert api.days()["2025-04-02"]["humidity_mean_pct"] is None
    rebuilt(api, date(2025, 4, 2))
    assert api.days()["2025-04-02"]["humidity_mean_pct"] == 60


def test_rebuilds_amid_shuffled_late_data_equal_one_from_nothing(api):
    end = date(2025, 4, 20)
    greenhouse = simulate(trays=40, days=30, end=end)
    readings = pl.concat(greenhouse.readings(end - timedelta(days=back)) for back in range(5))
    batches = readings.with_columns(part=pl.col("measured_at").dt.truncate("7h")).partition_by("part")

    def ingest():
        for place, batch in enumerate(batches[::-2] + batches[-2::-2]):
            api.ok("POST", "/readings", content=batch.drop("part").write_json())
            late = {5: {PLANTINGS: greenhouse.plantings}, 12: {PLACEMENTS: greenhouse.placements}}
            import_tables(api.store, late.get(place, {}), replace=False, keep=True)

    with ThreadPoolExecutor(1) as robot:
        sending = robot.submit(ingest)
        while not sending.done():
            rebuilt(api, end)
        sending.result()
    rebuilt(api, end)
    with api.store.engine.begin() as db:
        piecemeal = all_days(db)
    api.sql("TRUNCATE derived_days, light_evidence, day_marks")
    with api.store.engine.begin() as db:
        mark_everything(db, site=SITE)
    rebuilt(api, end)
    with api.store.engine.begin() as db:
        assert all_days(db).equals(piecemeal)
    assert piecemeal["dli_sun"].count() > 150


def test_an_exported_dataset_is_what_was_imported_and_imports_as_no_change(api, tmp_path):
    greenhouse = simulate(trays=30, days=40, end=date(2025, 4, 20))
    import_tables(
        api.store, {PLANTINGS: greenhouse.plantings, DAYS: greenhouse.days}, replace=False, keep=True
    )
    export_dataset(api.store, tmp_path)
    back = read_dataset(tmp_path, ReadOptions())
    assert back.plantings.drop("row").equals(greenhouse.plantings.sort("tray_id", "transplanted_on"))
    assert back.days.drop("row").equals(greenhouse.days.sort("tray_id", "date"))
    counts = import_tables(api.store, {PLANTINGS: back.plantings, DAYS: back.days}, replace=False, keep=True)
    assert [each.duplicates for each in counts] == [back.plantings.height, back.days.height]


def test_importing_the_sites_own_export_does_not_freeze_its_days(api, tmp_path):
    api.plant()
    api.ok("POST", "/readings", day_of_readings("2025-04-02", temp_c=20.37))
    api.night("2025-04-02")
    export_dataset(api.store, tmp_path)
    with pytest.raises(Conflict, match="--replace"):
        export_dataset(api.store, tmp_path)
    counts = import_days(api, *read_dataset(tmp_path, ReadOptions()).days.drop("row").to_dicts())
    assert (counts.inserted, counts.duplicates, api.sql("SELECT * FROM imported_days")) == (0, 1, [])


def test_imported_days_can_be_withdrawn_and_cannot_lie_ahead(api):
    api.plant()
    import_days(api, *({"date": date(2025, 4, day), "height_cm": day} for day in (2, 3, 4)))
    assert api.ok("DELETE", "/trays/T1/days?from=2025-04-03&to=2025-04-09") == {"withdrawn": 2}
    assert list(api.days()) == ["2025-04-02"]
    with pytest.raises(Invalid, match="still to come"):
        import_days(api, {"date": SITE.today() + timedelta(days=30), "height_cm": 1})
