"""Other `traycast` commands as child processes."""

import os
import subprocess
import sys
from collections.abc import Iterable

from app.jobs.lifetime import SUPERVISOR_PID
from app.settings import Settings

Child = subprocess.Popen[bytes]
_GRACE_SECONDS = 20


def start(settings: Settings, *arguments: str, pass_fds: Iterable[int] = ()) -> Child:
    """Start a command on the same database. It stops by itself if this process is killed."""
    ours = {**settings.as_environment(), SUPERVISOR_PID: str(os.getpid())}
    return subprocess.Popen(
        # -P: a folder named app or model where the user happens to stand must not be imported.
        [sys.executable, "-P", "-m", "app.cli.main", *arguments],
        stdin=subprocess.DEVNULL,
        env=os.environ | ours,
        pass_fds=tuple(pass_fds),
    )


def stop(children: Iterable[Child]) -> None:
    running = list(children)
    for child in running:
        child.terminate()
    for child in running:
        try:
            child.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
