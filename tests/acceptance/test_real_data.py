"""The main job on public data, through the command, the API and a worker."""

import csv
from datetime import datetime
from statistics import mean
from zoneinfo import ZoneInfo

import pytest

from tests.processes import eventually
from tests.real_data import REAL_DATA, needs_real_data

pytestmark = needs_real_data


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_barley_is_forecast_better_than_by_the_rolling_average(traycast):
    barley = REAL_DATA / "growth" / "barley"
    traycast.init()
    traycast.run("import", "dataset", barley)
    traycast.run("nightly", "--as-of", "2020-09-08")
    traycast.serve("--api-only")
    api = traycast.client(traycast.token("planner"))
    due = [row for row in rows(barley / "plantings.csv") if row["harvested_on"] == "2020-09-13"]
    forecasts = {
        row["tray_id"]: api.get(f"/trays/{row['tray_id']}/forecast?as_of=2020-09-08").json() for row in due
    }
    assert forecasts["1121KN001"]["height_cm"]["value"] == pytest.approx(92, rel=0.25)
    assert forecasts["1121KN001"]["mass_g"]["value"] == pytest.approx(117.5, rel=0.25)

    out = traycast.home / "rolling.csv"
    methods = [word for days in (10, 30, 90) for word in ("--method", f"rolling-{days}")]
    traycast.run("backtest", barley, "--from", "2020-09-13", *methods, "--out", out)
    scans = {
        row["tray_id"]: row["height_cm"] for row in rows(barley / "days.csv") if row["date"] == "2020-09-13"
    }
    truths = {"height_cm": scans, "mass_g": {row["tray_id"]: row["harvest_mass_g"] for row in due}}
    assert len(due) == 72
    # The best rolling average of an independent implementation is off by 9.82 cm and 25.2 g.
    for quantity, published in (("height_cm", 9.82), ("mass_g", 25.2)):
        truth = {
            tray: float(value) for tray, value in truths[quantity].items() if value and tray in forecasts
        }
        ours = mean(abs(forecasts[tray][quantity]["value"] - value) for tray, value in truth.items())
        assert ours < published
        for method in methods[1::2]:
            rolling = {row["tray_id"]: float(row[quantity]) for row in rows(out) if row["method"] == method}
            assert ours < mean(abs(rolling[tray] - value) for tray, value in truth.items())


def test_lettuce_frames_give_rising_heights(traycast):
    traycast.init("America/New_York", 42.45, -76.47)
    traycast.serve()
    api = traycast.client(traycast.token())
    frames = sorted((REAL_DATA / "depth").glob("lettuce-*.png"))
    png = {"Content-Type": "image/png"}
    camera = {
        "width": 640,
        "height": 480,
        "fx": 615,
        "fy": 615,
        "ppx": 320,
        "ppy": 240,
        "depth_scale_m": 0.001,
    }
    api.put("/cameras/d435", json={**camera, "tray_width_cm": 100, "tray_length_cm": 100}).raise_for_status()
    calibration = "/cameras/d435/calibrations?valid_from=2024-03-13T00:00:00Z&region=60,110,580,410"
    api.post(calibration, content=frames[0].read_bytes(), headers=png).raise_for_status()
    api.post("/plantings", json=[{"tray_id": "raft", "variety": "Rex", "transplanted_on": "2024-03-13"}])

    heights = []
    for frame in frames:
        url = f"/trays/raft/frames?camera_id=d435&taken_at={frame.stem[-10:]}T16:00:00Z"
        location = api.post(url, content=frame.read_bytes(), headers=png).headers["location"]
        eventually(lambda url=location: api.get(url).json()["status"] == "measured")
        heights.append(api.get(location).json()["height_cm"])
    assert abs(heights[0]) < 0.5
    assert heights[0] < heights[1] < heights[2]
    assert 1 < heights[2] < 10
    traycast.run("nightly", "--as-of", "2024-03-26")
    assert [day["height_cm"] for day in api.get("/trays/raft/days").json()] == pytest.approx(
        heights, abs=0.01
    )


def test_the_koala_log_gives_its_published_days(traycast):
    traycast.init()
    traycast.serve("--api-only")
    api = traycast.client(traycast.token())
    api.post("/plantings", json=[{"tray_id": "K", "variety": "Lugano", "transplanted_on": "2022-02-01"}])
    fields = {"temp_c": "Tair", "humidity_pct": "Rhair", "par_umol": "PARin", "led_pct": "AssimLight"}
    readings = []
    for row in rows(REAL_DATA / "climate" / "agc2022-koala.csv"):
        moment = datetime.strptime(row["Date"], "%m/%d/%Y %H:%M").replace(tzinfo=ZoneInfo("Europe/Amsterdam"))
        if values := {ours: float(row[theirs]) for ours, theirs in fields.items() if row[theirs]}:
            readings.append({"sensor_id": "koala", "measured_at": moment.isoformat(), **values})
    assert api.post("/readings", json=readings).json() == {"inserted": len(readings), "duplicates": 0}
    traycast.run("nightly", "--as-of", "2022-03-10")
    days = {day["date"]: day for day in api.get("/trays/K/days").json()}
    climate = [
        days["2022-02-25"][name] for name in ("temp_min_c", "temp_mean_c", "temp_max_c", "humidity_mean_pct")
    ]
    assert climate == pytest.approx([12.2, 18.9, 25.7, 77.7], abs=0.1)
    light = [days[day]["dli_sun"] + days[day]["dli_led"] for day in ("2022-02-25", "2022-03-10")]
    assert light == pytest.approx([15.5, 16.6], abs=0.1)
