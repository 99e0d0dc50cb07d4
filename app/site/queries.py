from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from app.site.tables import site as table
from ingest.site import Site


def read_site(db: Connection) -> Site | None:
    row = db.execute(select(table)).first()
    return Site(ZoneInfo(row.timezone), row.latitude, row.longitude) if row else None


def write_site(db: Connection, site: Site) -> None:
    db.execute(table.delete())
    db.execute(
        table.insert().values(timezone=site.timezone.key, latitude=site.latitude, longitude=site.longitude)
    )
