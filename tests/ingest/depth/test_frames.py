import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from ingest.depth.camera import Camera, parse_region
from ingest.depth.frames import MAX_FRAME_BYTES, PNG_SIGNATURE, check_frame, decode_frame, encode_png
from ingest.depth.refusal import Refusal
from ingest.errors import BadInput
from simulator.depth import camera

CAMERA = Camera(**camera(64, 48))
DEPTH = np.random.default_rng(0).integers(0, 65536, (48, 64), np.uint16)
ROWS = b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEPTH)


def chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(*, size=(64, 48), extra=b"", pixels=None):
    """Written from the PNG specification, without an encoder."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, 16, 0, 0, 0, 0))
    return PNG_SIGNATURE + header + extra + chunk(b"IDAT", pixels or zlib.compress(ROWS)) + chunk(b"IEND")


def test_every_depth_survives_both_formats():
    for data, format in ((png(), "png"), (encode_png(DEPTH), "png"), (DEPTH.astype("<u2").tobytes(), "z16")):
        assert check_frame(data, format) == ((64, 48) if format == "png" else None)
        assert np.array_equal(decode_frame(data, format, CAMERA), DEPTH)


def test_gamma_transparency_and_text_do_not_change_depths():
    extra = chunk(b"gAMA", struct.pack(">I", 45455)) + chunk(b"tRNS", b"\0\0") + chunk(b"zTXt", b"a\0\0junk")
    assert np.array_equal(decode_frame(png(extra=extra), "png", CAMERA), DEPTH)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_a_picture_is_refused_with_a_pointer_to_the_raw_file(mode):
    file = io.BytesIO()
    Image.new(mode, (64, 48)).save(file, "png")
    with pytest.raises(BadInput, match=r"holds no depths.*\.raw"):
        check_frame(file.getvalue(), "png")


def test_any_cut_or_changed_byte_is_caught_without_decoding():
    data, rng = png(), np.random.default_rng(0)
    for at in [*range(60), *rng.integers(0, len(data), 200), len(data) - 1]:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ rng.integers(1, 256)]) + data[at + 1 :]):
            with pytest.raises(BadInput):
                check_frame(damaged, "png")


@pytest.mark.parametrize(
    "pixels", [b"not deflate", zlib.compress(ROWS)[:500], zlib.compress(b"\7" + ROWS[1:])]
)
def test_bad_pixels_under_good_checksums_are_refused(pixels):
    with pytest.raises(Refusal, match="corrupt"):
        decode_frame(png(pixels=pixels), "png", CAMERA)


@pytest.mark.parametrize(
    ("make", "format", "reason"),
    [
        (bytes, "z16", "empty"),
        (lambda: bytes(7), "z16", "two bytes a pixel"),
        (png, "z16", "image/png"),
        (lambda: bytes(100), "png", "not a PNG"),
        (lambda: bytes(MAX_FRAME_BYTES + 2), "z16", "over 8 MB"),
        (lambda: png(size=(60_000, 60_000)), "png", "at most 2048"),
        (lambda: png(extra=chunk(b"IDAT") * 6000), "png", "chunks"),
    ],
)
def test_what_can_never_be_a_frame_is_rejected(make, format, reason):
    with pytest.raises(BadInput, match=reason):
        check_frame(make(), format)


@pytest.mark.parametrize(
    ("data", "format"), [(encode_png(DEPTH[:40]), "png"), (bytes(100), "z16")], ids=["png", "z16"]
)
def test_a_frame_of_another_size_is_refused(data, format):
    with pytest.raises(Refusal, match="registered as 64×48"):
        decode_frame(data, format, CAMERA)


@pytest.mark.parametrize("text", ["", "1,2,3", "a,b,c,d", "100,0,50,50", "-1,0,50,50", "0,0,50,50,9"])
def test_a_malformed_region_is_answered_with_an_example(text):
    with pytest.raises(BadInput, match="60,110,580,410"):
        parse_region(text)


@pytest.mark.parametrize(
    "fault", [{"fx": 0}, {"ppx": 900}, {"depth_scale_m": float("nan")}, {"tray_width_cm": 1}]
)
def test_an_impossible_camera_is_rejected(fault):
    with pytest.raises(ValidationError):
        Camera(**camera() | fault)


def test_what_the_api_imports_loads_nothing_heavy():
    script = (
        "import sys, ingest.depth.frames, ingest.depth.measure, ingest.depth.picture;"
        "print(sorted({'open3d', 'scipy', 'torch', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
