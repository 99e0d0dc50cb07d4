"""A day's frames, from POST to stored scan, beside the time that one core takes only to decode them."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from time import perf_counter

import numpy as np

from bench.harness import COMMAND, Bench, Client, new_site, report, seconds_of, wait_until
from ingest.depth.frames import decode_png, encode_png
from simulator import depth

FRAMES = 3000


def render_frames(count: int = 24) -> list[bytes]:
    heights = np.linspace(1, 18, count)
    deciles = np.linspace(0.7, 1.3, 10)
    return [
        encode_png(depth.render(depth.camera(), list(h * deciles), seed=n)) for n, h in enumerate(heights)
    ]


def set_up(client: Client, trays: int) -> None:
    """The camera, its calibration, and trays B0, B1 and so on."""
    client.send_json("PUT", "/cameras/cam", depth.camera())
    empty = encode_png(depth.render(depth.camera(), None, seed=0))
    client.call("POST", "/cameras/cam/calibrations", empty, "image/png")
    start = str(datetime.now(UTC).date() - timedelta(days=10))
    rows = [{"tray_id": f"B{n}", "variety": "Oak", "transplanted_on": start} for n in range(trays)]
    client.send_json("POST", "/plantings", rows)


def post_frames(client: Client, images: list[bytes], count: int, start: datetime) -> None:
    for n in range(count):
        taken_at = f"{start + timedelta(seconds=10 * n):%Y-%m-%dT%H:%M:%SZ}"
        url = f"/trays/B{n % FRAMES}/frames?camera_id=cam&taken_at={taken_at}&x_m={n % 60}&y_m={n // 60 % 50}"
        client.call("POST", url, images[n % len(images)], "image/png")


def wait_for_scans(bench: Bench, count: int) -> None:
    with bench.connect() as db:
        unfinished = (
            "SELECT FROM frames WHERE status = 'queued' UNION ALL SELECT FROM frames WHERE status = 'waiting'"
        )
        wait_until(lambda: db.execute(f"{unfinished} LIMIT 1".encode()).fetchone() is None)
        [(measured,)] = db.execute("SELECT count(*) FROM frames WHERE status = 'measured'")
    if measured != count:
        raise RuntimeError(f"{measured} of {count} frames were measured")


def one_day(bench: Bench, images: list[bytes]) -> None:
    start = datetime.now(UTC) - timedelta(days=2)
    with bench.serving() as port, closing(bench.client(port)) as client:
        set_up(client, FRAMES)
        post_frames(client, images, 20, start)
        wait_for_scans(bench, 20)
        decoding = seconds_of(lambda: [decode_png(images[n % len(images)]).size for n in range(FRAMES)])
        began = perf_counter()
        post_frames(client, images, FRAMES, start + timedelta(days=1))
        posting = perf_counter() - began
        wait_for_scans(bench, 20 + FRAMES)
        ours = perf_counter() - began
    report(
        f"{FRAMES:,} frames of {np.mean([len(image) for image in images]) / 1e3:.0f} kB, POST to scan",
        f"{ours:.1f} s (all posted in {posting:.1f} s): {decoding / ours:.2f} of the rate of decoding "
        f"({decoding:.1f} s)",
        target="a third of decoding, and about 30 s",
        met=decoding / ours >= 1 / 3 and ours <= 33,
    )


def sharing(bench: Bench, images: list[bytes], count: int = 2000) -> None:
    """One worker and then two drain a backlog, while a trigger logs every scan that is stored."""
    with bench.connect() as db:
        db.execute("""
            CREATE UNLOGGED TABLE scan_log (frame bigint, backend int);
            CREATE FUNCTION log_scan() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN INSERT INTO scan_log VALUES (NEW.id, pg_backend_pid()); RETURN NULL; END';
            CREATE TRIGGER log_scan AFTER UPDATE ON frames
                FOR EACH ROW WHEN (NEW.status = 'measured') EXECUTE FUNCTION log_scan()""")
        with bench.serving("--api-only") as port, closing(bench.client(port)) as client:
            set_up(client, FRAMES)
            post_frames(client, images, count, datetime.now(UTC) - timedelta(days=1))
        for workers in (1, 2):
            with ExitStack() as stack:
                for _ in range(workers):
                    stack.enter_context(bench.process(COMMAND, "worker"))
                wait_until(
                    lambda: db.execute("SELECT FROM scan_log LIMIT 1 OFFSET 100").fetchone() is not None
                )
                [(before,)] = db.execute("SELECT count(*) FROM scan_log")
                rate = (count - before) / seconds_of(lambda: wait_for_scans(bench, count))
            [(scans, frames)] = db.execute("SELECT count(*), count(DISTINCT frame) FROM scan_log")
            figure = f"{rate:.0f} frames/s; {scans:,} scans of {frames:,} frames"
            report(
                f"A backlog with {workers} worker(s)",
                figure,
                target="each once",
                met=scans == frames == count,
            )
            db.execute("TRUNCATE scan_log; UPDATE frames SET status = 'queued'")


def main() -> None:
    images = render_frames()
    for part in (one_day, sharing):
        with new_site() as bench:
            part(bench, images)


if __name__ == "__main__":
    main()
