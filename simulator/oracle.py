"""A bound on any forecast: it knows each tray's true state and make-up, but nothing that is still to come."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from simulator import chance, growth, records
from simulator.floor import Exposure
from simulator.greenhouse import Greenhouse
from simulator.growth import Plants
from simulator.weather import make_weather

WEATHERS = 9


def oracle(
    greenhouse: Greenhouse, *, lead: int, harvested_from: date, knows_water: bool = True
) -> pl.DataFrame:
    """Height and mass on the harvest day, from the end of the day `lead` days before it.

    It grows each tray on, where it stands, under other weathers of the same season, and takes the median.
    Plantings not yet transplanted on their planning day are left out. No sensor shows a tray's water content,
    and without `knows_water` it takes the usual one.
    """
    world = greenhouse.world
    crops, floor = world.crops, world.floor
    if not knows_water:
        crops = replace(crops, water=np.ones_like(crops.water))
    first = (max(harvested_from, greenhouse.start) - world.weather.first_day).days
    days = len(world.occupant)
    planting = np.flatnonzero(
        (crops.ended >= first)
        & (crops.ended < days)
        & ~crops.discarded
        & (crops.ended - lead >= crops.transplanted)
    )
    known_day, tray = crops.ended[planting] - lead, crops.tray[planting]
    slot = world.places.after[known_day, tray]
    season = np.array([world.weather.season(day) for day in range(days)])[known_day]
    exposure = Exposure(
        sun=floor.sun_share(slot, sway=np.zeros(1), season=season),
        led=floor.led[slot],
        warmth_c=floor.warmth_c[slot],
    )
    known = world.plants_at(known_day, tray)
    just_planted = known_day == crops.transplanted[planting]
    known_sick = crops.sick_since[planting] <= known_day

    heights, masses = [], []
    for other in range(1, WEATHERS + 1):
        seed = world.seed + 1_000_003 * other
        hours = make_weather(
            world.weather.first_day, days, seed=seed, sun=world.sun, lamps=world.lamps
        ).hours()
        plants = Plants(
            dry_kg=np.where(just_planted, growth.SEEDLING_KG, known.dry_kg),
            leaf_cm=np.where(just_planted, growth.SEEDLING_CM, known.leaf_cm),
            pace=known.pace,
        )
        for ahead in range(1, lead + 1):
            day = known_day + ahead
            health = np.where(known_sick, growth.health(crops, planting, day), 1)
            plants = Plants(plants.dry_kg, plants.leaf_cm, plants.pace * chance.PACE_MEMORY)
            plants = growth.grow(
                plants, crops, planting, day=day, hours=hours, exposure=exposure, health=health
            )
        heights.append(growth.height_cm(plants))
        masses.append(growth.mass_g(plants, crops, planting))
    return pl.DataFrame(
        {
            **records.planting_keys(world, planting),
            "height_cm": np.median(heights, axis=0),
            "mass_g": np.median(masses, axis=0),
        }
    )
