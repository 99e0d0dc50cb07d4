"""GET a forecast, beside an empty route and under load; and how quickly Traycast starts."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from itertools import cycle, islice
from multiprocessing import get_context
from statistics import median, quantiles
from time import perf_counter, sleep

import psutil

from bench.frames import post_frames, render_frames, set_up
from bench.harness import COMMAND, Bench, Client, free_port, report, seconds_of
from bench.readings import batches, post_all


def _paths(bench: Bench) -> list[str]:
    query = """SELECT DISTINCT tray_key, md5(tray_key) FROM forecasts JOIN plantings p ON p.id = planting_id
               WHERE ended_on IS NULL ORDER BY 2"""
    with bench.connect() as db:
        return [f"/trays/{tray}/forecast" for tray, _ in db.execute(query)]


def _rate(client: Client, paths: list[str]) -> float:
    return len(paths) / seconds_of(lambda: [client.call("GET", path) for path in paths])


def beside_an_empty_route(bench: Bench, label: str) -> None:
    """Each request is for another tray, until all have been asked for."""
    paths = cycle(_paths(bench))
    with bench.serving("--api-only") as port, bench.serving_plain() as plain_port:
        api, plain = bench.client(port), bench.client(plain_port)
        rounds = [
            (
                _rate(api, list(islice(paths, 300))),
                _rate(plain, ["/empty"] * 1000),
                _rate(plain, ["/empty-async"] * 1000),
            )
            for _ in range(9)
        ]
    ours, empty, empty_async = map(median, zip(*rounds, strict=True))
    report(
        f"GET a forecast, {label}",
        f"{ours:,.0f}/s: {ours / empty:.2f} of an empty route ({empty:,.0f}), "
        f"{ours / empty_async:.2f} of an empty async one ({empty_async:,.0f})",
        target="a third of an empty route",
        met=ours >= empty / 3,
    )


def _backfill(port: int, token: str, seconds: float) -> None:
    """A robot that was offline sends its frames and readings as fast as they are taken."""
    start, images = datetime.now(UTC) - timedelta(days=60), render_frames(4)
    readings, deadline = batches(1000, start), perf_counter() + seconds
    with closing(Client(port, token)) as client:
        while perf_counter() < deadline:
            post_all(client, [next(readings)])
            post_frames(client, images, 5, start := start + timedelta(minutes=1))


def under_load(bench: Bench, as_of: date, label: str, *, seconds: float = 25) -> None:
    paths, waits = cycle(_paths(bench)), []
    with (
        bench.serving("--api-only") as port,
        bench.process(COMMAND, "worker"),
        closing(bench.client(port)) as client,
        ProcessPoolExecutor(1, get_context("spawn")) as robot,
    ):
        set_up(client, 5)
        backfill = robot.submit(_backfill, port, bench.token, seconds)
        sleep(5)
        while not backfill.done():
            with bench.process(COMMAND, "nightly", "--as-of", as_of, "--no-train") as night:
                while night.poll() is None and not backfill.done():
                    waits.append(1000 * seconds_of(lambda: client.call("GET", next(paths))))
                    sleep(0.005)
        backfill.result()
    p99 = quantiles(waits, n=100)[98]
    figure = f"median {median(waits):.1f} ms, p99 {p99:.1f} ms of {len(waits):,}"
    report(
        f"GET a forecast during a backfill and the night, {label}", figure, target="p99 50 ms", met=p99 < 50
    )


def starting(bench: Bench) -> None:
    helped = median(bench.run("--help").seconds for _ in range(7))
    report("traycast --help", f"{helped:.2f} s", target="0.3 s", met=helped <= 0.3)
    ready, sizes = [], []
    for _ in range(3):
        port, began = free_port(), perf_counter()
        with bench.process(COMMAND, "serve", "--api-only", "--port", port) as api:
            bench.wait_for(port, "/health")
            ready.append(perf_counter() - began)
            with closing(bench.client(port)) as client:
                for path in (*_paths(bench)[:50], "/plan", "/trays", "/alerts"):
                    client.call("GET", path)
            sizes.append(psutil.Process(api.pid).memory_info().rss / 2**20)
    figure = f"{median(ready):.2f} s; {max(sizes):.0f} MB after serving forecasts, the plan and alerts"
    report("The API ready", figure, target="2 s and 200 MB", met=median(ready) <= 2 and max(sizes) <= 200)
