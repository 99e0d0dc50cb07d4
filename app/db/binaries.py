"""Where the system keeps PostgreSQL's programs."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

from app.errors import Unavailable

OLDEST_MAJOR = 15
_PACKAGED = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


@cache
def find_binaries(major: int | None, program: str = "postgres") -> Path:
    """The folder with `program` of that major version, or of the newest one installed."""
    folders = [Path(folder) for folder in os.get_exec_path()]
    folders += [folder for pattern in _PACKAGED for folder in Path("/").glob(pattern)]
    installed: dict[int, Path] = {}
    for folder in folders:
        if os.access(folder / program, os.X_OK):
            said = subprocess.run([folder / program, "--version"], capture_output=True, text=True).stdout
            if version := re.search(r"PostgreSQL\) (\d+)", said):
                installed.setdefault(int(version[1]), (folder / program).resolve().parent)
    wanted = major or max(OLDEST_MAJOR, *installed, 0)
    if wanted in installed:
        return installed[wanted]
    if major:
        raise Unavailable(
            f"this database needs PostgreSQL {major}; run `apt-get install postgresql-{major}` "
            f"(or `brew install postgresql@{major}`), or put its bin folder on PATH"
        )
    raise Unavailable(
        f"PostgreSQL {OLDEST_MAJOR} or newer is not installed; run `apt-get install postgresql` "
        "(or `brew install postgresql@17`), or set TRAYCAST_DATABASE_URL"
    )
