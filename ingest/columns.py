"""Every column that users send, with its kind and limits, and the tables that they make up."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

Kind = Literal["name", "text", "number", "integer", "date", "time", "flag"]

FIRST_DATE = date(2000, 1, 1)
LAST_DATE = date(2099, 12, 31)
MAX_TEXT_LENGTH = 200


@dataclass(frozen=True)
class Column:
    kind: Kind
    low: float | None = None
    high: float | None = None


_TEMPERATURE = Column("number", -50, 80)
_HUMIDITY = Column("number", 0, 105)  # condensation takes real sensors a little over 100
_HEIGHT = Column("number", -10, 1000)  # noise takes a bare tray a little under 0
_MASS = Column("number", 0, 1_000_000)
_DLI = Column("number", 0, 150)
_POSITION = Column("number", -100_000, 100_000)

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
QUANTITIES = ("par_umol", "temp_c", "humidity_pct", "led_pct")

COLUMNS: Mapping[str, Column] = {
    **dict.fromkeys(("tray_id", "variety", "sensor_id", "order_id", "zone"), Column("name")),
    "customer": Column("text"),
    **dict.fromkeys(
        ("date", "transplanted_on", "planned_harvest_on", "harvested_on", "discarded_on", "due_on"),
        Column("date"),
    ),
    **dict.fromkeys(("measured_at", "placed_at"), Column("time")),
    **dict.fromkeys(("sun_up", "regrows"), Column("flag")),
    **dict.fromkeys(("temp_c", "temp_min_c", "temp_mean_c", "temp_max_c"), _TEMPERATURE),
    **dict.fromkeys(("humidity_pct", "humidity_min_pct", "humidity_mean_pct", "humidity_max_pct"), _HUMIDITY),
    **dict.fromkeys(("height_cm", *DECILES), _HEIGHT),
    **dict.fromkeys(("harvest_mass_g", "weight_before_g", "weight_after_g"), _MASS),
    **dict.fromkeys(("dli_sun", "dli_led"), _DLI),
    **dict.fromkeys(("x_m", "y_m"), _POSITION),
    "par_umol": Column("number", -50, 5000),  # a PAR meter reads a little under 0 in the dark
    "led_pct": Column("number", 0, 100),
    "cut_number": Column("integer", 1, 100),
    "cut_height_cm": Column("number", 0, 500),
    "mass_kg": Column("number", 0, 1_000_000),
}


@dataclass(frozen=True)
class Layout:
    """A table's columns, in the order in which they are written."""

    name: str
    columns: tuple[str, ...]
    required: tuple[str, ...]


PLANTINGS = Layout(
    "plantings",
    columns=(
        "tray_id",
        "variety",
        "transplanted_on",
        "cut_number",
        "planned_harvest_on",
        "cut_height_cm",
        "harvested_on",
        "harvest_mass_g",
        "discarded_on",
    ),
    required=("tray_id", "variety", "transplanted_on"),
)
DAYS = Layout(
    "days",
    columns=("tray_id", "date", *CLIMATE, "height_cm", *DECILES, "sun_up"),
    required=("tray_id", "date"),
)
HARVESTS = Layout(
    "harvests",
    columns=(
        "tray_id",
        "harvested_on",
        "cut_height_cm",
        "regrows",
        "harvest_mass_g",
        "weight_before_g",
        "weight_after_g",
    ),
    required=("tray_id", "harvested_on"),
)
PLACEMENTS = Layout(
    "placements",
    columns=("tray_id", "placed_at", "x_m", "y_m", "zone"),
    required=("tray_id", "placed_at", "x_m", "y_m"),
)
ORDERS = Layout(
    "orders",
    columns=("order_id", "due_on", "variety", "mass_kg", "customer"),
    required=("order_id", "due_on", "variety", "mass_kg"),
)
READINGS = Layout(
    "readings",
    columns=("sensor_id", "measured_at", "x_m", "y_m", "zone", *QUANTITIES),
    required=("sensor_id", "measured_at"),
)
