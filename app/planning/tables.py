"""What each night works out for the planner. Both tables can be made again from the facts."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Double, ForeignKey, Integer, Table

from app.db.metadata import metadata

PREDICTED = (
    *("mass_g", "mass_low_g", "mass_high_g", "baseline_mass_g"),
    *("height_cm", "height_low_cm", "height_high_cm", "baseline_height_cm"),
)


def _planting_id() -> Column[int]:
    return Column("planting_id", BigInteger, ForeignKey("plantings.id", ondelete="CASCADE"), primary_key=True)


# Each growing planting at the latest night, beside its batch.
standings = Table(
    "standings",
    metadata,
    _planting_id(),
    Column("last_scan_on", Date),
    Column("height_cm", Double),
    Column("batch_height_cm", Double),
    Column("lagging", Boolean, nullable=False),
    Column("dli", Double),
)

# A harvest's forecast, read at its date and cut height. A row counts only while the planting still has both.
scores = Table(
    "scores",
    metadata,
    _planting_id(),
    Column("harvested_on", Date, nullable=False),
    Column("cut_height_cm", Double),
    Column("run_id", Integer),
    Column("scanned_height_cm", Double),
    *(Column(name, Double) for name in PREDICTED),
)
