from typing import Annotated

from typer import Option


def init(
    timezone: Annotated[str, Option(help="An IANA name, such as Europe/Amsterdam.")],
    latitude: Annotated[float, Option(help="Degrees north.")],
    longitude: Annotated[float, Option(help="Degrees east; west is negative.")],
    replace: Annotated[bool, Option("--replace", help="Correct a site that is already set up.")] = False,
) -> None:
    """Set up the database for a site, or bring its schema up to date."""
    from app.settings import read_settings
    from app.site.operations import init_site, make_site

    site = make_site(timezone=timezone, latitude=latitude, longitude=longitude)
    settings = read_settings()
    init_site(settings, site, replace=replace)
    where = "the database of TRAYCAST_DATABASE_URL" if settings.database_url else settings.home
    then = "Restart Traycast if it is running" if replace else "Next: traycast token create NAME --role admin"
    print(f"The site in {site.timezone.key} is ready in {where}. {then}")
