"""A small site with a plan, and a browser's view of it without the browser."""

from datetime import timedelta
from html.parser import HTMLParser

from fastapi.testclient import TestClient

from app.imports import import_table
from ingest.columns import DAYS
from ingest.tables.options import ReadOptions
from ingest.tables.reader import read_table
from tests.app.greenhouse import SITE

TODAY = SITE.today()


def in_days(days):
    return TODAY + timedelta(days=days)


def grow(api, variety="Oak", trays=("T1", "T2", "T3"), *, due_in=4):
    """Trays that gain 0.6 cm a day, in their 20th day. Their earlier crops weighed 2 kg at 24 days."""
    plantings, days = [], ["tray_id,date,height_cm,decile_1_cm,decile_9_cm,temp_mean_c,dli_sun"]
    for tray_id in trays:
        crop = {"tray_id": tray_id, "variety": variety, "cut_height_cm": 3}
        cut = {"harvested_on": str(in_days(-21)), "harvest_mass_g": 2000}
        plantings.append(crop | cut | {"transplanted_on": str(in_days(-45))})
        plantings.append(
            crop | {"transplanted_on": str(in_days(-20)), "planned_harvest_on": str(in_days(due_in))}
        )
        for start, ages in ((-45, 25), (-20, 20)):
            for age in range(1, ages):
                cm = 0.6 * age
                days.append(
                    f'"{tray_id}",{in_days(start + age)},{cm:.1f},{0.8 * cm:.1f},{1.2 * cm:.1f},20,15'
                )
    api.ok("POST", "/plantings", plantings)
    table = read_table("\n".join(days).encode(), DAYS, ReadOptions())
    import_table(api.store, DAYS, table, replace=False, keep=True)
    places = [{"tray_id": tray, "x_m": 1.1 * n, "y_m": float(due_in)} for n, tray in enumerate(trays)]
    api.ok("POST", "/placements", [place | {"placed_at": f"{in_days(-45)}T00:00:00Z"} for place in places])


def order(api, mass_kg, variety="Oak", *, due_in=4, **fields):
    row = {"order_id": f"SO-{due_in}", "due_on": str(in_days(due_in)), "variety": variety, "mass_kg": mass_kg}
    api.ok("POST", "/orders", [row | fields])


def token_of(api, role):
    return api.signed_in_as(role)["Authorization"].removeprefix("Bearer ")


class Page(HTMLParser):
    """What a reader sees, the tags, and each field's first value."""

    def __init__(self, answer):
        super().__init__()
        assert answer.headers["content-type"].startswith("text/html"), answer.text
        self.status, self.tags, self.values, self._words = answer.status_code, [], {}, []
        self.feed(answer.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "input":
            self.values.setdefault(attributes["name"], attributes.get("value"))

    def handle_endtag(self, tag):
        if tag in ("td", "th", "dt", "dd", "div", "p", "li"):
            self._words.append(" ")

    def handle_data(self, data):
        self._words.append(data)


class Desk(TestClient):
    """It has a cookie jar and no Authorization header."""

    def __init__(self, api, base_url="http://testserver"):
        super().__init__(api.app, base_url=base_url)

    def sign_in(self, token):
        self.form_key = Page(self.get("/desk/sign-in", params={"token": token})).values["form_key"]
        return self

    def page(self, name, **query):
        return Page(self.get(f"/desk/{name}", params=query))

    def submit(self, name, *, file=None, headers=None, **fields):
        files = None if file is None else {"file": ("sent.csv", file)}
        data = {"form_key": self.form_key} | {name: str(value) for name, value in fields.items()}
        return Page(self.post(f"/desk/{name}", data=data, files=files, headers=headers))
