"""Setting the demo up, and serving it until Ctrl-C."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import polars as pl

from app.demo import telemetry
from app.demo.history import load_history, replay_nights
from app.frames.queries import has_queued
from app.jobs.lifetime import Life, living
from app.jobs.supervisor import address_of, api_command, supervising
from app.night import run_night
from app.settings import Settings
from app.site.operations import init_site
from app.store import Store, open_store
from app.tokens.queries import create_token
from app.tokens.roles import Role
from app.web.pages.links import link
from ingest.site import Site
from simulator.greenhouse import Greenhouse, simulate
from simulator.weather import TIMEZONE

HISTORY_DAYS = 90
PAST_NIGHTS = 25


def serve_demo(listener: socket.socket, *, trays: int, seed: int, progress: Callable[[str], None]) -> None:
    progress(f"Simulating {trays:,} trays")
    greenhouse = simulate(trays=trays, days=HISTORY_DAYS, end=datetime.now(TIMEZONE).date(), seed=seed)
    # A home and a database of its own, whatever the environment says, so that no real site is touched.
    with TemporaryDirectory(prefix="traycast-demo-", dir="/tmp") as home:
        Path(home).chmod(0o711)
        settings = Settings(home=Path(home), database_url=None, webhook_url=None, log_level="warning")
        init_site(settings, Site(greenhouse.timezone, greenhouse.latitude, greenhouse.longitude))
        with (
            open_store(settings) as store,
            living(store) as life,
            supervising(store, life, listener, [api_command(listener), ("worker",)]),
        ):
            with store.engine.begin() as db:
                token = create_token(db, "demo", Role.ADMIN)
            address = address_of(listener)
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as api:
                with life.interruptible():
                    _fill(store, life, greenhouse, api, progress)
                with supervising(store, life, listener, [("scheduler",)]):
                    _announce(greenhouse, address, token, home)
                    telemetry.drive_today(api, greenhouse, life.stopping)


def _fill(
    store: Store, life: Life, greenhouse: Greenhouse, api: httpx.Client, progress: Callable[[str], None]
) -> None:
    yesterday = greenhouse.end - timedelta(days=1)
    bulk_through = yesterday - timedelta(days=1)
    load_history(store, greenhouse, days_through=bulk_through)
    progress("Sending yesterday as frames and readings")
    robot = ThreadPoolExecutor(1)
    driving = robot.submit(_drive, api, greenhouse, yesterday)
    robot.shutdown(wait=False)
    replay_nights(store, yesterday - timedelta(days=PAST_NIGHTS), bulk_through, progress)
    driving.result()
    with store.glance() as db:
        while has_queued(db):
            life.stopping.wait(0.1)
    run_night(store, as_of=yesterday, train=False, progress=progress)


def _drive(api: httpx.Client, greenhouse: Greenhouse, day: date) -> None:
    telemetry.set_up_camera(api)
    telemetry.send_day(api, greenhouse, day)


def _announce(greenhouse: Greenhouse, address: str, token: str, home: str) -> None:
    growing = greenhouse.plantings.filter(pl.col("harvested_on").is_null(), pl.col("discarded_on").is_null())
    due = (pl.col("planned_harvest_on") - (greenhouse.end + timedelta(days=4))).abs()
    tray_id = growing.sort(pl.col("transplanted_on") == greenhouse.end, due, "tray_id")["tray_id"][0]
    print(
        f"""
A simulated greenhouse is served at {address}

Open the plan, signed in:
  {address}{link("sign-in", token=token)}

A forecast:
  curl -H "Authorization: Bearer {token}" {address}/trays/{tray_id}/forecast

Other commands reach it with TRAYCAST_HOME={home}. Ctrl-C stops it and deletes its data.""",
        flush=True,
    )
