"""What a live camera and a recording share: a depth sensor, its intrinsics and its frames."""

from types import ModuleType
from typing import Any, TypedDict

import numpy as np

from traycast_robot.combine import Depth
from traycast_robot.errors import RobotError


class Intrinsics(TypedDict):
    width: int
    height: int
    fx: float
    fy: float
    ppx: float
    ppy: float
    depth_scale_m: float


def load_sdk() -> ModuleType:
    """pyrealsense2, loaded late: spooling and uploading work where it has no wheel."""
    try:
        import pyrealsense2
    except ImportError as error:
        raise RobotError(
            f"cannot load pyrealsense2 ({error}); it needs Linux or Windows, and libusb-1.0"
        ) from error
    sdk: ModuleType = pyrealsense2
    return sdk


def depth_streams(device: Any) -> list[tuple[Any, Any]]:
    """Every (sensor, video profile) of the device that gives Z16 depth."""
    rs = load_sdk()
    return [
        (sensor, profile.as_video_stream_profile())
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == rs.stream.depth and profile.format() == rs.format.z16
    ]


def read_intrinsics(sensor: Any, profile: Any) -> Intrinsics:
    rs = load_sdk()
    if not sensor.supports(rs.option.depth_units):
        raise RobotError("the depth sensor does not state its depth unit; use a RealSense D400 camera")
    lens = profile.get_intrinsics()
    return Intrinsics(
        width=lens.width,
        height=lens.height,
        fx=_shortest(lens.fx),
        fy=_shortest(lens.fy),
        ppx=_shortest(lens.ppx),
        ppy=_shortest(lens.ppy),
        depth_scale_m=_shortest(sensor.get_option(rs.option.depth_units)),
    )


def copy_depth(frame: Any) -> Depth:
    """The frame's pixels, out of the buffer that the SDK is about to reuse."""
    return np.array(frame.get_data(), dtype=np.uint16)


def _shortest(value: float) -> float:
    """The SDK's float32 0.001 is 0.0010000000474974513 as a Python float."""
    return float(str(np.float32(value)))
