from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from app.days.marks import mark_everything
from app.db.engine import open_database
from app.db.locks import Lock, hold
from app.db.migrate import migrate
from app.errors import Conflict, Invalid
from app.settings import Settings
from app.site.queries import read_site, write_site
from ingest.site import Site


def make_site(*, timezone: str, latitude: float, longitude: float) -> Site:
    zones = {name.casefold(): name for name in available_timezones() - {"localtime"}}
    if timezone.casefold() not in zones:
        example = zones[[*get_close_matches(timezone.casefold(), zones, n=1), "europe/amsterdam"][0]]
        raise Invalid(f'"{timezone}" is not a time zone; use an IANA name such as {example}')
    if not (-90 <= latitude <= 90 and -180 <= longitude <= 180):
        raise Invalid("latitude must be from -90 to 90, and longitude from -180 to 180 (west is negative)")
    return Site(ZoneInfo(zones[timezone.casefold()]), latitude, longitude)


def init_site(settings: Settings, site: Site, *, replace: bool = False) -> None:
    """Create or migrate the database and record its site. Doing so again changes nothing."""
    with open_database(settings) as (engine, _):
        migrate(engine)
        with engine.begin() as db:
            hold(db, Lock.RECORDS)
            stored = read_site(db)
            if stored == site:
                return
            if stored and not replace:
                raise Conflict(
                    f"this database already serves a site in {stored.timezone.key} at {stored.latitude}, "
                    f"{stored.longitude}; correct it with --replace, or set another TRAYCAST_HOME"
                )
            write_site(db, site)
            mark_everything(db, site=site)
