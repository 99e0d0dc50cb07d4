"""A site's plantings and their days. Everything in `model` starts from here."""

import unicodedata
from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from model.errors import BadHistory

DECILES = tuple(f"decile_{n}_cm" for n in range(1, 11))
CLIMATE = (
    "temp_min_c",
    "temp_mean_c",
    "temp_max_c",
    "humidity_min_pct",
    "humidity_mean_pct",
    "humidity_max_pct",
    "dli_sun",
    "dli_led",
)
_MEASURED = ("height_cm", "sun_up", *DECILES, *CLIMATE)
_OPTIONAL = {
    "cut_number": pl.Int32,
    "cut_height_cm": pl.Float32,
    "harvested_on": pl.Date,
    "harvest_mass_g": pl.Float32,
    "discarded_on": pl.Date,
}


@dataclass(frozen=True)
class History:
    """`plantings` are numbered by `planting`, oldest first. `days` carry that number and their `age`."""

    plantings: pl.DataFrame
    days: pl.DataFrame

    @classmethod
    def from_tables(cls, plantings: pl.DataFrame, days: pl.DataFrame) -> Self:
        """Take a dataset's two tables. Days that belong to no planting are left out."""
        numbered = _number(plantings)
        return cls(numbered, _assign(days, numbered))

    def known_on(self, as_of: date, *, ended_since: date = date.min, at_most: int | None = None) -> Self:
        """What was known at the end of `as_of`, of the latest plantings growing or ended since a date."""
        over = pl.col("ended_on") <= as_of
        plantings = (
            self.plantings.filter(pl.col("transplanted_on") <= as_of)
            .with_columns(
                pl.when(over).then(pl.col("ended_on", "harvested_on", "harvest_mass_g")).name.keep()
            )
            .filter(pl.col("ended_on").is_null() | (pl.col("ended_on") >= ended_since))
        )
        if at_most is not None:
            plantings = plantings.tail(at_most)
        kept = pl.col("planting").is_in(plantings["planting"].implode())
        return type(self)(plantings, self.days.filter(kept, pl.col("date") <= as_of))


def fold(variety: str) -> str:
    return unicodedata.normalize("NFC", " ".join(variety.split())).casefold()


def _typed(table: pl.DataFrame, name: str, dtype: type[pl.DataType]) -> pl.Expr:
    column = (pl.col(name) if name in table.columns else pl.lit(None).alias(name)).cast(dtype)
    return column.fill_nan(None) if dtype is pl.Float32 else column


def _number(plantings: pl.DataFrame) -> pl.DataFrame:
    required = {"tray_id": pl.String, "variety": pl.String, "transplanted_on": pl.Date}
    for name in required:
        if name not in plantings.columns or plantings[name].has_nulls():
            raise BadHistory(f"every planting needs a {name}; fill it in")
    table = plantings.select(_typed(plantings, *column) for column in (required | _OPTIONAL).items())
    if table.select("tray_id", "transplanted_on").is_duplicated().any():
        raise BadHistory("a tray has two plantings transplanted on one day; keep one of them")
    folded = {name: fold(name) for name in table["variety"].unique()}
    replanted_on = pl.col("transplanted_on").shift(-1).over("tray_id")
    table = table.sort("transplanted_on", "tray_id").with_columns(
        pl.col("variety").replace(folded),
        pl.when(pl.col("harvested_on").is_not_null()).then("harvest_mass_g"),
        ended_on=pl.coalesce("harvested_on", pl.min_horizontal("discarded_on", replanted_on)),
    )
    if (table["ended_on"] < table["transplanted_on"]).any():
        raise BadHistory("a planting ends before its transplant; correct its dates")
    return table.with_row_index("planting")


def _assign(days: pl.DataFrame, plantings: pl.DataFrame) -> pl.DataFrame:
    # On a turnover day the row is the outgoing planting's, so the incoming one starts a day later.
    turnover = (pl.col("ended_on").shift().over("tray_id") == pl.col("transplanted_on")).fill_null(False)
    spans = plantings.select(
        "planting",
        "tray_id",
        "transplanted_on",
        "ended_on",
        first_day=pl.col("transplanted_on") + pl.duration(days=turnover.cast(pl.Int32)),
    ).sort("first_day", "planting")
    if days.width == 0:
        days = pl.DataFrame(schema={"tray_id": pl.String, "date": pl.Date})
    return (
        days.lazy()
        .select(
            pl.col("tray_id").cast(pl.String),
            pl.col("date").cast(pl.Date),
            *(_typed(days, name, pl.Float32) for name in _MEASURED),
        )
        .sort("date", maintain_order=True)
        .join_asof(spans.lazy(), left_on="date", right_on="first_day", by="tray_id", check_sortedness=False)
        .filter(pl.col("date") <= pl.col("ended_on").fill_null(date.max), pl.col("planting").is_not_null())
        .select(
            "planting", "date", *_MEASURED, age=(pl.col("date") - pl.col("transplanted_on")).dt.total_days()
        )
        .collect()
    )
