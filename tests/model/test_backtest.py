from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from app.cli.backtest import backtest as command
from ingest.errors import BadInput
from model.backtest import HEIGHT, KEY, MASS, METHODS, backtest
from model.errors import BadHistory
from model.history import History
from model.scores import HEIGHT_CM, MASS_G, gain, score
from simulator.greenhouse import simulate
from tests.model.crops import day, history, logistic_site, planting
from tests.real_data import REAL_DATA, needs_real_data


def test_scrambling_everything_after_the_planning_day_changes_no_forecast(monkeypatch):
    monkeypatch.setattr("model.paper._MAX_EPOCHS", 1)
    greenhouse = simulate(trays=30, days=55, end=date(2025, 5, 31), seed=3)
    plantings, days = greenhouse.plantings, greenhouse.days
    harvest = plantings.filter(pl.col("harvested_on") <= date(2025, 5, 22))["harvested_on"].max()
    planning = harvest - timedelta(5)

    def scrambled(name, dated):
        other = pl.col(name).shuffle(seed=1)
        return pl.when(pl.col(dated) > planning).then(other).otherwise(name).alias(name)

    others = plantings.with_columns(
        scrambled("harvest_mass_g", "harvested_on"),
        scrambled("variety", "transplanted_on"),
        scrambled("cut_height_cm", "transplanted_on"),
        pl.when(pl.col("harvested_on") <= harvest).then("harvested_on"),
    )
    noise = days.with_columns(
        scrambled(name, "date") for name in days.columns if name not in ("tray_id", "date")
    )

    def forecasts(plantings, days):
        result = backtest(History.from_tables(plantings, days), start=harvest - timedelta(3), methods=METHODS)
        return result.forecasts.filter(pl.col("harvested_on") <= harvest)

    real, fake = forecasts(plantings, days), forecasts(others, noise)
    assert real.select(HEIGHT[0], MASS[0]).null_count().row(0) == (0, 0)
    assert not real["true_height_cm"].equals(fake["true_height_cm"])
    assert real.select(*KEY, "method", *HEIGHT, *MASS).equals(fake.select(*KEY, "method", *HEIGHT, *MASS))


def test_retraining_follows_its_schedule(monkeypatch):
    trained_on = []
    monkeypatch.setattr("model.backtest.train", lambda _, *, as_of, **__: trained_on.append(as_of))
    backtest(history(*logistic_site(count=30)), start=day(30), methods=["default"], leads=[6], retrain_days=7)
    assert trained_on == [day(24), day(31), day(38)]


def test_a_planting_younger_than_the_lead_gets_an_empty_row():
    forecasts = backtest(history([planting("A", 0, 3, 10.0)]), start=day(0), methods=METHODS).forecasts
    assert forecasts["mass_g"].to_list() == [None] * len(METHODS)


def test_scores_are_what_arithmetic_gives():
    rows = pl.DataFrame(
        [("a", 1, 11.0, 9.0, 13.0, 10.0), ("a", 2, 7.0, 6.0, 8.0, 10.0), ("a", 3, 7.0, 6.0, 8.0, None)]
        + [("b", number, 18.0, None, None, 10.0) for number in (1, 2, 3)],
        schema=["method", "harvested_on", *MASS_G],
        orient="row",
    )
    assert score(rows, MASS_G).rows() == [("a", 2, 2, -1, 0.5), ("b", 3, 8, 8, None)]
    assert gain(rows, MASS_G, "a", over="b") == 0.75


@needs_real_data
def test_barley_beats_the_independent_boosting_and_the_baseline_matches_the_independent_one():
    folder = REAL_DATA / "growth" / "barley"
    tables = (pl.read_csv(folder / name, try_parse_dates=True) for name in ("plantings.csv", "days.csv"))
    forecasts = backtest(History.from_tables(*tables), start=date(2020, 9, 13)).forecasts
    height, mass = (dict(score(forecasts, of).select("method", "mae").rows()) for of in (HEIGHT_CM, MASS_G))
    assert (height["rolling-10"], mass["rolling-10"]) == pytest.approx((9.82, 25.2), abs=0.05)
    assert height["default"] < 3.85
    assert mass["default"] < 11.4


@pytest.fixture
def run(tmp_path):
    for name, rows in zip(("plantings", "days"), logistic_site(count=12, every=2), strict=True):
        pl.DataFrame(rows).write_csv(tmp_path / f"{name}.csv")
    app = typer.Typer()
    app.command()(command)
    return lambda *more: CliRunner().invoke(app, [str(tmp_path), *map(str, more)], catch_exceptions=False)


def test_the_command_prints_tables_and_writes_its_files(run, tmp_path):
    result = run("--from", day(36), "--out", tmp_path / "out.csv", "--plot", tmp_path / "errors.png")
    rows = pl.read_csv(tmp_path / "out.csv")
    assert rows.columns == [*KEY, "method", *HEIGHT, *MASS]
    assert rows.group_by("method").len()["len"].to_list() == [4] * 4
    weighed = [row["harvest_mass_g"] for row in logistic_site(count=12, every=2)[0][-4:]]
    error = np.abs(rows.filter(method="default")["mass_g"].to_numpy() - weighed).mean()
    assert f"{error:.1f}"[:-1] in result.stdout
    assert "Each day's total mass" in result.stdout
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "2030-01-01"], "the last was on 2025-04-12"),
        (["--from", "2025-04-01", "--method", "best"], "choose from default"),
        (["--from", "2025-04-01", "--lead", "400"], "from 1 to 90"),
        (["--from", "2025-04-01", "--plot", "errors.doc"], ".png"),
        (["--from", "2025-04-01", "--out", "no/such/folder/out.csv"], "folder that exists"),
    ],
)
def test_a_mistake_names_its_fix(run, arguments, message):
    with pytest.raises((BadInput, BadHistory), match=message):
        run(*arguments)


def test_a_start_before_all_history_says_that_nothing_was_trained_and_what_has_no_forecast(run):
    result = run("--from", "0001-01-01", "--method", "default")
    assert "default: too little history by" in result.stderr
    # The harvests of days 20, 22 and 24 are planned before the first is weighed.
    assert "Mass: default has no forecast for 3." in result.stdout
    assert "after the cut" not in " ".join(result.stdout.split())


def test_scans_taken_after_the_cut_are_pointed_out(run, tmp_path):
    days = pl.read_csv(tmp_path / "days.csv")
    cut = (pl.col("date") == pl.col("date").max().over("tray_id")) & pl.col("tray_id").is_in(
        ["T1", "T9", "T10"]
    )
    days.with_columns(height_cm=pl.when(cut).then(3).otherwise("height_cm")).write_csv(tmp_path / "days.csv")
    assert "\n2 plantings lost over half" in run("--from", day(36), "--method", "rolling-10").stdout


def test_the_output_never_replaces_the_dataset(run, tmp_path):
    with pytest.raises(BadInput, match="would replace"):
        run("--from", day(36), "--out", tmp_path / "days.csv")
