"""Charts over dates, laid out in percent of their box, so that they fit any screen with text of one size."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from math import ceil, floor, log10
from typing import Literal, NamedTuple

from app.web.pages.wording import day, number

Kind = Literal["line", "dashed", "dots", "band", "bars", "whiskers", "levels"]

_MOST_DATE_LABELS = 7
_BAR_SHARE = 0.62


class Series(NamedTuple):
    """Each point is (date, value), or (date, low, high) for a band, whiskers or stacked bars."""

    label: str
    kind: Kind
    tone: str
    points: Iterable[Sequence[object]]


class Mark(NamedTuple):
    x: float
    top: float
    bottom: float


@dataclass(frozen=True)
class Layer:
    label: str
    kind: Kind
    tone: str
    marks: list[Mark]

    @property
    def path(self) -> str:
        corners = [(mark.x, mark.top) for mark in self.marks]
        if self.kind == "band":
            corners += [(mark.x, mark.bottom) for mark in reversed(self.marks)]
        return "M" + "L".join(f"{x} {y}" for x, y in corners)


@dataclass(frozen=True)
class Chart:
    unit: str
    layers: list[Layer]
    slot: float
    bar: float
    y_labels: list[tuple[float, str]]
    x_labels: list[tuple[float, str]]
    rules: list[tuple[float, str]]
    tips: list[tuple[float, str]]


def draw(
    series: Sequence[Series],
    *,
    unit: str,
    decimals: int = 1,
    from_zero: bool = True,
    step_days: int = 1,
    spanning: Sequence[date] = (),
    rules: Mapping[str, date | None] | None = None,
) -> Chart | None:
    """None when there is nothing to show. `rules` are labelled dates, such as today."""
    known = [(each, points) for each in series if (points := _known(each))]
    if not known:
        return None
    ruled = {label: on for label, on in (rules or {}).items() if on}
    dates = [*spanning, *(on for _, points in known for on, _ in points)]
    first, last = min(dates), max(dates)
    values = [value for _, points in known for _, numbers in points for value in numbers]
    ticks = round_ticks(min(*values, 0) if from_zero else min(values), max(values))
    slots = (last - first).days // step_days + 1

    def x(on: date) -> float:
        return round(100 * ((on - first).days / step_days + 0.5) / slots, 2)

    def y(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 2)

    layers = [
        Layer(
            each.label,
            each.kind,
            each.tone,
            [
                Mark(x(on), y(numbers[-1]), y(numbers[0] if numbers[1:] else ticks[0]))
                for on, numbers in points
            ],
        )
        for each, points in known
    ]
    labelled = [first + timedelta(step_days * n) for n in range(0, slots, ceil(slots / _MOST_DATE_LABELS))]
    tick_decimals = max(0, -floor(log10(ticks[1] - ticks[0]) + 1e-9))
    return Chart(
        unit,
        layers,
        slot=round(100 / slots, 2),
        bar=round(100 * _BAR_SHARE / max(slots, 5), 2),
        y_labels=[(y(tick), number(tick, tick_decimals)) for tick in ticks],
        x_labels=[(x(on), f"{on.day} {on:%b}") for on in labelled],
        rules=[(x(on), label) for label, on in ruled.items() if first <= on <= last],
        tips=[(x(on), text) for on, text in _tips(known, unit, decimals, weekly=step_days == 7)],
    )


def round_ticks(low: float, high: float) -> list[float]:
    """Two to seven multiples of 1, 2 or 5 times a power of ten, which span the values."""
    span = high - low if high - low > 1e-6 else 1
    power = 10.0 ** floor(log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 5)
    start = floor(low / step)
    return [step * count for count in range(start, max(ceil(high / step), start + 1) + 1)]


_Points = list[tuple[date, list[float]]]


def _known(series: Series) -> _Points:
    return [
        (on, [float(value) for value in values if isinstance(value, int | float)])
        for on, *values in series.points
        if isinstance(on, date) and all(value is not None and value == value for value in values)
    ]


def _tips(
    known: list[tuple[Series, _Points]], unit: str, decimals: int, *, weekly: bool
) -> list[tuple[date, str]]:
    lines = []
    for series, points in known:
        for on, values in points:
            said = [values[1] - values[0]] if series.kind == "bars" and values[1:] else values
            lines.append((on, f"{series.label}: {' to '.join(number(v, decimals) for v in said)} {unit}"))
    return [
        (on, "\n".join([f"Week of {day(on)}" if weekly else day(on), *(line for _, line in group)]))
        for on, group in groupby(sorted(lines, key=lambda line: line[0]), key=lambda line: line[0])
    ]
