"""The rows of the planner's answers. Tables have these columns, in this order; an Interval is a struct."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel, Field, with_config
from typing_extensions import TypedDict

from app.fields import EXACT_FIELDS, CutHeightCm, Date
from app.forecasts.schemas import Interval

GrowingState = Literal["planned", "overdue", "undated", "no_forecast"]


class PlanRow(BaseModel):
    date: dt.date
    variety: str
    trays: int = Field(description="Due or cut on this day")
    trays_without_forecast: int = Field(description="Of those, the ones that are in none of the masses")
    mass_kg: Interval | None = Field(description="Null when none of the trays has a mass")
    saleable_kg: float | None = Field(description="Expected, after pack-out and discards")
    safe_kg: float | None = Field(description="Saleable with a chance of 90 %")
    ordered_kg: float
    surplus_kg: float | None = Field(description="Saleable less ordered. A shortfall is negative")
    fill_chance_pct: float | None = Field(description="Of filling the orders. Null without any")
    trays_not_transplanted: int = Field(description="Of those without a forecast")
    trays_cut: int = Field(description="Of `trays`. They count at their weight, if they have one")
    trays_stale: int = Field(description="Of `trays`, those whose forecast is stale")
    trays_overdue: int = Field(description="Those due before the plan's first day stand apart, on that day")
    trays_undated: int = Field(description="They stand apart, on the plan's first day")
    apart_kg: float = Field(description="What the trays that stand apart would give today, where known")
    packout_pct: float | None = Field(description="The variety's setting. Without one, all is saleable")


class PlanTray(BaseModel):
    date: dt.date = Field(description="With `variety`, its row of the plan")
    variety: str
    tray_id: str
    transplanted_on: dt.date
    state: GrowingState | Literal["cut", "unrecorded", "not_transplanted"] = Field(
        description="An unrecorded tray has been replanted, so it counts as cut, but has no harvest"
    )
    counted: bool = Field(description="False for a tray that stands apart. Its figures are for today")
    harvest_on: dt.date | None
    cut_height_cm: float | None
    height_cm: Interval | None
    mass_g: Interval | None
    as_of: dt.date | None
    stale: bool


class Tray(BaseModel):
    tray_id: str
    variety: str
    transplanted_on: dt.date
    age_days: int
    state: GrowingState
    zone: str | None
    x_m: float | None
    y_m: float | None
    height_cm: float | None = Field(description="The latest that was measured")
    last_scan_on: dt.date | None
    above_batch_cm: float | None = Field(description="Its batch's median, at its last scan before the night")
    lagging: bool
    readiness_pct: float | None = Field(description="Today's mass, of the variety's usual harvest")
    dli: float | None = Field(description="Sun and lamps, in mol/m² a day, over the last week")
    harvest_on: dt.date | None
    cut_height_cm: float | None
    harvest_height_cm: Interval | None
    harvest_mass_g: Interval | None
    as_of: dt.date | None
    stale: bool


class EarlierForecast(BaseModel):
    as_of: dt.date
    date: dt.date
    height_cm: Interval | None
    mass_g: Interval | None


class WhatIfTray(BaseModel):
    tray_id: str
    planned_harvest_on: dt.date | None
    planned_cut_height_cm: float | None
    planned_mass_g: Interval | None
    harvest_on: dt.date | None
    cut_height_cm: float | None
    height_cm: Interval | None
    mass_g: Interval | None


class Reached(TypedDict):
    """The first day with that much, and its 80 % interval. Null is not within the forecast's 90 days."""

    on: dt.date | None
    earliest: dt.date | None
    latest: dt.date | None


class WhatIfSummary(TypedDict):
    variety: str
    transplanted_on: dt.date
    trays: int
    trays_without_forecast: int
    planned_mass_kg: Interval | None
    mass_kg: Interval | None
    change_kg: float | None
    height_cm: float | None
    reaches_height: Reached | None
    reaches_mass: Reached | None
    notes: list[str]


class WhatIfAnswer(WhatIfSummary):
    by_tray: list[WhatIfTray]


@with_config(EXACT_FIELDS)
class PlanChange(TypedDict, total=False):
    planned_harvest_on: Date | None
    cut_height_cm: CutHeightCm | None


class Replanned(BaseModel):
    trays: int


class AccuracyRow(BaseModel):
    week: dt.date | None = Field(description="Its Monday")
    variety: str | None
    harvests: int
    harvests_unweighed: int
    harvests_without_forecast: int = Field(description="Weighed, but with no mass forecast five days before")
    harvests_scored: int
    weighed_kg: float
    forecast_kg: float
    mass_error_g: float | None = Field(description="Mean absolute error of a tray")
    mass_error_pct: float | None = Field(description="The same, of the mean weight")
    mass_bias_pct: float | None = Field(description="Above 0, the forecasts were too high")
    mass_coverage_pct: float | None = Field(description="Weights inside their 80 % interval")
    baseline_mass_error_g: float | None = Field(description="Of the 10-day rolling average")
    baseline_mass_error_pct: float | None
    heights_scored: int
    height_error_cm: float | None
    height_coverage_pct: float | None
    baseline_height_error_cm: float | None
