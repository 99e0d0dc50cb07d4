"""Deriving the marked dates' days again from readings, placements and scans."""

from collections.abc import Callable
from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection

from app.days import marks, queries
from app.db.engine import DATABASE_DOWN
from app.frames.queries import scans_for_day
from app.placements.queries import placements_during
from app.plantings.queries import trays_planted_on
from app.readings.queries import readings_between
from ingest.climate.span import MARGIN, MEMORY_DAYS
from ingest.columns import CLIMATE
from ingest.depth.daily import LOOKBACK_DAYS, day_heights
from ingest.site import Site

FAULTS = (Exception, pl.exceptions.PanicException)  # a panic in Polars is no Exception


def rebuild_days(
    db: Connection,
    *,
    site: Site,
    through: date,
    progress: Callable[[str], None],
    on_failure: Callable[[date, BaseException], None] | None = None,
) -> list[date]:
    """Rebuild each marked date in a transaction of its own, oldest first. Only one rebuild may run.

    With `on_failure`, a date that fails is reported there and stays marked, and the later ones go on.
    """
    marks.spread_spans(db, site=site)
    db.commit()
    rebuilt = []
    day = date.min
    # The counter is read before the facts, so one that arrives meanwhile leaves its date marked.
    while mark := marks.next_mark(db, after=day, through=through):
        day, counter = mark
        try:
            if _rebuild(db, day, counter, site, progress):
                rebuilt.append(day)
        except FAULTS as error:
            if on_failure is None or isinstance(error, DATABASE_DOWN):
                raise
            db.rollback()
            on_failure(day, error)
    return rebuilt


def _rebuild(db: Connection, day: date, counter: int, site: Site, progress: Callable[[str], None]) -> bool:
    """Says whether the date had anything to derive from."""
    stored, *earlier = queries.evidence_back_from(db, day, MEMORY_DAYS)
    rows, evidence = None, b""
    if queries.has_facts(db, site.start_of(day), site.end_of(day)):
        progress(f"Rebuilding {day}")
        rows, evidence = _derive(db, day, earlier, site)
    queries.replace_derived(db, day, rows)
    if evidence != stored:
        queries.replace_evidence(db, day, evidence)
    marks.clear_mark(db, day, counter)
    if evidence != stored:
        marks.mark_dates(db, (day + timedelta(days=ahead + 1) for ahead in range(MEMORY_DAYS)))
    db.commit()
    return rows is not None


def _derive(db: Connection, day: date, earlier: list[bytes], site: Site) -> tuple[pl.DataFrame, bytes]:
    # pvlib takes most of a second to load, and a night with nothing to derive does not need it.
    from ingest.climate.daily import day_climate
    from ingest.sun import sun_up

    start, end = site.start_of(day), site.end_of(day)
    planted = trays_planted_on(db, day)
    trays = planted["tray_id"]
    # Nothing after the day's end is read: a forecast uses no data from after its date.
    readings = readings_between(db, start - MARGIN, end)
    climate = day_climate(
        readings, placements_during(db, trays.to_list(), start, end), trays, earlier, site, day
    )

    ending = planted.filter("ends")
    since = {tray: site.start_of(first) for tray, first in ending.select("tray_id", "transplanted_on").rows()}
    scans = scans_for_day(db, site.start_of(day - timedelta(days=LOOKBACK_DAYS)), end, ending=since)
    scans = scans.join(planted, on="tray_id", how="semi", maintain_order="left")
    scans = scans.with_columns(
        date=pl.col("taken_at").dt.convert_time_zone(site.timezone.key).dt.date(),
        sun_up=sun_up(scans["taken_at"], site),
    )
    heights = day_heights(scans, ending.select("tray_id", "cut_height_cm"), day)

    rows = climate.days.join(heights, on="tray_id", how="full", coalesce=True)
    known = pl.any_horizontal(pl.col(*CLIMATE, "height_cm").is_not_null(), pl.col("^.*_coverage$") > 0)
    return rows.filter(known).sort("tray_id"), climate.evidence
