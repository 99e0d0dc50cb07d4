import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.app.greenhouse import CSV, at, day_of_readings

READING = {"sensor_id": "Air-1", "measured_at": at("2025-04-02"), "temp_c": 20.1}


def test_a_retry_is_a_duplicate_whatever_its_offset_and_spelling(api):
    assert api.ok("POST", "/readings", [READING]) == {"inserted": 1, "duplicates": 0}
    again = {**READING, "sensor_id": "AIR-1", "measured_at": "2025-04-02T10:00:00Z"}
    assert api.ok("POST", "/readings", [again, again]) == {"inserted": 0, "duplicates": 2}
    assert api.ok("GET", "/sensors")[0]["sensor_id"] == "Air-1"


def test_a_reading_may_add_quantities_but_not_change_them(api):
    key = {"sensor_id": "Air-1", "measured_at": READING["measured_at"]}
    api.ok("POST", "/readings", [READING, {**key, "par_umol": 300}])
    answer = api.post("/readings", json=[{**key, "humidity_pct": 70}, {**key, "temp_c": 21}]).json()
    assert (answer["status"], answer["inserted"], answer["errors"][0]["row"]) == (422, 1, 1)
    assert "temp_c 20.1, not 21.0" in answer["errors"][0]["detail"]
    assert api.sql("SELECT temp_c, par_umol, humidity_pct FROM readings") == [(20.1, 300, 70)]


def test_good_rows_are_stored_beside_bad_ones_which_each_name_their_field(api):
    ahead = (datetime.now(UTC) + timedelta(minutes=11)).isoformat()
    bad = [
        ({**READING, "measured_at": "1970-01-01T00:00:00Z"}, "measured_at"),
        ({**READING, "measured_at": "2025-04-02T12:00:00"}, "offset"),
        ({**READING, "measured_at": ahead}, "clock"),
        ({**READING, "temp_c": 500}, "temp_c"),
        ({**READING, "temp_c": True}, "temp_c"),
        ({**READING, "x_m": 1}, "y_m"),
        ({**READING, "temp_c": None}, "nothing is measured"),
        ({"measured_at": READING["measured_at"], "temp_c": 1}, "sensor_id"),
        ("text", "object"),
    ]
    answer = api.post("/readings", json=[READING, *(row for row, _ in bad)]).json()
    assert (answer["status"], answer["inserted"]) == (422, 1)
    assert [error["row"] for error in answer["errors"]] == list(range(1, len(bad) + 1))
    assert all(named in error["detail"] for error, (_, named) in zip(answer["errors"], bad, strict=True))


def test_nan_and_broken_json_are_named(api):
    nan = '[{"sensor_id": "a", "measured_at": "2025-04-02T12:00:00Z", "par_umol": NaN}]'
    assert "par_umol" in api.refused(422, "POST", "/readings", content=nan)
    assert "not JSON" in api.refused(422, "POST", "/readings", content="[{")
    assert "not JSON" in api.refused(422, "POST", "/readings", content="[" * 100_000)
    assert "array" in api.refused(422, "POST", "/readings", READING)


def test_a_loggers_csv_is_read_in_the_sites_time(api):
    body = "Time,Tair (°F)\n2025-04-02 12:00,68\n2025-04-02 12:05,hot\n"
    answer = api.post("/readings?sensor_id=log", content=body, headers=CSV).json()
    assert (answer["inserted"], answer["errors"][0]["row"]) == (1, 3)
    assert api.sql("SELECT measured_at, temp_c FROM readings") == [(datetime(2025, 4, 2, 10, tzinfo=UTC), 20)]


def test_overlapping_batches_at_once_store_each_reading_once(api):
    rows = [row for day in ("2025-03-31", "2025-04-01") for row in day_of_readings(day, temp_c=20)]
    batches = [random.Random(seed).sample(rows, (2, 20, 150)[seed % 3]) for seed in range(24)] + [rows]
    with ThreadPoolExecutor(6) as robots:
        answers = list(robots.map(lambda batch: api.ok("POST", "/readings", batch), batches))
    assert sum(answer["inserted"] for answer in answers) == len(rows)
    assert api.sql("SELECT count(*) FROM readings") == [(len(rows),)]


@pytest.mark.parametrize("sensors", [1, 40])
def test_a_batch_marks_its_own_dates_and_no_others(api, sensors):
    moments = [at("2025-01-05"), at("2025-01-05", 13), at("2025-02-09", 23.5), at("2025-04-02", 0)]
    api.ok("POST", "/readings", [{**READING, "measured_at": moment} for moment in moments])
    api.sql("TRUNCATE day_marks, sensors")  # the partitions are there now
    rows = [
        {**READING, "sensor_id": f"S{n}", "measured_at": each} for each in moments for n in range(sensors)
    ]
    assert api.ok("POST", "/readings", rows) == {"inserted": 4 * sensors, "duplicates": 0}
    assert api.ok("GET", "/sensors")[0] == {
        "sensor_id": "S0",
        "last_measured_at": "2025-04-01T22:00:00+00:00",
    }
    marked = [day for (day,) in api.sql("SELECT date FROM day_marks ORDER BY date")]
    assert marked == [date(2025, 1, 5), date(2025, 2, 9), date(2025, 2, 10), date(2025, 4, 2)]


def test_the_days_follow_a_withdrawn_stretch(api):
    api.plant()
    api.ok("POST", "/readings", day_of_readings("2025-04-02", temp_c=20))
    api.night("2025-04-02")
    assert api.days()["2025-04-02"]["temp_mean_c"] == 20
    # The "+" of each offset is left unescaped, as people type it.
    url = f"/sensors/air-1/readings?from={at('2025-04-02', 1)}&to={at('2025-04-03', 0)}"
    assert api.ok("DELETE", url) == {"withdrawn": 92}
    api.night("2025-04-02")
    assert api.days()["2025-04-02"]["temp_mean_c"] is None
