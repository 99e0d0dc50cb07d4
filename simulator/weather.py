"""Light and air at an average place on the floor, minute by minute, from pvlib's real weather year."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
from pvlib import iotools, solarposition
from scipy.signal import lfilter

from simulator.arrays import Flags, Floats, Indices

# Greensboro, North Carolina: the station of the weather year (NREL's TMY3, 723170).
TIMEZONE = ZoneInfo("America/New_York")
LATITUDE = 36.1
LONGITUDE = -79.95
STATION_OFFSET_MINUTES = -300

SPELL_DAYS = 6
SPELL_SHIFT_DAYS = 20
CLOUD_MINUTES = 12
INSIDE_UMOL_PER_WATT = 2.04 * 0.6  # PAR in sunlight × the roof's transmission
SCREEN_UMOL = 1400
LAMP_HOURS = (4, 22)
LAMP_UMOL = 150
LAMP_TARGET_UMOL = 220
LAMP_STEP_MINUTES = 10
INDOOR_LAMP_UMOL = 290
HOURS = 25  # of the longest day


@dataclass(frozen=True)
class Hours:
    """Means for each [day, hour], and the length of each hour: 0 past the day's end."""

    sun_umol: Floats
    led_umol: Floats
    temp_c: Floats
    seconds: Floats


@dataclass(frozen=True)
class Weather:
    first_day: date
    first_minute: int  # since 1970
    day_starts: Indices  # minutes since `first_minute`; one more than there are days
    sun_up: Flags
    sun_umol: Floats
    sway: Floats  # −1 with the sun in the east, 1 in the west
    led_pct: Floats
    led_umol: Floats
    temp_c: Floats
    humidity_pct: Floats

    def season(self, day: int) -> float:
        """1 at midwinter, −1 at midsummer."""
        return float(np.cos(2 * np.pi * (self.first_day.timetuple().tm_yday + day + 10) / 365.25))

    def minutes_of(self, day: int) -> slice:
        return slice(self.day_starts[day], self.day_starts[day + 1])

    def hours(self) -> Hours:
        days = len(self.day_starts) - 1
        day = np.repeat(np.arange(days), np.diff(self.day_starts))
        hour = day * HOURS + (np.arange(len(day)) - self.day_starts[day]) // 60
        sun, led, temp, minutes = (
            np.bincount(hour, values, days * HOURS).reshape(days, HOURS) / 60
            for values in (self.sun_umol, self.led_umol, self.temp_c, np.ones(len(day)))
        )
        return Hours(sun, led, temp, seconds=minutes * 3600)


