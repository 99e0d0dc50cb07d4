"""Kill the API, the workers and Postgres while robots send, then look for everything that was acknowledged.

Only `traycast serve` starts anything again. A robot resends what got no answer, and nothing that got one.
"""

import hashlib
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import httpx
import polars as pl
import psutil
from sqlalchemy import text

from app.db.cluster import Cluster
from app.db.copy import read_rows
from app.settings import Settings
from app.site.operations import init_site
from app.store import open_store
from app.tokens.queries import create_token
from app.tokens.roles import Role
from ingest.depth.frames import encode_png
from ingest.site import Site
from simulator import depth

T = TypeVar("T")
_START = datetime(2025, 4, 30, 20, tzinfo=UTC)  # so that new partitions are needed on the way
_CAMERA = depth.camera(424, 240)
_TRAYS, _ROBOTS, _BATCH = 50, 4, 500
_PATIENCE_SECONDS = 300
_PNG = {"Content-Type": "image/png"}
# No real image is known to crash the measuring, so the process that measures is made to crash on one.
_CRASH_ON_SIGHT = """
import hashlib, os, resource, signal, sys
if "--multiprocessing-fork" in sys.orig_argv:
    from ingest.depth import frames
    decode = frames.decode_frame
    def decode_or_crash(data, *rest):
        if hashlib.sha256(data).hexdigest() == "%s":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.kill(os.getpid(), signal.SIGSEGV)
        return decode(data, *rest)
    frames.decode_frame = decode_or_crash
"""


@dataclass
class Trial:
    kills: Counter[str] = field(default_factory=Counter)
    retries: int = 0
    frames: Counter[str] = field(default_factory=Counter)
    """How many have each status in the end."""
    readings: int = 0
    faults: list[str] = field(default_factory=list)


class Robots:
    """They send numbered requests, and hold back at `allowed` so that every kill falls amid the traffic."""

    def __init__(self, api: httpx.Client, requests: list[dict[str, Any]]) -> None:
        self.api, self.requests = api, requests
        self.allowed: float = 0
        self.answers: dict[int, dict[str, Any]] = {}
        self.failures: list[int] = []
        self.stopped = False

    def send_share(self, robot: int) -> None:
        for number in range(robot, len(self.requests), _ROBOTS):
            while not self.stopped and number not in self.answers:
                if number >= self.allowed or not self._send(number):
                    sleep(0.05)

    def _send(self, number: int) -> bool:
        try:
            answer = self.api.post(**self.requests[number])
        except httpx.TransportError:
            self.failures.append(0)
            return False
        if answer.status_code == 503 and "Retry-After" in answer.headers:
            self.failures.append(503)
            return False
        self.answers[number] = answer.raise_for_status().json()
        return True


def run_trial(*, frames: int, readings: int, kills: int, seed: int = 0) -> Trial:
    images = [encode_png(depth.render(_CAMERA, [5 + n] * 10, seed=n)) for n in range(11)]
    crashing = images.pop()
    sent = _readings(readings)
    requests = [_frame(n, images[n % len(images)]) for n in range(frames)]
    requests += [{"url": "/readings", "content": part.write_json()} for part in sent.iter_slices(_BATCH)]
    chance = random.Random(seed)
    chance.shuffle(requests)
    requests.insert(len(requests) // 10, _frame(frames, crashing))
    trial = Trial()
    with TemporaryDirectory(prefix="traycast-crashes-", dir="/tmp") as folder:
        home = Path(folder)
        home.chmod(0o711)
        (home / "sitecustomize.py").write_text(_CRASH_ON_SIGHT % hashlib.sha256(crashing).hexdigest())
        settings = Settings.model_construct(home=home)
        with _serving(settings) as api, ThreadPoolExecutor(_ROBOTS) as pool:
            robots = Robots(api, requests)
            shares = [pool.submit(robots.send_share, robot) for robot in range(_ROBOTS)]
            try:
                trial.kills = _kill_amid(robots, shares, home, kills, chance)
                _until(lambda: _answered(robots, shares, len(requests)))
            finally:
                robots.stopped = True
            _until(lambda: _queue_is_empty(api))
        trial.retries = len(robots.failures)
        _audit(trial, settings, robots, sent, crashing)
    return trial


def _readings(count: int) -> pl.DataFrame:
    n = pl.int_range(count)
    return pl.select(
        sensor_id=pl.format("air-{}", n % 20),
        measured_at=pl.lit(_START) + pl.duration(seconds=n // 20),
        temp_c=15 + n % 997 / 100,
    )


def _frame(number: int, image: bytes) -> dict[str, Any]:
    where = {"camera_id": "cam", "taken_at": (_START + timedelta(minutes=2 * number)).isoformat()}
    return {"url": f"/trays/t{number % _TRAYS}/frames", "params": where, "content": image, "headers": _PNG}


@contextmanager
def _serving(settings: Settings) -> Iterator[httpx.Client]:
    init_site(settings, Site(ZoneInfo("Europe/Amsterdam"), 52.03, 4.53))
    with open_store(settings) as store, store.engine.begin() as db:
        headers = {"Authorization": f"Bearer {create_token(db, 'robots', Role.ADMIN)}"}
    path = filter(None, [str(settings.home), os.environ.get("PYTHONPATH")])
    log = settings.home / "serve.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [Path(sys.executable).with_name("traycast"), "serve", "--port=0", "--workers=2"],
            env={**os.environ, **settings.as_environment(), "PYTHONPATH": os.pathsep.join(path)},
            stdout=output,
            stderr=output,
        )
    try:
        address = _until(lambda: re.search(r"http://\S+", log.read_text()))[0]
        with httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False) as api:
            api.put("/cameras/cam", json=_CAMERA).raise_for_status()
            empty = encode_png(depth.render(_CAMERA, None, seed=0))
            made = api.post("/cameras/cam/calibrations", content=empty, headers=_PNG).headers["Location"]
            planting = {"variety": "Oak", "transplanted_on": "2025-04-15"}
            api.post("/plantings", json=[{"tray_id": f"t{n}", **planting} for n in range(_TRAYS)])
            _until(lambda: api.get(made).json()["status"] == "measured")
            yield api
    except BaseException:
        print(log.read_text()[-8000:], file=sys.stderr)
        raise
    finally:
        server.terminate()
        server.wait()


