import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.robot.recordings import LENS, record
from tests.robot.samples import TOKEN, flat


@pytest.fixture
def robot(tmp_path):
    def run(*arguments, stdin="", **variables):
        own = {name: value for name, value in os.environ.items() if not name.startswith("TRAYCAST_")}
        command = [sys.executable, "-m", "traycast_robot", *map(str, arguments)]
        environment = {**own, "TRAYCAST_SPOOL": str(tmp_path / "spool"), **variables}
        return subprocess.run(
            command, input=stdin, env=environment, capture_output=True, text=True, timeout=60
        )

    return run


@pytest.fixture
def recording(tmp_path):
    return record(tmp_path / "tray.db3", [flat(depth) for depth in (1000, 0, 1002, 1001)])


def test_a_camera_is_described_and_an_empty_tray_saved(robot, recording, tmp_path):
    described = json.loads(robot("camera", "--recording", recording, "--tray-width-cm", 60).stdout)
    assert described == {
        "width": 64,
        "height": 48,
        **LENS,
        "depth_scale_m": 0.001,
        "tray_width_cm": 60,
        "tray_length_cm": 100,
    }
    robot("snapshot", tmp_path / "empty.png", "--recording", recording)
    assert np.array_equal(Image.open(tmp_path / "empty.png"), flat(1001))


def test_a_frame_and_readings_go_from_capture_to_the_server(robot, recording, stand_in, tmp_path):
    robot(
        "capture", "T1", "--camera-id", "c1", "--recording", recording, "--taken-at", "2025-04-19T14:30+02:00"
    )
    lines = [
        json.dumps({"sensor_id": "r1", "measured_at": "2025-04-19T12:30:00Z", "temp_c": c}) for c in (20, 99)
    ]
    robot("readings", stdin="\n".join(lines))
    (tmp_path / "token").write_text(TOKEN + "\n")

    uploaded = robot("upload", "--token-file", tmp_path / "token", TRAYCAST_URL=stand_in.url)

    assert (uploaded.returncode, uploaded.stdout) == (1, "uploaded frames: 1, readings: 1\n")
    assert np.array_equal(Image.open(io.BytesIO(stand_in.requests[0].body)), flat(1001))
    assert stand_in.requests[0].query["taken_at"] == "2025-04-19T14:30:00+02:00"
    assert "too hot" in robot("status").stdout
    assert robot("resend").stdout == "back in the queue: 1\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["capture", "T1", "--camera-id", "c1", "--recording", "a.db3"], "--taken-at"),
        (["upload", "--url", "https://traycast.invalid"], "no token"),
        (["readings"], "not JSON"),
    ],
)
def test_a_mistake_gives_one_line_and_fails(robot, arguments, cause):
    result = robot(*arguments, stdin="sensor_id,temp_c")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert cause in line
