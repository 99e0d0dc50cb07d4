"""Whether the lagging alert finds sick trays, and the safe amount is safe, on the simulator.

    python -m bench.planning [--seeds 1 2 3 4] [--trays 600] [--days 42]

Each seed is a greenhouse in another season. Its nights are really run, with a model trained on the first.
"""

import argparse
from datetime import date, timedelta

import polars as pl
from sqlalchemy import text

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


def replay(store: Store, greenhouse: Greenhouse, days: list[date]) -> pl.DataFrame:
    """Run the night five days before each day, and give each growing tray's flag on each."""
    import_tables(store, {PLANTINGS: greenhouse.plantings, DAYS: greenhouse.days}, replace=False, keep=True)
    with store.engine.begin() as db:
        for variety in greenhouse.varieties.iter_rows(named=True):
            put_variety(db, variety.pop("name"), variety)
    flags = []
    for day in days:
        run_night(store, as_of=day - _LEAD, train=day == days[0], progress=lambda _: None)
        with store.snapshot() as db:
            flags.append(read_rows(db, _LAGGING).with_columns(day=day))
    sick = greenhouse.sick.select(*_PLANTING, sick=True)
    flagged = pl.concat(flags).join(greenhouse.plantings, on=_PLANTING).join(sick, on=_PLANTING, how="left")
    due = pl.col("harvested_on") == pl.col("day")
    return flagged.select("lagging", pl.col("sick").fill_null(False), due=due)


def promises(store: Store, greenhouse: Greenhouse, days: list[date], *, plan_kept: bool) -> pl.DataFrame:
    """Each day's safe amounts as promised five days before, beside the saleable kg cut, and planned, that day.

    The simulator moves over a quarter of harvests by a day or two. A planner who has promised a day's trays
    cuts them that day, which `plan_kept` stands for. Without it, the moves come as a surprise.
    """
    rows = []
    with store.engine.connect() as db:  # never committed
        if plan_kept:
            db.execute(
                text("UPDATE plantings SET planned_harvest_on = harvested_on WHERE harvested_on IS NOT NULL")
            )
        for day in days:
            plan = harvest_plan(db, site=store.site, first=day, last=day, as_of=day - _LEAD)
            rows.append(
                plan.rows.filter(pl.col("trays") > 0).select("date", "variety", "safe_kg", "packout_pct")
            )
    outcomes = pl.concat(rows)
    for name, day_of in (("cut_kg", "harvested_on"), ("planned_kg", "planned_harvest_on")):
        weighed = greenhouse.plantings.group_by("variety", date=day_of).agg(
            pl.sum("harvest_mass_g").alias(name)
        )
        outcomes = outcomes.join(weighed, on=["date", "variety"], how="left")
    saleable = pl.col("cut_kg", "planned_kg").fill_null(0) * pl.col("packout_pct") / 1e5
    return outcomes.select("safe_kg", saleable, plan_kept=plan_kept)


def judge(title: str, flags: pl.DataFrame, outcomes: pl.DataFrame) -> None:
    def share(what: str, hits: pl.Series, low: float, high: float) -> None:
        percent = 100 * hits.sum() / len(hits)
        figure = f"{percent:.1f} % of {len(hits):,}"
        report(f"{title}: {what}", figure, target=f"{low:g} to {high:g} %", met=low <= percent <= high)

    share("sick trays flagged five days before harvest", flags.filter("due", "sick")["lagging"], 80, 100)
    share("healthy trays flagged then", flags.filter("due", sick=False)["lagging"], 0, 2)
    share("healthy trays flagged on a night, at any age", flags.filter(sick=False)["lagging"], 0, 2)
    kept, moved = outcomes.filter("plan_kept"), outcomes.filter(plan_kept=False)
    share("safe amount met, by day and variety", kept["cut_kg"] >= kept["safe_kg"], 85, 96)
    for what, given in (("by its own trays, whenever cut", "planned_kg"), ("by that day's cut", "cut_kg")):
        met = 100 * (moved[given] >= moved["safe_kg"]).sum() / len(moved)
        report(f"{title}: if harvests move unannounced, met {what}", f"{met:.1f} % of {len(moved):,}")
    safe_share = kept.select(100 * pl.sum("safe_kg") / pl.sum("cut_kg")).item()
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
        days = [end - timedelta(days=back) for back in reversed(range(options.days))]
        with new_site() as bench:
            flags = replay(bench.store, greenhouse, days)
            outcomes = [promises(bench.store, greenhouse, days, plan_kept=kept) for kept in (True, False)]
        results.append((flags, pl.concat(outcomes)))
        judge(f"Seed {seed}, to {end}", *results[-1])
    judge("All", *(pl.concat(parts) for parts in zip(*results, strict=True)))


if __name__ == "__main__":
    main()
