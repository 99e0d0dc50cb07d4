"""Images are measured in a child process, so that one which crashes it is told from a killed worker."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import repeat
from threading import Thread
from typing import Any, TypeVar

from app.errors import Unavailable
from app.logs import start_logging
from ingest.errors import BadInput

log = logging.getLogger(__name__)

T = TypeVar("T")
_TRIES_ALONE = 3
_SECONDS_AN_IMAGE = 120


class Sandbox:
    def __init__(self) -> None:
        self._pool = _new_pool()

    def run(self, function: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T | str]:
        """Each call's result, or the reason why it has none."""
        results: list[T | str] = []
        crashes = 0
        while len(results) < len(calls):
            # After a crash, go one at a time until the call that caused it is known.
            turn = calls[len(results) :][: 1 if crashes else None]
            try:
                for result in self._pool.map(_guarded, repeat(function), turn):
                    results.append(result)
                    crashes = 0
            except BrokenProcessPool:
                self._pool.shutdown()
                self._pool = _new_pool()
                crashes += 1
                if crashes > _TRIES_ALONE:
                    self._require_working(function)
                    results.append("measuring this image crashed every time; take the frame again")
                    crashes = 0
        return results

    def _require_working(self, function: Callable[..., object]) -> None:
        """A process that dies with no image in hand is the machine's fault, and the images stay queued."""
        try:
            self._pool.submit(callable, function).result()
        except BrokenProcessPool:
            raise Unavailable("the measuring process dies as it starts; check the machine's memory") from None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_follow_parent)


def _follow_parent() -> None:
    """Leave stopping to the worker, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_logging()
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _guarded(function: Callable[..., T], arguments: tuple[Any, ...]) -> T | str:
    signal.alarm(_SECONDS_AN_IMAGE)  # a hang then ends as a crash does
    try:
        return function(*arguments)
    except BadInput as refusal:
        return str(refusal)
    except (ImportError, OSError):
        raise  # the machine's fault, not the image's, which stays queued
    except Exception as error:
        log.exception("measuring failed")
        return f"measuring this image failed ({error!r:.200}); take the frame again"
    finally:
        signal.alarm(0)
