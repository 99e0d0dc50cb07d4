import os
import subprocess

from app.db.engine import libpq_url
from tests.operations.sites import fill
from tests.processes import COMMAND

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# Most calls would otherwise end at "no such tray".
CONFIGURATION = """
[dictionaries.trays]
values = ["T1", "old"]
[dictionaries.dates]
values = ["2025-04-20", "2025-03-25", "2025-05-01"]
[dictionaries.ids]
values = [1, 2]
[parameters]
"path.tray_id" = { dictionary = "trays", probability = 0.8 }
"path.transplanted_on" = { dictionary = "dates", probability = 0.8 }
"path.harvested_on" = { dictionary = "dates", probability = 0.8 }
"path.frame_id" = { dictionary = "ids", probability = 0.8 }
"""


def test_schemathesis_finds_no_500_and_no_answer_outside_the_description(api, traycast, tmp_path):
    fill(api)
    traycast.environment["TRAYCAST_DATABASE_URL"] = libpq_url(api.store.engine.url)
    server = traycast.serve("--api-only")
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    done = subprocess.run(
        [
            COMMAND.with_name("schemathesis"),
            "run",
            f"{traycast.address}/openapi.json",
            f"--header=Authorization: {api.headers['Authorization']}",
            f"--checks={','.join(CHECKS)}",
            f"--phases={os.environ.get('FUZZ_PHASES', 'fuzzing')}",
            f"--max-examples={os.environ.get('FUZZ_EXAMPLES', 15)}",
            "--seed=1",
            "--request-timeout=120",
            "--suppress-health-check=all",
            "--generation-database=none",
            "--continue-on-failure",
        ],
        cwd=tmp_path,
        env={**os.environ, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert '"level": "error"' not in server.log.read_text()
