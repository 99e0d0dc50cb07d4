"""A planting, and the rules that a tray's plantings obey."""

from datetime import date
from typing import NamedTuple

from app.errors import Conflict, Invalid


class Planting(NamedTuple):
    tray_key: str
    transplanted_on: date
    variety_key: str
    cut_number: int | None = None
    planned_harvest_on: date | None = None
    cut_height_cm: float | None = None
    harvested_on: date | None = None
    harvest_cut_height_cm: float | None = None
    harvest_mass_g: float | None = None
    regrows: bool | None = None
    discarded_on: date | None = None
    replaced_on: date | None = None
    id: int | None = None

    @property
    def shown_cut_height_cm(self) -> float | None:
        """Users see one cut height: the plan's while the crop grows, and then the harvest's."""
        return self.cut_height_cm if self.harvest_cut_height_cm is None else self.harvest_cut_height_cm

    @property
    def ended_on(self) -> date | None:
        return self.harvested_on or self.discarded_on or self.replaced_on


class Tray:
    """All of one tray's plantings, by the date of their transplant."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.plantings: dict[date, Planting] = {}

    def put(self, planting: Planting) -> None:
        self.plantings[planting.transplanted_on] = planting

    def label(self, planting: Planting) -> str:
        return f'the planting of {planting.transplanted_on} in tray "{self.name}"'

    def settled(self, *, today: date) -> list[Planting]:
        """The plantings in order, each knowing when the next replaces it. Raises if they cannot be."""
        starts = sorted(self.plantings)
        settled = []
        for start, next_start in zip(starts, [*starts[1:], None], strict=False):
            planting = self.plantings[start]
            if planting.replaced_on != next_start:
                planting = planting._replace(replaced_on=next_start)
            if fault := _fault(planting, today=today):
                raise Invalid(f"{self.label(planting)} {fault}")
            if next_start and (planting.ended_on or next_start) > next_start:
                raise Conflict(
                    f"{self.label(planting)} lasts until {planting.ended_on}, so another cannot start on "
                    f"{next_start}; correct either date, or delete that harvest first"
                )
            settled.append(planting)
        return settled


def _fault(planting: Planting, *, today: date) -> str | None:
    start, harvested, discarded = planting.transplanted_on, planting.harvested_on, planting.discarded_on
    if planting.planned_harvest_on and planting.planned_harvest_on <= start:
        return f"has planned_harvest_on {planting.planned_harvest_on}; it must be after the transplant"
    if harvested and harvested <= start:
        return f"has harvested_on {harvested}; it must be after the transplant"
    if discarded and discarded < start:
        return f"has discarded_on {discarded}; it cannot be before the transplant"
    if harvested and discarded:
        return f"cannot be both harvested ({harvested}) and discarded ({discarded}); undo the wrong one"
    if planting.harvest_mass_g is not None and not harvested:
        return "has a harvest_mass_g but no harvested_on; give the date of the harvest"
    # Only tomorrow is let through, for a clock that is a little ahead at midnight.
    if (end := harvested or discarded) and (end - today).days > 1:
        field = "harvested_on" if harvested else "discarded_on"
        return f"has {field} {end}, which is still to come; a plan goes in planned_harvest_on"
    return None
