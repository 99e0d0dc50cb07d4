"""Traycast as users run it: the installed command, in processes of its own."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

COMMAND = Path(sys.executable).with_name("traycast")


@contextmanager
def reachable_folder():
    """pytest's own folders are closed to the user that Postgres runs as under root."""
    with TemporaryDirectory(prefix="traycast-test-", dir="/tmp") as folder:
        Path(folder).chmod(0o711)
        yield Path(folder)


def eventually(check, *, seconds=120):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return value


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Traycast:
    def __init__(self, home):
        self.home = home
        self.environment = {**os.environ, "TRAYCAST_HOME": str(home)}
        self.address = None
        self._started = []
        self._clients = []

    def run(self, *arguments, check=True):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)], env=self.environment, capture_output=True, text=True, timeout=400
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def init(self, timezone="Europe/Amsterdam", latitude=52.03, longitude=4.53):
        self.run("init", "--timezone", timezone, "--latitude", latitude, "--longitude", longitude)

    def token(self, role="admin"):
        return self.run("token", "create", f"{role}-{time.monotonic_ns()}", "--role", role).stdout.strip()

    def start(self, *arguments):
        """Its output goes to the file `process.log`."""
        log = self.home / f"process-{len(self._started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [COMMAND, *map(str, arguments)],
                env=self.environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        process.log = log
        self._started.append(process)
        return process

    def printed(self, process, pattern):
        """Wait until the process prints a match."""

        def find():
            said = process.log.read_text()
            assert process.poll() is None, said
            return re.search(pattern, said)

        return eventually(find, seconds=400)

    def serve(self, *arguments, port=0):
        process = self.start("serve", "--port", port, *arguments)
        self.address = self.printed(process, r"http://\S+")[0]
        eventually(lambda: self.client(None).get("/health").status_code == 200)
        return process

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._clients.append(
            httpx.Client(base_url=self.address, headers=headers, timeout=120, trust_env=False)
        )
        return self._clients[-1]

    def close(self):
        for client in self._clients:
            client.close()
        for process in self._started:
            process.terminate()
        for process in self._started:
            process.wait(120)
