"""A live RealSense camera."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from traycast_robot.combine import Depth, combine
from traycast_robot.errors import RobotError
from traycast_robot.realsense import copy_depth, depth_streams, load_sdk, read_intrinsics
from traycast_robot.recording import COMBINED_FRAMES, WARM_UP_FRAMES

DEFAULT_SIZE = (848, 480)  # the D455 sees from 34 cm at this size, and only from 50 cm at 1280×720

_MAX_FPS = 30
_STALE_FRAMES = 3  # one in the queue and two on their way, exposed while the robot may still have moved
_FRAME_TIMEOUT_MS = 5_000


@dataclass(frozen=True)
class Capture:
    depth: Depth
    taken_at: datetime


def find_device(serial: str | None = None) -> Any:
    """The camera with that serial number, or the only one."""
    rs = load_sdk()
    try:
        devices = {device.get_info(rs.camera_info.serial_number): device for device in rs.context().devices}
    except RuntimeError as error:
        raise RobotError(f"cannot look for cameras ({error}); check the udev rules for RealSense") from error
    if not devices:
        raise RobotError("no RealSense camera is connected; check its USB cable, or give a recording")
    if serial is None and len(devices) == 1:
        return next(iter(devices.values()))
    if serial not in devices:
        raise RobotError(f"the connected cameras are {', '.join(devices)}; give one as the serial number")
    return devices[serial]


class DepthCamera:
    """Streams from the moment it is made until it is closed, so only the first capture waits for warm-up."""

    def __init__(self, device: Any = None, *, size: tuple[int, int] = DEFAULT_SIZE) -> None:
        self._device = find_device() if device is None else device
        self._sensor, profile = _depth_stream(self._device, size)
        self._queue = load_sdk().frame_queue(1)
        self._frames_to_drop = WARM_UP_FRAMES
        try:
            self.intrinsics = read_intrinsics(self._sensor, profile)
            self._sensor.open(profile)
            self._sensor.start(self._queue)
        except RuntimeError as error:
            raise RobotError(
                f"cannot start the camera ({error}); close other programs that use it"
            ) from error

    def capture(self, frames: int = COMBINED_FRAMES) -> Capture:
        """The next few frames, combined. The robot must stand still until this returns."""
        for _ in range(self._frames_to_drop):
            self._next_frame()
        self._frames_to_drop = _STALE_FRAMES
        taken_at = datetime.now(UTC)  # not the camera's clock, which wraps every 71 minutes
        return Capture(combine([copy_depth(self._next_frame()) for _ in range(frames)]), taken_at)

    def _next_frame(self) -> Any:
        try:
            return self._queue.wait_for_frame(_FRAME_TIMEOUT_MS)
        except RuntimeError as error:
            raise RobotError("the camera sends no frames; check its USB cable, and open it again") from error

    def close(self) -> None:
        with suppress(RuntimeError):  # an unplugged camera has nothing left to release
            self._sensor.stop()
            self._sensor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _depth_stream(device: Any, size: tuple[int, int]) -> tuple[Any, Any]:
    streams = [(sensor, profile) for sensor, profile in depth_streams(device) if profile.fps() <= _MAX_FPS]
    fitting = [
        (sensor, profile) for sensor, profile in streams if (profile.width(), profile.height()) == size
    ]
    if not fitting:
        sizes = ", ".join(sorted({f"{profile.width()}x{profile.height()}" for _, profile in streams}))
        raise RobotError(
            f"the camera has no depth stream of {size[0]}x{size[1]}; choose one of {sizes or 'none'}, "
            "or use a USB 3 port"
        )
    return max(fitting, key=lambda stream: stream[1].fps())
