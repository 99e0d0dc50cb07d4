"""The long-running commands."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from app.cli.terminal import opened_store

if TYPE_CHECKING:
    from app.jobs.lifetime import Life
    from app.store import Store

log = logging.getLogger(__name__)

Host = Annotated[str, Option(help="0.0.0.0 lets in other machines.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]


@contextmanager
def _running(part: str) -> Iterator[tuple["Store", "Life"]]:
    from app.jobs.lifetime import living
    from app.logs import start_logging

    start_logging()
    with opened_store() as store, living(store) as life:
        log.info("%s started", part)
        yield store, life
    log.info("%s stopped", part)


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Option(min=1, max=64, help="Processes that measure frames.")] = 1,
    api_only: Annotated[bool, Option("--api-only", help="No workers and no scheduler.")] = False,
    socket_fd: Annotated[int | None, Option(hidden=True)] = None,
) -> None:
    """Serve the API and the pages, with workers and the scheduler."""
    from app.jobs.supervisor import address_of, api_command, listen, supervising

    listener = listen(host, port) if socket_fd is None else socket.socket(fileno=socket_fd)
    with listener, _running("api" if api_only else "supervisor") as (store, life):
        if socket_fd is None:
            print(f"Traycast is at {address_of(listener)}", flush=True)
            if not (store.cluster or store.settings.disk_path or store.settings.disk_gb):
                log.warning("the database's disk is not watched; set TRAYCAST_DISK_GB or TRAYCAST_DISK_PATH")
        if api_only:
            from app.jobs.api import run_api

            run_api(store, life, listener)
        else:
            commands = [api_command(listener), *[("worker",)] * workers, ("scheduler",)]
            with supervising(store, life, listener, commands):
                life.stopping.wait()


def worker() -> None:
    """Measure frames. Run as many as are needed, on any hosts."""
    from app.jobs.worker import run_worker

    with _running("worker") as (store, life):
        run_worker(store, life)


def scheduler() -> None:
    """Run each night once, when it is due."""
    from app.jobs.scheduler import run_scheduler

    with _running("scheduler") as (store, life):
        run_scheduler(store, life)


def due_night() -> None:
    """The scheduler's child."""
    from app.night import run_night_if_due

    os.nice(10)  # robots and planners go first
    with _running("night") as (store, life):
        life.stop_at_once()
        run_night_if_due(store, now=datetime.now(UTC))
