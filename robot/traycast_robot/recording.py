"""Depth frames from a RealSense recording (.bag or .db3)."""

import threading
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traycast_robot.combine import Depth
from traycast_robot.errors import RobotError
from traycast_robot.realsense import Intrinsics, copy_depth, depth_streams, load_sdk, read_intrinsics

WARM_UP_FRAMES = 30  # auto-exposure takes about a second to settle
COMBINED_FRAMES = 5
_STALL_S = 20


@dataclass(frozen=True)
class Recording:
    frames: list[Depth]
    intrinsics: Intrinsics


def read_recording(path: Path, *, frames: int = COMBINED_FRAMES, warm_up: int = WARM_UP_FRAMES) -> Recording:
    """The `frames` depth frames that follow the warm-up, or the last ones of a shorter recording."""
    rs = load_sdk()
    if not path.is_file():
        raise RobotError(f"there is no recording at {path}; check the path")
    context = rs.context()
    try:
        playback = context.load_device(str(path))
        streams = depth_streams(playback)
        if not streams:
            raise RobotError(f"{path} has no depth stream; record again with Depth (Z16) turned on")
        sensor, profile = streams[0]
        intrinsics = read_intrinsics(sensor, profile)
        kept = _replay(playback, sensor, profile, frames=frames, warm_up=warm_up)
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise RobotError(f"cannot play {path} ({cause}); give a whole RealSense .bag or .db3") from error
    if not kept:
        raise RobotError(f"{path} has no depth frames; record again, for a second or more")
    return Recording(kept, intrinsics)


def _replay(playback: Any, sensor: Any, profile: Any, *, frames: int, warm_up: int) -> list[Depth]:
    """Take frames by a sensor callback and off the clock, since a pipeline drops some."""
    rs = load_sdk()
    kept: deque[Depth] = deque(maxlen=frames)
    seen = 0
    finished = threading.Event()

    def keep(frame: Any) -> None:
        nonlocal seen
        if seen < warm_up + frames:
            kept.append(copy_depth(frame))
            seen += 1
        if seen == warm_up + frames:
            finished.set()

    def note_end(status: Any) -> None:
        if status == rs.playback_status.stopped:
            finished.set()

    playback.set_real_time(False)
    playback.set_status_changed_callback(note_end)
    sensor.open(profile)
    sensor.start(keep)
    in_time = finished.wait(_STALL_S)
    sensor.stop()
    sensor.close()
    if not in_time:
        raise RuntimeError("playback stalled")
    return list(kept)
