"""What a user can tell the reader, and how a message asks for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import quote
from zoneinfo import ZoneInfo

MAX_ROWS = 20_000_000


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our column -> the file's header. An empty header leaves the column out."""
    date_order: DateOrder | None = None
    timezone: ZoneInfo | None = None
    """Of times that carry no offset."""
    constants: Mapping[str, str] = field(default_factory=dict)
    """Names for the rows that have none of their own, such as a logger's sensor_id."""
    over_http: bool = False
    max_rows: int = MAX_ROWS

    def column_hint(self, column: str, header: str) -> str:
        if self.over_http:
            return f"?column={column}={quote(header)}"
        plain = header.replace("_", "").isalnum() or not header
        return f"--column {column}={header}" if plain else f'--column "{column}={header}"'

    def date_order_hint(self, order: DateOrder) -> str:
        return f"?date_order={order}" if self.over_http else f"--date-order {order}"
