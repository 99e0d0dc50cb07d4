from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from app.operations.metrics import render_metrics
from app.operations.state import system_state
from app.operations.storage import has_room
from app.web.access import ROBOT_OR_PLANNER, Served

router = APIRouter(tags=["operations"])

_QUEUE_SECONDS = 15 * 60

Check = Literal["disk", "queue", "forecasts"]


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    failing: list[Check]


@router.get("/health")
def health(store: Served) -> Health:
    """503 when the database does not answer. It needs no token, so it names checks and gives no figures."""
    with store.glance() as db:
        state = system_state(db, site=store.site, now=datetime.now(UTC))
    passed: dict[Check, bool] = {
        "disk": has_room(store),
        "queue": (state.oldest_queued_seconds or 0) < _QUEUE_SECONDS,
        "forecasts": not state.nights_missed and state.night_status != "failed",
    }
    failing = [check for check, good in passed.items() if not good]
    return Health(status="degraded" if failing else "ok", failing=failing)


@router.get("/metrics", dependencies=ROBOT_OR_PLANNER, response_class=PlainTextResponse)
def metrics(store: Served) -> Response:
    """For Prometheus, with a token of any role."""
    return Response(render_metrics(store), media_type=CONTENT_TYPE_PLAIN_0_0_4)
