"""Whether a tray is empty. Heights are each pixel's above the fitted plane, with NaN for no data."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ingest.depth.camera import Camera, Plane
from ingest.depth.grid import Flags
from ingest.depth.refusal import Refusal

Heights = NDArray[np.float64]

_PLANT_M = 0.035  # averaged over this width, noise fades and plants do not
_MAX_RAISED = 0.015
_MAX_PLANTING_HOLES = 0.12
_WIDEST_PLANTING_HOLE_M = 0.07


def deviation(heights_m: NDArray[np.floating]) -> float:
    """The standard deviation, without outliers."""
    heights_m = heights_m[np.isfinite(heights_m)]
    miss = np.abs(heights_m - np.median(heights_m))
    return float(np.sqrt(np.mean(miss[miss <= 6 * np.median(miss) + 0.001] ** 2)))


def _average(heights_m: Heights, size_px: int) -> Heights:
    valid = np.isfinite(heights_m)
    total = ndimage.uniform_filter(np.where(valid, heights_m, 0), size_px)
    share = ndimage.uniform_filter(valid.astype(float), size_px)
    return np.asarray(np.where(valid, total / np.maximum(share, 1e-6), np.nan))


def denoise(heights_m: Heights, camera: Camera) -> Heights:
    """Averaged over about half a degree. Clipping first keeps a deep gap from spreading onto the tray."""
    return _average(heights_m.clip(-0.06, None), 2 * round(camera.fx / 500) + 1)


def check_is_even(heights_m: Heights, tray: Flags, plane: Plane, camera: Camera, *, on_raft: bool) -> float:
    """Refuse a closed canopy, by its roughness or its hills. Gives the height up to which noise reaches."""
    above_m = plane.distance_m
    # Fixed cameras hang high, where the projector's pattern fades and noise outgrows the square law.
    far_m = 0.06 * max(above_m - 1.5, 0) if on_raft else 0.0
    fine_m = denoise(heights_m, camera)
    rough_m = deviation(fine_m[tray])
    noise_m = 0.004 + 3 * rough_m
    surface_m = np.where(tray & (np.abs(fine_m) < 2 * noise_m), heights_m, np.nan)
    if rough_m > 0.001 + 0.0045 * above_m**2 + far_m or np.isnan(surface_m).all():
        raise _has_plants(f"its surface is rough by ±{100 * rough_m:.1f} cm")
    hills_m = deviation(_average(surface_m, max(round(_PLANT_M * camera.fx / above_m), 3)))
    if hills_m > max(0.002 + 0.0011 * above_m**2 + far_m, 0.7 * deviation(surface_m)):
        raise _has_plants(f"its surface is uneven by ±{100 * hills_m:.1f} cm")
    return noise_m


def check_is_empty(heights_m: Heights, tray: Flags, plane: Plane, camera: Camera, *, on_raft: bool) -> None:
    noise_m = check_is_even(heights_m, tray, plane, camera, on_raft=on_raft)
    heights_m = denoise(heights_m, camera)
    pixels = np.count_nonzero(tray & np.isfinite(heights_m))
    raised, sunken = tray & (heights_m > noise_m), tray & (heights_m < -noise_m)
    if (share := np.count_nonzero(raised) / pixels) > _MAX_RAISED:
        raise _has_plants(f"{share:.0%} of it stands above the rest")
    # Small hollows are a raft's planting holes. Wide ones are bare patches in a level canopy.
    width = max(round(_WIDEST_PLANTING_HOLE_M * camera.fx / plane.distance_m), 3)
    wide = ndimage.minimum_filter(sunken | np.isnan(heights_m), width) & sunken
    if (share := np.count_nonzero(sunken) / pixels) > _MAX_PLANTING_HOLES or (share > 0.02 and wide.any()):
        raise _has_plants(f"{share:.0%} of it lies below the rest")


def _has_plants(how: str) -> Refusal:
    return Refusal(
        f"not an empty tray: {how}, as with plants in it or no tray at all; calibrate on an empty tray (for "
        "a fixed camera over a raft, give a region with --region X0,Y0,X1,Y1)"
    )
