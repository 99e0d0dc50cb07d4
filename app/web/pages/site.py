"""The pages are an application of their own, so that their cookie, errors and headers stay out of the API."""

import json
from collections.abc import Awaitable
from typing import cast

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import Unauthorized
from app.web.pages import accuracy, alerts, floor, plan, records, sign_in, tray, upload, what_if
from app.web.pages.links import ROOT, link
from app.web.pages.rendering import STATIC, render
from app.web.pages.wording import plain

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # Not no-referrer, under which browsers send "Origin: null" with our own forms.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_TITLES = {404: "Not found", 500: "Something went wrong", 503: "Back in a moment"}


def add_pages(app: FastAPI) -> None:
    """Serve the pages from this application, whose error handlers must be in place."""
    pages = FastAPI(openapi_url=None)
    pages.state = app.state
    for subject in (plan, floor, tray, what_if, records, accuracy, alerts, upload, sign_in):
        pages.include_router(subject.router)
    pages.mount("/static", StaticFiles(directory=STATIC))
    pages.add_route("/", _to_the_plan)

    async def error_page(request: Request, error: Exception) -> Response:
        if isinstance(error, Unauthorized):
            back = f"{request.url.path}?{request.url.query}".removesuffix("?")
            return RedirectResponse(link("sign-in", next=back if request.method == "GET" else None), 303)
        # The API has already decided what each error means, and what may be said about it.
        answer = await cast(Awaitable[Response], app.exception_handlers[Exception](request, error))
        status, detail = answer.status_code, json.loads(bytes(answer.body))["detail"]
        if isinstance(error, HTTPException):
            detail = error.detail if status == 400 else "there is no page at this address"
        title = _TITLES.get(status, "That did not work")
        page = render(request, "error.html", status=status, title=title, detail=plain(detail))
        page.headers.update(
            {name: answer.headers[name] for name in ("retry-after", "allow") if name in answer.headers}
        )
        return page

    for kind in app.exception_handlers:
        pages.add_exception_handler(kind, error_page)
    app.add_route("/", _to_the_plan, include_in_schema=False)
    app.mount(ROOT, _with_headers(pages))


async def _to_the_plan(_request: Request) -> Response:
    return RedirectResponse(link("plan"), 303)


def _with_headers(pages: ASGIApp) -> ASGIApp:
    """Outside of the application and not its middleware, which would miss the page for a crash."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = "max-age=86400" if "etag" in headers else "no-store"
            await send(message)

        await pages(scope, receive, send_with_headers)

    return serve
