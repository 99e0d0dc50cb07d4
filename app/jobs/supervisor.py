"""`serve`: the API, the workers and the scheduler as child processes, each started again if it stops."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

from app.errors import Conflict
from app.jobs import children
from app.jobs.lifetime import Life
from app.store import Store

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """The supervisor holds the socket, so callers wait rather than fail while the API restarts."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise Conflict(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def api_command(listener: socket.socket) -> tuple[str, ...]:
    return "serve", "--api-only", "--socket-fd", str(listener.fileno())


@contextmanager
def supervising(
    store: Store, life: Life, listener: socket.socket, commands: Sequence[tuple[str, ...]]
) -> Iterator[None]:
    running: dict[int, children.Child] = {}
    turn, ended = Lock(), False

    def start_missing() -> None:
        with turn:
            for place, command in enumerate(commands):
                child = running.get(place)
                if ended or life.stopping.is_set() or (child and child.poll() is None):
                    continue
                if child:
                    log.warning("%s stopped with status %s; starting it again", command[0], child.returncode)
                shared = [listener.fileno()] if command == api_command(listener) else []
                running[place] = children.start(store.settings, *command, pass_fds=shared)

    life.every(1, start_missing)
    try:
        yield
    finally:
        with turn:
            ended = True
            children.stop(running.values())
