"""A real Traycast to time: the installed command, its own embedded database, and a lean HTTP client."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import Any

import psycopg

from app.db.engine import libpq_url
from app.settings import Settings
from app.site.operations import init_site
from app.store import Store, open_store
from app.tokens.queries import create_token
from app.tokens.roles import Role
from ingest.site import Site
from simulator import weather

COMMAND = str(Path(sys.executable).with_name("traycast"))
SITE = Site(weather.TIMEZONE, weather.LATITUDE, weather.LONGITUDE)
# A child's peak memory starts from that of the process that forked it, so a small one does the forking.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def report(what: str, figure: str, *, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else f"  [{'met' if met else 'MISSED'}: {target}]"
    print(f"{what}: {figure}{verdict}", flush=True)


def seconds_of(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def wait_until(check: Callable[[], object], *, seconds: float = 900) -> None:
    deadline = perf_counter() + seconds
    while not check():
        if perf_counter() > deadline:
            raise TimeoutError(f"gave up after {seconds} s")
        sleep(0.02)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


class Client:
    """HTTP/1.1 on one kept connection. A library's client would cost more than the calls that it times."""

    def __init__(self, port: int, token: str) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile("rb")
        self._headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\n"

    def call(self, method: str, path: str, body: bytes = b"", kind: str = "application/json") -> bytes:
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}Content-Type: {kind}\r\n"
        self._socket.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        status, length = self._answers.readline(), 0
        while (line := self._answers.readline()).strip():
            if line.lower().startswith(b"content-length:"):
                length = int(line[15:])
        answer = self._answers.read(length)
        if status[9:10] != b"2":
            raise RuntimeError(f"{method} {path}: {status.decode().strip()} {answer[:500].decode()}")
        return answer

    def send_json(self, method: str, path: str, body: object) -> Any:
        return json.loads(self.call(method, path, json.dumps(body).encode()))

    def close(self) -> None:
        self._answers.close()
        self._socket.close()


@dataclass(frozen=True)
class Bench:
    store: Store
    token: str

    @property
    def home(self) -> Path:
        return self.store.settings.home

    @property
    def url(self) -> str:
        return libpq_url(self.store.engine.url)

    @property
    def environment(self) -> dict[str, str]:
        others = {name: value for name, value in os.environ.items() if not name.startswith("TRAYCAST_")}
        return {**others, "TRAYCAST_HOME": str(self.home)}

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url, autocommit=True)

    def run(self, *arguments: object) -> Cost:
        command = [sys.executable, "-S", "-c", _MEASURE, COMMAND, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return Cost(*map(float, done.stdout.split()))

    @contextmanager
    def process(self, *command: object, extra: Mapping[str, str] = {}) -> Iterator[subprocess.Popen[bytes]]:
        environment = {**self.environment, **extra}
        with subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def serving(self, *options: str) -> Iterator[int]:
        """Gives the port of `traycast serve` with these options, once it answers."""
        port = free_port()
        with self.process(COMMAND, "serve", "--port", port, *options):
            self.wait_for(port, "/health")
            yield port

    @contextmanager
    def serving_plain(self) -> Iterator[int]:
        """Gives the port of the baseline service, on the same database and the same server."""
        port, url = free_port(), self.store.engine.url.render_as_string()
        command = [sys.executable, "-m", "uvicorn", "bench.plain:make_app", "--factory", "--port", port]
        with self.process(
            *command, "--log-level=warning", "--timeout-keep-alive=900", extra={"PLAIN_URL": url}
        ):
            self.wait_for(port, "/empty")
            yield port

    def wait_for(self, port: int, path: str) -> None:
        def answers() -> bool:
            try:
                with closing(self.client(port)) as client:
                    client.call("GET", path)
            except OSError:
                return False
            return True

        wait_until(answers, seconds=60)

    def client(self, port: int) -> Client:
        return Client(port, self.token)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    return port


@contextmanager
def new_site() -> Iterator[Bench]:
    """An empty site at the simulator's place, with an admin token. Durability is on, as it is for users."""
    with TemporaryDirectory(prefix="traycast-bench-", dir="/var/tmp") as home:
        Path(home).chmod(0o711)
        settings = Settings(home=Path(home), database_url=None, webhook_url=None)
        init_site(settings, SITE)
        with open_store(settings) as store:
            with store.engine.begin() as db:
                token = create_token(db, "bench", Role.ADMIN)
            yield Bench(store, token)
