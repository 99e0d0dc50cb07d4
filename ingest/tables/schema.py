"""The Polars type of every column."""

from collections.abc import Mapping

import polars as pl

from ingest.columns import COLUMNS, Kind, Layout

DTYPES: Mapping[Kind, pl.DataType] = {
    "name": pl.String(),
    "text": pl.String(),
    "number": pl.Float64(),
    "integer": pl.Int32(),
    "date": pl.Date(),
    "time": pl.Datetime("us", "UTC"),
    "flag": pl.Boolean(),
}


def schema(layout: Layout) -> dict[str, pl.DataType]:
    return {name: DTYPES[COLUMNS[name].kind] for name in layout.columns}
