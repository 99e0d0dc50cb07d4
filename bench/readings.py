"""Readings over HTTP, beside a bare COPY and a plain ORM endpoint; and as history grows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from statistics import median
from typing import Any

import numpy as np
import psycopg
from pydantic_core import to_json

from app.db.partitions import add_partitions
from app.readings.queries import readings_between
from app.readings.tables import readings
from bench.harness import Bench, Client, new_site, report, seconds_of

Batch = list[dict[str, Any]]
_FIELDS = ("measured_at", "sensor_id", "x_m", "y_m", "par_umol", "temp_c", "humidity_pct", "led_pct")
_TYPES = ("timestamptz", "text", *["float8"] * 6)
_ROUNDS = 9
_A_DAY = 500_000


def batches(rows: int, start: datetime) -> Iterator[Batch]:
    """A robot's readings, every field filled, ten a second."""
    rng, ticks = np.random.default_rng(rows), count()
    while True:
        values = (rng.random((rows, 6)) * (60, 50, 900, 30, 100, 100)).round(2).tolist()
        moments = (start + timedelta(milliseconds=100 * next(ticks)) for _ in values)
        yield [dict(zip(_FIELDS, (next(moments), "robot-1", *row), strict=True)) for row in values]


def post_all(client: Client, sent: Sequence[Batch]) -> float:
    bodies = [to_json(batch) for batch in sent]
    return seconds_of(lambda: [client.call("POST", "/readings", body) for body in bodies])


def _copy_all(db: psycopg.Connection[Any], sent: Sequence[Batch]) -> float:
    tuples = [[tuple(row.values()) for row in batch] for batch in sent]

    def copy_each() -> None:
        for batch in tuples:
            with db.cursor().copy("COPY bare_readings FROM STDIN (FORMAT binary)") as copy:
                copy.set_types(_TYPES)
                for row in batch:
                    copy.write_row(row)

    return seconds_of(copy_each)


def _rates(
    ways: Sequence[Callable[[Sequence[Batch]], float]], source: Iterator[Batch], requests: int
) -> list[float]:
    """Rows a second for each way: the median of rounds in which they take turns on the same rows."""
    rounds = []
    for _ in range(_ROUNDS):
        sent = [next(source) for _ in range(requests)]
        rounds.append([sum(map(len, sent)) / way(sent) for way in ways])
    return [median(column) for column in zip(*rounds, strict=True)]


def ingest(bench: Bench) -> None:
    now = datetime.now(UTC)
    with bench.serving("--api-only") as port, bench.serving_plain() as plain_port, bench.connect() as db:
        db.execute("CREATE TABLE bare_readings (LIKE plain_readings INCLUDING ALL)")
        ways = [
            partial(post_all, bench.client(port)),
            partial(post_all, bench.client(plain_port)),
            partial(_copy_all, db),
        ]
        ours, orm, bare = _rates(ways, batches(1000, now - timedelta(days=1)), 20)
        report(
            "Readings, 1,000 a request",
            f"{ours:,.0f} rows/s: {ours / bare:.2f} of COPY ({bare:,.0f}), "
            f"{ours / orm:.1f} × the ORM ({orm:,.0f})",
            target="half of COPY and 5 × the ORM",
            met=ours >= max(bare / 2, 5 * orm),
        )
        ours, orm = _rates(ways[:2], batches(1, now - timedelta(hours=1)), 200)
        figure = f"{ours:,.0f}/s: {ours / orm:.2f} × the ORM ({orm:,.0f})"
        report("One reading a request", figure, target="no slower", met=ours >= orm)
        ours, bare = _rates(ways[::2], batches(50_000, now - timedelta(days=3)), 1)
        report("Readings, 50,000 a request", f"{ours:,.0f} rows/s: {ours / bare:.2f} of COPY ({bare:,.0f})")


def as_history_grows(bench: Bench, days: int = 40) -> None:
    """Write today's and read one day's with one day stored, and then with `days` of them."""
    today = datetime.now(UTC) - timedelta(days=1)
    source = batches(1000, today)

    def fill(back: int) -> None:
        start = today - timedelta(days=back)
        add_partitions(bench.store.engine, readings, [start, start + timedelta(days=1)])
        query = """
            INSERT INTO readings (measured_at, sensor_key, x_m, y_m, par_umol, temp_c, humidity_pct, led_pct)
            SELECT %s + n * %s, 'robot-1', n %% 60, n %% 50, n %% 900, n %% 30, n %% 100, n %% 100
            FROM generate_series(0, %s - 1) AS n"""
        with bench.connect() as db:
            db.execute(query, (start, timedelta(days=1) / _A_DAY, _A_DAY))

    def measure() -> tuple[float, float]:
        with bench.connect() as db:
            db.execute("VACUUM ANALYZE readings")
            db.execute("CHECKPOINT")
        with bench.serving("--api-only") as port, closing(bench.client(port)) as client:
            [rate] = _rates([partial(post_all, client)], source, 20)
        with bench.store.engine.connect() as db:
            read = partial(readings_between, db, today - timedelta(days=1), today)
            return rate, median(seconds_of(read) for _ in range(5))

    fill(1)
    small = measure()
    for back in range(days, 1, -1):
        fill(back)
    large = measure()
    report(
        f"With {days * _A_DAY:,} readings stored, against {_A_DAY:,}",
        f"writing {large[0]:,.0f} against {small[0]:,.0f} rows/s; "
        f"reading a day {large[1]:.2f} against {small[1]:.2f} s",
        target="within 20 %",
        met=large[0] >= small[0] / 1.2 and large[1] <= small[1] * 1.2,
    )


def main() -> None:
    for part in (ingest, as_history_grows):
        with new_site() as bench:
            part(bench)


if __name__ == "__main__":
    main()
