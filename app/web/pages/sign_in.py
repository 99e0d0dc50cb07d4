"""A planner's or admin's token is swapped for a cookie."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from app.errors import Forbidden
from app.sessions.queries import LIFETIME, end_session, start_session
from app.store import Store
from app.tokens.queries import digest, role_of
from app.tokens.roles import Role
from app.web.access import Served
from app.web.pages.forms import Anonymous, Posted
from app.web.pages.links import ROOT, link
from app.web.pages.rendering import render
from app.web.pages.visitors import SignedIn, cookie_name

router = APIRouter()

_OUR_PAGE = re.compile(rf"{ROOT}/[a-z.-]+(\?[!-~]*)?")
_LINK_REFUSED = "That link does not hold a live planner's or admin's token. Ask for a new one."


@router.get("/sign-in")
def show(request: Request, store: Served, token: str = "", next: str = "", refused: bool = False) -> Response:
    if not token:
        return render(request, "sign_in.html", next=next, error=_LINK_REFUSED if refused else None)
    try:
        return _sign_in(request, store, token, next)
    except Forbidden:
        # A robot's token is a secret too, so it also leaves the address bar.
        return RedirectResponse(link("sign-in", refused="yes"), 303)


@router.post("/sign-in")
def submit(request: Request, store: Served, form: Anonymous) -> Response:
    following = form.typed.get("next", "")
    try:
        return _sign_in(request, store, form.typed.get("token", ""), following)
    except Forbidden as error:
        return render(request, "sign_in.html", status=error.status, next=following, error=str(error))


@router.post("/sign-out")
def sign_out(request: Request, store: Served, visitor: SignedIn, _form: Posted) -> Response:
    with store.engine.begin() as db:
        end_session(db, visitor.secret)
    response = RedirectResponse(link("sign-in"), 303)
    response.delete_cookie(cookie_name(request), path=ROOT)
    return response


def _sign_in(request: Request, store: Store, token: str, following: str) -> Response:
    with store.engine.begin() as db:
        role = role_of(db, digest(token))
        if role is None:
            raise Forbidden("That token is unknown or revoked. Check that all of it was copied.")
        if role is Role.ROBOT:
            raise Forbidden("That is a robot's token. The pages need a planner's or an admin's.")
        secret = start_session(db, token)
    response = RedirectResponse(following if _OUR_PAGE.fullmatch(following) else link("plan"), 303)
    response.set_cookie(
        cookie_name(request),
        secret,
        max_age=int(LIFETIME.total_seconds()),
        path=ROOT,
        # Behind a proxy that does not pass the scheme on, the browser's Origin still tells it.
        secure=request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://"),
        httponly=True,
        samesite="lax",
    )
    return response
