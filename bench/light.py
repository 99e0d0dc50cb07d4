"""Error and speed of each tray's light and climate, on the simulator.

python -m bench.light [SCENARIO ...] [speed] [forecasts]
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from ingest.climate.daily import MEMORY_DAYS, DayClimate, day_climate
from ingest.columns import CLIMATE, DECILES
from ingest.depth.calibrate import calibrate
from ingest.depth.camera import Camera
from ingest.depth.measure import measure
from ingest.site import Site
from model.backtest import KEY, backtest, outcomes
from model.history import History
from simulator import depth
from simulator.greenhouse import Greenhouse, simulate

SEASONS = (date(2025, 1, 20), date(2025, 4, 20), date(2025, 7, 20), date(2025, 10, 20))
SCORED_DAYS = 3


@dataclass(frozen=True)
class Scenario:
    count: int = 60_000
    laps: float = 5.7
    hours: tuple[float, float] = (0, 24)
    fixed_par: bool = False
    led_pct: bool = True
    sun: bool = True
    lamps: bool = True
    history_days: int = MEMORY_DAYS


SCENARIOS = {
    "one robot": Scenario(),
    "first day": Scenario(history_days=0),
    "third day": Scenario(history_days=2),
    "with a fixed PAR sensor": Scenario(fixed_par=True),
    "three readings a tray": Scenario(count=9000, laps=2.9),
    "one reading a tray": Scenario(count=3000, laps=0.93),
    "same lap every day": Scenario(count=9000, laps=1),
    "driving 03:00 to 23:00": Scenario(hours=(3, 23)),
    "driving by day, fixed PAR": Scenario(hours=(8, 18), laps=2.4, fixed_par=True),
    "no led_pct": Scenario(led_pct=False),
    "no lamps": Scenario(lamps=False),
    "no sun": Scenario(sun=False),
    "no sun, no led_pct": Scenario(sun=False, led_pct=False),
}


def derive(
    greenhouse: Greenhouse, scenario: Scenario, first: date, last: date, scored: int = 10**6
) -> Iterator[tuple[date, DayClimate, float]]:
    """The last `scored` days, each with the seconds that it took. Those before only leave their evidence."""
    site = Site(greenhouse.timezone, greenhouse.latitude, greenhouse.longitude)
    trays = greenhouse.placements["tray_id"].unique().sort()
    earlier: list[bytes] = []
    for day in pl.date_range(first, last, eager=True):
        readings = greenhouse.readings(
            day, count=scenario.count, laps=scenario.laps, hours=scenario.hours, fixed_par=scenario.fixed_par
        ).with_columns(led_pct=pl.when(scenario.led_pct).then("led_pct"))
        wanted = (last - day).days < scored
        memory = earlier[: scenario.history_days] if wanted else []
        started = time.perf_counter()
        result = day_climate(
            readings, greenhouse.placements, trays if wanted else trays[:0], memory, site, day
        )
        seconds = time.perf_counter() - started
        earlier.insert(0, result.evidence)
        if wanted:
            yield day, result, seconds


def errors(greenhouse: Greenhouse, scenario: Scenario) -> pl.DataFrame:
    """One row a scored day: DLI errors in % of the tray's own, beside those of the site's true mean."""
    first = greenhouse.end - timedelta(scenario.history_days + SCORED_DAYS - 1)
    rows = []
    for day, result, seconds in derive(greenhouse, scenario, first, greenhouse.end, SCORED_DAYS):
        true = greenhouse.days.filter(date=day).with_columns(dli_total=pl.col("dli_sun") + pl.col("dli_led"))
        found = result.days.with_columns(dli_total=pl.col("dli_sun") + pl.col("dli_led"))
        both = true.join(found, on="tray_id", suffix="_found")
        scores = {}
        for part in ("sun", "led", "total"):
            truth, estimate = pl.col(f"dli_{part}"), pl.col(f"dli_{part}_found")
            # Where there is no such light, any that is found counts against the total.
            scale = pl.when(truth > 0).then(truth).otherwise("dli_total")
            scores[f"{part}_pct"] = 100 * ((estimate - truth).abs() / scale).mean()
            if part != "total":
                scores[f"{part}_by_mean_pct"] = 100 * ((truth.mean() - truth).abs() / scale).mean()
        for name in ("temp_mean_c", "temp_max_c", "humidity_mean_pct"):
            scores[name] = (pl.col(f"{name}_found") - pl.col(name)).abs().mean()
        missing = pl.col("dli_total_found").is_null().mean()
        rows.append(both.select(**scores, missing=missing, seconds=seconds, kb=len(result.evidence) / 1000))
    return pl.concat(rows)


def accuracy(names: list[str]) -> pl.DataFrame:
    rows = []
    for name in names:
        scenario = SCENARIOS[name]
        days = MEMORY_DAYS + SCORED_DAYS
        greenhouses = (
            simulate(trays=3000, days=days, end=end, seed=seed, sun=scenario.sun, lamps=scenario.lamps)
            for seed, end in enumerate(SEASONS)
        )
        by_day = pl.concat(errors(greenhouse, scenario) for greenhouse in greenhouses)
        worst = pl.max_horizontal("sun_pct", "led_pct").max()
        rows.append(by_day.select(pl.lit(name).alias("scenario"), pl.all().mean(), worst_day_pct=worst))
    return pl.concat(rows)


def speed() -> pl.DataFrame:
    rows = []
    for trays, count in ((10, 1440), (3000, 500_000), (30_000, 5_000_000)):
        greenhouse = simulate(trays=trays, days=MEMORY_DAYS + 3, end=SEASONS[1])
        runs = list(derive(greenhouse, Scenario(count=count), greenhouse.start, greenhouse.end, scored=3))
        seconds = sorted(seconds for _, _, seconds in runs)[1]
        rows.append(
            {"trays": trays, "readings": count, "seconds": seconds, "kb": len(runs[0][1].evidence) / 1000}
        )
    return pl.DataFrame(rows)


def forecasts() -> pl.DataFrame:
    """Backtests on the simulator's own days and on derived ones, scored against the same outcomes."""
    greenhouse = simulate(trays=600, days=120, end=SEASONS[1], seed=5)
    derived = derive(greenhouse, Scenario(count=12_000), greenhouse.start, greenhouse.end)
    climate = pl.concat(result.days.with_columns(date=day) for day, result, _ in derived)
    from_readings = greenhouse.days.drop(CLIMATE).join(climate, on=["tray_id", "date"], maintain_order="left")
    sources = {
        "the simulator's own": greenhouse.days,
        "readings": from_readings,
        "readings and frames": with_frame_errors(from_readings),
    }
    start = greenhouse.end - timedelta(29)
    true = outcomes(History.from_tables(greenhouse.plantings, greenhouse.days), start)
    rows = []
    for source, days in sources.items():
        made = backtest(History.from_tables(greenhouse.plantings, days), start=start, methods=["default"])
        both = made.forecasts.select(*KEY, "height_cm", "mass_g").join(true, on=KEY)
        misses = [(pl.col(name) - pl.col(f"true_{name}")).abs().mean() for name in ("height_cm", "mass_g")]
        rows.append(both.select(pl.lit(source).alias("days"), pl.len(), *misses))
    return pl.concat(rows).with_columns(
        (pl.col("height_cm", "mass_g") / pl.col("height_cm", "mass_g").first()).name.suffix("_ratio")
    )