def _kill_amid(
    robots: Robots, shares: list[Future[None]], home: Path, kills: int, chance: random.Random
) -> Counter[str]:
    victims = [name for _ in range(kills) for name in chance.sample(["api", "worker", "postgres"], 3)]
    step = len(robots.requests) / len(victims)
    killed: Counter[str] = Counter()
    for turn, victim in enumerate(victims):
        _until(lambda: _processes(home, victim))  # noqa: B023
        robots.allowed = (turn + 1) * step
        due = (turn + chance.uniform(0.2, 0.7)) * step
        _until(lambda: _answered(robots, shares, due))  # noqa: B023
        doomed = _until(lambda: _processes(home, victim))  # noqa: B023
        # By turns as the kernel kills when memory runs out, and as a container is stopped.
        if killed[victim] % 2 == 0:
            doomed += [child for process in doomed for child in process.children(recursive=True)]
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        killed[victim] += 1
    robots.allowed = len(robots.requests)
    return killed


def _processes(home: Path, part: str) -> list[psutil.Process]:
    """The live processes of that part, among those that our server's log says have started."""
    if part == "postgres":
        return [postmaster] if (postmaster := Cluster(home).postmaster()) else []
    found = []
    for line in re.findall(rf'^\{{.*"{part} started".*\}}$', (home / "serve.log").read_text(), re.MULTILINE):
        with suppress(psutil.Error):
            process = psutil.Process(json.loads(line)["pid"])
            if process.environ().get("TRAYCAST_HOME") == str(home):
                found.append(process)
    return found


def _answered(robots: Robots, shares: list[Future[None]], count: float) -> bool:
    for share in shares:
        if share.done():
            share.result()  # an answer that a robot could not retry ends the trial
    return len(robots.answers) >= count


def _queue_is_empty(api: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return bool(api.get("/frames", params={"status": "queued", "limit": 1}).json() == [])
    return False


def _until(check: Callable[[], T | None]) -> T:
    deadline = monotonic() + _PATIENCE_SECONDS
    while not (value := check()):
        if monotonic() > deadline:
            raise TimeoutError(f"nothing has moved for {_PATIENCE_SECONDS} seconds")
        sleep(0.02)
    return value


def _audit(trial: Trial, settings: Settings, robots: Robots, sent: pl.DataFrame, crashing: bytes) -> None:
    with open_store(settings) as store, store.engine.connect() as db:
        query = "SELECT sensor_key AS sensor_id, measured_at, temp_c FROM readings"
        stored = read_rows(db, query)
        query = "SELECT id, sha256(image), status FROM frames LEFT JOIN frame_images ON frame_id = id"
        frames = [tuple(row) for row in db.execute(text(query))]
    trial.readings, trial.frames = stored.height, Counter(status for *_, status in frames)
    if not stored.sort(stored.columns).equals(sent.sort(sent.columns)):
        trial.faults.append("the stored readings are not the acknowledged ones")
    expected = Counter(
        (
            robots.answers[number]["frame_id"],
            hashlib.sha256(request["content"]).digest(),
            "refused" if request["content"] == crashing else "measured",
        )
        for number, request in enumerate(robots.requests)
        if request["url"] != "/readings"
    )
    trial.faults += [f"frame {lost[0]} is not stored as {lost[2]}" for lost in expected - Counter(frames)]
    trial.faults += [f"frame {odd[0]} is {odd[2]} unexpectedly" for odd in Counter(frames) - expected]


def main() -> None:
    started = monotonic()
    trial = run_trial(frames=2000, readings=1_000_000, kills=10)
    print(f"Kills: {dict(trial.kills)}, in {monotonic() - started:.0f} s, with {trial.retries:,} retries")
    print(f"Stored: {trial.readings:,} readings; frames {dict(trial.frames)}")
    print("\n".join(trial.faults) or "Everything that was acknowledged is stored once")
    if trial.faults:
        sys.exit(1)


if __name__ == "__main__":
    main()
