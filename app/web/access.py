"""Who is calling, and whether their role may."""

from time import monotonic
from typing import Annotated

from fastapi import Depends, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase
from starlette.concurrency import run_in_threadpool

from app.errors import Forbidden, Invalid, Unauthorized
from app.store import Store
from app.tokens import queries
from app.tokens.roles import Role


# Dependencies are coroutines only to spare each request a hop to a thread; none of them blocks.
async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


Served = Annotated[Store, Depends(_store)]


class Roles:
    """The role of each live token, remembered for a moment."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._trusted: dict[bytes, tuple[Role, float]] = {}

    async def of(self, sha256: bytes) -> Role | None:
        now = monotonic()
        if (known := self._trusted.get(sha256)) and now < known[1]:
            return known[0]
        role = await run_in_threadpool(self._look_up, sha256)
        if role:
            self._trusted[sha256] = role, now + queries.TRUST_SECONDS
        return role

    def _look_up(self, sha256: bytes) -> Role | None:
        with self._store.glance() as db:
            return queries.role_of(db, sha256)


class Allow(SecurityBase):
    """Lets in these roles and admin. It runs before the body is read."""

    def __init__(self, *roles: Role) -> None:
        self.model = HTTPBearer(description="From `traycast token create`")
        self.scheme_name = "token"
        self.roles = (*roles, Role.ADMIN)

    async def __call__(self, request: Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise Unauthorized("send `Authorization: Bearer TOKEN`; `traycast token create` makes a token")
        role = await request.app.state.roles.of(queries.digest(token.strip()))
        if role is None:
            raise Unauthorized("the token is unknown or revoked; `traycast token create` makes a new one")
        if role not in self.roles:
            raise Forbidden(
                f"a {role} token may not do this; use one with the role {' or '.join(self.roles)}"
            )
        if request.scope["query_string"] and request.method != "GET":
            _refuse_unknown_parameters(request)


def _refuse_unknown_parameters(request: Request) -> None:
    """A misspelt one would lose a position, or delete a whole order in place of one line."""
    route = request.scope["route"]
    known = [field.alias for field in route.dependant.query_params]
    known += [parameter["name"] for parameter in (route.openapi_extra or {}).get("parameters", ())]
    for name in request.query_params:
        if name not in known:
            raise Invalid(
                f"?{name[:60]}= is not known; this call takes {', '.join(known) or 'no parameters'}"
            )


ADMIN = [Depends(Allow())]
PLANNER = [Depends(Allow(Role.PLANNER))]
ROBOT = [Depends(Allow(Role.ROBOT))]
ROBOT_OR_PLANNER = [Depends(Allow(Role.ROBOT, Role.PLANNER))]
