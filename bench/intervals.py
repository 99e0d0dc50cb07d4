"""How often the 80 % intervals hold, over many simulated harvest days.

python -m bench.intervals [--trays N] [--days N] [--retrain-days N] [--seed N]
"""

import argparse
from datetime import date, timedelta

import polars as pl

from model.backtest import backtest
from model.history import History
from model.scores import HEIGHT_CM, MASS_G, score
from simulator.greenhouse import simulate

LEADS = (1, 5, 14)
_HISTORY_DAYS = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--trays", 300), ("--days", 210), ("--retrain-days", 38), ("--seed", 0)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    end = date(2025, 12, 31)
    greenhouse = simulate(trays=options.trays, days=_HISTORY_DAYS + options.days, end=end, seed=options.seed)
    result = backtest(
        History.from_tables(greenhouse.plantings, greenhouse.days),
        start=end - timedelta(options.days - 1),
        methods=["default"],
        leads=LEADS,
        retrain_days=options.retrain_days,
    )
    for name, rows, quantity in (
        ("trays' height", result.forecasts, HEIGHT_CM),
        ("trays' mass", result.forecasts, MASS_G),
        ("daily totals", result.totals, MASS_G),
    ):
        for lead in LEADS:
            _, count, mae, bias, coverage = score(rows.filter(pl.col("lead") == lead), quantity).row(0)
            print(f"{name:14} lead {lead:2}: {coverage:.1%} of {count:,}; MAE {mae:.2f}, bias {bias:+.2f}")


if __name__ == "__main__":
    main()
