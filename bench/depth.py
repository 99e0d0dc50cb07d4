"""How right and how fast the depth measurement is: `python -m bench.depth [accuracy|speed]`."""

import argparse
import timeit
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import open3d
from numpy.typing import NDArray

from ingest.depth.calibrate import calibrate
from ingest.depth.camera import Calibration, Camera, Outline
from ingest.depth.frames import check_frame, decode_frame, encode_png
from ingest.depth.grid import plane_axes
from ingest.depth.measure import measure
from ingest.depth.refusal import Refusal
from simulator import depth as simulated
from simulator.scene import PERCENTILES, Parking
from simulator.scene_trials import CANOPIES, random_setup

Frame = NDArray[np.uint16]


def plain_open3d(calibration: Calibration) -> Callable[[Frame], NDArray[np.float64]]:
    """Point cloud, transform, crop to the calibrated outline drawn in by the parking error, percentiles."""
    camera, outline = calibration.camera, calibration.crop
    assert isinstance(outline, Outline)
    intrinsics = open3d.camera.PinholeCameraIntrinsic(
        camera.width, camera.height, camera.fx, camera.fy, camera.ppx, camera.ppy
    )
    to_tray = np.eye(4)
    to_tray[:3, :3] = plane_axes(calibration.plane, outline.turn_deg)
    to_tray[:3, 3] = -np.array([*outline.centre_m, calibration.plane.distance_m])
    x, y = np.array(outline.size_m) / 2 - 0.12
    box = open3d.geometry.AxisAlignedBoundingBox((-x, -y, -0.45), (x, y, 0.03))

    def deciles_cm(depth: Frame) -> NDArray[np.float64]:
        cloud = open3d.geometry.PointCloud.create_from_depth_image(
            open3d.geometry.Image(depth.data), intrinsics, depth_scale=1 / camera.depth_scale_m
        )
        cloud.transform(to_tray)
        below_m = np.asarray(cloud.crop(box).points)[:, 2]
        return np.asarray(np.percentile(-100 * below_m, PERCENTILES))

    return deciles_cm


def accuracy(setups: int, seed: int) -> None:
    errors_mm: dict[str, list[NDArray[np.float64]]] = defaultdict(list)
    refused_calibrations = 0
    for n in range(setups):
        rng = np.random.default_rng([seed, n])
        setup = random_setup(rng)
        try:
            calibration = calibrate(
                setup.frame(setup.empty_scene(rng), Parking(), rng), Camera(**setup.camera)
            )
        except Refusal:
            refused_calibrations += 1
            continue
        size = "about 1 m²" if setup.bench.width_m >= 1 else "0.2–0.5 m²"
        for name, canopy in CANOPIES.items():
            frame, truth = setup.trial(rng, canopy)
            try:
                ours = np.array(measure(frame, calibration).deciles_cm)
            except Refusal:
                ours = np.full(10, np.inf)
            errors_mm[f"{name}, {size}"].append(10 * np.abs([ours, plain_open3d(calibration)(frame)] - truth))

    print(f"{refused_calibrations} of {setups} calibrations refused")
    print(
        "Share of frames with the median within 2 mm and every decile within 5 mm; the median's error in mm"
    )
    print(f"{'canopy, tray':24}{'frames':>7}{'refused':>8}{'within':>8}{'mean':>6}{'P95':>6}  Open3D way")
    for name, rows in sorted(errors_mm.items()):
        errors = np.array(rows)
        within = np.mean((errors[..., 4] <= 2) & (errors.max(axis=2) <= 5), axis=0)
        medians = errors[np.isfinite(errors[:, 0, 4]), :, 4]
        mean, p95 = medians.mean(axis=0), np.percentile(medians, 95, axis=0)
        print(
            f"{name:24}{len(rows):7}{len(rows) - len(medians):8}{within[0]:8.0%}{mean[0]:6.1f}{p95[0]:6.1f}"
            f"{within[1]:6.0%}{mean[1]:6.1f}{p95[1]:6.1f}"
        )


def speed(width: int, height: int) -> None:
    described = simulated.camera(width, height)
    camera = Camera(**described)
    calibration = calibrate(simulated.render(described, None, seed=0), camera)
    shape = np.array([0.7, 0.8, 0.88, 0.95, 1, 1.05, 1.1, 1.15, 1.22, 1.35])
    frames = [simulated.render(described, list(shape * cm), seed=cm) for cm in range(1, 21, 2)]
    pngs, plain = [encode_png(frame) for frame in frames], plain_open3d(calibration)
    jobs: dict[str, Callable[[], object]] = {
        "measure": lambda: [measure(frame, calibration) for frame in frames],
        "Open3D way": lambda: [plain(frame) for frame in frames],
        "check PNG": lambda: [check_frame(png, "png") for png in pngs],
        "decode PNG": lambda: [decode_frame(png, "png", camera) for png in pngs],
    }
    rounds = [[timeit.timeit(job, number=1) for job in jobs.values()] for _ in range(15)]
    ms = dict(zip(jobs, 1000 * np.min(rounds, axis=0) / len(frames), strict=True))
    times = ", ".join(f"{name} {time:.2f} ms" for name, time in ms.items())
    print(f"{width}×{height}: {times}; {ms['Open3D way'] / ms['measure']:.1f} times the Open3D way")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("accuracy", "speed"))
    parser.add_argument("--setups", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.part != "accuracy":
        speed(848, 480)
        speed(1280, 720)
    if args.part != "speed":
        accuracy(args.setups, args.seed)


if __name__ == "__main__":
    main()
