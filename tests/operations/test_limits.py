"""The limits that docs/operations.md states."""

import json
import socket
import struct
import zlib
from urllib.parse import urlsplit

import pytest

from app.db.engine import libpq_url
from app.settings import Settings
from app.store import open_store
from tests.app.greenhouse import CAMERA, CSV, PNG, Api, at, frame

NOON = at("2025-04-10")
GOOD_ROWS = {
    "/readings": {"sensor_id": "a", "measured_at": NOON, "zone": "z", "x_m": 1.0, "y_m": 1.0}
    | {"par_umol": 1.0, "temp_c": 1.0, "humidity_pct": 1.0, "led_pct": 1.0},
    "/plantings": {"tray_id": "T1", "variety": "Oak", "transplanted_on": "2025-04-01"}
    | {"planned_harvest_on": "2025-04-25", "cut_height_cm": 3.0},
    "/harvests": {"tray_id": "T1", "harvested_on": "2025-04-25", "cut_height_cm": 3.0, "harvest_mass_g": 9.0},
    "/placements": {"tray_id": "T1", "placed_at": NOON, "x_m": 1.0, "y_m": 1.0, "zone": "z"},
    "/orders": {"order_id": "1", "due_on": "2025-04-25", "variety": "Oak", "mass_kg": 1.0, "customer": "c"},
}


def impossible(field, good):
    if isinstance(good, float):
        return [float("nan"), float("inf"), float("-inf"), 1e300, -1e9, 10**400, "abc"]
    if field.endswith("_at"):
        return ["1970-01-01T00:00:07Z", "9999-12-31T23:59:59-23:00", "2025-04-10T12:00:00", "0", "\0"]
    if field.endswith("_on"):
        return ["1970-01-01", "9999-12-31", "2025-02-30", "\0"]
    return ["a\0b", "x" * 201]


@pytest.fixture(scope="module")
def api(new_database, sandbox):
    with open_store(Settings(database_url=new_database(site=True))) as store, Api(store, sandbox) as api:
        yield api


def test_an_impossible_value_in_any_field_of_any_row_is_refused_by_name(api):
    for url, row in GOOD_ROWS.items():
        for field, good in row.items():
            for value in impossible(field, good):
                assert field in api.refused(422, "POST", url, content=json.dumps([{**row, field: value}]))
        assert api.ok("POST", url, [row]) == {"inserted": 1, "duplicates": 0}


def test_an_impossible_value_in_a_frames_address_is_refused_by_name(api):
    where = {"camera_id": "cam", "taken_at": NOON, "x_m": 1.0, "y_m": 1.0, "zone": "z"}
    for field, good in where.items():
        for value in impossible(field, good):
            sent = {"params": {**where, field: value}, "content": frame(5), "headers": PNG}
            assert field in api.refused(422, "POST", "/trays/T1/frames", **sent)
    assert "tray_id" in api.refused(422, "POST", "/trays/a%00b/frames", params=where, content=frame(5))
    assert api.ok("GET", "/frames") == []


def test_an_impossible_camera_is_refused_by_name(api):
    for field in CAMERA:
        for value in impossible(field, 1.0):
            assert field in api.refused(
                422, "PUT", "/cameras/c", content=json.dumps({**CAMERA, field: value})
            )


@pytest.mark.parametrize(
    ("row", "field"),
    [
        (f"b,{NOON},1e300", "temp_c"),
        (f"b,{NOON},inf", "temp_c"),
        ("b,1970-01-01T00:00:07Z,20", "measured_at"),
        (f"{'b' * 101},{NOON},20", "sensor_id"),
    ],
)
def test_an_impossible_cell_of_a_csv_is_refused_by_name(api, row, field):
    table = f"sensor_id,measured_at,temp_c\nb,{at('2025-04-09')},20\n{row}\n"
    assert field in api.refused(422, "POST", "/readings", content=table, headers=CSV)


def test_a_huge_image_is_refused_from_its_header_alone(api):
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + frame(5)[24:29]
    image = frame(5)[:12] + header + struct.pack(">I", zlib.crc32(header)) + frame(5)[33:]
    sent = {"params": {"camera_id": "cam", "taken_at": NOON}, "content": image, "headers": PNG}
    assert "2048" in api.refused(422, "POST", "/trays/T1/frames", **sent)


def test_too_many_rows_too_deep_a_nesting_and_too_large_an_object_are_refused(api):
    row = json.dumps({"sensor_id": "many", "measured_at": NOON, "temp_c": 20})
    assert "100,000" in api.refused(413, "POST", "/readings", content=f"[{','.join([row] * 100_001)}]")
    table = "sensor_id,measured_at,temp_c\n" + f"many,{NOON},20\n" * 100_100
    answer = api.post("/readings", content=table, headers=CSV)
    assert answer.is_client_error
    assert "100,000" in answer.json()["detail"]
    assert "JSON" in api.refused(422, "POST", "/readings", content="[" * 100_000)
    assert "64 kB" in api.refused(413, "PUT", "/varieties/Oak", content=" " * 70_000 + "{}")
    assert api.sql("SELECT count(*) FROM readings WHERE sensor_key = 'many'") == [(0,)]


def test_a_body_over_32_mb_is_refused_before_it_has_all_been_sent(api, traycast):
    traycast.environment["TRAYCAST_DATABASE_URL"] = libpq_url(api.store.engine.url)
    traycast.serve("--api-only")
    address = urlsplit(traycast.address)

    def status_of(headers, body=b""):
        with socket.create_connection((address.hostname, address.port), timeout=120) as connection:
            connection.sendall(f"POST /readings HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n".encode() + body)
            return int(connection.recv(100).split()[1])

    signed = f"Authorization: {api.headers['Authorization']}"
    assert status_of(f"{signed}\r\nContent-Length: {2**40}") == 413
    endless = b"4000000\r\n" + bytes(32 * 2**20 + 1)
    assert status_of(f"{signed}\r\nTransfer-Encoding: chunked", endless) == 413
    assert status_of("Content-Length: 1000") == 401
