"""Every error becomes an RFC 9457 problem document here."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.db.engine import DATABASE_DOWN, why_down
from app.errors import TraycastError
from app.fields import describe
from ingest.errors import BadInput

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
_ROW_ERROR = {"type": "object", "properties": {"row": {"type": "integer"}, "detail": {"type": "string"}}}
_SCHEMA = {
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {
        **{name: {"type": "string"} for name in ("type", "title", "detail")},
        **{name: {"type": "integer"} for name in ("status", "inserted", "duplicates")},
        "errors": {"type": "array", "items": _ROW_ERROR},
    },
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request is at fault", "content": {MEDIA_TYPE: {"schema": _SCHEMA}}},
    503: {"description": "Try again after Retry-After", "content": {MEDIA_TYPE: {"schema": _SCHEMA}}},
}
# Spelt out, because Python's own names for some of these differ between versions.
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **extra: object) -> Response:
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    kind = f"urn:traycast:problem:{title.lower().replace(' ', '-')}"
    document = {"type": kind, "title": title, "status": status, "detail": detail, **extra}
    return Response(to_json(document), status, headers or _HEADERS.get(status), MEDIA_TYPE)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case TraycastError():
            return problem(error.status, str(error), None, **error.extra)
        case BadInput():
            return problem(422, str(error))
        case RequestValidationError():
            errors = [{**each, "loc": each["loc"][1:]} for each in error.errors()[:5]]
            return problem(422, "; ".join(describe(cast(Any, each)) for each in errors))
        case HTTPException():
            detail = (
                f"{error.detail}: {request.method} {request.url.path[:200]}; /openapi.json lists the calls"
            )
            return problem(error.status_code, detail, error.headers)
        case ClientDisconnect():
            return problem(400, "the body was cut short; send it again")
    if isinstance(error, DATABASE_DOWN):
        log.warning("the database is not available: %s", why_down(error))
        return problem(503, "the database is not available; send this again in a few seconds")
    return problem(500, "Traycast failed on this request; the server's log has the cause")


def answer_errors(app: FastAPI) -> None:
    expected = (TraycastError, BadInput, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*expected, *DATABASE_DOWN, Exception):
        app.add_exception_handler(kind, _answer)
