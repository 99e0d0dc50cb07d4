"""What is planted when, how each planting is made, and how it ends. Days are counted from the run's first."""

from dataclasses import dataclass

import numpy as np

from simulator import chance
from simulator.arrays import Flags, Floats, Indices

NEVER = 10**6
VARIETIES_A_DAY = 3


@dataclass(frozen=True)
class Variety:
    name: str
    days_to_harvest: int
    cut_height_cm: float
    packout_pct: float
    full_height_cm: float
    elongation_per_day: float
    efficiency: float
    base_temp_c: float


VARIETIES = (
    Variety("Green Oak", 24, 3.0, 90, 20.0, 0.170, 1.00, 4),
    Variety("Red Oak", 26, 3.0, 88, 18.0, 0.160, 0.82, 4),
    Variety("Butterhead", 26, 2.5, 92, 16.5, 0.165, 1.00, 5),
    Variety("Romaine", 25, 3.5, 90, 24.0, 0.160, 1.05, 6),
    Variety("Batavia", 23, 3.0, 91, 20.5, 0.175, 1.08, 3),
    Variety("Arugula", 21, 2.5, 85, 19.0, 0.195, 0.95, 1),
)


@dataclass(frozen=True)
class Crops:
    """One value a planting, in order of transplant."""

    tray: Indices
    variety: Indices
    transplanted: Indices
    planned: Indices
    ended: Indices
    discarded: Flags
    cut_height_cm: Floats
    sick_since: Indices
    sick_loss: Floats
    vigour: Floats
    stature: Floats
    delay_days: Floats
    water: Floats

    def of_variety(self, trait: str, planting: Indices) -> Floats:
        return np.array([getattr(variety, trait) for variety in VARIETIES], float)[self.variety[planting]]

    def occupants(self, trays: int, days: int) -> Indices:
        """The planting in each [day, tray], or −1. On a turnover day it is the outgoing one."""
        occupant = np.full((days, trays), -1)
        for age in range(int((self.ended - self.transplanted).max()) + 1):
            day = self.transplanted + age
            present = np.flatnonzero((day <= self.ended) & (day < days))
            occupant[day[present], self.tray[present]] = present
        return occupant


def plant(trays: int, days: int, rng: np.random.Generator) -> Crops:
    """Fill the floor over its first 25 days, and replant each tray soon after it is emptied."""
    free_on = np.arange(trays) * 25 // trays
    by_day = []
    for day in range(days):
        tray = np.flatnonzero(free_on == day)
        crops = _plant_day(tray, day, rng)
        free_on[tray] = crops.ended + _draw(chance.IDLE_DAYS, len(tray), rng)
        by_day.append(vars(crops))
    return Crops(**{name: np.concatenate([crops[name] for crops in by_day]) for name in by_day[0]})


def _plant_day(tray: Indices, day: int, rng: np.random.Generator) -> Crops:
    count = len(tray)
    batches = int(np.clip(count // 8, 1, VARIETIES_A_DAY))
    batch = np.arange(count) * batches // max(count, 1)
    variety = rng.choice(len(VARIETIES), batches, replace=False)[batch]

    def spread(tray_sd: float, batch_sd: float) -> Floats:
        return rng.normal(0, tray_sd, count) + rng.normal(0, batch_sd, batches)[batch]

    planned = day + np.array([each.days_to_harvest for each in VARIETIES])[variety]
    # Half of a batch slips together, as when an order moves; the rest slip tray by tray.
    slip = np.where(
        rng.random(count) < 0.5,
        _draw(chance.HARVEST_SLIP, batches, rng)[batch],
        _draw(chance.HARVEST_SLIP, count, rng),
    )
    sick = rng.random(count) < chance.SICK_SHARE
    sick_since = np.where(sick, day + rng.integers(*chance.SICK_FROM_AGE_DAYS, count, endpoint=True), NEVER)
    discarded = sick & (rng.random(count) < chance.SICK_DISCARDED_SHARE)
    given_up = np.minimum(sick_since + rng.integers(6, 12, count), planned + slip)
    usual_cut_cm = np.array([each.cut_height_cm for each in VARIETIES])[variety]
    return Crops(
        tray=tray,
        variety=variety,
        transplanted=np.full(count, day),
        planned=planned,
        ended=np.where(discarded, given_up, planned + slip),
        discarded=discarded,
        cut_height_cm=usual_cut_cm + rng.choice([-0.5, 0, 0, 0, 0.5, 1], batches)[batch],
        sick_since=sick_since,
        sick_loss=rng.uniform(*chance.SICK_GROWTH_LOSS, count),
        vigour=np.exp(spread(chance.TRAY_VIGOUR_SD, chance.BATCH_VIGOUR_SD)),
        stature=np.exp(spread(chance.TRAY_STATURE_SD, chance.BATCH_STATURE_SD)),
        delay_days=3 + spread(chance.TRAY_DELAY_SD_DAYS, chance.BATCH_DELAY_SD_DAYS),
        water=np.exp(spread(chance.TRAY_WATER_SD, chance.BATCH_WATER_SD)),
    )


def _draw(odds: dict[int, float], count: int, rng: np.random.Generator) -> Indices:
    return rng.choice(list(odds), count, p=list(odds.values()))