def with_frame_errors(days: pl.DataFrame, frames: int = 300) -> pl.DataFrame:
    """Rendering every scan would take half an hour. Each gets the error of a frame of about its height."""
    lens = depth.camera()
    calibration = calibrate(depth.render(lens, None, seed=0), Camera(**lens))
    rendered = (
        days.drop_nulls("height_cm").sample(frames, seed=0).sort("height_cm").select(DECILES).to_numpy()
    )
    found = [
        measure(depth.render(lens, list(row), seed=n), calibration).deciles_cm
        for n, row in enumerate(rendered)
    ]
    alike = np.searchsorted(rendered[:, 4], days["height_cm"].to_numpy()) + np.random.default_rng(0).integers(
        -5, 5, len(days)
    )
    error = (np.array(found) - rendered)[np.clip(alike, 0, frames - 1)]
    shifted = days.with_columns(
        pl.col(name) + pl.Series(column) for name, column in zip(DECILES, error.T, strict=True)
    )
    return shifted.with_columns(height_cm="decile_5_cm")


def main() -> None:
    others = {"speed": speed, "forecasts": forecasts}
    names = sys.argv[1:] or [*SCENARIOS, *others]
    with pl.Config(
        tbl_rows=-1, tbl_cols=-1, tbl_width_chars=240, float_precision=3, tbl_formatting="NOTHING"
    ):
        if scenarios := [name for name in names if name not in others]:
            print(accuracy(scenarios))
        for name in sorted(others.keys() & names):
            print(others[name]())


if __name__ == "__main__":
    main()
