"""Health, metrics, logs, and how the processes start and stop."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psutil
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from app.db.cluster import Cluster
from app.db.engine import libpq_url
from app.db.locks import Lock, hold
from app.errors import Conflict, Invalid, Unavailable
from app.jobs.lifetime import Life, _check_in
from app.jobs.sandbox import Sandbox
from app.settings import Settings, read_settings
from app.site.operations import init_site
from app.store import open_store
from tests.app.greenhouse import SITE, at, day_of_readings
from tests.operations.sites import set_up_camera, wait_for_waiters
from tests.processes import eventually, is_running

PLANTING = {"tray_id": "T1", "variety": "Oak", "transplanted_on": "2025-04-01"}


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return {
        " ".join([each.name.removeprefix("traycast_"), *each.labels.values()]): each.value for each in samples
    }


def test_health_fails_for_a_stuck_queue_and_for_missed_nights_and_names_nothing_else(api):
    set_up_camera(api)
    api.plant()
    api.scan("T1", at("2025-04-10"), 5)
    assert api.ok("GET", "/health") == {"status": "ok", "failing": []}
    api.sql("UPDATE frames SET received_at = now() - interval '16 minutes'")
    assert api.ok("GET", "/health") == {"status": "degraded", "failing": ["queue"]}
    api.night(SITE.today() - timedelta(days=3))
    assert api.ok("GET", "/health") == {"status": "degraded", "failing": ["forecasts"]}
    api.night(SITE.today() - timedelta(days=1))
    assert api.ok("GET", "/health")["status"] == "ok"


def test_metrics_give_ingest_the_queue_and_the_age_of_the_forecasts(api):
    before = metrics(api)
    assert "forecast_age_seconds" not in before
    set_up_camera(api)
    api.plant()
    api.night("2025-04-10")
    rows = day_of_readings("2025-04-10", hours=1, temp_c=20)
    api.ok("POST", "/readings", rows[:3])
    api.refused(422, "POST", "/readings", [*rows, {}])
    for tray_id in ("T1", "T1", "private-name"):
        api.scan(tray_id, datetime.now(UTC).isoformat(), 5)
    api.sql("UPDATE frames SET received_at = now() - interval '1 hour'")
    api.sql("UPDATE runs SET issued_at = now() - interval '10 hours'")

    after = metrics(api)
    risen = {name: value - before.get(name, 0) for name, value in after.items()}
    assert [risen[f"readings_total {outcome}"] for outcome in ("inserted", "duplicate", "refused")] == [
        4,
        3,
        1,
    ]
    assert risen["requests_total add_frame 202"] == 3
    assert (after["queued_frames"], after["waiting_frames"], after["recent_frames queued"]) == (2, 1, 2)
    assert (after["queue_age_seconds"] // 3600, after["forecast_age_seconds"] // 3600) == (1, 10)
    assert "private-name" not in str(after)


def test_a_database_that_is_down_gives_503_and_service_resumes_with_it(api, new_database, traycast):
    traycast.environment["TRAYCAST_DATABASE_URL"] = libpq_url(api.store.engine.url)
    traycast.serve("--api-only")
    client = traycast.client(api.headers["Authorization"].split()[1])
    rows = day_of_readings("2025-04-10", temp_c=20)
    assert client.post("/readings", json=rows[:1]).status_code == 200
    name = api.store.engine.url.database
    with psycopg.connect(new_database(), autocommit=True) as other:
        other.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        other.execute(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        for answer in (client.post("/readings", json=rows), client.get("/health"), client.get("/orders")):
            assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
            assert name not in answer.text
        other.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    eventually(lambda: client.get("/health").status_code == 200)
    assert client.post("/readings", json=rows).json() == {"inserted": 95, "duplicates": 1}


def test_sigterm_finishes_the_request_in_hand_and_leaves_nothing_running(traycast):
    init_site(Settings(home=traycast.home), SITE)
    server = traycast.serve()
    client = traycast.client(token := traycast.token())
    eventually(lambda: metrics(client)["workers"] == 1)
    traycast.printed(server, "night stopped")
    client.get("/orders", params={"token": token}, headers={"Authorization": token})
    processes = [*psutil.Process(server.pid).children(recursive=True), Cluster(traycast.home).postmaster()]
    with ThreadPoolExecutor() as pool:
        with open_store(Settings(home=traycast.home)) as store, store.engine.begin() as db:
            hold(db, Lock.RECORDS)
            answer = pool.submit(client.post, "/plantings", json=[PLANTING])
            wait_for_waiters(store.engine, 1)
            server.terminate()
            traycast.printed(server, "scheduler stopped")
        assert answer.result().json() == {"inserted": 1, "duplicates": 0}
    assert server.wait(120) == 0
    eventually(lambda: not any(map(is_running, processes)))

    said = server.log.read_text()
    records = [json.loads(line) for line in said.splitlines() if not line.startswith("Traycast is at")]
    assert {record["level"] for record in records} == {"info"}
    assert any((record.get("route"), record.get("status")) == ("list_orders", 401) for record in records)
    assert token not in said


def test_killing_the_supervisor_leaves_no_orphans(traycast):
    init_site(Settings(home=traycast.home), SITE)
    server = traycast.serve()
    processes = [*psutil.Process(server.pid).children(recursive=True), Cluster(traycast.home).postmaster()]
    server.send_signal(signal.SIGKILL)
    eventually(lambda: not any(map(is_running, processes)))


def test_a_running_process_stops_once_a_newer_release_has_migrated_its_database(store):
    life = Life()
    _check_in(store, life)
    assert not life.stopping.is_set()
    with store.engine.begin() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9000'"))
    with pytest.raises(Conflict, match="upgrade Traycast"):
        _check_in(store, life)
    assert life.stopping.is_set()


def test_images_are_not_blamed_when_the_measuring_process_cannot_even_start(tmp_path, monkeypatch):
    dying = "import os, sys\nif '--multiprocessing-fork' in sys.orig_argv: os._exit(1)"
    (tmp_path / "sitecustomize.py").write_text(dying)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with closing(Sandbox()) as sandbox, pytest.raises(Unavailable, match="dies as it starts"):
        sandbox.run(abs, [(1,)])


@pytest.mark.parametrize("form", ["json", "text"])
def test_no_secret_reaches_the_log_by_a_message_a_field_or_a_traceback(form):
    secrets = ["p@ss/word-1", "p%40ss%2Fword-1", "/hooks/T0/webhook-key", f"tc_{'aB_-3' * 8}xyz"]
    environment = {
        "TRAYCAST_DATABASE_URL": f"postgresql://grower:{secrets[1]}@database/site",
        "TRAYCAST_WEBHOOK_URL": f"https://chat.invalid{secrets[2]}",
        "TRAYCAST_LOG_FORMAT": form,
    }
    script = """
