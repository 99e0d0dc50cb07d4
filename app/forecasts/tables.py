from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from app.db.metadata import KEY, MOMENT, metadata, stamp

models = Table(
    "models",
    metadata,
    Column("version", Integer, Identity(), primary_key=True),
    Column("method", Text, nullable=False),
    Column("as_of", Date, nullable=False),
    Column("harvests_known", Integer, nullable=False),
    Column("weights", LargeBinary, nullable=False),
    Column("scores", JSONB, nullable=False),
    Column("accepted", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("pinned", Boolean, nullable=False, server_default=false()),
    stamp("trained_at"),
    Index(None, "pinned", unique=True, postgresql_where=text("pinned")),
)

# One row for each local date decides whether its night is still due, whatever the clocks did.
nights = Table(
    "nights",
    metadata,
    Column("as_of", Date, primary_key=True),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("started_at", MOMENT, nullable=False),
    Column("error", Text),
    Column("training_error", Text),
    CheckConstraint("status IN ('running', 'done', 'failed')", name="status_is_known"),
)

# A run's forecasts are written with it in one transaction, and never changed. A rerun is another run.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("as_of", Date, nullable=False),
    Column("model_version", Integer, ForeignKey("models.version")),
    Column("method", Text, nullable=False),
    stamp("issued_at"),
    Index(None, "as_of", "id"),
)

# Each variety's recent medians at the run. They stand in where a planting and its variety are blank.
variety_medians = Table(
    "variety_medians",
    metadata,
    Column("run_id", Integer, ForeignKey("runs.id"), primary_key=True),
    Column("variety_key", KEY, primary_key=True),
    Column("regrown", Boolean, primary_key=True),
    Column("days_to_harvest", Integer, nullable=False),
    Column("cut_height_cm", Double),
)

forecasts = Table(
    "forecasts",
    metadata,
    Column("planting_id", BigInteger, ForeignKey("plantings.id", ondelete="CASCADE"), primary_key=True),
    Column("as_of", Date, primary_key=True),
    Column("run_id", Integer, ForeignKey("runs.id"), primary_key=True),
    Column("last_scan_on", Date),
    # Rows of `model.forecast.Curves`: the forecast, and the 10-day rolling average made beside it.
    Column("curve", LargeBinary, nullable=False),
    Column("baseline", LargeBinary, nullable=False),
    Column("notes", ARRAY(Text), nullable=False),
)
