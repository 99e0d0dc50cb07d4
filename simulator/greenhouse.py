"""A simulated greenhouse: its records, its telemetry, and the truth behind them."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from simulator import records, sensors, weather
from simulator.crops import VARIETIES
from simulator.world import World, run_world

# Run before the record begins, so that its first day finds a full floor with crops of every age.
WARM_UP_DAYS = 30


@dataclass(frozen=True)
class Greenhouse:
    """Tables as known at the end of `end`. Each is made when it is first asked for."""

    world: World
    start: date
    end: date
    timezone: ZoneInfo = weather.TIMEZONE
    latitude: float = weather.LATITUDE
    longitude: float = weather.LONGITUDE

    @cached_property
    def plantings(self) -> pl.DataFrame:
        """Includes those already growing on `start`, which have no days before it."""
        return records.plantings(self.world, WARM_UP_DAYS, self._rng(1))

    @cached_property
    def days(self) -> pl.DataFrame:
        return self._days_and_visits.drop("taken_at", "x_m", "y_m")

    @cached_property
    def placements(self) -> pl.DataFrame:
        return records.placements(self.world, WARM_UP_DAYS)

    @cached_property
    def orders(self) -> pl.DataFrame:
        return records.orders(self.world, WARM_UP_DAYS, self._rng(2))

    @cached_property
    def varieties(self) -> pl.DataFrame:
        return pl.DataFrame(
            [(each.name, each.days_to_harvest, each.cut_height_cm, each.packout_pct) for each in VARIETIES],
            schema={
                "name": pl.String,
                "days_to_harvest": pl.Int32,
                "cut_height_cm": pl.Float64,
                "packout_pct": pl.Float64,
            },
            orient="row",
        )

    @cached_property
    def truth(self) -> pl.DataFrame:
        """A row for each row of `days`, in the same order."""
        return records.truth(self.world, WARM_UP_DAYS)

    @cached_property
    def sick(self) -> pl.DataFrame:
        return records.sick(self.world, WARM_UP_DAYS)

    def readings(
        self,
        day: date,
        *,
        count: int | None = None,
        laps: float = sensors.LAPS_A_DAY,
        hours: tuple[float, float] = (0, 24),
        fixed_par: bool = False,
    ) -> pl.DataFrame:
        """`count` readings from a robot that drives `laps` laps in `hours`, and four fixed sensors' logs.

        The fixed sensors give temperature and humidity; with `fixed_par`, one of them gives PAR too.
        """
        count = max(20 * len(self.world.floor.x_m), 1440) if count is None else count
        return sensors.read_day(
            self.world, self._index(day), count=count, laps=laps, hours=hours, fixed_par=fixed_par
        )

    def visits(self, day: date) -> pl.DataFrame:
        """The scans of `days`, each with its time and place. On a harvest day the scan is before the cut."""
        self._index(day)
        return (
            self._days_and_visits.filter(pl.col("date") == day, pl.col("taken_at").is_not_null())
            .select("tray_id", "taken_at", "x_m", "y_m", "height_cm", *records.DECILES)
            .sort("taken_at", "tray_id")
        )

    @cached_property
    def _days_and_visits(self) -> pl.DataFrame:
        return records.days(self.world, WARM_UP_DAYS, self._rng(3))

    def _index(self, day: date) -> int:
        if not self.start <= day <= self.end:
            raise ValueError(f"{day} was not simulated; choose a day from {self.start} to {self.end}")
        return (day - self.world.weather.first_day).days

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.world.seed, stream, 2])


def simulate(
    *, trays: int, days: int, end: date, seed: int = 0, sun: bool = True, lamps: bool = True
) -> Greenhouse:
    """`days` days up to and including `end`. The same arguments give the same greenhouse."""
    if trays < 1 or days < 1 or not (sun or lamps):
        raise ValueError("a greenhouse needs at least one tray, one day, and sun or lamps")
    start = end - timedelta(days - 1)
    first_day = start - timedelta(WARM_UP_DAYS)
    world = run_world(
        trays=trays, first_day=first_day, days=WARM_UP_DAYS + days, seed=seed, sun=sun, lamps=lamps
    )
    return Greenhouse(world, start, end)
