"""How fast the planner's answers come with 3,000 growing trays and a year of history, and at other sizes.

    python -m bench.desk [small] [paper] [trays]

The last month is simulated and the last night is really run. For the rest the sizes are real but the
values are copies: every night holds curves of that one run, and earlier plantings repeat the simulated ones.
"""

import sys
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from statistics import median
from typing import Any
from urllib.parse import quote

import httpx
import psutil
from sqlalchemy import text

from app.demo.history import load_history
from app.night import run_night
from app.planning.nightly import after_run
from app.planning.trays import growing_trays
from app.store import Store
from app.web.pages.links import link
from bench.harness import SITE, Bench, new_site, report, seconds_of
from ingest.columns import CLIMATE, DECILES
from simulator.greenhouse import simulate

# Growing trays and days of history. The targets are for the paper's size.
SIZES = {"small": (100, 365), "paper": (3050, 365), "trays": (30_500, 60)}
_TARGET_MS = 200
_CALLS = 15
_SIMULATED_DAYS = 30
_CYCLE_DAYS = 25
_DAY_CELLS = ", ".join((*CLIMATE, "height_cm", *DECILES, "sun_up"))

# In order. Rows are written date by date, as a real site's are, so that a tray's are spread over the table.
_FILL = {
    "plantings": f"""
        INSERT INTO plantings (tray_key, transplanted_on, variety_key, planned_harvest_on, harvested_on,
                               harvest_cut_height_cm, harvest_mass_g, replaced_on)
        SELECT tray_key, start, variety_key, start + 24, start + 24, 3, 1500 + 700 * random(),
               start + {_CYCLE_DAYS}
        FROM (SELECT DISTINCT ON (tray_key) * FROM plantings ORDER BY tray_key, transplanted_on) p,
             generate_series(1, 20) AS back,
             LATERAL (SELECT transplanted_on - back * {_CYCLE_DAYS} AS start) s
        WHERE start + 24 >= :first ORDER BY start""",
    "days": f"""
        INSERT INTO derived_days (tray_key, date, {_DAY_CELLS})
        SELECT tray_key, date - back * {_SIMULATED_DAYS}, {_DAY_CELLS}
        FROM imported_days, generate_series(0, 13) AS back
        WHERE date - back * {_SIMULATED_DAYS} >= :first ORDER BY 2""",
    "frames": f"""
        INSERT INTO frames (taken_at, camera_key, sent_tray_key, tray_key, format, sha256, status,
                            height_cm, deciles_cm, coverage)
        SELECT (date + time '12:00') AT TIME ZONE :zone, 'robot-1', tray_key, tray_key, 'png',
               sha256(CAST(tray_key AS bytea)), 'measured', height_cm, ARRAY[{", ".join(DECILES)}], 1
        FROM derived_days WHERE height_cm IS NOT NULL ORDER BY date""",
    "placements": """
        INSERT INTO placements (tray_key, placed_at, x_m, y_m, frame_id)
        SELECT tray_key, taken_at, p.x_m, p.y_m, f.id FROM frames f
        JOIN (SELECT DISTINCT ON (tray_key) * FROM placements ORDER BY tray_key, placed_at DESC) p
            USING (tray_key)
        ORDER BY f.id ON CONFLICT DO NOTHING""",
    "runs": """
        INSERT INTO runs (as_of, method)
        SELECT CAST(:first AS date) + n, 'default'
        FROM generate_series(0, CAST(:last AS date) - :first - 1) n""",
    "forecasts": """
        WITH by_age AS MATERIALIZED (
            SELECT DISTINCT ON (1) as_of - transplanted_on AS age, curve, baseline
            FROM forecasts JOIN plantings p ON p.id = planting_id)
        INSERT INTO forecasts
        SELECT id, as_of, run_id, as_of, curve, baseline, '{}' FROM (
            SELECT p.id, r.as_of, r.id AS run_id, LEAST(age, (SELECT max(age) FROM by_age)) AS age
            FROM plantings p, generate_series(0, COALESCE(ended_on, :last) - transplanted_on - 1) AS age
            JOIN runs r ON true WHERE r.as_of = transplanted_on + age AND r.as_of < :last
            ORDER BY r.as_of OFFSET 0) wanted,
        LATERAL (SELECT curve, baseline FROM by_age WHERE age >= wanted.age LIMIT 1) copied""",
}


