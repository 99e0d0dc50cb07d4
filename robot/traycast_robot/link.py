"""Requests to Traycast, and what each answer means for the item that was sent.

Anything on the way may answer in Traycast's place: a Wi-Fi portal, a proxy, another service at a mistyped
address. So an item counts as stored, or as at fault, only on an answer that Traycast alone could give.
"""

import hashlib
import ipaddress
import re
import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from traycast_robot.errors import RobotError
from traycast_robot.items import Item, Reading, readings_item

_ITEM_FAULTS = frozenset({409, 413, 415, 422})
_PROBLEM_TYPE = "urn:traycast:problem:"
_TIMEOUT = httpx.Timeout(60, connect=10)
_MAX_DETAIL_LENGTH = 500


class TryLater(RobotError):
    """The item is not known to be stored, through no fault of its own."""

    def __init__(self, cause: str, *, retry_after_s: float = 0) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


class Rejected(RobotError):
    """Traycast will not take the item as it is."""


class Link:
    """One kept-alive connection. Redirects are never followed, so the token goes to `url` alone."""

    def __init__(
        self, url: str, token: str, *, allow_http: bool = False, ca_file: Path | None = None
    ) -> None:
        address = _checked_address(url, allow_http)
        self._token = token.strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise RobotError("the token is empty or not one word; use what `traycast token create` printed")
        self._client = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {self._token}"},
            timeout=_TIMEOUT,
            follow_redirects=False,
            verify=ssl.create_default_context(cafile=ca_file),
            trust_env=address.scheme == "https",  # a proxy could read the token of a plain request
        )

    def send_frame(self, frame: Item) -> None:
        """Returns only once Traycast has these very bytes."""
        labels = dict(frame.labels)
        path = f"/trays/{quote(labels.pop('tray_id'), safe='')}/frames"
        response, answer = self._post(path, frame.body, "image/png", labels)
        if response.status_code != 202 or answer.get("sha256") != hashlib.sha256(frame.body).hexdigest():
            raise self._failure(response, answer)

    def send_readings(self, rows: Sequence[Reading]) -> dict[int, str]:
        """Returns only once Traycast has accounted for every row: with the faults of those that it left."""
        response, answer = self._post("/readings", readings_item(rows).body, "application/json", {})
        faults = self._row_faults(answer, len(rows)) if _is_item_fault(response, answer) else {}
        counts = [answer.get("inserted"), answer.get("duplicates")]
        stored = sum(count for count in counts if isinstance(count, int))
        if not (response.status_code == 200 or faults) or None in counts or stored + len(faults) != len(rows):
            raise self._failure(response, answer)
        return faults

    def _post(
        self, path: str, body: bytes, media_type: str, query: Mapping[str, Any]
    ) -> tuple[httpx.Response, dict[str, Any]]:
        try:
            response = self._client.post(
                path, content=body, params=query, headers={"Content-Type": media_type}
            )
        except httpx.HTTPError as error:
            cause = self._one_line(str(error) or type(error).__name__)
            raise TryLater(f"cannot reach {self._client.base_url} ({cause})") from None
        try:
            answer = response.json()
        except ValueError:
            answer = None
        return response, answer if isinstance(answer, dict) else {}

    def _row_faults(self, answer: Mapping[str, Any], count: int) -> dict[int, str]:
        errors = answer.get("errors")
        return {
            error["row"]: self._one_line(error.get("detail"))
            for error in (errors if isinstance(errors, list) else [])
            if isinstance(error, dict) and error.get("row") in range(count)
        }

    def _failure(self, response: httpx.Response, answer: Mapping[str, Any]) -> RobotError:
        status, detail = response.status_code, self._one_line(answer.get("detail"))
        if _is_item_fault(response, answer):
            return Rejected(detail)
        if _is_ours(answer):
            cause = f"Traycast answered {status}: {detail}"
        else:
            cause = (
                f"the answer ({status}) is not Traycast's; check the address, and for a Wi-Fi portal or proxy"
            )
        wait = response.headers.get("Retry-After", "")
        return TryLater(cause, retry_after_s=float(wait) if wait.isdecimal() else 0)

    def _one_line(self, text: object) -> str:
        """Fit for a log, even if the other side has echoed the request."""
        printable = "".join(c if c.isprintable() else " " for c in str(text).replace(self._token, "[token]"))
        return printable[:_MAX_DETAIL_LENGTH]

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_ours(answer: Mapping[str, Any]) -> bool:
    return str(answer.get("type")).startswith(_PROBLEM_TYPE)


def _is_item_fault(response: httpx.Response, answer: Mapping[str, Any]) -> bool:
    return response.status_code in _ITEM_FAULTS and _is_ours(answer)


def _checked_address(url: str, allow_http: bool) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo or address.query:
        raise RobotError("the address must be like https://HOST:PORT, with no user, password or query")
    if address.scheme == "http" and not allow_http and not _is_loopback(address.host):
        raise RobotError(
            f"over http:// anyone on the way to {address.host} can read the token; "
            "use https://, or --allow-http on a network that you trust"
        )
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
