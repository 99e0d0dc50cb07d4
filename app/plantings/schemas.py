from datetime import date
from typing import Annotated, NotRequired

from pydantic import BaseModel, Field, StrictBool, with_config
from typing_extensions import TypedDict

from app.fields import EXACT_FIELDS, CutHeightCm, CutNumber, Date, MassG, Name


@with_config(EXACT_FIELDS)
class NewPlanting(TypedDict):
    tray_id: Name
    variety: Name
    transplanted_on: Date
    cut_number: NotRequired[CutNumber | None]
    planned_harvest_on: NotRequired[Date | None]
    cut_height_cm: NotRequired[CutHeightCm | None]
    harvested_on: NotRequired[Date | None]
    harvest_mass_g: NotRequired[MassG | None]
    discarded_on: NotRequired[Date | None]


@with_config(EXACT_FIELDS)
class PlantingChange(TypedDict, total=False):
    tray_id: Name
    variety: Name
    transplanted_on: Date
    cut_number: CutNumber | None
    planned_harvest_on: Date | None
    cut_height_cm: CutHeightCm | None
    harvested_on: Date | None
    harvest_mass_g: MassG | None
    discarded_on: Date | None


class PlantingRecord(BaseModel):
    tray_id: str
    variety: str
    transplanted_on: date
    cut_number: int | None
    planned_harvest_on: date | None
    cut_height_cm: float | None
    harvested_on: date | None
    harvest_mass_g: float | None
    discarded_on: date | None


class _HarvestDetails(TypedDict, total=False):
    cut_height_cm: CutHeightCm | None
    regrows: StrictBool | None
    harvest_mass_g: MassG | None
    weight_before_g: MassG | None
    weight_after_g: MassG | None


@with_config(EXACT_FIELDS)
class NewHarvest(_HarvestDetails):
    tray_id: Name
    harvested_on: Date


@with_config(EXACT_FIELDS)
class HarvestChange(_HarvestDetails, total=False):
    tray_id: Name
    harvested_on: Date


@with_config(EXACT_FIELDS)
class VarietySettings(TypedDict, total=False):
    days_to_harvest: Annotated[int, Field(strict=True, ge=1, le=365)] | None
    cut_height_cm: CutHeightCm | None
    packout_pct: Annotated[float, Field(strict=True, ge=0, le=100)] | None


class Variety(BaseModel):
    name: str
    days_to_harvest: int | None
    cut_height_cm: float | None
    packout_pct: float | None
