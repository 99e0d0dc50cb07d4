"""A frame or some readings, checked and made into what is spooled and later sent."""

import io
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
from PIL import Image

from traycast_robot.combine import Depth
from traycast_robot.errors import RobotError

Kind = Literal["frame", "readings"]
Reading = Mapping[str, Any]
Place = Mapping[str, Any]

_QUANTITIES = ("par_umol", "temp_c", "humidity_pct", "led_pct")
_READING_FIELDS = ("sensor_id", "measured_at", "x_m", "y_m", "zone", *_QUANTITIES)
_MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class Item:
    kind: Kind
    labels: Mapping[str, Any]
    """A frame's tray, camera, time and place."""
    body: bytes
    """A PNG, or a JSON array of readings."""


def encode_png(depth: Depth) -> bytes:
    if not isinstance(depth, np.ndarray) or depth.dtype != np.uint16 or depth.ndim != 2 or not depth.size:
        raise RobotError("a depth frame must be a 2-D array of uint16, as the camera gives it")
    png = io.BytesIO()
    Image.fromarray(depth).save(png, "PNG", compress_level=3)  # higher takes much longer to save little
    return png.getvalue()


def frame_item(depth: Depth, *, tray_id: str, camera_id: str, taken_at: datetime | str, place: Place) -> Item:
    names = {"tray_id": _name("tray_id", tray_id), "camera_id": _name("camera_id", camera_id)}
    return Item("frame", {**names, "taken_at": _moment("taken_at", taken_at), **place}, encode_png(depth))


def readings_item(rows: Iterable[Reading]) -> Item:
    return Item("readings", {}, json.dumps(list(rows), separators=(",", ":")).encode())


def checked_readings(readings: Iterable[Reading]) -> list[Reading]:
    """As the API takes them. NaN and None mean not measured; a reading with no quantity is left out."""
    rows: list[Reading] = []
    for reading in readings:
        if not isinstance(reading, Mapping):
            raise RobotError(f"a reading is an object with {', '.join(_READING_FIELDS)}, not {reading!r:.40}")
        if unknown := [name for name in reading if name not in _READING_FIELDS]:
            raise RobotError(f"a reading has no field {unknown[0]!r}; use {', '.join(_READING_FIELDS)}")
        source = {
            "sensor_id": _name("sensor_id", reading.get("sensor_id")),
            "measured_at": _moment("measured_at", reading.get("measured_at")),
            **checked_place(reading.get("x_m"), reading.get("y_m"), reading.get("zone")),
        }
        if measured := _numbers({name: reading.get(name) for name in _QUANTITIES}):
            rows.append(source | measured)
    return rows


def _name(field: str, value: object) -> str:
    name = str(value).strip() if isinstance(value, str | int) else ""
    if not name.strip(".") or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise RobotError(
            f"{field} {value!r:.40} will not do; give a name of 1 to {_MAX_NAME_LENGTH} characters"
        )
    return name


def _moment(field: str, value: object) -> str:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        moment = None
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise RobotError(
            f"{field} {value!s:.40} is not a time with an offset; write 2025-04-19T14:30:00+02:00"
        )
    return moment.isoformat()


def _numbers(values: Mapping[str, Any]) -> dict[str, float]:
    numbers = {}
    for field, value in values.items():
        try:
            number = math.nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise RobotError(f"{field} {value!r:.40} is not a number; correct it or leave it out") from None
        if math.isfinite(number):
            numbers[field] = number
    return numbers


def checked_place(x_m: object, y_m: object, zone: object) -> Place:
    position = _numbers({"x_m": x_m, "y_m": y_m})
    # A position that is lost must not become none at all: that would hold for the whole site.
    if len(position) != 2 and (x_m is not None or y_m is not None):
        raise RobotError(f"x_m {x_m} and y_m {y_m} are not a position; give two numbers or neither")
    return position if zone is None else {**position, "zone": _name("zone", zone)}
