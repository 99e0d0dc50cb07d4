"""The types of what users send as JSON or in a URL. Their limits are those of the files' columns."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)
from pydantic_core import ErrorDetails

from app.errors import Invalid
from ingest.columns import COLUMNS, FIRST_DATE, LAST_DATE, MAX_TEXT_LENGTH
from ingest.names import MAX_NAME_LENGTH, fold

CLOCK_SLACK = timedelta(minutes=10)

# A misspelt field is refused, or its value would be lost without a word.
EXACT_FIELDS = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"


def _limits(column: str, *, strict: bool = True) -> Any:
    return Field(strict=strict, allow_inf_nan=False, ge=COLUMNS[column].low, le=COLUMNS[column].high)


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH, pattern=_PRINTABLE),
]
Key = Annotated[Name, AfterValidator(fold)]
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT_LENGTH, pattern=_PRINTABLE)
]
Date = Annotated[date, Field(ge=FIRST_DATE, le=LAST_DATE)]
Moment = Annotated[
    AwareDatetime,
    Field(ge=datetime.combine(FIRST_DATE, time.min, UTC), le=datetime.combine(LAST_DATE, time.min, UTC)),
]
# A "+" that was not escaped in a query arrives as a space.
UrlMoment = Annotated[Moment, BeforeValidator(lambda text: re.sub(r"(?<!-\d\d) (?=\d\d:?\d\d$)", "+", text))]
RowId = Annotated[int, Field(ge=1, lt=2**63)]
PositionM = Annotated[float, _limits("x_m")]
UrlPositionM = Annotated[float, _limits("x_m", strict=False)]
ParUmol = Annotated[float, _limits("par_umol")]
TempC = Annotated[float, _limits("temp_c")]
HumidityPct = Annotated[float, _limits("humidity_pct")]
LedPct = Annotated[float, _limits("led_pct")]
CutHeightCm = Annotated[float, _limits("cut_height_cm")]
UrlCutHeightCm = Annotated[float, _limits("cut_height_cm", strict=False)]
CutNumber = Annotated[int, _limits("cut_number")]
MassG = Annotated[float, _limits("harvest_mass_g")]
MassKg = Annotated[float, _limits("mass_kg")]

_PLAINER_WORDS = {
    "missing": "is required",
    "extra_forbidden": "is not a known field; check its spelling",
    "string_pattern_mismatch": "must not hold NUL or other control characters",
    "timezone_aware": "needs an offset, as in 2025-04-19T14:30:00+02:00",
}


def describe(error: ErrorDetails) -> str:
    """One of pydantic's errors as a phrase that starts with the field's name."""
    field = ".".join(part for part in error["loc"] if isinstance(part, str))[-MAX_NAME_LENGTH:]
    if error["type"] in _PLAINER_WORDS:
        return f"{field} {_PLAINER_WORDS[error['type']]}"
    sent = error["input"]
    got = f" (got {sent!r:.60})" if isinstance(sent, str | int | float | date) and field else ""
    return f"{field or 'body'}: {error['msg']}{got}"


def invalid(error: ValidationError) -> Invalid:
    return Invalid("; ".join(describe(each) for each in error.errors(include_url=False)[:5]))


def ahead_of_clock(field: str, moment: datetime) -> str:
    return (
        f"{field} {moment.isoformat()} is more than 10 minutes ahead of the server's clock "
        f"({datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}); check the sender's clock and its offset"
    )


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    """`temp_c=Tair` and its like, as our column to the file's header."""
    columns = {}
    for pair in pairs:
        ours, equals, header = pair.partition("=")
        if not equals:
            raise Invalid(f'column "{pair[:60]}" needs our name and the header, as in temp_c=Tair')
        columns[ours.strip()] = header.strip()
    return columns
