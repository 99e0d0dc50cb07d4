import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from zoneinfo import ZoneInfo

import polars as pl
import psutil
import pytest
from sqlalchemy import text

from app.days import rebuild
from app.db.locks import Lock, locked_connection
from app.forecasts.nights import begin_night, due_night
from app.night import run_night_if_due
from app.settings import Settings
from app.site.operations import init_site
from app.store import open_store
from ingest.site import Site
from tests.app.greenhouse import PNG, SITE, day_of_readings, frame
from tests.operations.sites import wait_for_waiters, with_settings
from tests.processes import eventually

# Holds a night after it has written its forecasts and before it commits them.
PAUSE_BEFORE_COMMIT = """
    CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
    CREATE TRIGGER pause BEFORE UPDATE ON nights FOR EACH ROW WHEN (NEW.status = 'done')
        EXECUTE FUNCTION pause();
    SELECT pg_advisory_lock(1)"""


def local(moment):
    return datetime.fromisoformat(moment).replace(tzinfo=SITE.timezone).astimezone(UTC)


def nights_run(store, start, hours):
    """Look every quarter of an hour, as a scheduler does. Gives each run's as-of date and local time."""
    ran = []
    for quarter in range(4 * hours):
        now = local(start) + timedelta(minutes=15 * quarter)
        with store.engine.connect() as db:
            due = due_night(db, site=store.site, settings=store.settings, now=now)
        if due and (run := run_night_if_due(store, now=now)):
            ran.append((str(run.as_of), now.astimezone(SITE.timezone).isoformat(timespec="minutes")[8:]))
    return ran


def test_a_night_in_the_hour_that_spring_skips_runs_once(api):
    assert nights_run(with_settings(api, night_at=time(2, 30)), "2025-03-29T02:30", 60) == [
        ("2025-03-28", "29T02:30+01:00"),
        ("2025-03-29", "30T03:30+02:00"),
        ("2025-03-30", "31T02:30+02:00"),
    ]


def test_a_night_in_the_hour_that_autumn_repeats_runs_once(api):
    assert nights_run(with_settings(api, night_at=time(2, 30)), "2025-10-25T02:30", 60) == [
        ("2025-10-24", "25T02:30+02:00"),
        ("2025-10-25", "26T02:30+02:00"),
        ("2025-10-26", "27T02:30+01:00"),
    ]


def test_a_machine_that_was_off_at_the_hour_runs_the_night_when_it_comes_on(store):
    assert nights_run(store, "2025-06-01T01:00", 1) == [("2025-05-31", "01T01:00+02:00")]
    assert nights_run(store, "2025-06-02T09:15", 12) == [("2025-06-01", "02T09:15+02:00")]


