"""Frames and readings on the robot's disk, until Traycast has them.

An item is one file: a line of JSON (format, kind, labels), the body, and a SHA-256 of both. It is written
in `writing/`, synced, and renamed into `waiting/`, so after a power cut it is there whole or not at all.
Any number of processes may add to a spool and upload from it.
"""

import errno
import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from traycast_robot.combine import Depth
from traycast_robot.errors import RobotError
from traycast_robot.items import Item, Reading, checked_place, checked_readings, frame_item, readings_item

FORMAT = 1

_READINGS_AN_ITEM = 2_000
_DIGEST_BYTES = 32
_ABANDONED_AFTER_S = 3_600
_SUFFIXES = (".frame", ".readings")


class Damaged(RobotError):
    """A spooled file is no longer what was written."""


def default_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return Path(os.environ.get("TRAYCAST_SPOOL") or state / "traycast-robot")


class Spool:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or default_folder())
        self._writing = self.folder / "writing"
        self._waiting = self.folder / "waiting"
        self._set_aside = self.folder / "set-aside"
        for part in (self._writing, self._waiting, self._set_aside):
            _make_folder(part)
        for leftover in self._writing.iterdir():
            with suppress(FileNotFoundError):
                if leftover.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                    leftover.unlink()

    def add_frame(
        self,
        depth: Depth,
        *,
        tray_id: str,
        camera_id: str,
        taken_at: datetime | str,
        x_m: float | None = None,
        y_m: float | None = None,
        zone: str | None = None,
    ) -> None:
        """On return the frame is on disk."""
        place = checked_place(x_m, y_m, zone)
        self._add(frame_item(depth, tray_id=tray_id, camera_id=camera_id, taken_at=taken_at, place=place))

    def add_readings(self, readings: Iterable[Reading]) -> int:
        """On return they are on disk. Gives the count of those that had a quantity."""
        rows = checked_readings(readings)
        for start in range(0, len(rows), _READINGS_AN_ITEM):
            self._add(readings_item(rows[start : start + _READINGS_AN_ITEM]))
        return len(rows)

    def waiting(self) -> list[str]:
        """The names of the items to send, oldest first."""
        return _names(self._waiting)

    def read(self, name: str) -> Item | None:
        """None where another uploader has dealt with it."""
        try:
            data = (self._waiting / name).read_bytes()
        except FileNotFoundError:
            return None
        content, digest = data[:-_DIGEST_BYTES], data[-_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            raise Damaged("the file was damaged on the robot's disk")
        line, _, body = content.partition(b"\n")
        head = json.loads(line)
        if head["format"] > FORMAT:
            raise RobotError(f"{name} in {self.folder} is from a newer traycast-robot; upgrade this one")
        return Item(head["kind"], head["labels"], body)

    def remove(self, name: str) -> None:
        """Not synced: an item that a power cut brings back is sent again, which is harmless."""
        (self._waiting / name).unlink(missing_ok=True)

    def set_aside(self, name: str, reason: str, *, only: Item | None = None) -> None:
        """Stop sending the item, but keep it or, where Traycast has the rest, only that part of it."""
        with suppress(RobotError):  # on a full disk the reason is lost, and the item is not
            self._write(self._set_aside / f"{name}.reason", reason.encode())
        if only is not None:
            with suppress(RobotError):
                self._write(self._waiting / name, _encoded(only))
        _move(self._waiting / name, self._set_aside / name)

    def reasons(self) -> dict[str, str]:
        """Each item that is set aside, with why."""
        paths = {name: self._set_aside / f"{name}.reason" for name in _names(self._set_aside)}
        return {name: path.read_text("utf-8") if path.exists() else "" for name, path in paths.items()}

    def resend(self) -> int:
        """Put every item that is set aside back in the queue."""
        names = _names(self._set_aside)
        for name in names:
            (self._set_aside / f"{name}.reason").unlink(missing_ok=True)
            _move(self._set_aside / name, self._waiting / name)
        return len(names)

    def _add(self, item: Item) -> None:
        self._write(
            self._waiting / f"{time.time_ns():020}-{secrets.token_hex(4)}.{item.kind}", _encoded(item)
        )

    def _write(self, path: Path, data: bytes) -> None:
        draft = self._writing / secrets.token_hex(8)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            _sync_folder(path.parent)
        except OSError as error:
            draft.unlink(missing_ok=True)
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            fix = "upload what is waiting, or free space" if full else "check the disk and the folder's owner"
            raise RobotError(
                f"cannot write to the spool in {self.folder} ({error.strerror}); {fix}"
            ) from error


def _encoded(item: Item) -> bytes:
    head = json.dumps({"format": FORMAT, "kind": item.kind, "labels": item.labels})
    content = head.encode() + b"\n" + item.body
    return content + hashlib.sha256(content).digest()


def _names(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if entry.name.endswith(_SUFFIXES))


def _move(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        source.replace(target)
        _sync_folder(target.parent)


def _make_folder(folder: Path) -> None:
    """A new folder outlives a power cut only once its parent is synced."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
