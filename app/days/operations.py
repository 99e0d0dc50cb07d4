"""Days as the planner, the model and a dataset see them."""

from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection

from app.days import queries
from app.days.tables import COVERAGE, imported_days
from app.db.merge import folded, merge_rows
from app.errors import Invalid
from app.plantings.operations import no_such_planting
from app.plantings.queries import add_trays, tray_history, tray_names
from app.resending import Counts, Policy
from ingest.columns import DAYS
from ingest.names import fold


def add_days(db: Connection, rows: pl.DataFrame, policy: Policy, *, today: date) -> Counts:
    """Store rows of `days.csv`: all of them, or none."""
    for tray_id, day in (
        rows.filter(pl.col("date") > today + timedelta(days=1)).head(1)["tray_id", "date"].rows()
    ):
        raise Invalid(f'tray "{tray_id}" has a day dated {day}, which is still to come; correct its date')
    sent = _news(db, rows.select(folded(rows["tray_id"]), *DAYS.columns[1:])).rename({"tray_id": "tray_key"})
    counts, _ = merge_rows(
        db, imported_days, sent, policy, what=lambda row: f'{row["date"]} in tray "{row["tray_key"]}"'
    )
    add_trays(db, rows["tray_id"].unique(maintain_order=True))
    counts.duplicates += rows.height - sent.height
    return counts


def _news(db: Connection, sent: pl.DataFrame) -> pl.DataFrame:
    """Without the cells that the days show already, or importing an export would freeze derived days."""
    spans = sent.group_by("tray_id").agg(first=pl.col("date").min(), last=pl.col("date").max())
    shown = queries.read_days(db, spans)
    if shown.is_empty():
        return sent
    cells = DAYS.columns[2:]
    both = sent.join(shown.with_columns(known=True), on=["tray_id", "date"], how="left", suffix="_shown")
    news = both.with_columns(
        pl.when(pl.col(name).ne_missing(pl.col(f"{name}_shown"))).then(name) for name in cells
    )
    return news.filter(pl.col("known").is_null() | pl.any_horizontal(pl.col(cells).is_not_null())).select(
        sent.columns
    )


def days_of(db: Connection, plantings: pl.DataFrame, *, through: date) -> pl.DataFrame:
    """The days of plantings that are in order of tray and transplant, with keys for ids and an `ended_on`."""
    first, ended_on = pl.col("transplanted_on"), pl.col("ended_on")
    # On a turnover day, the row is the outgoing planting's.
    turnover = (ended_on.shift() == first) & (pl.col("tray_id").shift() == pl.col("tray_id"))
    spans = plantings.select(
        "tray_id",
        first=pl.when(turnover).then(first + timedelta(days=1)).otherwise(first),
        last=pl.min_horizontal(ended_on, pl.lit(through)),
    )
    return queries.read_days(db, spans)


def planting_days(db: Connection, tray_id: str, transplanted_on: date | None, *, today: date) -> pl.DataFrame:
    """The days of one planting: by default, the latest that has begun."""
    history = tray_history(db, tray_id)
    starts = [planting.transplanted_on for planting in history]
    start = transplanted_on or max((each for each in starts if each <= today), default=starts[0])
    if start not in starts:
        raise no_such_planting(tray_id, start, starts)
    place = starts.index(start)
    turnover = place > 0 and history[place - 1].ended_on == start
    span = {
        "tray_id": [fold(tray_id)],
        "first": [start + timedelta(days=turnover)],
        "last": [history[place].ended_on or date.max],
    }
    rows = queries.read_days(db, pl.DataFrame(span)).select(*DAYS.columns, *COVERAGE)
    return _named(rows, tray_names(db, [fold(tray_id)])).sort("date")


def all_days(db: Connection) -> pl.DataFrame:
    rows = queries.read_days(db).select(DAYS.columns).sort("tray_id", "date")
    return _named(rows, tray_names(db, rows["tray_id"].unique().to_list()))


def _named(rows: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    return rows.with_columns(pl.col("tray_id").replace(names)) if names else rows
