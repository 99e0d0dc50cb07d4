"""A day's growth: dry matter by Van Henten's lettuce model (2003), and leaves that lengthen with warmth."""

from dataclasses import dataclass

import numpy as np

from simulator import chance
from simulator.arrays import Floats, Indices
from simulator.crops import Crops
from simulator.floor import Exposure
from simulator.weather import Hours

SEEDLING_KG = 2.7e-3
SEEDLING_CM = 1.5
DRY_SHARE = 0.052
CO2_KG_PER_UMOL = 3.7e-9
CO2_KG_PER_M3 = 1.2e-3  # enriched to about 700 ppm
# The published model fills a tray in ten days. This share of its photosynthesis takes three to four weeks.
TRAY_EFFICIENCY = 0.345

# For P10 … P90 and P99: standard normal quantiles, and how long bare patches hold each decile down.
DECILE_Z = np.array([-1.282, -0.842, -0.524, -0.253, 0, 0.253, 0.524, 0.842, 1.282, 2.326])
DECILE_BARENESS = np.array([4.0, 3.0, 2.3, 1.8, 1.4, 1.1, 0.8, 0.55, 0.3, 0.05])
MEDIAN = 4


@dataclass(frozen=True)
class Plants:
    """The true state of some plantings."""

    dry_kg: Floats
    leaf_cm: Floats
    pace: Floats  # the log of a passing, unseen speed-up: feed, water, roots


def grow(
    plants: Plants,
    crops: Crops,
    planting: Indices,
    *,
    day: Indices,
    hours: Hours,
    exposure: Exposure,
    health: Floats,
) -> Plants:
    """From the end of the day before `day` to the end of `day`, at the pace that the plants have."""
    seconds = hours.seconds[day]
    par_umol = hours.sun_umol[day] * exposure.sun[:, None] + hours.led_umol[day] * exposure.led[:, None]
    temp_c = hours.temp_c[day] + exposure.warmth_c[:, None]
    mean_c = (temp_c * seconds).sum(axis=1) / seconds.sum(axis=1)
    dli = (par_umol * seconds).sum(axis=1) / 1e6

    age = day - crops.transplanted[planting]
    rooted = (age > 0) / (1 + np.exp(crops.delay_days[planting] - age))
    drive = rooted * health * np.exp(plants.pace)
    vigour = crops.vigour[planting]

    efficiency = TRAY_EFFICIENCY * crops.of_variety("efficiency", planting) * vigour * drive
    fixed_kg = efficiency * (_photosynthesis(par_umol, temp_c) * seconds).sum(axis=1)
    respired = 2.65e-7 * 2 ** (0.1 * mean_c - 2.5) * 86400 * rooted
    dry_kg = plants.dry_kg + 0.544 * fixed_kg * _cover(plants.dry_kg) - respired * plants.dry_kg

    base_c = crops.of_variety("base_temp_c", planting)
    warmth = (mean_c - base_c) / (21 - base_c) * (1 - 0.03 * np.maximum(mean_c - 23, 0))
    rate = crops.of_variety("elongation_per_day", planting) * warmth * (dli / 20) ** 0.1 * vigour**0.3 * drive
    full_cm = crops.of_variety("full_height_cm", planting) * crops.stature[planting] * vigour**0.2
    leaf_cm = plants.leaf_cm * (1 + rate * (1 - (plants.leaf_cm / full_cm) ** 1.2))
    return Plants(dry_kg, leaf_cm, plants.pace)


def health(crops: Crops, planting: Indices, day: Indices) -> Floats:
    """The share of its growth that a planting keeps."""
    onset = np.clip((day - crops.sick_since[planting] + 1) / chance.SICK_ONSET_DAYS, 0, 1)
    return 1 - crops.sick_loss[planting] * onset


def height_cm(plants: Plants) -> Floats:
    """The median over the whole tray, bare patches included."""
    return plants.leaf_cm * _cover(plants.dry_kg) ** float(DECILE_BARENESS[MEDIAN])


def deciles_cm(plants: Plants, health: Floats) -> Floats:
    """[planting, decile]. A sick canopy is also more ragged."""
    raggedness = 0.11 + 0.08 * (1 - health[:, None])
    covered = _cover(plants.dry_kg)[:, None] ** DECILE_BARENESS
    return np.asarray(plants.leaf_cm[:, None] * covered * (1 + raggedness * DECILE_Z))


def mass_g(plants: Plants, crops: Crops, planting: Indices) -> Floats:
    """Fresh mass above the cut. Stems are lighter than leaves."""
    above_cut = 1 - np.minimum(crops.cut_height_cm[planting] / height_cm(plants), 1) ** 1.3
    return 1000 * plants.dry_kg / DRY_SHARE * crops.water[planting] * above_cut


def _cover(dry_kg: Floats) -> Floats:
    return 1 - np.exp(-53 * dry_kg)


def _photosynthesis(par_umol: Floats, temp_c: Floats) -> Floats:
    """kg of CO₂ per m² and second in a closed canopy, limited by light and by CO₂ in series."""
    by_light = CO2_KG_PER_UMOL * par_umol
    by_co2 = np.maximum((2.3e-4 - 5.11e-6 * temp_c) * temp_c - 6.29e-4, 1e-6) * (CO2_KG_PER_M3 - 5.2e-5)
    return by_light * by_co2 / (by_light + by_co2)
