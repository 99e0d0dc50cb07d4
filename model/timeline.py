"""A history as arrays: one row for every day of every planting, each planting's rows together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from model.forecast import Floats, Ints
from model.history import CLIMATE, DECILES, History
from model.limits import MAX_AGE_DAYS

_EPOCH = date(1970, 1, 1)
_STILL_GROWING = 1_000_000
_BY_PLANTING = ("variety", "transplanted", "ended", "harvested", "mass_g", "cut_height_cm", "regrown")
_BY_ROW = ("age", "height_cm", "sun_up", "deciles_cm", "climate")


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def day_date(number: int) -> date:
    return _EPOCH + timedelta(days=int(number))


@dataclass(frozen=True)
class Timeline:
    """Dates are day numbers, and NaN is a missing value."""

    today: int
    plantings: pl.DataFrame
    varieties: list[str]
    # One value a planting:
    variety: Ints
    transplanted: Ints
    ended: Ints
    harvested: NDArray[np.bool_]
    mass_g: Floats
    cut_height_cm: Floats
    regrown: NDArray[np.bool_]
    first_row: Ints
    length: Ints
    # One value a row:
    planting: Ints
    age: Ints
    height_cm: Floats
    sun_up: Floats
    deciles_cm: Floats
    climate: Floats

    @cached_property
    def day(self) -> Ints:
        return self.transplanted[self.planting] + self.age

    @cached_property
    def last_row(self) -> Ints:
        return self.first_row + self.length - 1

    def growing_on(self, day: int) -> Ints:
        return np.flatnonzero((self.transplanted <= day) & (self.ended > day))

    def row_on(self, plantings: Ints, day: int | Ints) -> Ints:
        """The row of each planting on a day, or its nearest one."""
        age = np.clip(day - self.transplanted[plantings], 0, self.length[plantings] - 1)
        return self.first_row[plantings] + age

    def earlier(self, days: int) -> Ints:
        """For each row, the planting's row so many days before, or its first."""
        return np.arange(len(self.age)) - np.minimum(self.age, days)

    def by_age(self) -> Iterator[tuple[int, Ints]]:
        """Each age with its rows. Longest plantings come first, so each age's are a prefix of the last's."""
        order = np.argsort(-self.length, kind="stable")
        first_rows, shortness = self.first_row[order], -self.length[order]
        for age in range(self.length.max(initial=0)):
            yield age, first_rows[: np.searchsorted(shortness, -age)] + age

    @cached_property
    def last_scan(self) -> Ints:
        """For each row, the row of the planting's latest scan so far, or -1."""
        scans = np.where(np.isfinite(self.height_cm), np.arange(len(self.age)), -1)
        latest = np.maximum.accumulate(scans)
        return np.where(latest >= self.first_row[self.planting], latest, -1)

    def scans_ahead(self, rows: Ints, leads: Ints) -> Floats:
        """The scan made each of `leads` days after each row: an array with one more axis than `rows`."""
        later, last = rows[..., None] + leads, self.last_row[self.planting[rows]][..., None]
        return np.where(later <= last, self.height_cm[np.minimum(later, last)], np.nan)

    def running_mean(self, values: Floats, keep: float) -> Floats:
        """Each planting's mean so far, in which a day weighs `keep` times the next."""
        known = np.isfinite(values)
        means = np.full(len(values), np.nan, np.float32)
        if known.any():
            values = np.where(known, values, 0)
            total, weight = np.zeros((2, len(self.length)), np.float32)
            for _, rows in self.by_age():
                total = keep * total[: len(rows)] + values[rows]
                weight = keep * weight[: len(rows)] + known[rows]
                means[rows] = total / np.where(weight > 0, weight, np.nan)
        return means

    @cached_property
    def dli(self) -> Floats:
        """Each row's light from sun and lamps together."""
        sun, led = (self.climate[:, CLIMATE.index(name)] for name in ("dli_sun", "dli_led"))
        return np.maximum(np.where(np.isnan(sun), led, sun + np.nan_to_num(led)), 0)

    @cached_property
    def light_so_far(self) -> Floats:
        """The mean DLI up to each row, in which later days weigh more, as a larger canopy catches more."""
        return self.running_mean(self.dli, 0.92)

    def take(self, plantings: Ints) -> Self:
        """Only these plantings."""
        length = self.length[plantings]
        first_row = np.cumsum(length) - length
        planting = np.repeat(np.arange(len(length)), length)
        rows = np.arange(len(planting)) + (self.first_row[plantings] - first_row)[planting]
        return replace(
            self,
            plantings=self.plantings[plantings],
            first_row=first_row,
            length=length,
            planting=planting,
            **{name: getattr(self, name)[plantings] for name in _BY_PLANTING},
            **{name: getattr(self, name)[rows] for name in _BY_ROW},
        )

    def places_in(self, varieties: list[str]) -> Ints:
        """Each planting's place in a list of varieties, or the one after the last."""
        places = {name: place for place, name in enumerate(varieties)}
        return np.array([places.get(name, len(places)) for name in self.varieties], int)[self.variety]

    def with_varieties(self, names: list[str]) -> Self:
        """The same plantings, numbered by a list of varieties that starts with `names`."""
        varieties = list(dict.fromkeys([*names, *self.varieties]))
        places = np.array([varieties.index(name) for name in self.varieties], int)
        return replace(self, varieties=varieties, variety=places[self.variety])

    def thinned(self, at_most: int) -> Self:
        """An even sample of the plantings."""
        count = len(self.length)
        return self if count <= at_most else self.take(np.arange(at_most) * count // at_most)


def lay_out(history: History, as_of: date, *, days_back: int, at_most: int | None = None) -> Timeline:
    """What was known at the end of `as_of`, of the plantings growing or ended within `days_back`."""
    known = history.known_on(as_of, ended_since=as_of - timedelta(days=days_back), at_most=at_most)
    plantings, today = known.plantings, day_number(as_of)
    days = known.days.filter(pl.col("age") <= MAX_AGE_DAYS)
    transplanted = plantings["transplanted_on"].cast(pl.Int64).to_numpy()
    ended = plantings["ended_on"].cast(pl.Int64).fill_null(_STILL_GROWING).to_numpy()
    length = np.minimum(np.minimum(ended, today) - transplanted, MAX_AGE_DAYS) + 1
    first_row = np.cumsum(length) - length
    planting = np.repeat(np.arange(len(length)), length)
    owner = np.searchsorted(plantings["planting"].to_numpy(), days["planting"].to_numpy())
    rows = first_row[owner] + days["age"].to_numpy()

    def spread(*names: str) -> Floats:
        values = np.full((len(names), len(planting)), np.nan, np.float32)
        for column, name in zip(values, names, strict=True):
            column[rows] = days[name].to_numpy()
        return values

    return Timeline(
        today=today,
        plantings=plantings,
        varieties=plantings["variety"].unique().sort().to_list(),
        variety=plantings["variety"].rank("dense").cast(pl.Int64).to_numpy() - 1,
        transplanted=transplanted,
        ended=ended,
        harvested=plantings["harvested_on"].is_not_null().to_numpy() & (ended - transplanted <= MAX_AGE_DAYS),
        mass_g=plantings["harvest_mass_g"].to_numpy(),
        cut_height_cm=plantings["cut_height_cm"].to_numpy(),
        regrown=(plantings["cut_number"].fill_null(1) > 1).to_numpy(),
        first_row=first_row,
        length=length,
        planting=planting,
        age=np.arange(len(planting)) - first_row[planting],
        height_cm=spread("height_cm")[0],
        sun_up=spread("sun_up")[0],
        deciles_cm=spread(*DECILES).T,
        climate=spread(*CLIMATE).T,
    )


def group_mean(values: Floats, group: Ints, groups: int = 0, *, prior_count: float = 0) -> Floats:
    """Each group's mean of its known values, drawn towards 0 as if by `prior_count` more."""
    known = np.isfinite(values)
    total = np.bincount(group, np.where(known, values, 0), groups)
    count = np.bincount(group, known, groups) + prior_count
    return np.where(count > 0, total / np.maximum(count, 1e-9), np.nan).astype(np.float32)


def group_median(values: Floats, group: Ints, groups: int) -> Floats:
    known = np.isfinite(values)
    table = pl.DataFrame({"group": group[known], "value": values[known]}).group_by("group").median()
    medians = np.full(groups, np.nan, np.float32)
    medians[table["group"].to_numpy()] = table["value"].to_numpy()
    return medians


def median(values: Floats, default: float = np.nan) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else default
