"""The `traycast-robot` command."""

import json
import logging
import os
import re
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from traycast_robot.camera import DEFAULT_SIZE, Capture, DepthCamera, find_device
from traycast_robot.combine import combine
from traycast_robot.errors import RobotError
from traycast_robot.items import encode_png
from traycast_robot.link import Link
from traycast_robot.realsense import Intrinsics
from traycast_robot.recording import read_recording
from traycast_robot.spool import Spool
from traycast_robot.upload import upload

_SIZE = "{}x{}".format(*DEFAULT_SIZE)

SpoolFolder = Annotated[
    Path | None,
    typer.Option(
        "--spool", help="The spool's folder; else $TRAYCAST_SPOOL, else ~/.local/state/traycast-robot."
    ),
]
RecordingFile = Annotated[
    Path | None, typer.Option(help="A .bag or .db3 to use in place of the live camera.")
]
Serial = Annotated[str | None, typer.Option(help="The camera's serial number, where there are several.")]
Size = Annotated[str, typer.Option(help="The live camera's depth resolution.")]

# Plain tracebacks, because Typer's own can show local variables, and the token is one.
app = typer.Typer(
    help="Capture depth frames, keep them and readings on disk, and upload them to Traycast.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def camera(
    tray_width_cm: Annotated[float, typer.Option(min=1)] = 100,
    tray_length_cm: Annotated[float, typer.Option(min=1)] = 100,
    recording: RecordingFile = None,
    serial: Serial = None,
    size: Size = _SIZE,
) -> None:
    """Print camera.json, with the intrinsics and depth unit read from the device."""
    _, intrinsics = _take(recording, serial, size)
    print(
        json.dumps({**intrinsics, "tray_width_cm": tray_width_cm, "tray_length_cm": tray_length_cm}, indent=2)
    )


@app.command()
def snapshot(out: Path, recording: RecordingFile = None, serial: Serial = None, size: Size = _SIZE) -> None:
    """Save one frame as a 16-bit PNG, such as the empty tray for a calibration."""
    if out.suffix.lower() != ".png":
        raise RobotError(f"{out} would hold a PNG; give a name that ends in .png")
    taken, _ = _take(recording, serial, size)
    out.write_bytes(encode_png(taken.depth))
    print(f"saved {out}")


@app.command()
def capture(
    tray_id: str,
    camera_id: Annotated[str, typer.Option(envvar="TRAYCAST_CAMERA_ID", help="The camera's id in Traycast.")],
    x_m: Annotated[float | None, typer.Option(help="With --y-m, where the tray stands.")] = None,
    y_m: float | None = None,
    zone: str | None = None,
    recording: RecordingFile = None,
    taken_at: Annotated[str | None, typer.Option(help="When the recording was made, with an offset.")] = None,
    serial: Serial = None,
    size: Size = _SIZE,
    spool: SpoolFolder = None,
) -> None:
    """Capture a frame of a tray, and spool it."""
    if recording and not taken_at:
        raise RobotError(
            "a recording's clock has no date; say when it was made, as in --taken-at 2025-04-19T14:30Z"
        )
    taken, _ = _take(recording, serial, size)
    Spool(spool).add_frame(
        taken.depth,
        tray_id=tray_id,
        camera_id=camera_id,
        taken_at=taken_at or taken.taken_at,
        x_m=x_m,
        y_m=y_m,
        zone=zone,
    )
    print(f"spooled a frame of {tray_id}")


@app.command()
def readings(
    file: Annotated[Path | None, typer.Argument(help="Standard input by default.")] = None,
    spool: SpoolFolder = None,
) -> None:
    """Spool readings, given as a JSON array or as one JSON object a line. All of them or none."""
    data = file.read_bytes() if file and file != Path("-") else sys.stdin.buffer.read()
    try:
        text = data.decode(json.detect_encoding(data)).strip()
        lines = (line for line in text.split("\n") if line.strip())
        rows = json.loads(text) if text.startswith("[") else [json.loads(line) for line in lines]
    except (ValueError, RecursionError) as error:
        raise RobotError(
            f"the readings are not JSON ({error}); give an array, or one object a line"
        ) from None
    print(f"spooled readings: {Spool(spool).add_readings(rows)} of {len(rows)}")


@app.command("upload")
def upload_spool(
    url: Annotated[str, typer.Option(envvar="TRAYCAST_URL", help="Traycast's address.")],
    token_file: Annotated[
        Path | None,
        typer.Option(envvar="TRAYCAST_TOKEN_FILE", help="Holds the token; else $TRAYCAST_TOKEN does."),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running, and send items as they come.")
    ] = False,
    give_up_after: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="Fail once nothing has got through for so long."),
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(envvar="TRAYCAST_CA_FILE", help="The site's own CA.")
    ] = None,
    allow_http: Annotated[
        bool, typer.Option("--allow-http", envvar="TRAYCAST_ALLOW_HTTP", help="Send the token unencrypted.")
    ] = False,
    spool: SpoolFolder = None,
) -> None:
    """Send what is waiting, and keep trying until Traycast has it all."""
    token = token_file.read_text("utf-8-sig", "replace") if token_file else os.environ.get("TRAYCAST_TOKEN")
    if token is None:
        raise RobotError("there is no token; give --token-file, or set TRAYCAST_TOKEN")
    with Link(url, token, allow_http=allow_http, ca_file=ca_file) as link:
        sent = upload(Spool(spool), link, watch=watch, give_up_after_s=give_up_after)
    print(f"uploaded frames: {sent.frames}, readings: {sent.readings}")
    if sent.set_aside:
        raise RobotError(f"items set aside: {sent.set_aside}; `traycast-robot status` says why")


@app.command()
def status(spool: SpoolFolder = None) -> None:
    """Show what is waiting, and what is set aside and why."""
    opened = Spool(spool)
    waiting, reasons = opened.waiting(), opened.reasons()
    frames = sum(name.endswith(".frame") for name in waiting)
    print(f"spool: {opened.folder} ({shutil.disk_usage(opened.folder).free / 1e9:.1f} GB free)")
    print(f"waiting: {frames} frames, {len(waiting) - frames} files of readings")
    print(f"set aside: {len(reasons)}")
    for name, reason in reasons.items():
        print(f"  {name}: {reason}")


@app.command()
def resend(spool: SpoolFolder = None) -> None:
    """Put the items that were set aside back in the queue, for the next upload."""
    print(f"back in the queue: {Spool(spool).resend()}")


def _take(recording: Path | None, serial: str | None, size: str) -> tuple[Capture, Intrinsics]:
    if recording:
        played = read_recording(recording)
        return Capture(combine(played.frames), datetime.now(UTC)), played.intrinsics
    pixels = re.fullmatch(r"(\d+)[x×](\d+)", size.lower())
    if not pixels:
        raise RobotError(f"--size {size} is not a resolution; write it like {_SIZE}")
    with DepthCamera(find_device(serial), size=(int(pixels[1]), int(pixels[2]))) as live:
        return live.capture(), live.intrinsics


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        app()
    except (RobotError, OSError) as error:
        sys.exit(f"error: {error}")
