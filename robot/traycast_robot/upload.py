"""Emptying the spool into Traycast."""

import json
import logging
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby

from traycast_robot.errors import RobotError
from traycast_robot.items import Item, Reading, readings_item
from traycast_robot.link import Link, Rejected, TryLater
from traycast_robot.spool import Damaged, Spool

_BATCH_BYTES = 900_000  # under the 1 MB a request that proxies commonly allow
_FIRST_DELAY_S = 0.25
_LONGEST_DELAY_S = 60
_LONGEST_RETRY_AFTER_S = 900
_WATCH_INTERVAL_S = 1

_log = logging.getLogger("traycast_robot")


@dataclass
class Uploaded:
    frames: int = 0
    readings: int = 0
    set_aside: int = 0


def upload(
    spool: Spool,
    link: Link,
    *,
    watch: bool = False,
    give_up_after_s: float | None = None,
    stop: threading.Event | None = None,
) -> Uploaded:
    """Send until the spool is empty or, with `watch`, until `stop` is set.

    Raises RobotError once nothing has got through for `give_up_after_s`. By default it keeps trying.
    """
    stop = stop or threading.Event()
    uploaded = Uploaded()
    failed_at: dict[str, float] = {}
    delay_s, last_success = _FIRST_DELAY_S, time.monotonic()
    while not stop.is_set():
        # What has failed goes last, so an item that upsets the server holds up no other.
        failed_at = {name: failed_at.get(name, 0) for name in spool.waiting()}
        if not failed_at:
            if not watch or stop.wait(_WATCH_INTERVAL_S):
                break
            last_success = time.monotonic()
        turns = groupby(sorted(failed_at, key=failed_at.__getitem__), key=failed_at.__getitem__)
        for request in chain.from_iterable(_requests(spool, list(names), uploaded) for _, names in turns):
            try:
                _send(request, spool, link, uploaded)
            except TryLater as failure:
                now = time.monotonic()
                failed_at |= dict.fromkeys(request, now)
                wait_s = max(
                    delay_s * random.uniform(0.5, 1), min(failure.retry_after_s, _LONGEST_RETRY_AFTER_S)
                )
                if give_up_after_s is not None and now + wait_s - last_success > give_up_after_s:
                    raise RobotError(f"{failure}; what is unsent stays in the spool") from None
                _log.warning("%s; trying again in %.1f s", failure, wait_s)
                stop.wait(wait_s)
                delay_s = min(2 * delay_s, _LONGEST_DELAY_S)
                break
            delay_s, last_success = _FIRST_DELAY_S, time.monotonic()
            if stop.is_set():
                break
    return uploaded


def _requests(spool: Spool, names: list[str], uploaded: Uploaded) -> Iterator[dict[str, Item]]:
    """The items of each request, by name: one frame, or as many readings as fit."""
    batch: dict[str, Item] = {}
    size = 0
    for name in names:
        try:
            item = spool.read(name)
        except Damaged as damage:
            _set_aside(spool, name, str(damage), uploaded)
            continue
        if item is None:
            continue
        if item.kind == "frame":
            yield {name: item}
            continue
        if batch and size + len(item.body) > _BATCH_BYTES:
            yield batch
            batch, size = {}, 0
        batch[name] = item
        size += len(item.body)
    if batch:
        yield batch


def _send(request: dict[str, Item], spool: Spool, link: Link, uploaded: Uploaded) -> None:
    names = list(request)
    try:
        if request[names[0]].kind == "frame":
            link.send_frame(request[names[0]])
            spool.remove(names[0])
            uploaded.frames += 1
        else:
            _send_readings(request, spool, link, uploaded)
    except Rejected as rejection:
        if len(names) == 1:
            _set_aside(spool, names[0], _named(request[names[0]], str(rejection)), uploaded)
            return
        # The answer does not say whose fault it is, so find out by halves.
        for half in (names[: len(names) // 2], names[len(names) // 2 :]):
            _send({name: request[name] for name in half}, spool, link, uploaded)


def _send_readings(request: dict[str, Item], spool: Spool, link: Link, uploaded: Uploaded) -> None:
    rows_of: dict[str, list[Reading]] = {name: json.loads(item.body) for name, item in request.items()}
    rows = [row for own in rows_of.values() for row in own]
    faults = link.send_readings(rows)
    uploaded.readings += len(rows) - len(faults)
    start = 0
    for name, own in rows_of.items():
        if bad := [n for n in range(start, start + len(own)) if n in faults]:
            _set_aside(spool, name, faults[bad[0]], uploaded, only=readings_item(rows[n] for n in bad))
        else:
            spool.remove(name)
        start += len(own)


def _named(item: Item, reason: str) -> str:
    return "tray {tray_id} at {taken_at}: ".format(**item.labels) + reason if item.kind == "frame" else reason


def _set_aside(spool: Spool, name: str, reason: str, uploaded: Uploaded, *, only: Item | None = None) -> None:
    spool.set_aside(name, reason, only=only)
    uploaded.set_aside += 1
    _log.error("set aside %s: %s", name, reason)
