"""A frame's bytes: a 16-bit grey PNG, or raw little-endian Z16."""

import io
import struct
import zlib
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ingest.depth.camera import MAX_SIDE_PX, Camera
from ingest.depth.refusal import Refusal
from ingest.errors import BadInput

FrameFormat = Literal["png", "z16"]

MAX_FRAME_BYTES = 2 * MAX_SIDE_PX**2 + 2**16
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MAX_CHUNKS = 5000  # libpng writes 8 kB a chunk, so about 1,000 for the largest frame
_DAMAGED = "the PNG is corrupt or cut short; send or copy the whole file again"


def check_frame(data: bytes, format: FrameFormat) -> tuple[int, int] | None:
    """Reject what can never be a frame, without decoding it. Gives a PNG's width and height."""
    if not data:
        raise BadInput("the frame is empty; send a 16-bit PNG or raw little-endian Z16")
    if len(data) > MAX_FRAME_BYTES:
        raise BadInput(f"the frame is over {MAX_FRAME_BYTES // 2**20} MB; send one depth image at a time")
    if format == "png":
        return _checked_png(data)[0]
    if data.startswith(PNG_SIGNATURE):
        raise BadInput("the frame is a PNG, not raw Z16; send it as image/png")
    if len(data) % 2:
        raise BadInput(f"raw Z16 has two bytes a pixel, but the frame has {len(data)}; send all of it again")
    return None


def _checked_png(data: bytes) -> tuple[tuple[int, int], list[memoryview]]:
    """The size, and the parts that hold the depths. Text and colour profiles never reach the decoder."""
    if not data.startswith(PNG_SIGNATURE):
        raise BadInput("the frame is not a PNG; send a 16-bit PNG, or raw Z16 as application/octet-stream")
    view, start, kinds = memoryview(data), len(PNG_SIGNATURE), list[bytes]()
    parts = [view[:start]]
    while kinds[-1:] != [b"IEND"]:
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(data) or zlib.crc32(view[start + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
            raise BadInput(_DAMAGED)
        if len(kinds) == _MAX_CHUNKS:
            raise BadInput(f"the PNG has over {_MAX_CHUNKS} chunks; save it again with an ordinary encoder")
        kinds.append(data[start + 4 : start + 8])
        if kinds[-1] in (b"IHDR", b"IDAT", b"IEND"):
            parts.append(view[start:end])
        start = end
    if kinds[0] != b"IHDR" or kinds.count(b"IHDR") > 1 or len(parts[1]) != 25 or b"IDAT" not in kinds:
        raise BadInput(_DAMAGED)
    width, height, bits, colour = struct.unpack_from(">IIBB", data, 16)
    if (bits, colour) != (16, 0):
        raise BadInput(
            f"the PNG is {bits}-bit {'coloured' if colour & 2 else 'grey with alpha' if colour else 'grey'}, "
            "a picture that holds no depths; use a 16-bit grey PNG, or the .raw file that the RealSense "
            "Viewer saves beside its picture"
        )
    if not (0 < width <= MAX_SIDE_PX and 0 < height <= MAX_SIDE_PX):
        raise BadInput(f"the PNG is {width}×{height}; send a frame of at most {MAX_SIDE_PX} pixels a side")
    return (width, height), parts


def decode_png(data: bytes) -> NDArray[np.uint16]:
    parts = _checked_png(data)[1]
    try:
        return np.asarray(Image.open(io.BytesIO(b"".join(parts)), formats=["png"]), dtype=np.uint16)
    except (OSError, SyntaxError, ValueError):
        raise Refusal(_DAMAGED) from None


def decode_frame(data: bytes, format: FrameFormat, camera: Camera) -> NDArray[np.uint16]:
    if format == "png":
        depth = decode_png(data)
        camera.check_size(depth.shape[1], depth.shape[0])
        return depth
    if len(data) != 2 * camera.width * camera.height:
        raise Refusal(
            f"the frame's size is {len(data)} bytes but the camera is registered as {camera.width}×"
            f"{camera.height}, which takes {2 * camera.width * camera.height}; capture at that size, or "
            "update the camera and calibrate again"
        )
    return np.frombuffer(data, "<u2").reshape(camera.height, camera.width)


def encode_png(depth: NDArray[np.uint16]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(depth).save(file, "png", compress_level=1)
    return file.getvalue()
