import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from pydantic import SecretStr

from app.alerts.current import current_alerts
from app.alerts.webhook import send_new_alerts
from app.demo.history import load_history
from bench.planning import flags
from simulator.greenhouse import simulate
from tests.app.desk import day, harvest, import_heights, iso, named, night, plant
from tests.app.greenhouse import at

TRAYS = named("T", 8)


def noon(ahead=0):
    return datetime.fromisoformat(at(day(ahead)))


def with_settings(store, **settings):
    """The night is due at midnight, so that at any hour a test's plantings come after it."""
    return replace(store, settings=store.settings.model_copy(update={"night_at": time(0), **settings}))


def alerts(api, *, now=None, **settings):
    """Without the disk's, unless it is set up: that depends on the machine."""
    with api.store.snapshot() as db:
        found = current_alerts(db, store=with_settings(api.store, **settings), now=now or noon())
    return [alert for alert in found if settings or alert.kind != "disk_filling"]


def raised(api, **options):
    return [(alert.kind, alert.tray_ids) for alert in alerts(api, **options)]


def frames(api, tray_ids, days, *, camera="cam", offset_cm=0, status="measured"):
    """As the workers leave them: a frame a day of trays that gain 1 cm a day."""
    api.sql(
        """INSERT INTO frames (taken_at, camera_key, sent_tray_key, tray_key, format, sha256, status,
                               reason, height_cm, received_at)
           SELECT moment, :camera, lower(tray), lower(tray), 'png', '', :status, :reason, height, moment
           FROM unnest(CAST(:trays AS text[])) tray,
                unnest(CAST(:moments AS timestamptz[]), CAST(:heights AS float8[])) AS day(moment, height)""",
        camera=camera,
        status=status,
        reason="the lens is covered" if status == "refused" else None,
        trays=tray_ids,
        moments=[noon(ahead) for ahead in days],
        heights=[16.0 + ahead + offset_cm if status == "measured" else None for ahead in days],
    )


def reading(api, sensor_id, ahead, hour=12):
    api.ok("POST", "/readings", [{"sensor_id": sensor_id, "measured_at": at(day(ahead), hour), "temp_c": 20}])


@pytest.fixture
def site(api):
    """Eight growing trays, scanned until six days ago, and last night's run."""
    plant(api, TRAYS)
    frames(api, TRAYS, range(-12, -5))
    night(api)
    return api


def test_a_healthy_site_is_quiet(site):
    frames(site, TRAYS, range(-5, -2))
    frames(site, TRAYS[2:], [-2, -1])
    frames(site, TRAYS[:1], [-1], status="refused")
    reading(site, "air", -1)
    plant(site, ["new"], start=-1)
    site.ok("PATCH", f"/trays/T007/plantings/{iso(-20)}", {"planned_harvest_on": iso(-2)})
    harvest(site, "T006", 0, 1200)
    assert raised(site) == []


@pytest.mark.parametrize("ended_ago", [0, 100])
def test_a_site_with_only_imported_history_is_quiet(api, ended_ago):
    load_history(api.store, simulate(trays=40, days=40, end=day(-ended_ago)), days_through=day(-1))
    plant(api, ["failed"], variety="Romaine", harvested_on=iso(-1), harvest_mass_g=0)
    reading(api, "logger", -ended_ago - 4)
    assert raised(api) == []


def test_a_dead_robot_is_one_alert_and_a_sensor_that_died_apart_is_another(site):
    plant(site, ["never seen"], start=-4)
    reading(site, "robot par", -6, hour=20)
    reading(site, "air", -3)
    reading(site, "well", -1)
    robot, air = alerts(site)
    assert (robot.kind, robot.tray_ids, robot.since) == ("camera_silent", TRAYS, day(-6))
    assert robot.title == 'Nothing has come from camera "cam", sensor "robot par"'
    assert (air.kind, air.title) == ("sensor_silent", 'Nothing has come from sensor "air"')


def test_trays_that_a_working_camera_misses_are_one_alert_and_a_replaced_camera_none(site):
    frames(site, TRAYS, [-5], camera="new")
    frames(site, TRAYS[3:], range(-4, 0), camera="new")
    [alert] = alerts(site)
    assert (alert.kind, alert.tray_ids) == ("tray_not_scanned", TRAYS[:3])
    assert alert.title == f"3 trays not scanned since {iso(-5)}"


def test_a_camera_is_not_silent_just_because_another_always_follows_it(site):
    frames(site, TRAYS[1:], range(-5, 0))
    frames(site, TRAYS[1:], [0], camera="second")
    assert raised(site) == [("tray_not_scanned", TRAYS[:1])]


def test_a_camera_whose_frames_are_refused_is_one_alert_with_the_reason(site):
    frames(site, TRAYS[:4], range(-5, 0), status="refused")
    frames(site, TRAYS[4:], range(-5, 0), camera="other")
    [alert] = alerts(site)
    assert (alert.kind, alert.tray_ids, "covered" in alert.detail) == ("frames_refused", TRAYS[:4], True)


