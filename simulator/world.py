"""Everything that truly happens in a run, before anyone measures it."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from simulator import chance, growth
from simulator.arrays import Floats, Indices
from simulator.crops import Crops, plant
from simulator.floor import Exposure, Floor, Places, exposure, make_floor, move_trays
from simulator.growth import Plants
from simulator.weather import Weather, make_weather


@dataclass(frozen=True)
class World:
    """`occupant`, `exposure` and `plants` (at the day's end) are indexed by [day, tray]."""

    seed: int
    sun: bool
    lamps: bool
    weather: Weather
    floor: Floor
    places: Places
    crops: Crops
    occupant: Indices
    exposure: Exposure
    plants: Plants

    def plants_at(self, day: Indices, tray: Indices) -> Plants:
        return Plants(*(values[day, tray] for values in vars(self.plants).values()))


def run_world(*, trays: int, first_day: date, days: int, seed: int, sun: bool, lamps: bool) -> World:
    floor_rng, move_rng, crop_rng, pace_rng = np.random.default_rng(seed).spawn(4)
    weather = make_weather(first_day, days, seed=seed, sun=sun, lamps=lamps)
    hours = weather.hours()
    floor = make_floor(trays, floor_rng)
    places = move_trays(trays, days, move_rng)
    crops = plant(trays, days, crop_rng)
    occupant = crops.occupants(trays, days)

    exposures, states = [], []
    plants = Plants(np.zeros(trays), np.zeros(trays), np.zeros(trays))
    for day in range(days):
        planting = np.maximum(occupant[day], 0)  # an empty tray grows a stand-in that nobody sees
        new = (day - crops.transplanted[planting] <= 1) | (occupant[day] < 0)
        plants = Plants(
            dry_kg=np.where(new, growth.SEEDLING_KG, plants.dry_kg),
            leaf_cm=np.where(new, growth.SEEDLING_CM, plants.leaf_cm),
            pace=_next_pace(plants.pace, pace_rng),
        )
        today = np.array([day])
        exposures.append(exposure(floor, places, weather, day))
        health = growth.health(crops, planting, today)
        plants = growth.grow(
            plants, crops, planting, day=today, hours=hours, exposure=exposures[-1], health=health
        )
        states.append(plants)
    return World(
        seed=seed,
        sun=sun,
        lamps=lamps,
        weather=weather,
        floor=floor,
        places=places,
        crops=crops,
        occupant=occupant,
        exposure=Exposure(*np.stack([list(vars(each).values()) for each in exposures], axis=1)),
        plants=Plants(*np.stack([list(vars(each).values()) for each in states], axis=1)),
    )


def _next_pace(pace: Floats, rng: np.random.Generator) -> Floats:
    news = rng.normal(0, chance.TRAY_PACE_SD, len(pace)) + rng.normal(0, chance.SITE_PACE_SD)
    return chance.PACE_MEMORY * pace + float(np.sqrt(1 - chance.PACE_MEMORY**2)) * news
