"""A picture of a backtest's errors."""

from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from model.backtest import METHODS, Backtest
from model.scores import HEIGHT_CM, MASS_G

_COLOURS = dict(zip(METHODS, ("#009e73", "#0072b2", "#56b4e9", "#999999", "#d55e00"), strict=True))


def plot_errors(result: Backtest, path: Path, *, title: str) -> None:
    """Each method's spread of errors in height and mass, and its error in each day's total."""
    figure = Figure(figsize=(11, 7), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = figure.subplot_mosaic("hm;tt")
    _spread(panels["h"], result.forecasts.select("method", HEIGHT_CM.error), "Height", "cm")
    _spread(panels["m"], result.forecasts.select("method", MASS_G.error), "Mass", "g")
    _totals(panels["t"], result.totals)
    figure.savefig(path, dpi=110)


def _spread(axes: Axes, errors: pl.DataFrame, name: str, unit: str) -> None:
    axes.set_title(f"{name}: absolute error of each planting", loc="left")
    methods = errors.drop_nulls().partition_by("method")
    if not methods:
        return _nothing(axes)
    for place, rows in enumerate(methods):
        box = axes.boxplot(
            rows["error"].abs().to_numpy(),
            positions=[-place],
            orientation="horizontal",
            widths=0.6,
            whis=(10, 90),
            showfliers=False,
            patch_artist=True,
            medianprops={"color": "black"},
            tick_labels=[
                f"{rows['method'][0]}\nmean {rows.select(pl.col('error').abs().mean()).item():.2f} {unit}"
            ],
        )
        box["boxes"][0].set_facecolor(_COLOURS[rows["method"][0]])
    axes.set_xlim(left=0)
    axes.set_xlabel(f"{unit} (boxes hold half, whiskers 80 %)")
    return None


def _totals(axes: Axes, totals: pl.DataFrame) -> None:
    axes.set_title("Each day's total mass: forecast less harvest", loc="left")
    if totals.is_empty():
        return _nothing(axes)
    for rows in totals.partition_by("method"):
        method, days = rows["method"][0], rows["harvested_on"].to_numpy()
        kilograms = rows.select(MASS_G.error / 1000).to_series().to_numpy()
        axes.plot(days, kilograms, marker="o", markersize=4, label=method, color=_COLOURS[method])
    first, last = totals["harvested_on"].sort().to_numpy()[[0, -1]]
    axes.set_xlim(first - 3, last + 3)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_ylabel("kg")
    axes.legend()
    return None


def _nothing(axes: Axes) -> None:
    axes.text(0.5, 0.5, "nothing to compare", ha="center", va="center", color="grey")
    axes.set(xticks=[], yticks=[])
