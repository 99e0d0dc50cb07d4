import datetime as dt
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict


class Interval(TypedDict):
    """`low` and `high` bound an 80 % interval."""

    value: float
    low: float
    high: float


class Point(TypedDict):
    date: dt.date
    height_cm: Interval | None
    mass_g: Interval | None


class Growth(TypedDict):
    lag_days: float | None
    rate_cm_per_day: float | None


class Model(TypedDict):
    method: str
    version: Annotated[int | None, Field(description="Null until there is enough history to train a model")]


class Forecast(Point):
    """What cannot be known is null, with the reason in `notes`."""

    tray_id: str
    variety: str
    transplanted_on: dt.date
    as_of: dt.date
    cut_height_cm: float | None
    harvest: Point | None
    growth: Growth
    trajectory: list[Point]
    last_scan_on: dt.date | None
    stale: bool
    model: Model
    notes: list[str]