def test_two_schedulers_and_a_kill_in_mid_run_give_one_run_that_planners_see_whole(traycast):
    # A site at about noon, whose night is long overdue and whose date will not change under the test.
    site = Site(ZoneInfo(f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"), 52, 4)
    yesterday = site.today() - timedelta(days=1)
    before = yesterday - timedelta(days=1)
    init_site(Settings(home=traycast.home), site)
    with open_store(Settings(home=traycast.home)) as store, store.engine.connect() as db:
        traycast.serve("--api-only")
        client = traycast.client(traycast.token())
        planting = {"variety": "Oak", "transplanted_on": str(yesterday - timedelta(days=10))}
        client.post("/plantings", json=[{"tray_id": f"T{n}", **planting} for n in range(5)])
        traycast.run("nightly", "--as-of", before, "--no-train")

        def served():
            return {client.get(f"/trays/T{n}/forecast").json()["as_of"] for n in range(5)}

        db.execute(text(PAUSE_BEFORE_COMMIT))
        db.commit()
        schedulers = [traycast.start("scheduler") for _ in range(2)]
        wait_for_waiters(store.engine, 2)  # one before its commit, and the other for its turn
        assert served() == {str(before)}
        now = datetime.now(UTC).isoformat()
        reading = {"sensor_id": "air", "measured_at": now, "temp_c": 20}
        assert client.post("/readings", json=[reading]).status_code == 200
        where = {"camera_id": "cam", "taken_at": now}
        assert client.post("/trays/T1/frames", params=where, content=frame(5), headers=PNG).status_code == 202

        logs = "".join(scheduler.log.read_text() for scheduler in schedulers)
        [line] = re.findall(r'.*"Forecasting".*', logs)
        psutil.Process(json.loads(line)["pid"]).kill()
        assert served() == {str(before)}
        db.execute(text("SELECT pg_advisory_unlock(1)"))
        db.commit()
        eventually(lambda: client.get("/trays/T0/forecast").json()["as_of"] == str(yesterday))
        assert served() == {str(yesterday)}
        eventually(lambda: not any(psutil.Process(scheduler.pid).children() for scheduler in schedulers))
        query = "SELECT r.as_of, count(*) FROM runs r JOIN forecasts ON run_id = id GROUP BY id ORDER BY id"
        assert db.execute(text(query)).all() == [(before, 5), (yesterday, 5)]
        assert db.scalar(text("SELECT max(attempts) FROM nights")) == 2


def test_the_second_scheduler_finds_the_night_done(store):
    now = local("2025-06-02T01:00")
    with ThreadPoolExecutor() as pool:
        with locked_connection(store.engine, Lock.NIGHT):
            turns = [pool.submit(run_night_if_due, store, now=now) for _ in range(2)]
            wait_for_waiters(store.engine, 2)
        assert sorted(turn.result() is None for turn in turns) == [False, True]


@pytest.mark.parametrize("fault", [ValueError("odd readings"), pl.exceptions.PanicException("odd readings")])
def test_a_date_that_fails_to_rebuild_costs_only_that_date_until_it_can_be(api, monkeypatch, fault):
    api.plant()
    for day in ("2025-04-10", "2025-04-11", "2025-04-12"):
        api.ok("POST", "/readings", day_of_readings(day, temp_c=20))
    derive = rebuild._derive

    def derive_or_fail(db, day, *rest):
        if day == date(2025, 4, 11):
            raise fault
        return derive(db, day, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(rebuild, "_derive", derive_or_fail)
        assert api.night("2025-04-12").forecasts == 1
    assert list(api.days()) == ["2025-04-10", "2025-04-12"]
    [(status, error)] = api.sql("SELECT status, error FROM nights")
    assert status == "done"
    assert re.search("2025-04-11.*odd readings", error)

    api.night("2025-04-12")
    assert list(api.days()) == ["2025-04-10", "2025-04-11", "2025-04-12"]
    assert api.sql("SELECT error FROM nights") == [(None,)]


def test_a_night_that_keeps_being_killed_still_forecasts_in_the_end(api):
    api.plant()
    api.ok("POST", "/readings", day_of_readings("2025-04-10", temp_c=20))
    with api.store.engine.begin() as db:
        for _ in range(4):
            begin_night(db, date(2025, 4, 10), now=local("2025-04-11T01:00"))
    assert run_night_if_due(api.store, now=local("2025-04-11T01:01")).forecasts == 1
    [errors] = api.sql("SELECT error, training_error FROM nights")
    assert all("killed 4 times" in error for error in errors)
    assert (date(2025, 4, 10),) in api.sql("SELECT date FROM day_marks")


def test_a_failed_night_leaves_the_old_forecasts_and_is_tried_again_after_a_rest(api):
    api.plant()
    api.night("2025-04-09")
    api.sql("ALTER TABLE forecasts ADD CONSTRAINT broken CHECK (false) NOT VALID")
    with pytest.raises(Exception, match="broken"):
        run_night_if_due(api.store, now=local("2025-04-11T01:00"))
    assert api.ok("GET", "/trays/T1/forecast")["as_of"] == "2025-04-09"
    api.sql("ALTER TABLE forecasts DROP CONSTRAINT broken")
    assert run_night_if_due(api.store, now=local("2025-04-11T01:05")) is None
    assert run_night_if_due(api.store, now=local("2025-04-11T01:20")).forecasts == 1


def test_a_failure_to_score_past_forecasts_does_not_cost_the_run(api, monkeypatch):
    api.plant()
    monkeypatch.setattr("app.night.after_run", lambda db, **_: db.execute(text("SELECT 1 / 0")))
    api.night("2025-04-10")
    assert api.ok("GET", "/trays/T1/forecast")["as_of"] == "2025-04-10"
    assert "division by zero" in api.sql("SELECT error FROM nights")[0][0]


def test_the_scheduler_posts_a_nights_error_to_the_webhook(api, traycast):
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    received = []
    api.plant()
    api.night(SITE.today() - timedelta(days=1))
    api.sql("UPDATE nights SET error = 'odd readings', started_at = now() + interval '2 days'")
    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.timeout = 120
        webhook = {
            "TRAYCAST_WEBHOOK_URL": f"http://127.0.0.1:{receiver.server_port}/",
            "no_proxy": "127.0.0.1",
        }
        traycast.environment |= api.store.settings.as_environment() | webhook
        traycast.start("scheduler")
        receiver.handle_request()
    assert "odd readings" in received[0]
