"""The demo's robot. It sends frames and readings through the HTTP API, as a real one does."""

from contextlib import suppress
from datetime import UTC, date, datetime
from threading import Event
from typing import Any

import httpx
import polars as pl

from ingest.columns import DECILES
from ingest.depth.frames import encode_png
from simulator import depth
from simulator.greenhouse import Greenhouse

CAMERA_ID = "robot-1"
# One of the D455's smaller sizes, since drawing the frames is much of the wait for the demo.
_CAMERA = depth.camera(640, 360)
_PNG = {"Content-Type": "image/png"}
_READINGS_A_REQUEST = 20_000
_REST_SECONDS = 0.1
_ROUND_SECONDS = 300


def set_up_camera(api: httpx.Client) -> None:
    api.put(f"/cameras/{CAMERA_ID}", json=_CAMERA).raise_for_status()
    empty = encode_png(depth.render(_CAMERA, None, seed=0))
    api.post(f"/cameras/{CAMERA_ID}/calibrations", content=empty, headers=_PNG).raise_for_status()


def send_day(api: httpx.Client, greenhouse: Greenhouse, day: date) -> None:
    _send_readings(api, greenhouse, day)
    for visit in greenhouse.visits(day).iter_rows(named=True):
        _send_frame(api, visit)


def drive_today(api: httpx.Client, greenhouse: Greenhouse, stopping: Event) -> None:
    """Send what today has brought so far, and the rest when its time comes, until told to stop."""
    visits = greenhouse.visits(greenhouse.end).reverse().to_dicts()
    while not stopping.is_set():
        # The API may be stopping or starting again. Sending twice is safe, so the next round makes up for it.
        with suppress(httpx.HTTPError):
            _send_readings(api, greenhouse, greenhouse.end)
            while visits and visits[-1]["taken_at"] <= datetime.now(UTC) and not stopping.wait(_REST_SECONDS):
                _send_frame(api, visits[-1])
                visits.pop()
        stopping.wait(_ROUND_SECONDS)


def _send_frame(api: httpx.Client, visit: dict[str, Any]) -> None:
    seed = int(visit["taken_at"].timestamp())
    frame = depth.render(_CAMERA, [visit[name] for name in DECILES], seed=seed)
    where = {"camera_id": CAMERA_ID, "taken_at": visit["taken_at"].isoformat()}
    where |= {"x_m": visit["x_m"], "y_m": visit["y_m"]}
    url = f"/trays/{visit['tray_id']}/frames"
    api.post(url, params=where, content=encode_png(frame), headers=_PNG).raise_for_status()


def _send_readings(api: httpx.Client, greenhouse: Greenhouse, day: date) -> None:
    """Those of the day that have been taken by now."""
    readings = greenhouse.readings(day).filter(pl.col("measured_at") <= datetime.now(UTC))
    for part in readings.iter_slices(_READINGS_A_REQUEST):
        api.post("/readings", content=part.write_json()).raise_for_status()