import logging, sys, app.logs
app.logs.start_logging()
logging.warning("sent %s", sys.argv[1], extra={"field": sys.argv[1]})
raise ValueError(sys.argv[1])"""
    leak = " ".join([*secrets, "postgresql://u:short@host", "password=other"])
    done = subprocess.run(
        [sys.executable, "-c", script, leak], env=os.environ | environment, capture_output=True, text=True
    )
    assert "sent *** *** *** *** postgresql://***@host password=***" in done.stderr
    assert "ValueError: ***" in done.stderr
    assert not any(secret in done.stderr for secret in (*secrets, "short", "other"))


def test_a_child_takes_its_parents_settings_and_not_the_environments(monkeypatch, tmp_path):
    parent = Settings(
        home=tmp_path, database_url="postgresql://a:b@c/d", keep_frames_days=9, night_at="02:30"
    )
    monkeypatch.setenv("TRAYCAST_WEBHOOK_URL", "https://real-site.invalid/hook")
    for name, value in parent.as_environment().items():
        monkeypatch.setenv(name, value)
    assert read_settings().model_dump() == parent.model_dump()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NIGHT_AT", "01:00+02:00"),
        ("KEEP_FRAMES_DAYS", "0"),
        ("RESERVE_GB", "nan"),
        ("DISK_PATH", "/no/such"),
    ],
)
def test_a_bad_setting_is_refused_by_name(monkeypatch, name, value):
    monkeypatch.setenv(f"TRAYCAST_{name}", value)
    with pytest.raises(Invalid, match=f"TRAYCAST_{name}"):
        read_settings()
