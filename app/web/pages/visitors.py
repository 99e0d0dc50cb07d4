"""Who is looking at a page. Only the pages know the cookie; the API's routes never read it."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from app.errors import Unauthorized
from app.sessions.queries import find_session
from app.web.access import Served


@dataclass(frozen=True)
class Visitor:
    secret: str
    name: str
    notice: str | None

    @property
    def form_key(self) -> str:
        """Goes in each form. Another site can make the browser send the cookie, but cannot read this."""
        return hmac.new(self.secret.encode(), b"form", "sha256").hexdigest()


def cookie_name(request: Request) -> str:
    # Cookies ignore ports, so a demo beside a real site would otherwise sign its planner out.
    return f"traycast_{request.url.port or request.url.scheme}"


def signed_in(request: Request, store: Served) -> Visitor:
    if secret := request.cookies.get(cookie_name(request)):
        with store.glance() as db:
            if session := find_session(db, secret):
                visitor = request.state.visitor = Visitor(secret, session.name, session.notice)
                return visitor
    raise Unauthorized("sign in first")


SignedIn = Annotated[Visitor, Depends(signed_in)]
