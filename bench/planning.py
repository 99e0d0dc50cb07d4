"""Whether the lagging alert finds sick trays, and the safe amount is safe, on the simulator.

    python -m bench.planning [--only lagging|safe] [--seeds 1 2 3 4] [--trays 600] [--days 42]

Each seed is a greenhouse in another season. Lagging needs only its scans. For the safe amount its nights are
really run, with a model trained on the first, which takes about a minute a seed.
"""

import argparse
from datetime import date, timedelta

import polars as pl
from sqlalchemy import text

from app.forecasts.reading import LEAD_DAYS
from app.imports import import_tables
from app.night import run_night
from app.planning.plan import harvest_plan
from app.planning.standings import standings
from app.plantings.queries import put_variety
from app.store import Store
from bench.harness import new_site, report
from ingest.columns import DAYS, PLANTINGS
from simulator.greenhouse import Greenhouse, simulate

_HISTORY_DAYS = 120
_LEAD = timedelta(days=LEAD_DAYS)
_KEEP_THE_PLAN = "UPDATE plantings SET planned_harvest_on = harvested_on WHERE harvested_on IS NOT NULL"


def flags(greenhouse: Greenhouse, days: list[date]) -> pl.DataFrame:
    """Each tray growing five days before each day: if it is `lagging`, `sick`, and `due` on that day."""
    plantings = greenhouse.plantings.with_row_index("id")
    plantings = plantings.join(greenhouse.sick, on=["tray_id", "transplanted_on"], how="left")
    start, end = pl.col("transplanted_on"), pl.coalesce("harvested_on", "discarded_on", date.max)
    nights = []
    for day in days:
        as_of = day - _LEAD
        growing = plantings.filter(start <= as_of, end > as_of)
        known = greenhouse.days.filter(pl.col("date").is_between(as_of - timedelta(days=14), as_of))
        known = known.join(growing.select("tray_id", start), on="tray_id").filter(pl.col("date") > start)
        found = standings(growing, known.drop("transplanted_on"), as_of=as_of)
        found = found.join(growing, left_on="planting_id", right_on="id")
        nights.append(
            found.select("lagging", sick=pl.col("since").is_not_null(), due=pl.col("harvested_on") == day)
        )
    return pl.concat(nights)


def outcomes(greenhouse: Greenhouse, days: list[date]) -> pl.DataFrame:
    with new_site() as bench:
        store = bench.store
        import_tables(
            store, {PLANTINGS: greenhouse.plantings, DAYS: greenhouse.days}, replace=False, keep=True
        )
        with store.engine.begin() as db:
            for variety in greenhouse.varieties.iter_rows(named=True):
                put_variety(db, variety.pop("name"), variety)
        for day in days:
            run_night(store, as_of=day - _LEAD, train=day == days[0], progress=lambda _: None)
        return pl.concat(_promises(store, greenhouse, days, plan_kept=kept) for kept in (True, False))


def _promises(store: Store, greenhouse: Greenhouse, days: list[date], *, plan_kept: bool) -> pl.DataFrame:
    """Each day's safe amounts as promised five days before, beside the saleable kg cut and planned that day.

    The simulator moves over a quarter of harvests by a day or two. A planner who has promised a day's trays
    cuts them that day, which `plan_kept` stands for. Without it, the moves come as a surprise.
    """
    rows = []
    with store.engine.connect() as db:  # never committed
        if plan_kept:
            db.execute(text(_KEEP_THE_PLAN))
        for day in days:
            plan = harvest_plan(db, site=store.site, first=day, last=day, as_of=day - _LEAD)
            rows.append(plan.rows.filter(pl.col("trays") > 0))
    promised = pl.concat(rows)
    for name, on in (("cut_kg", "harvested_on"), ("planned_kg", "planned_harvest_on")):
        weighed = greenhouse.plantings.group_by("variety", date=on).agg(pl.sum("harvest_mass_g").alias(name))
        promised = promised.join(weighed, on=["date", "variety"], how="left")
    saleable = pl.col("cut_kg", "planned_kg").fill_null(0) * pl.col("packout_pct") / 1e5
    return promised.select("safe_kg", saleable, plan_kept=plan_kept)


def _share(what: str, hits: pl.Series, target: tuple[float, float] | None = None) -> None:
    percent = 100 * hits.sum() / max(len(hits), 1)
    figure = f"{percent:.1f} % of {len(hits):,}"
    if target is None:
        report(what, figure)
    else:
        report(what, figure, target="{} to {} %".format(*target), met=target[0] <= percent <= target[1])


def judge_lagging(title: str, trays: pl.DataFrame) -> None:
    _share(
        f"{title}: sick trays flagged five days before harvest",
        trays.filter("due", "sick")["lagging"],
        (80, 100),
    )
    _share(f"{title}: healthy trays flagged then", trays.filter("due", sick=False)["lagging"], (0, 2))
    _share(
        f"{title}: healthy trays flagged on a night, at any age", trays.filter(sick=False)["lagging"], (0, 2)
    )


def judge_safe(title: str, rows: pl.DataFrame) -> None:
    kept, moved = rows.filter("plan_kept"), rows.filter(plan_kept=False)
    _share(f"{title}: safe amount met, by day and variety", kept["cut_kg"] >= kept["safe_kg"], (85, 96))
    for what, given in (("by its own trays, whenever cut", "planned_kg"), ("by that day's cut", "cut_kg")):
        _share(f"{title}: if harvests move unannounced, met {what}", moved[given] >= moved["safe_kg"])
    safe_share = kept.select(100 * pl.sum("safe_kg") / pl.sum("cut_kg")).item()
    report(f"{title}: safe amount", f"{safe_share:.1f} % of what was saleable")


def main() -> None:
    checks = {"lagging": (flags, judge_lagging), "safe": (outcomes, judge_safe)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=checks)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4])
    parser.add_argument("--trays", type=int, default=600)
    parser.add_argument("--days", type=int, default=42)
    options = parser.parse_args()
    for measure, judge in [checks[options.only]] if options.only else checks.values():
        results = []
        for seed in options.seeds:
            end = date(2024, 1, 15) + timedelta(days=91 * seed % 365)
            greenhouse = simulate(trays=options.trays, days=_HISTORY_DAYS + options.days, end=end, seed=seed)
            results.append(
                measure(greenhouse, [end - timedelta(days=n) for n in reversed(range(options.days))])
            )
            judge(f"Seed {seed}, to {end}", results[-1])
        judge("All", pl.concat(results))


if __name__ == "__main__":
    main()
