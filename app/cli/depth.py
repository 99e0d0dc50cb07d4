"""`traycast calibrate` and `traycast measure`: depth frames in files, with no database."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from ingest.errors import BadInput

if TYPE_CHECKING:
    from pydantic import BaseModel

    from ingest.depth.camera import Calibration

Model = TypeVar("Model", bound="BaseModel")

_FORMATS = "16-bit .png, .npy, the Viewer's .raw, .bag or .db3"
_MAX_JSON_BYTES = 2**16


def calibrate(
    empty_frame: Annotated[Path, typer.Argument(help=f"A frame of an empty tray: {_FORMATS}.")],
    camera: Annotated[Path, typer.Option(help="camera.json: intrinsics, depth unit and tray size.")],
    out: Annotated[Path, typer.Option(help="Where to write the calibration.")],
    region: Annotated[
        str | None,
        typer.Option(metavar="X0,Y0,X1,Y1", help="Pixels to measure, for a fixed camera over a raft."),
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="Draw the height map and the crop in this PNG.")
    ] = None,
) -> None:
    """Find an empty tray's plane and outline, from which heights are measured."""
    from app.cli.frame_files import open_frame
    from ingest.depth.camera import Camera, Outline, parse_region
    from ingest.depth.picture import draw_height_map
    from traycast_robot.errors import RobotError

    described = _read_json(camera, Camera, "a camera.json", "correct it")
    box = None if region is None else parse_region(region)
    _check_outputs([out, picture], inputs=[empty_frame, camera])
    try:
        depth = open_frame(empty_frame, described)
        from ingest.depth import calibrate as fitting  # Open3D loads slowly, so mistakes are reported first

        calibration = fitting.calibrate(depth, described, box)
    except (BadInput, RobotError) as error:
        raise BadInput(f"{empty_frame}: {error}") from None
    out.write_text(calibration.model_dump_json(indent=2) + "\n", encoding="utf-8")
    if picture:
        picture.write_bytes(draw_height_map(depth, calibration))

    plane, crop = calibration.plane, calibration.crop
    found = f"region {crop}"
    if isinstance(crop, Outline):
        found = f"tray {100 * crop.size_m[0]:.0f}×{100 * crop.size_m[1]:.0f} cm"
    tilt_deg = math.degrees(math.acos(min(plane.down[2], 1)))
    typer.echo(
        f"Wrote {out}: {found}, {plane.distance_m:.3f} m below the camera, tilt "
        f"{tilt_deg:.1f}°, noise {1000 * calibration.pixel_noise_m:.1f} mm"
    )
    if isinstance(crop, Outline) and not crop.edges_seen:
        typer.echo(
            "No edge of the tray was seen. Check that this distance is the tray's, not the bench's.", err=True
        )


def measure(
    frames: Annotated[list[Path], typer.Argument(help=f"Depth frames: {_FORMATS}.")],
    calibration: Annotated[Path, typer.Option(help="The file that `traycast calibrate` wrote.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a frame.")] = False,
    picture: Annotated[
        Path | None,
        typer.Option(help="Draw the height map and the crop: a PNG, or a folder for several frames."),
    ] = None,
) -> None:
    """Measure the canopy in each frame. A refusal is a result; a file that holds no frame is an error."""
    from ingest.depth.camera import Calibration
    from ingest.depth.refusal import Refusal
    from traycast_robot.errors import RobotError

    calibrated = _read_json(calibration, Calibration, "a calibration", "make one with `traycast calibrate`")
    pictures = _picture_paths(frames, picture)
    _check_outputs(pictures, inputs=[*frames, calibration])
    unreadable = []
    for frame, drawn_at in zip(frames, pictures, strict=True):
        try:
            result = {"status": "measured", **_measure_file(frame, calibrated, drawn_at)}
        except (BadInput, RobotError, OSError) as error:
            result = {"status": "refused", "reason": str(error)}
            if not isinstance(error, Refusal):
                unreadable.append(f"{frame}: {error}")
        typer.echo(
            json.dumps({"frame": str(frame), **result}) if as_json else f"{frame}: {_in_words(result)}"
        )
    if unreadable:
        raise BadInput(unreadable[0] + (f" (and {len(unreadable) - 1} more)" if unreadable[1:] else ""))


def _measure_file(frame: Path, calibration: "Calibration", picture: Path | None) -> dict[str, Any]:
    from app.cli.frame_files import open_frame
    from ingest.depth import measure as measuring
    from ingest.depth.picture import draw_height_map

    depth = open_frame(frame, calibration.camera)
    if picture:
        picture.write_bytes(draw_height_map(depth, calibration))
    return asdict(measuring.measure(depth, calibration))


def _in_words(result: dict[str, Any]) -> str:
    if result["status"] == "refused":
        return f"refused: {result['reason']}"
    deciles = " ".join(f"{height:.1f}" for height in result["deciles_cm"])
    return f"{result['height_cm']:.1f} cm, deciles {deciles}, coverage {result['coverage']:.0%}"


def _picture_paths(frames: list[Path], picture: Path | None) -> list[Path | None]:
    if picture is None:
        return [None] * len(frames)
    if picture.suffix.lower() == ".png":
        if len(frames) > 1:
            raise BadInput("several frames need a picture each; give --picture a folder")
        return [picture]
    stems = [frame.stem for frame in frames]
    if len(set(stems)) < len(stems):
        stems = [f"{n}-{stem}" for n, stem in enumerate(stems, 1)]
    picture.mkdir(parents=True, exist_ok=True)
    return [picture / f"{stem}-heights.png" for stem in stems]


def _check_outputs(outputs: list[Path | None], *, inputs: list[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise BadInput(
                f"writing {path} would overwrite another file of this command; choose another name"
            )
        if not path.parent.is_dir():
            raise BadInput(f"there is no folder {path.parent} to write {path.name} in; create it first")
        taken.add(path.resolve())


def _read_json(path: Path, model: type[Model], what: str, fix: str) -> Model:
    from pydantic import ValidationError

    with path.open("rb") as file:
        data = file.read(_MAX_JSON_BYTES)
    try:
        return model.model_validate(json.loads(data))
    except ValidationError as error:
        faults = [": ".join([*map(str, fault["loc"][-1:]), fault["msg"]]) for fault in error.errors()[:3]]
        raise BadInput(f"{path} is not {what} ({', '.join(faults)}); {fix}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not {what}, nor JSON ({error}); {fix}") from None
