"""The robot's uploader against a real server."""

import hashlib
import random
import shutil
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from urllib.parse import urlsplit

import numpy as np
import pytest

from tests.processes import Traycast, eventually, reachable_folder
from tests.robot.samples import NOON, add_frame, reading
from traycast_robot.link import Link
from traycast_robot.spool import Spool
from traycast_robot.upload import Uploaded, upload

FRAMES = 500


@pytest.fixture(scope="module")
def site():
    """The command, its serving process and a robot's token."""
    with reachable_folder() as home, closing(Traycast(home)) as traycast:
        traycast.init()
        yield traycast, traycast.serve("--api-only"), traycast.token("robot")


def fill(spool):
    """Gives each tray's one frame, as the SHA-256 of its PNG."""
    pixels = np.random.default_rng(0).integers(900, 1100, (FRAMES, 48, 64), dtype=np.uint16)
    for n, depth in enumerate(pixels):
        spool.add_frame(depth, tray_id=f"t{n}", camera_id="c2", taken_at=NOON + timedelta(seconds=n))
    frames = map(spool.read, spool.waiting())
    return sorted((frame.labels["tray_id"], hashlib.sha256(frame.body).hexdigest()) for frame in frames)


def test_each_frame_is_stored_once_though_uploader_and_server_are_killed(site, tmp_path):
    spool = Spool(tmp_path / "spool")
    captured = fill(spool)
    shutil.copytree(spool.folder / "waiting", tmp_path / "before")
    traycast, server, token = site
    environment = {**traycast.environment, "TRAYCAST_TOKEN": token}
    command = [sys.executable, "-m", "traycast_robot", "upload", "--url", traycast.address]
    command += ["--spool", spool.folder]

    chance = random.Random(4)
    victims = chance.sample(["uploader"] * 5 + ["server"] * 2, 7)
    moments = sorted(chance.sample(range(100, FRAMES), len(victims)), reverse=True)
    uploader = subprocess.Popen(command, env=environment)
    try:
        for victim, left in zip(victims, moments, strict=True):
            below = min(left, len(spool.waiting()))
            eventually(lambda below=below: len(spool.waiting()) < below or not below)
            if victim == "uploader":
                uploader.kill()
                uploader.wait()
                uploader = subprocess.Popen(command, env=environment)
            else:
                server.kill()
                server.wait()
                server = traycast.serve("--api-only", port=urlsplit(traycast.address).port)
        assert uploader.wait(120) == 0
    finally:
        uploader.kill()
    assert (spool.waiting(), spool.reasons()) == ([], {})
    client = traycast.client(traycast.token("planner"))

    def stored():
        frames = client.get("/frames", params={"limit": 2 * FRAMES}).json()
        return sorted((frame["tray_id"], frame["sha256"]) for frame in frames if frame["camera_id"] == "c2")

    assert stored() == captured

    # A power cut may bring back files whose deletion had not reached the disk.
    for path in chance.sample(sorted((tmp_path / "before").iterdir()), 20):
        shutil.copy(path, spool.folder / "waiting")
    subprocess.run(command, env=environment, check=True, timeout=120)
    assert stored() == captured


def test_only_what_the_real_server_finds_at_fault_is_set_aside(site, tmp_path):
    traycast, _, token = site
    spool = Spool(tmp_path)
    add_frame(spool, "Bench 2/é#1", x_m=1, y_m=2, zone="north")
    add_frame(spool, taken_at=NOON.replace(year=2098))
    spool.add_readings([reading(0), reading(0), reading(1, temp_c=999)])
    spool.add_readings([reading(2), reading(2, temp_c=21)])
    with Link(traycast.address, token) as link:
        assert upload(spool, link, give_up_after_s=5) == Uploaded(frames=1, readings=3, set_aside=3)
    future, too_hot, conflict = spool.reasons().values()
    assert "ahead" in future
    assert "temp_c" in too_hot
    assert "temp_c" in conflict
