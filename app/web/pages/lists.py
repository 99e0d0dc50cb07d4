"""Tables of trays: a screenful at a time, or whole as a file."""

from dataclasses import dataclass
from typing import Annotated, Any

import polars as pl
from fastapi import Query, Request, Response

from app.web.lists import csv_bytes

SCREEN_ROWS = 200

Offset = Annotated[int, Query(ge=0, lt=2**31)]


@dataclass(frozen=True)
class Screenful:
    rows: list[dict[str, Any]]
    offset: int
    count: int
    previous: str | None
    following: str | None


def screenful(request: Request, rows: pl.DataFrame, offset: int) -> Screenful:
    def starting_at(start: int) -> str:
        return f"?{request.url.include_query_params(offset=max(start, 0)).query}"

    offset = offset if offset < rows.height else 0
    return Screenful(
        rows.slice(offset, SCREEN_ROWS).to_dicts(),
        offset,
        rows.height,
        starting_at(offset - SCREEN_ROWS) if offset else None,
        starting_at(offset + SCREEN_ROWS) if offset + SCREEN_ROWS < rows.height else None,
    )


def download(rows: pl.DataFrame, name: str) -> Response:
    """The API's CSV, after a byte order mark, without which Excel garbles letters such as é."""
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(b"\xef\xbb\xbf" + csv_bytes(rows), media_type="text/csv", headers=headers)
