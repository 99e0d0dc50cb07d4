"""Templates into responses."""

from datetime import datetime
from functools import cache
from hashlib import sha256
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy import Connection

from app.alerts.alert import counted
from app.sessions.queries import set_notice
from app.store import Store
from app.web.pages import wording
from app.web.pages.links import link
from app.web.pages.visitors import Visitor

STATIC = Path(__file__).with_name("static")


@cache
def _asset(name: str) -> str:
    """Its address changes with its content, so that no browser keeps an old one after an upgrade."""
    return link(f"static/{name}", v=sha256((STATIC / name).read_bytes()).hexdigest()[:8])


_templates = Environment(
    loader=PackageLoader("app.web.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"link": link, "asset": _asset}
for _filter in (
    *(wording.number, wording.kg, wording.percent, wording.chance, wording.size, counted),
    *(wording.day, wording.full_date, wording.sentence, wording.plain),
):
    _templates.filters[_filter.__name__] = _filter


def render(request: Request, template: str, *, status: int = 200, **values: object) -> Response:
    store: Store = request.app.state.store
    visitor: Visitor | None = getattr(request.state, "visitor", None)
    notice = visitor.notice if visitor and status == 200 else None
    if visitor and notice:
        with store.engine.begin() as db:
            set_notice(db, visitor.secret, None)

    def clock(moment: datetime | None) -> str:
        local = moment and moment.astimezone(store.site.timezone)
        return f"{wording.day(local)}, {local:%H:%M}" if local else wording.BLANK

    shared = {"visitor": visitor, "notice": notice, "today": store.site.today(), "clock": clock}
    html = _templates.get_template(template).render({"error": None, "typed": {}, **shared, **values})
    return HTMLResponse(html, status)


def done(db: Connection, visitor: Visitor, notice: str, address: str) -> Response:
    """The end of a form that worked: on to a page that is safe to reload, which says what was done."""
    set_notice(db, visitor.secret, notice)
    return RedirectResponse(address, 303)
