"""How far forecasts were from what happened."""

from typing import NamedTuple

import polars as pl

from model.backtest import HEIGHT, KEY, MASS


class Quantity(NamedTuple):
    """The columns of a forecast and its outcome."""

    value: str
    low: str
    high: str
    truth: str

    @property
    def error(self) -> pl.Expr:
        return (pl.col(self.value) - pl.col(self.truth)).alias("error")


HEIGHT_CM = Quantity(*HEIGHT, "true_height_cm")
MASS_G = Quantity(*MASS, "true_mass_g")


def score(rows: pl.DataFrame, quantity: Quantity) -> pl.DataFrame:
    """For each method: `count`, `mae`, `bias` (forecast less outcome) and the interval's `coverage`."""
    return rows.group_by("method", maintain_order=True).agg(
        count=quantity.error.count(),
        mae=quantity.error.abs().mean(),
        bias=quantity.error.mean(),
        coverage=pl.col(quantity.truth).is_between(quantity.low, quantity.high).mean(),
    )


def gain(rows: pl.DataFrame, quantity: Quantity, method: str, *, over: str) -> float | None:
    """The share of another method's error that `method` saves, on what both forecast."""
    key = KEY if KEY[0] in rows.columns else ["harvested_on"]
    own, other = (
        rows.filter(pl.col("method") == name).select(*key, quantity.error.abs()).drop_nulls()
        for name in (method, over)
    )
    both = own.join(other, key, maintain_order="left")
    total = both["error_right"].sum()
    return 1 - float(both["error"].sum()) / float(total) if total else None
