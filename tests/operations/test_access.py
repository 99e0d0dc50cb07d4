import hashlib
import re
from contextlib import closing

from fastapi.routing import iter_route_contexts
from sqlalchemy import text

from app.db.engine import libpq_url
from app.db.migrate import all_tables
from tests.processes import Traycast

NOBODY, ROBOT, PLANNER, ADMIN = "no token", "robot", "planner", "admin"
# Who may make each call besides an admin. A new route fails the walk until it stands here.
MAY = {
    (NOBODY, ROBOT, PLANNER): ["GET /health", "GET /openapi.json"],
    (ROBOT, PLANNER): ["GET /metrics", "GET /frames/{}", "POST /placements", "POST /harvests"],
    (ROBOT,): ["POST /readings", "POST /trays/{}/frames"],
    (PLANNER,): [
        "POST /plantings",
        "GET /trays/{}/plantings",
        "PATCH /trays/{}/plantings/{}",
        "DELETE /trays/{}/plantings/{}",
        "PATCH /trays/{}/harvests/{}",
        "DELETE /trays/{}/harvests/{}",
        "GET /trays/{}/placements",
        "PATCH /trays/{}/placements/{}",
        "DELETE /trays/{}/placements/{}",
        "GET /varieties",
        "PUT /varieties/{}",
        "GET /orders",
        "POST /orders",
        "PATCH /orders/{}",
        "DELETE /orders/{}",
        "GET /sensors",
        "DELETE /sensors/{}/readings",
        "GET /frames",
        "GET /frames/{}/image",
        "PATCH /frames/{}",
        "DELETE /frames/{}",
        "GET /cameras",
        "GET /cameras/{}",
        "GET /cameras/{}/calibrations",
        "GET /calibrations/{}",
        "GET /trays/{}/forecast",
        "GET /trays/{}/days",
        "DELETE /trays/{}/days",
        "GET /trays/{}/forecasts",
        "GET /trays/{}/what-if",
        "GET /batches/{}/{}/what-if",
        "PATCH /batches/{}/{}",
        "GET /trays",
        "GET /plan",
        "GET /plan/trays",
        "GET /accuracy",
        "GET /alerts",
    ],
    (): ["PUT /cameras/{}", "POST /cameras/{}/calibrations", "DELETE /calibrations/{}"],
}


def calls_of(app):
    """Every route, whether or not the description lists it. The pages sign in by cookie, and are apart."""
    routes = iter_route_contexts(app.routes)
    return {
        f"{method} {re.sub('{.*?}', '{}', route.path)}"
        for route in routes
        for method in (route.methods or {"MOUNT"}) - {"HEAD"}
    }


def test_every_route_lets_in_its_stated_roles_and_nobody_else(api, traycast):
    stated = {call: {*callers, ADMIN} for callers, calls in MAY.items() for call in calls}
    assert calls_of(api.app) == {*stated, "GET /", "MOUNT /desk"}

    traycast.environment["TRAYCAST_DATABASE_URL"] = libpq_url(api.store.engine.url)
    traycast.serve("--api-only")
    client = traycast.client(None)
    headers = {NOBODY: {}, ADMIN: {"Authorization": api.headers["Authorization"]}}
    headers |= {role: api.signed_in_as(role) for role in (ROBOT, PLANNER)}
    for call, allowed in stated.items():
        method, path = call.replace("{}", "1").split()
        for caller, signed in headers.items():
            status = client.request(method, path, headers=signed).status_code
            if caller in allowed:
                assert status in (200, 404, 415, 422), (call, caller)
            else:
                assert status == (401 if caller == NOBODY else 403), (call, caller)
        if NOBODY not in allowed:
            made_up = {"Authorization": f"Bearer tc_{'a' * 43}"}
            assert client.request(method, path, headers=made_up).status_code == 401, call


def test_a_token_is_stored_hashed_listed_by_name_and_dead_once_revoked(api, tmp_path):
    with closing(Traycast(tmp_path)) as traycast:
        traycast.environment |= api.store.settings.as_environment()
        [token] = traycast.run("token", "create", "North robot", "--role", "robot").stdout.splitlines()
        signed = {"Authorization": f"Bearer {token}"}
        assert api.get("/metrics", headers=signed).status_code == 200
        assert api.sql("SELECT sha256 FROM tokens WHERE role = 'robot'") == [
            (hashlib.sha256(token.encode()).digest(),)
        ]
        with api.store.engine.connect() as db:
            for table in all_tables():
                assert token[3:] not in str(db.execute(text(f"SELECT * FROM {table.name}")).all())

        traycast.run("token", "revoke", "north ROBOT")
        assert "revoked" in api.refused(401, "GET", "/metrics", headers=signed)
        listed = traycast.run("token", "list").stdout
    assert re.search(r"North robot +robot +\d{4}-\d\d-\d\d +\d{4}-\d\d-\d\d", listed)
    assert token[3:] not in listed
