"""A small site for the service's tests, driven through its API."""

from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from fastapi.testclient import TestClient
from sqlalchemy import text

from app.jobs.worker import measure_queued
from app.night import run_night
from app.tokens.queries import create_token
from app.tokens.roles import Role
from app.web.application import make_app
from ingest.depth.frames import encode_png
from ingest.site import Site
from simulator import depth

SITE = Site(ZoneInfo("Europe/Amsterdam"), 52.03, 4.53)
CAMERA = depth.camera(424, 240)
PNG = {"Content-Type": "image/png"}
CSV = {"Content-Type": "text/csv"}


@cache
def frame(height_cm, seed=0):
    """A level canopy of that height; None is the empty tray."""
    return encode_png(depth.render(CAMERA, None if height_cm is None else [height_cm] * 10, seed=seed))


def at(day, hour=12.0):
    """That many hours after the site's midnight."""
    day = date.fromisoformat(day) if isinstance(day, str) else day
    start = datetime.combine(day, time(), SITE.timezone).astimezone(ZoneInfo("UTC"))
    return (start + timedelta(hours=hour)).astimezone(SITE.timezone).isoformat()


def day_of_readings(day, *, sensor_id="air-1", hours=24, **values):
    return [
        {"sensor_id": sensor_id, "measured_at": at(day, quarter / 4), **values}
        for quarter in range(hours * 4)
    ]


class Api(TestClient):
    def __init__(self, store, sandbox):
        super().__init__(make_app(store))
        self.store, self._sandbox = store, sandbox
        self.headers.update(self.signed_in_as(Role.ADMIN))

    def signed_in_as(self, role):
        with self.store.engine.begin() as db:
            return {"Authorization": f"Bearer {create_token(db, str(role), Role(role))}"}

    def ok(self, method, url, body=None, **options):
        """The answer of a call that must succeed."""
        answer = self.request(method, url, json=body, **options)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def refused(self, status, method, url, body=None, **options):
        """The detail of a call that must fail with this status."""
        answer = self.request(method, url, json=body, **options)
        assert answer.status_code == status, answer.text
        assert answer.headers["content-type"] == "application/problem+json"
        return answer.json()["detail"]

    def plant(self, tray_id="T1", transplanted_on="2025-04-01", variety="Oak", **fields):
        row = {"tray_id": tray_id, "variety": variety, "transplanted_on": str(transplanted_on), **fields}
        return self.ok("POST", "/plantings", [row])

    def calibrate(self, camera_id="cam", image=None, **query):
        self.ok("PUT", f"/cameras/{camera_id}", CAMERA)
        url = f"/cameras/{camera_id}/calibrations"
        return self.ok("POST", url, content=image or frame(None), headers=PNG, params=query)

    def scan(self, tray_id, taken_at, height_cm, **query):
        """Send a frame, and give its Location."""
        params = {"camera_id": "cam", "taken_at": taken_at, **query}
        answer = self.post(f"/trays/{tray_id}/frames", params=params, content=frame(height_cm), headers=PNG)
        assert answer.status_code == 202, answer.text
        return answer.headers["location"]

    def work(self):
        """Do what the workers would."""
        while not measure_queued(self.store, self._sandbox.run):
            pass

    def night(self, as_of, *, train=False):
        self.work()
        return run_night(self.store, as_of=date.fromisoformat(str(as_of)), train=train)

    def days(self, tray_id="T1", **query):
        return {row["date"]: row for row in self.ok("GET", f"/trays/{tray_id}/days", params=query)}

    def sql(self, query, **parameters):
        with self.store.engine.begin() as db:
            result = db.execute(text(query), parameters)
            return result.all() if result.returns_rows else None
