import os
import shlex
import signal
from pathlib import Path

import httpx
import psutil

from app.db.cluster import Cluster
from tests.app.pages import Page
from tests.processes import eventually, is_running


def test_the_demo_opens_signed_in_on_a_working_greenhouse_and_leaves_nothing_behind(traycast):
    traycast.environment["TRAYCAST_DATABASE_URL"] = "postgresql://nobody@/real_site?host=/nonexistent"
    demo = traycast.start("demo", "--port", 0)
    home = Path(traycast.printed(demo, r"TRAYCAST_HOME=(\S+)\.")[1])
    _, _, authorization, url = shlex.split(traycast.printed(demo, r"curl .*")[0])
    name, value = authorization.split(": ")
    forecast = httpx.get(url, headers={name: value}, trust_env=False).json()
    assert not forecast["stale"]
    assert forecast["model"]["version"] == 1
    assert 500 < forecast["mass_g"]["value"] < 4000

    link = traycast.printed(demo, r"http://\S+sign-in\S+")[0]
    opened = httpx.get(link, follow_redirects=True, trust_env=False)
    assert opened.url.raw_path == b"/desk/plan"
    assert "Safe to promise" in Page(opened).text

    traycast.address = traycast.printed(demo, r"served at (\S+)")[1]
    api = traycast.client(value.removeprefix("Bearer "))
    assert sum(row["ordered_kg"] for row in api.get("/plan").json()) > 0
    assert sum(week["harvests_scored"] > 0 for week in api.get("/accuracy?by=week").json()) >= 3
    assert api.get("/frames?status=measured&limit=1").json()
    # A simulated greenhouse has sick trays, and now and then misses a tray for days. Nothing else goes wrong.
    assert {alert["kind"] for alert in api.get("/alerts").json()} - {"tray_not_scanned"} == {"tray_lagging"}

    processes = [*psutil.Process(demo.pid).children(recursive=True), Cluster(home).postmaster()]
    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait(60) == 0
    eventually(lambda: not any(map(is_running, processes)), seconds=10)
    assert not home.exists()
    assert "Traceback" not in demo.log.read_text()
