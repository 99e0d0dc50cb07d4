"""Small sites with something in every kind of table, and ways to look into them."""

from dataclasses import replace
from datetime import date, timedelta

from sqlalchemy import text

from app.db.migrate import all_tables
from tests.app.greenhouse import at, day_of_readings
from tests.processes import eventually

PLANTED = date(2025, 4, 20)
LAST_DAY = PLANTED + timedelta(days=11)
TRAYS = ("T1", "Tré;2")


def set_up_camera(api):
    api.calibrate()
    api.work()


def fill(api):
    """Two trays scanned across a month's end, a harvested one, an order, and a night's forecasts."""
    set_up_camera(api)
    api.plant("old", "2025-03-01", cut_height_cm=3)
    api.ok("POST", "/harvests", [{"tray_id": "old", "harvested_on": "2025-03-25", "harvest_mass_g": 1800}])
    api.ok("POST", "/orders", [{"order_id": "7", "due_on": "2025-05-06", "variety": "Oak", "mass_kg": 2}])
    for tray_id in TRAYS:
        api.plant(tray_id, PLANTED, cut_height_cm=3)
    for age in (9, 10, 11):
        day = PLANTED + timedelta(days=age)
        api.ok("POST", "/readings", day_of_readings(day, temp_c=20.1, humidity_pct=70))
        for tray_id in TRAYS:
            api.scan(tray_id, at(day), age - 4, x_m=1, y_m=2)
    api.night(LAST_DAY)


def every_row(engine):
    with engine.connect() as db:
        return {
            table.name: sorted(db.scalars(text(f"SELECT md5(CAST(t AS text)) FROM {table.name} t")))
            for table in all_tables()
        }


def with_settings(api, **changes):
    """The same site under other settings."""
    api.app.state.store = replace(api.store, settings=api.store.settings.model_copy(update=changes))
    return api.app.state.store


def wait_for_waiters(engine, count):
    """Wait until that many sessions are blocked on advisory locks."""
    query = """SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event = 'advisory'"""

    def waiting():
        with engine.connect() as db:
            return db.scalar(text(query)) == count

    eventually(waiting)
