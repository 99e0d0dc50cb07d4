import os
import shlex
import signal
from pathlib import Path

import httpx
import psutil

from app.db.cluster import Cluster
from tests.processes import eventually, is_running


def test_the_demo_prints_a_working_curl_line_and_leaves_nothing_behind(traycast):
    traycast.environment["TRAYCAST_DATABASE_URL"] = "postgresql://nobody@/real_site?host=/nonexistent"
    demo = traycast.start("demo", "--port", 0, "--trays", 30)
    home = Path(traycast.printed(demo, r"TRAYCAST_HOME=(\S+)\.")[1])
    _, _, authorization, url = shlex.split(traycast.printed(demo, r"curl .*")[0])
    name, value = authorization.split(": ")
    forecast = httpx.get(url, headers={name: value}, trust_env=False).json()
    assert not forecast["stale"]
    assert forecast["model"]["version"] == 1
    assert 500 < forecast["mass_g"]["value"] < 4000

    processes = [*psutil.Process(demo.pid).children(recursive=True), Cluster(home).postmaster()]
    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait(60) == 0
    eventually(lambda: not any(map(is_running, processes)), seconds=10)
    assert not home.exists()
    assert "Traceback" not in demo.log.read_text()
