"""A depth frame from any file that a RealSense user is likely to have."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ingest.depth.camera import Camera
from ingest.depth.frames import MAX_FRAME_BYTES, check_frame, decode_frame
from ingest.depth.refusal import Refusal
from ingest.errors import BadInput
from ingest.tables.grids import decode_text
from traycast_robot.combine import combine
from traycast_robot.recording import read_recording

Depth = NDArray[np.uint16]

_FOCAL_TOLERANCE = 0.03
_FARTHEST_M = 70  # decimals that are all below this are metres


def open_frame(path: Path, camera: Camera) -> Depth:
    """Depths in the camera's unit. A frame that another camera or setting made is a Refusal."""
    readers = {".png": _png, ".npy": _npy, ".raw": _raw, ".z16": _raw, ".bag": _recording, ".db3": _recording}
    if not path.is_file():
        raise BadInput("there is no such file; check the path")
    if (reader := readers.get(path.suffix.lower())) is None:
        raise BadInput("not a depth frame; give a 16-bit .png, a .npy, a Viewer .raw, a .bag or a .db3")
    return reader(path, camera)


def _start_of(path: Path, size: int = MAX_FRAME_BYTES + 1) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _png(path: Path, camera: Camera) -> Depth:
    data = _start_of(path)
    try:
        check_frame(data, "png")
    except BadInput as error:
        raw = path.with_suffix(".raw")
        raise BadInput(f"{error} ({raw})" if raw.is_file() else str(error)) from None
    return decode_frame(data, "png", camera)


def _npy(path: Path, camera: Camera) -> Depth:
    try:
        array = np.lib.format.open_memmap(path, mode="r").squeeze()
    except (ValueError, EOFError):
        raise BadInput("not a NumPy array, or cut short; save the depth image with numpy.save") from None
    if array.ndim != 2 or array.dtype.kind not in "uif" or array.dtype.itemsize < 2:
        raise BadInput(
            f"{array.dtype} of shape {array.shape} is not a depth image; save the 2-D uint16 frame"
        )
    camera.check_size(array.shape[1], array.shape[0])
    units = np.nan_to_num(array.astype(np.float64), nan=0, posinf=0, neginf=0)
    if array.dtype.kind == "f" and units.max() < _FARTHEST_M:
        units /= camera.depth_scale_m
    return _as_z16(units)


def _raw(path: Path, camera: Camera) -> Depth:
    """The Viewer writes the size and focal length to NAME_metadata.csv. Without it, the camera's hold."""
    metadata = path.with_name(f"{path.stem}_metadata.csv")
    if metadata.is_file():
        text, _ = decode_text(_start_of(metadata, 2**16))
        # Only whole parts are read, so a spreadsheet's separator and decimal mark do not matter.
        fields = {
            name.lower(): value
            for name, value in re.findall(r"(?im)(format|resolution [xy]|fx)\W+(\w+)", text)
        }
        try:
            size = int(fields["resolution x"]), int(fields["resolution y"])
            fx = int(fields["fx"]) if "fx" in fields else camera.fx
        except (KeyError, ValueError):
            raise BadInput(
                f"{metadata.name} gives no resolution; use the Viewer's own file, or remove it"
            ) from None
        if fields.get("format", "Z16").upper() != "Z16":
            raise BadInput(f"the snapshot is {fields['format']}, not depth; use the Viewer's _Depth.raw")
        camera.check_size(*size)
        _check_focal_length(fx, camera)
    data = _start_of(path)
    check_frame(data, "z16")
    return decode_frame(data, "z16", camera)


def _recording(path: Path, camera: Camera) -> Depth:
    recording = read_recording(path)
    camera.check_size(recording.intrinsics["width"], recording.intrinsics["height"])
    _check_focal_length(recording.intrinsics["fx"], camera)
    depth = combine(recording.frames)
    return _as_z16(depth * (depth < 65535) * (recording.intrinsics["depth_scale_m"] / camera.depth_scale_m))


def _check_focal_length(fx: float, camera: Camera) -> None:
    if abs(fx / camera.fx - 1) > _FOCAL_TOLERANCE:
        raise Refusal(
            f"the frame was taken with fx {fx:.0f} but the camera is registered with {camera.fx:.0f}; use "
            "that camera's own intrinsics (depth aligned to colour has the colour camera's)"
        )


def _as_z16(units: NDArray[np.floating]) -> Depth:
    return np.asarray(np.rint(units).clip(0, 65535), dtype=np.uint16)