def fill_desk(store: Store, *, trays: int, days: int, progress: Callable[[str], None] = print) -> None:
    """Fill an empty site up to this morning."""
    today = store.site.today()
    last = today - timedelta(days=1)
    progress("Simulating")
    load_history(store, simulate(trays=trays, days=_SIMULATED_DAYS + 1, end=today), days_through=last)
    run_night(store, as_of=last, train=False, progress=progress)
    span = {"first": today - timedelta(days=days), "last": last, "zone": store.site.timezone.key}
    with store.engine.begin() as db:
        db.execute(text("SET LOCAL work_mem = '256MB'"))
        for name, statement in _FILL.items():
            progress(f"{db.execute(text(statement), span).rowcount:,} {name}")
            db.execute(text("ANALYZE"))
        after_run(db, as_of=last, site=store.site)
    with store.glance() as db:
        db.execute(text("VACUUM ANALYZE"))


def _half_grown(store: Store) -> tuple[Any, ...]:
    with store.glance() as db:
        trays = growing_trays(db, site=store.site).filter(age_days=15)
    return trays.select("tray_id", "variety", "transplanted_on").row(0)


def _paths(store: Store) -> list[str]:
    tray, variety, start = _half_grown(store)
    today = store.site.today()
    question = f"what-if?on={today + timedelta(days=7)}&cut_height_cm=4&height_cm=15&mass_g=1500"
    return [
        "/plan",
        f"/plan?as_of={today - timedelta(days=100)}",
        f"/plan/trays?from={today}&to={today}",
        "/trays?limit=5000",
        f"/trays/{tray}/forecasts",
        f"/trays/{tray}/{question}",
        f"/batches/{quote(variety)}/{start}/{question}",
        "/accuracy",
        "/alerts",
    ]


def _pages(store: Store) -> list[str]:
    tray, variety, start = _half_grown(store)
    on = store.site.today() + timedelta(days=5)
    return [
        *map(link, ("plan", "floor.json", "trays", "record", "accuracy", "alerts")),
        link("day", on=on),
        link("tray", id=tray, harvest_on=on, height_cm=15),
        link("batch", variety=variety, transplanted_on=start, harvest_on=on),
    ]


def time_desk(bench: Bench, *, judged: bool) -> None:
    headers = {"Authorization": f"Bearer {bench.token}"}
    with (
        bench.serving("--api-only") as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False) as browser,
    ):

        def fetch(path: str) -> None:
            browser.get(path).raise_for_status()

        browser.get(link("sign-in", token=bench.token))
        for path in (*_paths(bench.store), *_pages(bench.store)):
            first, *rest = (1000 * seconds_of(partial(fetch, path)) for _ in range(1 + _CALLS))
            figure = f"median {median(rest):.0f} ms, slowest {max(rest):.0f} ms, first {first:.0f} ms"
            report(
                path,
                figure,
                target=f"under {_TARGET_MS} ms",
                met=median(rest) < _TARGET_MS if judged else None,
            )
        [api] = (child for child in psutil.Process().children() if "serve" in child.cmdline())
        size_mb = api.memory_info().rss / 2**20
        report(
            "The API after all of these",
            f"{size_mb:.0f} MB",
            target="200 MB",
            met=size_mb <= 200 if judged else None,
        )
    with bench.store.engine.begin() as db:
        night = partial(after_run, db, as_of=bench.store.site.today() - timedelta(days=1), site=SITE)
        report("The night's work for the planner", f"{seconds_of(night):.1f} s")


if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        trays, days = SIZES[size]
        print(f"-- {trays:,} trays and {days} days of history")
        with new_site() as site:
            fill_desk(site.store, trays=trays, days=days)
            time_desk(site, judged=size == "paper")
