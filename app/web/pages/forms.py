"""Posted forms: refused if they come from another site, and held to a size before they are parsed."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import UploadFile
from starlette.types import Message

from app.errors import Forbidden, TooLarge
from app.fields import invalid
from app.web.bodies import MAX_BODY_BYTES, MAX_OBJECT_BYTES
from app.web.pages.visitors import SignedIn, Visitor

_MAX_FIELDS = 50
_FOREIGN = "this form did not come from Traycast's own page, or that page is out of date; reload it"

T = TypeVar("T")


@dataclass(frozen=True)
class Form:
    typed: dict[str, str]
    file_name: str = ""
    file: bytes = b""


def parse(shape: TypeAdapter[T], typed: Mapping[str, str], *names: str) -> T:
    """The named fields, checked as the API checks them. A field that was left empty is left out."""
    try:
        return shape.validate_strings({name: typed[name] for name in names if typed.get(name)})
    except ValidationError as error:
        raise invalid(error) from None


def _is_from_here(request: Request) -> bool:
    # SameSite lets another port of the same host through, and these headers do not.
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    # Over plain HTTP to another machine, browsers send only Origin.
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


async def _read(request: Request, limit: int, too_large: str) -> Form:
    if not _is_from_here(request):
        raise Forbidden(_FOREIGN)
    if int(request.headers.get("content-length", "0")) > limit:
        raise TooLarge(too_large)
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise TooLarge(too_large)
        return message

    limited = Request(request.scope, receive)
    async with limited.form(max_files=1, max_fields=_MAX_FIELDS, max_part_size=MAX_OBJECT_BYTES) as form:
        typed = {name: value.strip() for name, value in form.items() if isinstance(value, str)}
        if isinstance(file := form.get("file"), UploadFile):
            return Form(typed, file.filename or "", await file.read())
        return Form(typed)


def _keyed(form: Form, visitor: Visitor) -> Form:
    if not hmac.compare_digest(form.typed.pop("form_key", "").encode(), visitor.form_key.encode()):
        raise Forbidden(_FOREIGN)
    return form


async def _anonymous(request: Request) -> Form:
    return await _read(request, MAX_OBJECT_BYTES, "the form holds too much text; shorten what you typed")


async def _posted(request: Request, visitor: SignedIn) -> Form:
    return _keyed(await _anonymous(request), visitor)


async def _uploaded(request: Request, visitor: SignedIn) -> Form:
    too_large = f"the file is over {MAX_BODY_BYTES // 2**20} MB; split it, or use `traycast import`"
    return _keyed(await _read(request, MAX_BODY_BYTES + MAX_OBJECT_BYTES, too_large), visitor)


Anonymous = Annotated[Form, Depends(_anonymous)]
Posted = Annotated[Form, Depends(_posted)]
Uploaded = Annotated[Form, Depends(_uploaded)]
