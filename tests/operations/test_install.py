"""The wheel, and what docker-compose.yml runs. No test builds the image itself."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from sqlalchemy import make_url

from app.db.engine import libpq_url
from app.errors import Conflict
from app.settings import Settings
from app.site.operations import init_site
from tests.app.greenhouse import CAMERA, PNG, SITE, at, frame
from tests.operations.conda import conda_programs
from tests.processes import Traycast, eventually

ROOT = Path(__file__).parents[2]
DOT_ENV = {"POSTGRES_PASSWORD": "p@ss/w:rd#1", "TIMEZONE": "America/Denver", "LATITUDE": "39.7"}
DOT_ENV |= {"LONGITUDE": "-105"}


def test_the_wheel_holds_every_file_of_the_pages_the_migrations_and_the_robot(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        held = set(archive.namelist())
    for folder, base in (("app", ROOT), ("migrations", ROOT), ("traycast_robot", ROOT / "robot")):
        files = [path for path in (base / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]
        assert {str(path.relative_to(base)) for path in files} <= held
    assert {".html", ".css", ".py"} <= {Path(name).suffix for name in held}
    let_in = re.findall(r"^!(\w+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    packages = {name.partition("/")[0] for name in held if ".dist-info/" not in name}
    assert packages - {"traycast_robot"} == set(let_in) - {"robot"}


def test_compose_accepts_the_file_but_not_without_a_password():
    program = shutil.which("docker-compose") or conda_programs("docker-compose") / "docker-compose"

    def config(variables):
        command = [program, "--env-file", os.devnull, "config", "--format", "json"]
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    done = config({**DOT_ENV, "WORKERS": "5"})
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    assert services["worker"]["deploy"]["replicas"] == 5
    assert {name for name in services if "healthcheck" not in services[name]} == {"migrate"}
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    refused = config({**DOT_ENV, "POSTGRES_PASSWORD": ""})
    assert refused.returncode
    assert "set POSTGRES_PASSWORD" in refused.stderr


@pytest.fixture
def outside_url(new_database):
    """A database whose owner is no superuser and must give a password."""
    url = make_url(new_database())
    with psycopg.connect(libpq_url(url), autocommit=True) as admin:
        admin.execute(f"CREATE ROLE grower LOGIN PASSWORD '{DOT_ENV['POSTGRES_PASSWORD']}'")
        admin.execute(f"ALTER DATABASE {url.database} OWNER TO grower")
        rules = Path(admin.execute("SHOW hba_file").fetchone()[0])
        rules.write_text(f"local all grower scram-sha-256\n{rules.read_text()}")
        admin.execute("SELECT pg_reload_conf()")
    return libpq_url(url.set(username="grower"))


def test_composes_commands_run_a_site_as_separate_processes_on_an_outside_database(outside_url, tmp_path):
    variable = re.compile(r"\$\{(\w+):(?:-(.*?)|\?.*?)\}")
    filled = variable.sub(lambda use: DOT_ENV.get(use[1], use[2]), (ROOT / "docker-compose.yml").read_text())
    services = yaml.safe_load(filled)["services"]
    with ExitStack() as stack:

        def container(service, name):
            """The service's command and settings, with paths and a port of the test's."""
            (tmp_path / name).mkdir()
            box = stack.enter_context(closing(Traycast(tmp_path / name)))
            box.environment |= {key: value or "" for key, value in services[service]["environment"].items()}
            box.environment["TRAYCAST_DATABASE_URL"] = outside_url
            box.environment["TRAYCAST_DISK_PATH"] = str(tmp_path)
            box.environment["TRAYCAST_HEARTBEAT_FILE"] = str(box.home / "heartbeat")
            program, *arguments = services[service]["command"]
            assert program == "traycast"
            return box, [word.replace("0.0.0.0", "127.0.0.1").replace("8000", "0") for word in arguments]

        def healthy(service, box):
            kind, *check = services[service]["healthcheck"]["test"]
            command = ["sh", "-c", *check] if kind == "CMD-SHELL" else [sys.executable, *check[1:]]
            last = command.pop().replace("/tmp/heartbeat", str(box.home / "heartbeat"))
            last = last.replace("http://127.0.0.1:8000", str(box.address))
            return subprocess.run([*command, last], capture_output=True).returncode == 0

        migrate, arguments = container("migrate", "migrate")
        migrate.run(*arguments)
        running = []
        for number, service in enumerate(["api", "worker", "worker", "scheduler"]):
            box, arguments = container(service, f"{service}-{number}")
            assert not healthy(service, box)
            running.append((service, box, box.start(*arguments)))
        _, api, process = running[0]
        api.address = api.printed(process, r"http://\S+")[0]
        eventually(lambda: all(healthy(service, box) for service, box, _ in running))

        client = api.client(migrate.token())
        client.put("/cameras/cam", json=CAMERA)
        client.post("/cameras/cam/calibrations", content=frame(None), headers=PNG)
        client.post("/plantings", json=[{"tray_id": "T1", "variety": "Oak", "transplanted_on": "2025-04-01"}])
        where = {"camera_id": "cam", "taken_at": at("2025-04-10")}
        location = client.post("/trays/T1/frames", params=where, content=frame(8), headers=PNG).headers[
            "location"
        ]
        assert eventually(lambda: client.get(location).json()["height_cm"]) == pytest.approx(8, abs=1)
        eventually(lambda: re.search("workers 2.*forecast_age", client.get("/metrics").text, re.S))
        migrate.run("backup", tmp_path / "site.backup")

        for *_, process in running:
            process.terminate()
        for *_, process in running:
            assert process.wait(120) == 0
            assert not re.search(f"Traceback|{DOT_ENV['POSTGRES_PASSWORD']}", process.log.read_text())
        migrate.run("restore", tmp_path / "site.backup", "--replace")


@pytest.mark.parametrize(
    ("prepared", "advice"),
    [
        ("CREATE TABLE orders (id int)", "of its own"),
        ("CREATE TABLE alembic_version AS SELECT '1975ea83b712' AS version_num", "of its own"),
        ("CREATE ROLE guest LOGIN", "make that user its owner"),
    ],
)
def test_an_outside_database_that_is_not_traycasts_to_use_says_what_to_do(new_database, prepared, advice):
    url = make_url(new_database())
    with psycopg.connect(libpq_url(url)) as admin:
        admin.execute(prepared)
    user = "guest" if "guest" in prepared else url.username
    with pytest.raises(Conflict, match=advice):
        init_site(Settings(database_url=libpq_url(url.set(username=user))), SITE)
