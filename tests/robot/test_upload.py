import json
import threading

import pytest

from tests.robot.samples import TOKEN, add_frame, reading
from tests.robot.stand_in import as_traycast, problem, serve
from traycast_robot.errors import RobotError
from traycast_robot.link import Link
from traycast_robot.upload import Uploaded, upload


class NoWaiting(threading.Event):
    """Notes each wait that is asked for, and returns at once."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def wait(self, timeout=None):
        self.waits.append(timeout)
        return self.is_set()


def send(spool, stand_in, **options):
    with Link(stand_in.url, TOKEN) as link:
        return upload(spool, link, **{"stop": NoWaiting(), **options})


def test_frames_and_batched_readings_go_over_one_connection(spool, stand_in):
    for n in range(20):
        spool.add_readings([reading(n)])
    add_frame(spool, "A/1 #?é", x_m=1, y_m=2, zone="north")
    assert send(spool, stand_in) == Uploaded(frames=1, readings=20)
    frame, readings = stand_in.requests
    assert frame.path == "/trays/A%2F1%20%23%3F%C3%A9/frames"
    assert frame.query == {
        "camera_id": "c1",
        "taken_at": "2025-04-19T12:00:00+00:00",
        "x_m": "1.0",
        "y_m": "2.0",
        "zone": "north",
    }
    assert frame.authorization == f"Bearer {TOKEN}"
    assert frame.client_port == readings.client_port
    assert spool.waiting() == []


def test_a_backlog_of_readings_goes_in_requests_that_a_proxy_lets_through(spool, stand_in):
    spool.add_readings(reading(n) for n in range(30_000))
    assert send(spool, stand_in).readings == 30_000
    assert len(stand_in.requests) < 5
    assert max(len(request.body) for request in stand_in.requests) < 1_000_000


NOT_AN_ACKNOWLEDGEMENT = {
    "portal": (200, b"<html>Welcome to the Wi-Fi</html>", {}),
    "portal in JSON": (200, {"status": "ok"}, {}),
    "bare 202": (202, b"", {"Location": "/frames/1"}),
    "other bytes": (202, {"sha256": "0" * 64}, {}),
    "too few rows": (200, {"inserted": 0, "duplicates": 0}, {}),
    "a proxy's 413": (413, b"too large", {}),
    "another service's 422": (422, {"type": "about:blank", "detail": "no"}, {}),
    "hang-up": None,
    **{str(status): problem(status) for status in (400, 401, 403, 404, 408, 429, 500, 503)},
}


@pytest.mark.parametrize("answer", NOT_AN_ACKNOWLEDGEMENT.values(), ids=NOT_AN_ACKNOWLEDGEMENT)
def test_anything_but_traycasts_word_leaves_items_waiting_until_it_comes(spool, stand_in, answer):
    add_frame(spool)
    spool.add_readings([reading()])
    stand_in.answer = lambda request: answer if len(stand_in.requests) <= 2 else as_traycast(request)
    assert send(spool, stand_in) == Uploaded(frames=1, readings=1)
    assert [request.path for request in stand_in.requests] == ["/trays/T1/frames", "/readings"] * 2


def test_the_token_does_not_follow_a_redirect(spool, stand_in):
    add_frame(spool)
    with serve() as elsewhere:
        stand_in.answer = lambda request: (307, b"", {"Location": elsewhere.url + request.path})
        with pytest.raises(RobotError, match=r"\(307\) is not Traycast's"):
            send(spool, stand_in, give_up_after_s=0)
    assert elsewhere.requests == []
    assert len(spool.waiting()) == 1


def test_the_token_stays_out_of_the_log_even_when_it_is_echoed(spool, stand_in, caplog):
    add_frame(spool)
    stand_in.answer = lambda request: problem(
        401 if len(stand_in.requests) == 1 else 422, request.authorization
    )
    with caplog.at_level("DEBUG"):
        send(spool, stand_in)
    assert "Bearer [token]" in caplog.text
    assert TOKEN not in caplog.text + str(spool.reasons())


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("http://traycast.invalid", TOKEN, "can read the token"),
        ("traycast.invalid:8000", TOKEN, "must be like"),
        ("https://me:pw@traycast.invalid", TOKEN, "no user"),
        ("https://traycast.invalid", "two\nlines", "not one word"),
    ],
)
def test_an_unsafe_address_or_token_is_refused_before_any_request(url, token, cause):
    with pytest.raises(RobotError, match=cause):
        Link(url, token)


def test_a_long_outage_is_met_with_waits_that_grow_to_a_minute(spool, stand_in):
    add_frame(spool)
    stand_in.answer = lambda request: None if len(stand_in.requests) <= 30 else as_traycast(request)
    stop = NoWaiting()
    assert send(spool, stand_in, stop=stop).frames == 1
    assert stop.waits[0] < 1
    assert all(30 <= wait <= 60 for wait in stop.waits[10:])


def test_retry_after_is_obeyed(spool, stand_in):
    add_frame(spool)
    busy = problem(429, headers={"Retry-After": 120})
    stand_in.answer = lambda request: busy if len(stand_in.requests) == 1 else as_traycast(request)
    stop = NoWaiting()
    send(spool, stand_in, stop=stop)
    assert stop.waits == [120]


def test_an_item_that_upsets_the_server_holds_up_no_other(spool, stand_in):
    for tray in ("bad", "T1", "T2"):
        add_frame(spool, tray)
    stand_in.answer = lambda request: problem(500) if "bad" in request.path else as_traycast(request)
    with pytest.raises(RobotError, match="answered 500"):
        send(spool, stand_in, give_up_after_s=5)
    assert [spool.read(name).labels["tray_id"] for name in spool.waiting()] == ["bad"]


@pytest.mark.parametrize("status", [409, 413, 415, 422])
def test_a_frame_at_fault_is_set_aside_and_can_be_sent_again(spool, stand_in, status):
    add_frame(spool, "bad")
    add_frame(spool)
    stand_in.answer = lambda request: (
        problem(status, "wrong") if "bad" in request.path else as_traycast(request)
    )
    assert send(spool, stand_in) == Uploaded(frames=1, set_aside=1)
    assert list(spool.reasons().values()) == ["tray bad at 2025-04-19T12:00:00+00:00: wrong"]
    stand_in.answer = as_traycast
    assert spool.resend() == 1
    assert send(spool, stand_in) == Uploaded(frames=1)
    assert list(spool.folder.glob("*/*")) == []


def test_only_the_bad_rows_of_a_batch_are_set_aside(spool, stand_in):
    spool.add_readings([reading(0), reading(1)])
    spool.add_readings([reading(2), reading(3, temp_c=999)])
    assert send(spool, stand_in) == Uploaded(readings=3, set_aside=1)
    assert list(spool.reasons().values()) == ["too hot"]
    spool.resend()
    [kept] = map(spool.read, spool.waiting())
    assert [row["temp_c"] for row in json.loads(kept.body)] == [999]


def test_a_batch_that_is_refused_whole_costs_only_the_item_at_fault(spool, stand_in):
    for n in range(8):
        spool.add_readings([reading(n, sensor_id="odd" if n == 5 else "r1")])
    stand_in.answer = lambda request: problem(422) if b"odd" in request.body else as_traycast(request)
    assert send(spool, stand_in) == Uploaded(readings=7, set_aside=1)


def test_a_file_damaged_on_disk_is_set_aside_unsent(spool, stand_in):
    add_frame(spool)
    [path] = spool.folder.glob("waiting/*")
    path.write_bytes(path.read_bytes().replace(b'"T1"', b'"T7"'))
    assert send(spool, stand_in) == Uploaded(set_aside=1)
    assert stand_in.requests == []


def test_watching_sends_what_comes_later(spool, stand_in):
    class FrameArrives(NoWaiting):
        def wait(self, timeout=None):
            if self.waits:
                self.set()
            else:
                add_frame(spool)
            return super().wait(timeout)

    assert send(spool, stand_in, watch=True, stop=FrameArrives()).frames == 1
