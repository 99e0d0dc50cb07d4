from sqlalchemy import Column, Double, Table, Text

from app.db.metadata import KEY, MOMENT, metadata, stamp
from ingest.columns import QUANTITIES

sensors = Table(
    "sensors",
    metadata,
    Column("key", KEY, primary_key=True),
    Column("name", Text, nullable=False),
    Column("last_measured_at", MOMENT, nullable=False),
)

# Time leads the key, so that new rows append to the index and one day is one range of it.
readings = Table(
    "readings",
    metadata,
    Column("measured_at", MOMENT, primary_key=True),
    Column("sensor_key", KEY, primary_key=True),
    Column("zone", KEY),
    *(Column(name, Double) for name in ("x_m", "y_m", *QUANTITIES)),
    stamp(),
    postgresql_partition_by="RANGE (measured_at)",
    info={"period": "month"},
)