def make_weather(first_day: date, days: int, *, seed: int, sun: bool, lamps: bool) -> Weather:
    midnights = [datetime.combine(first_day + timedelta(n), time(), TIMEZONE) for n in range(days + 1)]
    starts = np.array([int(midnight.timestamp()) // 60 for midnight in midnights])
    minute = np.arange(starts[0], starts[-1])
    rng = np.random.default_rng([seed, first_day.toordinal()])

    clearness, outside_c, outside_pct = _borrow_weather(minute, seed)
    hour_angle, sun_height = _sun_position(minute)
    outside_umol = 1367 * np.maximum(sun_height, 0) * clearness * _passing_clouds(clearness, rng)
    sun_umol = sun * SCREEN_UMOL * np.tanh(INSIDE_UMOL_PER_WATT * outside_umol / SCREEN_UMOL)

    # Counted back from midnight, as the clocks change before the lamps come on.
    clock_hour = 24 - (np.repeat(starts[1:], np.diff(starts)) - minute) / 60
    photoperiod = (clock_hour >= LAMP_HOURS[0]) & (clock_hour < LAMP_HOURS[1])
    last_look = sun_umol[np.arange(len(minute)) // LAMP_STEP_MINUTES * LAMP_STEP_MINUTES]
    led_pct = (
        lamps * photoperiod * np.clip(np.round((LAMP_TARGET_UMOL - last_look) / LAMP_UMOL, 1), 0, 1) * 100
    )
    led_umol = led_pct / 100 * (LAMP_UMOL if sun else INDOOR_LAMP_UMOL)

    setpoint_c = np.where(photoperiod, 20.0, 17.5)
    leak_c = 0.35 * np.maximum(outside_c - setpoint_c, 0) - 0.06 * np.maximum(setpoint_c - outside_c, 0)
    exposure = 1.0 if sun else 0.2
    temp_c = _lagged(setpoint_c + exposure * leak_c + 0.004 * (sun_umol + led_umol), minutes=30)
    humidity_pct = 72 - 1.5 * (temp_c - 20) + 0.25 * exposure * (outside_pct - 65)
    return Weather(
        first_day=first_day,
        first_minute=int(starts[0]),
        day_starts=starts - starts[0],
        sun_up=sun_height > 0,
        sun_umol=sun_umol,
        sway=np.sin(hour_angle),
        led_pct=led_pct,
        led_umol=led_umol,
        temp_c=temp_c,
        humidity_pct=np.clip(humidity_pct, 30, 94),
    )


@cache
def _weather_year() -> tuple[Floats, Floats, Floats]:
    """Hourly share of the sunlight that reached the ground, temperature and humidity."""
    year, _ = iotools.read_tmy3(str(files("pvlib") / "data" / "723170TYA.CSV"), map_variables=True)
    lit = np.flatnonzero(year["ghi_extra"].to_numpy() > 50)
    clearness = np.interp(np.arange(len(year)), lit, (year["ghi"] / year["ghi_extra"]).to_numpy()[lit])
    return clearness, year["temp_air"].to_numpy(float), year["relative_humidity"].to_numpy(float)


def _borrow_weather(minute: Indices, seed: int) -> list[Floats]:
    """Each spell of days takes its weather from a little earlier or later, so that no two years are alike."""
    hour = np.arange((minute[0] + STATION_OFFSET_MINUTES) // 60 - 1, minute[-1] // 60 + 1)
    spells, spell = np.unique(hour // (24 * SPELL_DAYS), return_inverse=True)
    shifts = np.array(
        [np.random.default_rng([seed, n]).integers(-SPELL_SHIFT_DAYS, SPELL_SHIFT_DAYS + 1) for n in spells]
    )
    row = (_day_of_year(hour // 24) + shifts[spell]) % 365 * 24 + hour % 24
    middle = hour * 60 + 30 - STATION_OFFSET_MINUTES
    return [np.interp(minute, middle, column[row]) for column in _weather_year()]


def _day_of_year(days_since_1970: Indices) -> Indices:
    day = days_since_1970.astype("datetime64[D]")
    return np.asarray((day - day.astype("datetime64[Y]")).astype(np.int64))


def _sun_position(minute: Indices) -> tuple[Floats, Floats]:
    """The hour angle in radians, and the sine of the sun's elevation."""
    day = minute // 1440 - minute[0] // 1440
    day_of_year = _day_of_year(np.arange(minute[0] // 1440, minute[-1] // 1440 + 1)) + 1
    solar_minute = minute % 1440 + 4 * LONGITUDE + solarposition.equation_of_time_spencer71(day_of_year)[day]
    hour_angle = np.radians(solar_minute / 4 - 180)
    declination = solarposition.declination_spencer71(day_of_year)[day]
    zenith = solarposition.solar_zenith_analytical(np.radians(LATITUDE), hour_angle, declination)
    return hour_angle, np.cos(zenith)


def _passing_clouds(clearness: Floats, rng: np.random.Generator) -> Floats:
    """Sun and shade by turns, about a mean of 1: up to ±55 % under a broken sky, little if clear or grey."""
    drift = _lagged(rng.standard_normal(len(clearness)), minutes=CLOUD_MINUTES) * np.sqrt(2 * CLOUD_MINUTES)
    brokenness = np.exp(-(((clearness - 0.48) / 0.2) ** 2))
    return np.asarray(1 + 0.55 * brokenness * np.tanh(2 * drift))


def _lagged(values: Floats, *, minutes: float) -> Floats:
    change = np.asarray(lfilter([1 / minutes], [1, 1 / minutes - 1], values - values[0]))
    return np.asarray(change + float(values[0]))
