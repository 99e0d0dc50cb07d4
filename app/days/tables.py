"""Days are kept by tray and date. The plantings say whose they are, so correcting one moves no rows."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Date, Double, Index, LargeBinary, Table

from app.db.metadata import KEY, metadata, stamp
from ingest.columns import CLIMATE, DECILES

COVERAGE = ("climate_coverage", "light_coverage")


def _day_columns() -> list[Column[Any]]:
    return [
        Column("tray_key", KEY, primary_key=True),
        Column("date", Date, primary_key=True),
        *(Column(name, Double) for name in (*CLIMATE, "height_cm", *DECILES)),
        Column("sun_up", Boolean),
    ]


imported_days = Table("imported_days", metadata, *_day_columns(), stamp())

derived_days = Table(
    "derived_days",
    metadata,
    *_day_columns(),
    *(Column(name, Double) for name in COVERAGE),
    Index(None, "date"),
)

# What one date's readings say about where the light falls. The following dates build on it.
light_evidence = Table(
    "light_evidence",
    metadata,
    Column("date", Date, primary_key=True),
    Column("evidence", LargeBinary, nullable=False),
)

day_marks = Table(
    "day_marks",
    metadata,
    Column("date", Date, primary_key=True),
    Column("counter", BigInteger, nullable=False),
)

# Marks on stretches of dates. Facts only append here, so they never wait for each other or for a rebuild.
span_marks = Table(
    "span_marks", metadata, Column("first_date", Date, nullable=False), Column("last_date", Date)
)
