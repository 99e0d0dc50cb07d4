"""Numbers, dates and the operations' messages, as a page says them."""

import re
from datetime import date
from math import isnan

from app.resending import Policy

BLANK = "–"

# The operations advise callers of the API and the command. On a page, the same thing is done another way.
_ADVICE = {
    Policy.SAME.value: "undo that record first",
    Policy.FILL_BLANKS.value: "tick “Overwrite” to replace it",
    "add one with POST /plantings": "upload its planting",
    "add its planting with POST /plantings": "upload its planting",
    "GET /trays lists what is": "the floor shows what is",
    "set planned_harvest_on, or the variety's days_to_harvest": "set one under “What if”",
    "see GET /trays/{id}/plantings": "it may have been undone already",
    "add the next with POST /plantings, or ask with an earlier ?as_of=": "upload the next planting",
    "a plan goes in planned_harvest_on": "to plan ahead, move the harvest on the tray's page",
    "Input should be ": "must be ",
}
_FIELDS = {
    "tray_id": "tray",
    "transplanted_on": "transplant date",
    "planned_harvest_on": "planned harvest",
    "harvested_on": "harvest date",
    "discarded_on": "discard date",
    "harvest_mass_g": "weight",
    "cut_height_cm": "cut height",
    "harvest_on": "harvest date",
    "height_cm": "height",
    "mass_g": "mass",
}
# A user's own text is in quotes, and stays as it is.
_FIELD_OR_QUOTED = re.compile(rf'"[^"]*"|\b({"|".join(_FIELDS)})\b')


def sentence(message: object) -> str:
    text = str(message)
    for elsewhere, here in _ADVICE.items():
        text = text.replace(elsewhere, here)
    starts_with_a_name = "_" in text.partition(" ")[0]
    return (text if starts_with_a_name else text[:1].upper() + text[1:]).removesuffix(".") + "."


def plain(message: object) -> str:
    """A sentence that calls fields what the forms call them."""
    return sentence(_FIELD_OR_QUOTED.sub(lambda found: _FIELDS.get(found[0], found[0]), sentence(message)))


def number(value: float | None, decimals: int = 0) -> str:
    if value is None or isnan(value):
        return BLANK
    return f"{value:z,.{decimals}f}".replace("-", "−")


def kg(value: float | None) -> str:
    return number(value, 2 if value and abs(value) < 0.05 else 1)


def percent(value: float | None, decimals: int = 0) -> str:
    return BLANK if value is None else f"{number(value, decimals)}\N{NO-BREAK SPACE}%"


def chance(value: float | None) -> str:
    """A forecast is never certain, so this stops short of 0 and 100 %."""
    if value is None or 1 <= value <= 99:
        return percent(value)
    return f"<{percent(1)}" if value < 1 else f">{percent(99)}"


def day(value: date | None) -> str:
    return BLANK if value is None else f"{value:%a} {value.day} {value:%b}"


def full_date(value: date | None) -> str:
    return BLANK if value is None else f"{value.day} {value:%b %Y}"


def size(count: float | None) -> str:
    if count is None:
        return BLANK
    return f"{number(count / 1e9, 1)} GB" if count >= 1e9 else f"{number(count / 1e6)} MB"
