"""Images are measured in a child process, so that one which crashes it is told from a killed worker.

It is a bare process and pipe. In Debian 12's Python, a ProcessPoolExecutor hangs for good if its child dies
while an image is on the way to it.
"""

import logging
import multiprocessing
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from app.errors import Unavailable
from app.logs import start_logging
from ingest.errors import BadInput

log = logging.getLogger(__name__)

T = TypeVar("T")
_TRIES = 4
_SECONDS_AN_IMAGE = 120


class _Crash(Exception):
    pass


class Sandbox:
    def __init__(self) -> None:
        self._child: tuple[BaseProcess, Connection] | None = None

    def run(self, function: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T | str]:
        """Each call's result, or the reason why it has none."""
        return [self._persist(function, arguments) for arguments in calls]

    def _persist(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> T | str:
        for _ in range(_TRIES):
            with suppress(_Crash):
                return self._call(function, arguments)
        # A process that dies with no image in hand is the machine's fault, and the images stay queued.
        try:
            self._call(callable, (function,))
        except _Crash:
            raise Unavailable("the measuring process dies as it starts; check the machine's memory") from None
        return "measuring this image crashed every time; take the frame again"

    def _call(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> T | str:
        _, pipe = self._child = self._child or _start()
        try:
            pipe.send((function, arguments))
            result: T | str | Exception = pipe.recv()
        except (EOFError, OSError):
            self.close()
            raise _Crash from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            pipe.close()
            process.kill()
            process.join()


def _start() -> tuple[BaseProcess, Connection]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_answer_calls, args=(theirs,), daemon=True)
    with theirs:
        process.start()
    return process, ours


def _answer_calls(pipe: Connection) -> None:
    """Leave stopping to the worker. The pipe closes when that ends, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_logging()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_guarded(*pipe.recv()))


def _guarded(function: Callable[..., T], arguments: tuple[Any, ...]) -> T | str | Exception:
    signal.alarm(_SECONDS_AN_IMAGE)  # a hang then ends as a crash does
    try:
        return function(*arguments)
    except BadInput as refusal:
        return str(refusal)
    except (ImportError, OSError) as error:
        return error  # the machine's fault, not the image's, which stays queued
    except Exception as error:
        log.exception("measuring failed")
        return f"measuring this image failed ({error!r:.200}); take the frame again"
    finally:
        signal.alarm(0)
