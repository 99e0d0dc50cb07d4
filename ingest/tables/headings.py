"""What one cell of a header says: a name, and perhaps a unit, a time zone or a date order."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from ingest.columns import COLUMNS, Layout
from ingest.tables.aliases import aliases
from ingest.tables.options import DateOrder
from ingest.tables.units import UNITS, Unit, find_unit, words

MAX_HEADING_LENGTH = 200

_LOGGER_SERIAL = re.compile(r"\(?\s*(?:lgr|sen) s/n.*|#\s*\d{4,}.*|^ch:? ?\d+ ?-")
_OFFSET = re.compile(r"(?<![a-z])(?:gmt|utc)(?![a-z])(?:\s*([+\-−])\s*(\d{1,2})(?::?(\d\d))?)?")
_ZONE = re.compile(r"[(\[]((?!GMT[)\]])[A-Z]{2,4}T(?:/[A-Z]{2,4}T)?|[A-Z][a-z]+/[A-Z][\w/-]+)[)\]]")
_DATE_PATTERN = re.compile(r"(?<![a-z])(d{1,2}|m{1,2}|y{2,4})[-/.](?:d{1,2}|m{1,3})[-/.](?:d{1,2}|y{2,4})")
_CLOCK_PATTERN = re.compile(r"h{1,2}:mm(?::ss)?")
_ORDER_STARTING_WITH = {"d": DateOrder.DMY, "m": DateOrder.MDY, "y": DateOrder.YMD}
_FILLERS = frozenset({"avg", "mean", "average", "smp", "local", "value"})


@dataclass(frozen=True)
class Heading:
    text: str
    words: tuple[str, ...]
    column: str | None = None
    """The column of the layout that it names, if any."""
    name: str = ""
    """The alias by which it does."""
    unit: Unit | None = None
    offset_minutes: int | None = None
    date_order: DateOrder | None = None

    @property
    def zone(self) -> str | None:
        """As in `Time (CET/CEST)` or `Time (Europe/Oslo)`."""
        found = _ZONE.search(self.text)
        return found[1] if found else None


def stated_offset(text: str) -> int | None:
    """Minutes east of UTC in text such as `Date Time, GMT-04:00`."""
    found = _OFFSET.search(_ZONE.sub("", text).casefold())
    if not found:
        return None
    sign, hours, minutes = found.groups(default="0")
    return (1 if sign == "+" else -1) * (60 * int(hours) + int(minutes))


def stated_date_order(text: str) -> DateOrder | None:
    found = _DATE_PATTERN.search(text.casefold())
    return _ORDER_STARTING_WITH[found[1][0]] if found else None


def stated_unit(text: str) -> Unit | None:
    """The unit that the text has in brackets, or ends in."""
    parts = words(text[:MAX_HEADING_LENGTH])
    endings = (" ".join(parts[n:]) for n in range(len(parts)))
    bracketed = re.findall(r"[(\[]([^()\[\]]*)[)\]]", text)
    return next(filter(None, map(find_unit, (text, *bracketed, *endings))), None)


def read_heading(cell: str, layout: Layout) -> Heading:
    return _read_heading(" ".join(cell[:MAX_HEADING_LENGTH].split()), layout)


@lru_cache(maxsize=4096)
def _read_heading(text: str, layout: Layout) -> Heading:
    plain = _LOGGER_SERIAL.sub(
        "", unicodedata.normalize("NFKC", _ZONE.sub("", text).replace("º", "°")).casefold()
    )
    offset, order = stated_offset(plain), stated_date_order(plain)
    for pattern in (_OFFSET, _DATE_PATTERN, _CLOCK_PATTERN):
        plain = pattern.sub(" ", plain)
    parts = tuple(words(re.sub(r'[(\[]"[)\]]', " in", plain)))
    known = aliases(layout)
    for kept in (parts, tuple(word for word in parts if word not in _FILLERS)):
        # In `PAR in` the last word is part of the name, so the longest name wins.
        for name, unit in _names_and_units("".join(kept)):
            column = known.get(name)
            if column and (unit is None or COLUMNS[column].kind == "number"):
                return Heading(
                    text, parts, column, name, UNITS["f"] if name == "airtf" else unit, offset, order
                )
    return Heading(text, parts, unit=stated_unit(plain), offset_minutes=offset, date_order=order)


def _names_and_units(letters: str) -> list[tuple[str, Unit | None]]:
    """Each way to read the letters as a name and a unit: `tempf`, `heightinmm`, `pctrh`."""
    ways: list[tuple[str, Unit | None]] = [(letters, None)]
    for cut in range(len(letters) - 1, 0, -1):
        if unit := UNITS.get(letters[cut:]) or UNITS.get(letters[cut:].removeprefix("in")):
            ways.append((letters[:cut], unit))
    if letters.startswith("pct"):
        ways.append((letters[3:], UNITS["pct"]))
    return ways
