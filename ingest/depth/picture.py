"""A frame as a height map with the crop drawn on it, to show what was measured or why it was not."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ingest.depth.camera import Calibration, Outline
from ingest.depth.grid import Flags, Floats, pixel_rays, plane_axes
from ingest.depth.measure import measure, sunken_m, survey
from ingest.depth.refusal import Refusal

_RAMP = np.array([(92, 64, 51), (49, 104, 142), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_NO_DATA, _BELOW, _CROP = (0, 0, 0), (110, 110, 110), (255, 40, 90)
_LEGEND_PX = 76
_LEAST_WIDTH_PX = 640


def draw_height_map(depth: NDArray[np.uint16], calibration: Calibration) -> bytes:
    """A PNG. A frame of another size than the camera's has no heights, and is drawn as distances."""
    try:
        scan = measure(depth, calibration)
        caption = (
            f"Median {scan.height_cm:.1f} cm, P99 {scan.deciles_cm[-1]:.1f} cm, coverage {scan.coverage:.0%}"
        )
    except Refusal as refusal:
        caption = "Refused: " + str(refusal).split(";")[0].replace("×", "x")
    camera, valid = calibration.camera, (depth > 0) & (depth < 65535)
    if depth.shape == (camera.height, camera.width):
        values_cm, inside = _heights_cm(depth, calibration)
        below, quantity = values_cm < -100 * sunken_m(calibration.sample_noise_m), "cm high"
    else:
        values_cm = (100 * camera.depth_scale_m * depth).astype(np.float32)
        inside, below, quantity = valid, ~valid, "cm away"
    shown = values_cm[valid & inside]
    top_cm = 4 * max(int(np.ceil(np.percentile(shown, 99.5) / 4)), 1) if shown.size else 20

    colours = _colours(values_cm / top_cm)
    colours[below], colours[~valid] = _BELOW, _NO_DATA
    colours[~inside] = colours[~inside] * 0.55
    picture = Image.new("RGB", (max(depth.shape[1], _LEAST_WIDTH_PX), depth.shape[0] + _LEGEND_PX), "white")
    picture.paste(Image.fromarray(colours))
    if quantity == "cm high":
        ImageDraw.Draw(picture).polygon(_corners(depth, calibration), outline=_CROP, width=2)
    _draw_legend(picture, depth.shape[0], caption, top_cm, quantity)
    file = io.BytesIO()
    picture.save(file, "png", compress_level=3)
    return file.getvalue()


def _heights_cm(depth: NDArray[np.uint16], calibration: Calibration) -> tuple[Floats, Flags]:
    """Each pixel's height, and whether it lies in the crop."""
    camera, outline, crop = calibration.camera, calibration.crop, survey(depth, calibration).crop
    axes = plane_axes(calibration.plane, outline.turn_deg if isinstance(outline, Outline) else 0.0)
    rays = pixel_rays(camera, np.arange(camera.width), np.arange(camera.height)[:, None]) @ axes.T
    a, b, down = np.moveaxis(rays.astype(np.float32), -1, 0)
    depth_m = depth * np.float32(camera.depth_scale_m)
    inside = np.zeros(depth.shape, bool)
    if crop:
        inside = crop.holds(*crop.positions(a, b, depth_m))
    elif not isinstance(outline, Outline):
        inside[outline.y0 : outline.y1, outline.x0 : outline.x1] = True
    return 100 * (calibration.plane.distance_m - down * depth_m), inside


def _corners(depth: NDArray[np.uint16], calibration: Calibration) -> list[tuple[float, float]]:
    """The crop's corners in pixels, at the canopy's usual height."""
    camera, outline = calibration.camera, calibration.crop
    if not isinstance(outline, Outline):
        return [
            (outline.x0, outline.y0),
            (outline.x1, outline.y0),
            (outline.x1, outline.y1),
            (outline.x0, outline.y1),
        ]
    seen = survey(depth, calibration)
    high = np.array(seen.crop.high_m) if seen.crop else np.array(outline.size_m) / 2
    low, turn = (np.array(seen.crop.low_m), seen.crop.turn) if seen.crop else (-high, 0.0)
    fall = np.clip(np.median(seen.core), 0.6, 1) if seen.core.size else 1.0
    square = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
    turned = square @ np.array([(np.cos(turn), np.sin(turn)), (-np.sin(turn), np.cos(turn))])
    points = np.column_stack([turned + outline.centre_m, np.full(4, fall * calibration.plane.distance_m)])
    return [
        (camera.ppx + camera.fx * x / max(z, 0.05), camera.ppy + camera.fy * y / max(z, 0.05))
        for x, y, z in points @ plane_axes(calibration.plane, outline.turn_deg)
    ]


def _colours(shares: NDArray[np.floating]) -> NDArray[np.uint8]:
    stops = np.linspace(0, 1, len(_RAMP))
    return np.stack([np.interp(shares, stops, channel) for channel in _RAMP.T], axis=-1).astype(np.uint8)


def _draw_legend(picture: Image.Image, y: int, caption: str, top_cm: int, quantity: str) -> None:
    pen, font, bar = ImageDraw.Draw(picture), ImageFont.load_default(13), 280
    pen.rectangle((0, y, picture.width, picture.height), "white")
    pen.text((12, y + 7), caption, "black", font)
    picture.paste(Image.fromarray(_colours(np.tile(np.linspace(0, 1, bar), (16, 1)))), (16, y + 32))
    for tick in range(5):
        pen.text((16 + bar * tick / 4, y + 52), str(top_cm * tick // 4), "black", font, anchor="ma")
    pen.text((bar + 24, y + 32), quantity, "black", font)
    for x, colour, label in ((380, _CROP, "crop"), (445, _BELOW, "below tray"), (545, _NO_DATA, "no data")):
        pen.rectangle((x, y + 33, x + 13, y + 46), colour)
        pen.text((x + 19, y + 32), label, "black", font)
