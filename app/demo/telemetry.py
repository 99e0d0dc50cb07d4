"""The demo's robot. It sends frames and readings through the HTTP API, as a real one does."""

from datetime import UTC, date, datetime

import httpx
import polars as pl

from ingest.columns import DECILES
from ingest.depth.frames import encode_png
from simulator import depth
from simulator.greenhouse import Greenhouse

CAMERA_ID = "robot-1"
_PNG = {"Content-Type": "image/png"}
_READINGS_A_REQUEST = 20_000


def set_up_camera(api: httpx.Client) -> None:
    api.put(f"/cameras/{CAMERA_ID}", json=depth.camera()).raise_for_status()
    empty = encode_png(depth.render(depth.camera(), None, seed=0))
    api.post(f"/cameras/{CAMERA_ID}/calibrations", content=empty, headers=_PNG).raise_for_status()


def send_frames(api: httpx.Client, greenhouse: Greenhouse, day: date) -> None:
    for number, visit in enumerate(greenhouse.visits(day).iter_rows(named=True)):
        frame = depth.render(depth.camera(), [visit[name] for name in DECILES], seed=day.toordinal() + number)
        where = {"camera_id": CAMERA_ID, "taken_at": visit["taken_at"].isoformat()}
        where |= {"x_m": visit["x_m"], "y_m": visit["y_m"]}
        url = f"/trays/{visit['tray_id']}/frames"
        api.post(url, params=where, content=encode_png(frame), headers=_PNG).raise_for_status()


def send_readings(api: httpx.Client, greenhouse: Greenhouse, day: date) -> None:
    """Those of the day that have been taken by now. Sending them again is safe."""
    readings = greenhouse.readings(day).filter(pl.col("measured_at") <= datetime.now(UTC))
    for part in readings.iter_slices(_READINGS_A_REQUEST):
        api.post("/readings", content=part.write_json()).raise_for_status()
