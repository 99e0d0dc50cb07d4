"""Whether the lagging alert finds sick trays, and the safe amount is safe, on the simulator.

    python -m bench.planning [--seeds 1 2 3] [--trays 600] [--days 42]

Each seed is a greenhouse in another season. Its nights are really run, with a model trained on the first.
"""

import argparse
from datetime import date, timedelta

import polars as pl

from app.db.copy import read_rows
from app.forecasts.reading import LEAD_DAYS
from app.imports import import_tables
from app.night import run_night
from app.planning.plan import harvest_plan
from app.plantings.queries import put_variety
from app.store import Store
from bench.harness import new_site, report
from ingest.columns import DAYS, PLANTINGS
from simulator.greenhouse import Greenhouse, simulate

_HISTORY_DAYS = 120
_LEAD = timedelta(days=LEAD_DAYS)
_PLANTING = ["tray_id", "transplanted_on"]
_LAGGING = """SELECT t.name AS tray_id, transplanted_on, lagging FROM standings
              JOIN plantings p ON p.id = planting_id JOIN trays t ON t.key = tray_key"""


def replay(store: Store, greenhouse: Greenhouse, days: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each night's flags, and each night's promises for five days later beside what was then weighed."""
    # A planner who promises a day's trays cuts them that day, so the plan is taken to be kept.
    plantings = greenhouse.plantings.with_columns(
        planned_harvest_on=pl.coalesce("harvested_on", "planned_harvest_on")
    )
    import_tables(store, {PLANTINGS: plantings, DAYS: greenhouse.days}, replace=False, keep=True)
    with store.engine.begin() as db:
        for variety in greenhouse.varieties.iter_rows(named=True):
            put_variety(db, variety.pop("name"), variety)
    flags: list[pl.DataFrame] = []
    promises = []
    for back in reversed(range(days)):
        day = greenhouse.end - timedelta(days=back)
        run_night(store, as_of=day - _LEAD, train=not flags, progress=lambda _: None)
        with store.snapshot() as db:
            flags.append(read_rows(db, _LAGGING).with_columns(day=day))
            rows = harvest_plan(db, site=store.site, first=day, last=day, as_of=day - _LEAD).rows
        promises.append(rows.filter(pl.col("trays") > 0).select("date", "variety", "safe_kg", "packout_pct"))
    weighed = plantings.group_by("variety", date="harvested_on").agg(pl.sum("harvest_mass_g"))
    outcomes = pl.concat(promises).join(weighed, on=["date", "variety"], how="left")
    sold_kg = pl.col("harvest_mass_g").fill_null(0) * pl.col("packout_pct") / 1e5
    sick = greenhouse.sick.select(*_PLANTING, sick=True)
    flagged = pl.concat(flags).join(plantings, on=_PLANTING).join(sick, on=_PLANTING, how="left")
    return (
        flagged.select(
            "lagging", pl.col("sick").fill_null(False), due=pl.col("harvested_on") == pl.col("day")
        ),
        outcomes.select(met=sold_kg >= pl.col("safe_kg"), safe_kg="safe_kg", sold_kg=sold_kg),
    )


def judge(title: str, flags: pl.DataFrame, outcomes: pl.DataFrame) -> None:
    def share(what: str, hits: pl.Series, low: float, high: float) -> None:
        percent = 100 * hits.sum() / len(hits)
        figure = f"{percent:.1f} % of {len(hits):,}"
        report(f"{title}: {what}", figure, target=f"{low:g} to {high:g} %", met=low <= percent <= high)

    share("sick trays flagged five days before harvest", flags.filter("due", "sick")["lagging"], 80, 100)
    share("healthy trays flagged then", flags.filter("due", sick=False)["lagging"], 0, 2)
    share("healthy trays flagged on a night, at any age", flags.filter(sick=False)["lagging"], 0, 2)
    share("safe amount met, by day and variety", outcomes["met"], 85, 96)
    safe_share = outcomes.select(100 * pl.sum("safe_kg") / pl.sum("sold_kg")).item()
    report(f"{title}: safe amount", f"{safe_share:.1f} % of what was saleable")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4])
    parser.add_argument("--trays", type=int, default=600)
    parser.add_argument("--days", type=int, default=42)
    options = parser.parse_args()
    results = []
    for seed in options.seeds:
        end = date(2024, 1, 15) + timedelta(days=91 * seed % 365)
        greenhouse = simulate(trays=options.trays, days=_HISTORY_DAYS + options.days, end=end, seed=seed)
        with new_site() as bench:
            results.append(replay(bench.store, greenhouse, options.days))
        judge(f"Seed {seed}, to {end}", *results[-1])
    judge("All", *(pl.concat(parts) for parts in zip(*results, strict=True)))


if __name__ == "__main__":
    main()
