"""The dates in a file, in any spelling, and the one order of day and month that they share."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from ingest.columns import FIRST_DATE, LAST_DATE
from ingest.errors import BadInput
from ingest.tables.options import DateOrder, ReadOptions
from ingest.tables.units import words

Meanings = Mapping[DateOrder, date]
"""What a spelling means under each order that can read it."""

SERIAL_EPOCH = date(1899, 12, 30)  # spreadsheets count days from here

# English, Dutch, German, French and Spanish. Three or more of a name's first letters will do.
_MONTH_NAMES = (
    "january januari januar janvier enero",
    "february februari februar fevrier febrero",
    "march maart mrt marz mrz mars marzo",
    "april avril abril",
    "may mei mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august augustus aout agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember decembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_FILLER = re.compile(r"st|nd|rd|th|of|de|年|月|日|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_DOTTED = re.compile(r"\d{1,2}\. ?\d{1,2}\. ?\d{4}\.?")
_LONGEST_DATE = 40


class AmbiguousDates(BadInput):
    """Nothing in the file tells its order of day and month. Another file of the same set may."""


def meanings(text: str) -> Meanings:
    parts = re.findall(r"[0-9]+|[^0-9 ]+", " ".join(words(text))) if len(text) <= _LONGEST_DATE else []
    parts = [part for part in parts if not _FILLER.fullmatch(part)]
    numbers = [part for part in parts if part.isascii() and part.isdigit()]
    months = [str(_MONTHS[part]) for part in parts if part in _MONTHS]
    found: dict[DateOrder, date | None] = {}
    if len(parts) == len(numbers) == 1:
        found = dict.fromkeys(DateOrder, _from_digits(text))
    elif len(parts) == 3 and len(months) == 1 and len(numbers) == 2:
        first, last = numbers
        year, day = (first, last) if len(first) == 4 else (last, first)
        found = dict.fromkeys(DateOrder, _date(year, months[0], day))
        found[DateOrder.YMD] = _date(first, months[0], last) or found[DateOrder.DMY]
        if parts[0] in _MONTHS or len(first) == 4:
            found[DateOrder.YMD] = found[DateOrder.DMY]
    elif len(parts) == len(numbers) == 3:
        first, middle, last = numbers
        found = {
            DateOrder.DMY: _date(last, middle, first),
            DateOrder.MDY: _date(last, first, middle),
            DateOrder.YMD: _date(first, middle, last),
        }
        if len(first) == 4:
            found = dict.fromkeys(DateOrder, found[DateOrder.YMD])
    return {order: day for order, day in found.items() if day}


def _from_digits(text: str) -> date | None:
    if not text.isdecimal():
        return None
    if len(text) == 8:
        return _date(text[:4], text[4:6], text[6:])
    day = SERIAL_EPOCH + timedelta(days=int(text)) if len(text) == 5 else None
    return day if day and FIRST_DATE <= day <= LAST_DATE else None


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    try:
        found = date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
    except ValueError:
        return None
    return found if FIRST_DATE <= found <= LAST_DATE else None


def settle_order(
    spellings: Mapping[str, Meanings], options: ReadOptions, *, is_log: bool, semicolons: bool
) -> DateOrder | None:
    """The order that reads every date of the file, or None where it makes no difference."""
    telling = {
        text: meant for text, meant in spellings.items() if meant and len({*map(meant.get, DateOrder)}) > 1
    }
    if not telling:
        return None
    orders = [order for order in DateOrder if all(order in meant for meant in telling.values())]
    if DateOrder.YMD in orders and len(orders) > 1 and not _may_start_with_year(telling):
        orders.remove(DateOrder.YMD)
    if not orders:
        raise _mixed_orders(telling, options)
    doubtful = [text for text, meant in telling.items() if len({meant[order] for order in orders}) > 1]
    if not doubtful:
        return orders[0]
    if all(_DOTTED.fullmatch(text) for text in telling):
        # People mean October by 09.10.2023. Loggers offer dots in any order, so a log must bear it out.
        day_first, month_first = (_span(meant[order] for meant in telling.values()) for order in orders)
        if not is_log or day_first < month_first or (day_first == month_first and semicolons):
            return DateOrder.DMY
    by_day = {telling[doubtful[0]][order]: order for order in reversed(orders)}
    choices = [f"{day.day} {day:%B %Y} ({options.date_order_hint(order)})" for day, order in by_day.items()]
    raise AmbiguousDates(f'the date "{doubtful[0]}" could be {" or ".join(reversed(choices))}; say which')


def _may_start_with_year(spellings: Mapping[str, Meanings]) -> bool:
    """Whether `25/04/02` might be in 2025: not if the years would then change faster than the days."""
    if all(re.search("[a-z]", text) for text in spellings):
        return False  # 02-Apr-25 is how spreadsheets write 2 April
    days = [meant[DateOrder.YMD] for meant in spellings.values()]
    years = {day.year for day in days}
    return len(years) <= len({day.day for day in days})


def _mixed_orders(spellings: Mapping[str, Meanings], options: ReadOptions) -> BadInput:
    """Where no order reads every date, those that several can read are all in doubt."""
    readable = {order: [text for text in spellings if order in spellings[text]] for order in DateOrder}
    best = max(readable, key=lambda order: len(readable[order]))
    stray = next(text for text, meant in spellings.items() if best not in meant)
    other = next(iter(spellings[stray]))
    example = next(text for text in readable[best] if other not in spellings[text])
    return BadInput(
        f'the dates mix orders: "{example}" is {best} but "{stray}" is {other}; '
        f"correct the wrong ones, or have them listed with {options.date_order_hint(best)}"
    )


def _span(days: Iterable[date]) -> timedelta:
    ordered = sorted(days)
    return ordered[-1] - ordered[0]