@pytest.mark.parametrize("jump_cm", [3, -3])
def test_heights_that_jumped_stay_an_alert_until_they_are_put_right(site, jump_cm):
    frames(site, TRAYS, [-5])
    frames(site, TRAYS, range(-4, 0), offset_cm=jump_cm)
    [alert] = alerts(site)
    assert (alert.since, alert.title) == (day(-4), f'Heights from camera "cam" jumped by {jump_cm:+}.0 cm')
    site.sql(
        "UPDATE frames SET height_cm = height_cm - :cm WHERE taken_at >= :since", cm=jump_cm, since=noon(-4)
    )
    assert raised(site) == []


def test_frames_that_no_worker_measures_are_one_alert(site):
    frames(site, TRAYS, range(-5, 0), status="queued")
    assert raised(site) == [("frames_queued", TRAYS)]


def test_waiting_frames_say_what_they_wait_for(api):
    for tray_id in ("X1", "X2"):
        api.scan(tray_id, at(day(-1)), 5)
    assert [(alert.title, "PUT /cameras/cam" in alert.action) for alert in alerts(api)] == [
        ('2 frames waiting for the settings of camera "cam"', True)
    ]
    api.calibrate(valid_from=at(day(-5)))
    api.work()
    assert raised(api) == [("frames_waiting", ["x1", "x2"])]
    plant(api, ["X1", "X2"])
    api.work()
    assert raised(api) == []


def test_a_tray_that_drops_back_is_lagging_but_one_bad_scan_or_a_slow_batch_is_not(api):
    slow = named("S", 3)
    plant(api, TRAYS)
    plant(api, slow, start=-19)
    heights = {tray: [8 + age + 0.1 * place for age in range(8)] for place, tray in enumerate(TRAYS)}
    heights["T001"] = [8 + 0.6 * age for age in range(8)]
    heights["T002"][-1] = 5
    import_heights(api, heights | dict.fromkeys(slow, (4, 4, 4, 4, 4, 4, 4, 4)))
    night(api)
    night(api, -9)
    [alert] = alerts(api)
    assert (alert.tray_ids, alert.title) == (["T001"], f"1 of 8 trays of Oak from {iso(-20)} falling behind")
    assert [tray["tray_id"] for tray in api.ok("GET", "/trays?lagging=true")] == ["T001"]
    api.ok("PATCH", f"/trays/T001/plantings/{iso(-20)}", {"discarded_on": iso(0)})
    assert raised(api) == []


def test_most_sick_trays_and_few_healthy_ones_are_lagging_five_days_before_harvest():
    # One greenhouse has too few sick trays to tell 80 % from 88, so this takes one for each season.
    seasons = [simulate(trays=2000, days=35, end=date(2025, month, 1), seed=month) for month in (3, 6, 9, 12)]
    nights = (flags(each, [each.end - timedelta(days=back) for back in range(20)]) for each in seasons)
    trays = pl.concat(nights).filter("due")
    assert trays.filter("sick")["lagging"].mean() >= 0.8
    assert trays.filter(sick=False)["lagging"].mean() < 0.02


def test_a_seedling_that_is_millimetres_behind_is_not_lagging(api):
    plant(api, TRAYS, start=-4)
    import_heights(api, {**dict.fromkeys(TRAYS, (0.1, 0.3, 0.7)), "T000": (0.4, 0.3, 0.2)})
    night(api)
    assert raised(api) == []


def test_a_harvest_is_missed_when_long_overdue_or_when_the_tray_is_replanted(api):
    plant(api, ["late 1", "late 2"], due=-3)
    plant(api, ["reused"])
    plant(api, ["reused"], start=-1, due=23)
    assert raised(api) == [
        ("harvest_not_recorded", ["late 1", "late 2"]),
        ("harvest_not_recorded", ["reused"]),
    ]
    for tray_id in ("late 1", "late 2", "reused"):
        harvest(api, tray_id, -1, None)
    assert raised(api) == []


def test_a_crop_has_the_whole_day_of_a_planned_replanting_to_be_cut(api):
    plant(api, ["planned"], due=1)
    plant(api, ["planned"], start=1, due=25)
    plant(api, ["done"])
    plant(api, ["done"], start=0, due=24)

    def unrecorded(ahead):
        return [trays for kind, trays in raised(api, now=noon(ahead)) if kind == "harvest_not_recorded"]

    assert [unrecorded(ahead) for ahead in range(3)] == [[["done"]], [["done"]], [["done"], ["planned"]]]


def test_a_weight_recorded_late_is_not_judged_by_forecasts_that_saw_the_stubble(api):
    plant(api, ["T"], due=-2)
    night(api, -3)
    night(api, -1, g_per_cm=5)
    harvest(api, "T", -2, 1400)
    assert raised(api) == []


