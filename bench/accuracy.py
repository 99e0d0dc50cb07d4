"""`default` against every rival, five days ahead, on the real trials and a greenhouse of the paper's size.

    python -m bench.accuracy [--trials FOLDER] [--keep FOLDER] [NAME ...]

`paper` takes a quarter of an hour on the simulator, so --keep stores the rivals' forecasts for the next run.
"""

import argparse
import resource
import time
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from bench.rival import rivals
from ingest.dataset import read_dataset
from ingest.tables.options import ReadOptions
from model.backtest import BASELINES, KEY, backtest, outcomes
from model.history import History
from model.scores import HEIGHT_CM, MASS_G, gain, score
from simulator.greenhouse import simulate
from simulator.oracle import oracle

TRIALS = {"barley": date(2020, 9, 13), "chickpea": date(2015, 12, 15)}
_ORACLES = {"oracle": True, "oracle without water": False}
_COLUMNS = (pl.col(*KEY, "method"), pl.col("height_cm", "mass_g").cast(pl.Float64))


def load(name: str, trials: Path) -> tuple[History, date, list[pl.DataFrame]]:
    """A history, the first harvest to forecast, and the oracle's forecasts where there is one."""
    if name in TRIALS:
        dataset = read_dataset(trials / name, ReadOptions())
        return History.from_tables(dataset.plantings, dataset.days), TRIALS[name], []
    greenhouse = simulate(trays=3000, days=238, end=date(2025, 4, 30), seed=0)
    start = greenhouse.end - timedelta(29)
    bounds = [
        oracle(greenhouse, lead=5, harvested_from=start, knows_water=knows)
        .with_columns(method=pl.lit(method))
        .select(_COLUMNS)
        for method, knows in _ORACLES.items()
    ]
    return History.from_tables(greenhouse.plantings, greenhouse.days), start, bounds


def others(history: History, start: date, kept: Path | None) -> pl.DataFrame:
    if kept and kept.exists():
        return pl.read_parquet(kept)
    own = backtest(history, start=start, methods=[*BASELINES, "paper"]).forecasts
    forecasts = pl.concat([own.select(_COLUMNS), rivals(history, start=start).select(_COLUMNS)])
    if kept:
        forecasts.write_parquet(kept)
    return forecasts


def report(rows: pl.DataFrame) -> None:
    for quantity in (HEIGHT_CM, MASS_G):
        scores = score(
            rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in quantity[1:3]), quantity
        )
        errors = dict(scores.select("method", "mae").drop_nulls().sort("mae").rows())
        for method, error in errors.items():
            saved = gain(rows, quantity, "default", over=method)
            print(f"  {quantity.value:10} {method:24} MAE {error:8.3f}   default is {saved:6.1%} lower")
        for bound in filter(errors.__contains__, _ORACLES):
            closed = (errors["paper"] - errors["default"]) / (errors["paper"] - errors[bound])
            print(f"  {quantity.value:10} closes {closed:.0%} of the gap from paper to the {bound}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*TRIALS, "simulator"])
    parser.add_argument("--trials", type=Path, default=Path("../shared/data/growth"))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    for name in options.names:
        history, start, bounds = load(name, options.trials)
        began = time.perf_counter()
        default = backtest(history, start=start, methods=["default"]).forecasts.select(_COLUMNS)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        truth = outcomes(history, start)
        print(
            f"{name}: {history.plantings['harvested_on'].count():,} harvests, {len(truth):,} of them held out"
        )
        print(f"  default took {time.perf_counter() - began:.0f} s; peak memory so far {peak_gb:.1f} GB")
        kept = options.keep and options.keep / f"{name}.parquet"
        report(pl.concat([default, others(history, start, kept), *bounds]).join(truth, KEY))


if __name__ == "__main__":
    main()
