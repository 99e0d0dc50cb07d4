"""What this API process has been sent since it started."""

import logging
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)

disable_created_metrics()  # type: ignore[no-untyped-call]
COUNTERS = CollectorRegistry()
_REQUESTS = Counter("traycast_requests", "Requests answered", ["route", "status"], registry=COUNTERS)
_SECONDS = Histogram(
    "traycast_request_seconds",
    "Time to answer",
    ["route"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10),
    registry=COUNTERS,
)
_READINGS = Counter("traycast_readings", "Readings received", ["outcome"], registry=COUNTERS)


def count_readings(*, inserted: int, duplicates: int, refused: int) -> None:
    for outcome, count in (("inserted", inserted), ("duplicate", duplicates), ("refused", refused)):
        _READINGS.labels(outcome).inc(count)


def counting_requests(app: ASGIApp) -> ASGIApp:
    """Requests go by the name of their route, so that no id or secret in a URL reaches a label or the log."""

    async def counted(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        started, status = perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, noting_status)
        finally:
            route = getattr(scope.get("route"), "name", None) or "unknown"
            _REQUESTS.labels(route, status).inc()
            _SECONDS.labels(route).observe(perf_counter() - started)
            if status >= 400:
                client = (scope.get("client") or [None])[0]
                fields = {"route": route, "status": status, "client": client}
                log.info("%s answered %s to %s", route, status, client, extra=fields)

    return counted