def test_a_weight_is_unlikely_beside_its_forecast_or_else_its_variety(api):
    plant(api, TRAYS)
    night(api)
    plant(api, ["in kg", "light"])
    weights = dict.fromkeys(TRAYS, 1500) | {"T000": 3900, "in kg": 1.6, "light": 600}
    for tray_id, mass_g in weights.items():
        harvest(api, tray_id, 0, mass_g)
    [alert] = alerts(api)
    assert (alert.kind, alert.tray_ids) == ("unlikely_weight", ["in kg", "T000"])
    assert "T000 weighed 3,900 g where 1,600 g was expected" in alert.detail


def test_a_weight_inside_its_own_interval_is_not_unlikely(api):
    plant(api, ["inside", "outside"], cut_height_cm=16.9)
    night(api)
    # A canopy of 16 cm, 1 cm either way, gives 8 g above that cut, and at its tallest 45 g.
    harvest(api, "inside", 0, 41)
    harvest(api, "outside", 0, 60)
    assert raised(api) == [("unlikely_weight", ["outside"])]


def test_a_night_that_never_ran_is_one_alert_for_as_long_as_it_lasts(api):
    plant(api, ["T"], due=10)
    assert (raised(api), raised(api, now=noon(1))) == ([], [("night_missed", [])])
    night(api)
    assert raised(api, now=noon(1) - timedelta(hours=11)) == []
    assert alerts(api, now=noon(1))[0].id == alerts(api, now=noon(2))[0].id


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        ("app.night.issue_forecasts", "night_failed"),
        ("app.night.train_model", "training_failed"),
        ("app.days.rebuild._derive", "rebuild_failed"),
    ],
)
def test_a_step_of_the_night_that_failed_is_an_alert_until_it_works(api, monkeypatch, step, kind):
    plant(api, ["T"])
    reading(api, "air", -1)
    monkeypatch.setattr(step, lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError) if kind == "night_failed" else monkeypatch.context():
        api.night(day(-1), train=kind == "training_failed")
    [alert] = alerts(api)
    assert (alert.kind, "ZeroDivisionError" in alert.detail) == (kind, True)
    night(api, 0)
    assert raised(api) == []


def test_a_disk_that_is_nearly_full_is_an_alert(api):
    [alert] = alerts(api, disk_gb=0.001)
    assert (alert.kind, alert.severity, "traycast prune" in alert.action) == (
        "disk_filling",
        "critical",
        True,
    )


@pytest.fixture
def hook(api):
    """A receiver on this machine, and a store that posts to it."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.taken.append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.status, server.taken = 200, []
        url = SecretStr(f"http://127.0.0.1:{server.server_port}/s3cret")
        server.store = with_settings(api.store, webhook_url=url, reserve_gb=0)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_webhook_gets_each_alert_once_also_from_two_schedulers(api, hook):
    plant(api, ["<!channel>"], due=-3)
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(send_new_alerts, [hook.store] * 4)) == 1
    plant(api, ["B"], due=-4, variety="<!channel>", start=-25)
    plant(api, named("V", 3), variety="<!channel>")
    import_heights(api, {"V000": [9] * 3, "V001": [9] * 3, "V002": [2] * 3})
    night(api)
    assert [send_new_alerts(hook.store) for _ in range(2)] == [2, 0]
    sent = [[alert["tray_ids"] for alert in body["alerts"]] for body in hook.taken]
    assert sent == [[["<!channel>"]], [["V002"], ["B"]]]
    assert "of &lt;!channel&gt; from" in hook.taken[1]["text"]


def test_an_alert_that_returns_is_sent_again_only_after_a_real_break(api, hook):
    plant(api, ["T"], due=-3)

    def sent(ahead, due):
        api.ok("PATCH", f"/trays/T/plantings/{iso(-20)}", {"planned_harvest_on": iso(due)})
        send_new_alerts(hook.store, now=noon(ahead))
        return sum(alert["kind"] == "harvest_not_recorded" for body in hook.taken for alert in body["alerts"])

    assert [sent(0, -3), sent(0, 9), sent(1, -3), sent(5, -3), sent(7, 9), sent(7, -3)] == [1, 1, 1, 1, 1, 2]


def test_a_failed_post_is_tried_again_and_the_url_is_never_logged(api, hook, caplog):
    caplog.set_level(logging.DEBUG)
    plant(api, ["T"], due=-3)
    for hook.status in (500, 302):
        assert send_new_alerts(hook.store) == 0
    assert send_new_alerts(with_settings(hook.store, webhook_url=SecretStr("s3cret"))) == 0
    hook.status = 200
    assert send_new_alerts(hook.store) == 1
    assert "status 500" in caplog.text
    assert "s3cret" not in caplog.text
