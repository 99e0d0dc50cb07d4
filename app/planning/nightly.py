"""What is worked out after each run, so that the planner's morning does not wait for it."""

from datetime import date

import polars as pl
from sqlalchemy import Connection

from app.days.operations import days_of
from app.planning import queries
from app.planning.accuracy import update_scores
from app.planning.standings import standings
from app.plantings.queries import plantings_known
from ingest.site import Site


def after_run(db: Connection, *, as_of: date, site: Site) -> None:
    update_scores(db)
    if as_of != queries.latest_night(db):
        return  # a rerun of an earlier night says nothing about the trays as they are now
    plantings = plantings_known(db, as_of=as_of, ended_since=as_of, most_ended=None)
    growing = plantings.filter(pl.col("ended_on").is_null())
    # The day of the transplant may still show the crop before.
    days = days_of(db, growing.with_columns(pl.col("transplanted_on") + pl.duration(days=1)), through=as_of)
    queries.replace_standings(db, standings(growing, days, as_of=as_of))
