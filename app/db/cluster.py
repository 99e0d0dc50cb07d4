"""The embedded database: a private cluster in the home folder, run from the system's own binaries."""

import fcntl
import hashlib
import os
import pwd
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import rmtree

import psutil
from sqlalchemy import URL

from app.db.binaries import find_binaries
from app.errors import Unavailable

ROLE = "traycast"
_MAX_SOCKET_FOLDER_BYTES = 85  # a socket's whole path may have 103 bytes on macOS and 107 on Linux
_CONFIGURATION = """
listen_addresses = ''
shared_buffers = 256MB
work_mem = 32MB
max_wal_size = 2GB
max_locks_per_transaction = 1024  # a restore makes every partition in one
random_page_cost = 1.1
logging_collector = on
log_filename = 'postgres-%a.log'
log_truncate_on_rotation = on
log_min_error_statement = panic
"""


class Cluster:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.data = home / "postgres" / "data"
        self._owner = _unprivileged_account() if os.geteuid() == 0 else None
        self._sockets = self.data.parent
        if len(bytes(self._sockets)) > _MAX_SOCKET_FOLDER_BYTES or "," in str(self._sockets):
            self._sockets = Path("/tmp") / f"traycast-{hashlib.sha256(bytes(home)).hexdigest()[:16]}"

    @property
    def url(self) -> URL:
        query = {"host": str(self._sockets), "port": "5432"}
        return URL.create("postgresql+psycopg", username=ROLE, database="postgres", query=query)

    def exists(self) -> bool:
        return (self.data / "PG_VERSION").exists()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the cluster up for this process. The last process out stops it."""
        self._make_home()
        with (self.home / "users.lock").open("a") as users:
            try:
                with self._gate():
                    fcntl.flock(users, fcntl.LOCK_SH)
                    self._start()
                yield
            finally:
                with self._gate(), suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_UN)
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if self.postmaster():
                        self._run("pg_ctl", "stop", "--mode=fast", "--timeout=600")
                    fcntl.flock(users, fcntl.LOCK_UN)

    def revive(self) -> None:
        if not self.postmaster():
            with self._gate():
                self._start()

    def postmaster(self) -> psutil.Process | None:
        # After a power cut, the recorded id may belong to any other process.
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int((self.data / "postmaster.pid").read_text().partition("\n")[0]))
            if process.status() != psutil.STATUS_ZOMBIE and str(self.data) in process.cmdline():
                return process
        return None

    @contextmanager
    def _gate(self) -> Iterator[None]:
        with (self.home / "start.lock").open("a") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            yield

    def _make_home(self) -> None:
        for folder in (*reversed(self.home.parents), self.home):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                folder.chmod(0o711 if self._owner else 0o700)
            elif self._owner and not _can_enter(self._owner, folder):
                raise Unavailable(
                    f'Postgres cannot run as root, and user "{self._owner.pw_name}" cannot enter '
                    f"{folder}; run `chmod o+x {folder}`, or set TRAYCAST_HOME to a folder elsewhere"
                )

    def _make_private(self, folder: Path) -> None:
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            if self._owner:
                os.chown(folder, self._owner.pw_uid, self._owner.pw_gid)
        found = folder.lstat()
        # Whoever can reach the socket is trusted, so the folder is the lock on the door.
        if found.st_uid != (self._owner.pw_uid if self._owner else os.geteuid()) or found.st_mode & 0o077:
            name = self._owner.pw_name if self._owner else "you"
            raise Unavailable(f"{folder} must belong to {name} with mode 700; run Traycast as its owner")

    def _start(self) -> None:
        if self.postmaster():
            return
        self._make_private(self.data.parent)
        self._make_private(self._sockets)
        if not self.exists():
            self._create()
        self._binaries()  # if they are gone, say so before anything is touched
        # Postgres takes an unreaped or reused process id for a live server. Its shared memory still
        # keeps a second one out while any old backend runs.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        (self._sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
        (self.data.parent / "start.log").unlink(missing_ok=True)
        # pg_ctl hands its arguments to a shell, so the paths go by way of the environment.
        options = '-D "$PGDATA" -p 5432 -k "$TRAYCAST_SOCKETS"'
        self._run("pg_ctl", "start", "--timeout=600", "--log=start.log", "-o", options)

    def _create(self) -> None:
        # Built aside, so that an interrupted initdb leaves no half cluster.
        draft = self.data.with_name("draft")
        rmtree(draft, ignore_errors=True)
        self._run(
            "initdb",
            f"--pgdata={draft}",
            f"--username={ROLE}",
            "--encoding=UTF8",
            "--locale=C",
            "--data-checksums",
            "--auth-local=trust",
            "--auth-host=reject",
        )
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(_CONFIGURATION)
        draft.rename(self.data)

    def _binaries(self) -> Path:
        return find_binaries(int((self.data / "PG_VERSION").read_text()) if self.exists() else None)

    def _run(self, program: str, *arguments: str) -> None:
        done = subprocess.run(
            [self._binaries() / program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=self.data.parent,
            env={
                "PATH": os.defpath,
                "LC_ALL": "C",
                "PGDATA": str(self.data),
                "TRAYCAST_SOCKETS": str(self._sockets),
            },
            user=self._owner.pw_uid if self._owner else None,
            group=self._owner.pw_gid if self._owner else None,
            extra_groups=[] if self._owner else None,
            start_new_session=True,  # Ctrl-C is for Traycast, which stops the cluster when it is done with it
        )
        if done.returncode:
            said = " ".join(done.stderr.split())
            raise Unavailable(f"the embedded database failed ({said}); see the logs under {self.data.parent}")


def _unprivileged_account() -> pwd.struct_passwd:
    for name in ("postgres", "traycast"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise Unavailable("Postgres cannot run as root; run `useradd --system traycast` to give it a user")


def _can_enter(account: pwd.struct_passwd, folder: Path) -> bool:
    found = folder.stat()
    bit = 0o100 if found.st_uid == account.pw_uid else 0o010 if found.st_gid == account.pw_gid else 0o001
    return bool(found.st_mode & bit)
