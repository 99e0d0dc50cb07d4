"""Signing in to the pages, and keeping other sites out of them."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.testclient import TestClient

from app.tokens.queries import revoke_token
from app.web.pages import accuracy, alerts, floor, plan, records, tray, upload, what_if
from tests.app.pages import TODAY, Desk, Page, in_days, token_of

HARVEST = {"action": "harvest", "tray_id": "T1", "harvested_on": TODAY, "harvest_mass_g": 1500}


@pytest.fixture
def desk(api):
    return Desk(api).sign_in(token_of(api, "planner"))


def is_signed_out(desk):
    return desk.get("/desk/plan").url.path == "/desk/sign-in"


def test_every_page_and_form_leads_a_stranger_to_the_sign_in(api):
    stranger = Desk(api)
    subjects = (accuracy, alerts, floor, plan, records, tray, upload, what_if)
    routes = [
        (method, route.path) for each in subjects for route in each.router.routes for method in route.methods
    ]
    assert len(routes) >= 20
    for method, path in [("GET", "/"), *routes]:
        assert stranger.request(method, f"/desk{path}").url.path == "/desk/sign-in", path
    assert stranger.get("/").url.path == "/desk/sign-in"


def test_the_link_swaps_its_token_for_a_guarded_cookie(api):
    token = token_of(api, "planner")
    answer = Desk(api).get("/desk/sign-in", params={"token": token}, follow_redirects=False)
    assert (answer.status_code, answer.headers["location"]) == (303, "/desk/plan")
    cookie, *flags = answer.headers["set-cookie"].split("; ")
    assert token not in cookie
    assert {"HttpOnly", "SameSite=lax", "Path=/desk"} <= set(flags)
    assert "Secure" not in flags
    over_https = Desk(api, "https://testserver").post(
        "/desk/sign-in", data={"token": token}, follow_redirects=False
    )
    assert "Secure" in over_https.headers["set-cookie"].split("; ")


def test_a_robots_token_and_an_unknown_one_are_refused(api):
    desk, robots = Desk(api), token_of(api, "robot")
    assert "robot's token" in Page(desk.post("/desk/sign-in", data={"token": robots})).text
    assert "unknown or revoked" in Page(desk.post("/desk/sign-in", data={"token": "tc_typo"})).text
    assert robots not in str(desk.get("/desk/sign-in", params={"token": robots}).url)
    assert is_signed_out(desk)


def test_revoking_a_token_ends_its_sessions(api, desk):
    assert not is_signed_out(desk)
    with api.store.engine.begin() as db:
        revoke_token(db, "planner")
    assert is_signed_out(desk)


def test_a_session_expires(api, desk):
    api.sql("UPDATE sessions SET expires_at = now() - interval '1 second'")
    assert is_signed_out(desk)


def test_a_copy_of_the_cookie_is_worthless_after_signing_out(desk):
    copy = dict(desk.cookies)
    desk.submit("sign-out")
    desk.cookies.update(copy)
    assert is_signed_out(desk)


def test_the_api_does_not_take_the_cookie(desk):
    [(name, secret)] = desk.cookies.items()
    assert desk.get("/plan", headers={"Cookie": f"{name}={secret}"}).status_code == 401
    assert desk.get("/plan", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_signing_in_returns_to_the_page_that_was_asked_for_and_never_leaves_the_site(api):
    desk, token = Desk(api), token_of(api, "planner")

    def landing(following):
        answer = desk.post("/desk/sign-in", data={"token": token, "next": following}, follow_redirects=False)
        return answer.headers["location"]

    [asked] = parse_qs(urlsplit(str(desk.get("/desk/tray?id=A%2F1").url)).query)["next"]
    assert landing(asked) == "/desk/tray?id=A%2F1"
    for elsewhere in (
        "https://other.invalid/",
        "//other.invalid",
        "/\\other.invalid",
        "/desk/..//other.invalid",
    ):
        assert landing(elsewhere) == "/desk/plan"


def test_a_form_from_another_site_or_port_changes_nothing(api, desk):
    api.plant("T1", in_days(-20))
    for headers in (
        {"Origin": "http://other.invalid"},
        {"Origin": "http://testserver:8081"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert desk.submit("record", headers=headers, **HARVEST).status == 403
        assert desk.post("/desk/sign-in", data={"token": "x"}, headers=headers).text.count("own page") == 1
    assert desk.submit("record", **HARVEST, form_key="guessed").status == 403
    assert api.ok("GET", "/trays/T1/plantings")[0]["harvested_on"] is None
    assert desk.submit("record", headers={"Origin": "http://testserver"}, **HARVEST).status == 200
    assert api.ok("GET", "/trays/T1/plantings")[0]["harvest_mass_g"] == 1500


def test_an_oversized_form_is_refused_whether_or_not_it_declares_its_size(desk):
    declared = desk.submit("upload", kind="orders", file=b"x" * 33 * 2**20)
    assert (declared.status, "over 32 MB" in declared.text) == (413, True)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (
        Page(desk.post("/desk/sign-in", content=iter([b"token=", b"x" * 2**17]), headers=form)).status == 413
    )


def test_errors_are_pages_with_the_same_policy(desk):
    for address, status, words in (
        ("nowhere", 404, "There is no page at this address."),
        ("tray?id=T9", 404, 'Tray "T9" has no planting; check its id, or upload its planting.'),
        ("tray?id=%00", 422, "control characters"),
        ("plan?from=soon", 422, "valid date"),
        ("height-map.png?frame_id=7", 404, "frame 7"),
    ):
        answer = desk.get(f"/desk/{address}")
        assert answer.status_code == status
        assert words in Page(answer).text
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert not re.search(r"unsafe|\*|https?:", policy)


def test_a_crash_is_a_page_too_and_keeps_its_cause_to_the_log(api, desk):
    api.sql("ALTER TABLE orders RENAME TO lost")
    answer = TestClient(api.app, cookies=desk.cookies, raise_server_exceptions=False).get("/desk/plan")
    assert answer.status_code == 500
    assert "the server's log has the cause" in Page(answer).text
    assert "orders" not in answer.text
    assert "content-security-policy" in answer.headers


def test_the_pages_stay_out_of_the_apis_description(api):
    assert not [path for path in api.ok("GET", "/openapi.json")["paths"] if path == "/" or "desk" in path]
