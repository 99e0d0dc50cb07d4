"""Programs that the tests take from conda-forge, where micromamba is installed."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest


def conda_programs(package):
    """The bin folder of that package. It is kept for the next run."""
    if not shutil.which("micromamba"):
        pytest.skip(f"micromamba is not installed, and conda-forge's {package} comes through it")
    folder = Path("/tmp") / f"traycast-test-programs-{os.geteuid()}"
    folder.mkdir(exist_ok=True)
    assert folder.lstat().st_uid == os.geteuid()
    prefix = folder / re.sub(r"\W+", "-", package)
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            command = ["micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", package]
            done = subprocess.run(command, capture_output=True, text=True, timeout=600)
            if done.returncode:
                pytest.skip(f"micromamba could not install {package}: {done.stderr[-300:]}")
            (prefix / "complete").touch()
    return prefix / "bin"
