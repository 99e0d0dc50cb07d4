"""Lists, as JSON or as CSV, whole or a page at a time."""

from dataclasses import dataclass
from typing import Annotated, Any

import polars as pl
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel

from ingest.tables.writer import write_csv

PAGE_ROWS = 1000
MAX_PAGE_ROWS = 100_000


def listed(row: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that answers with a list."""
    csv = {"text/csv": {"schema": {"type": "string"}}}
    return {200: {"model": list[row], "content": csv}}  # type: ignore[valid-type]


def _wants_csv(request: Request) -> bool:
    return "text/csv" in request.headers.get("accept", "").lower()


def csv_bytes(rows: pl.DataFrame) -> bytes:
    """A nested `mass_kg {value, low, high}` becomes the columns mass_kg, mass_low_kg and mass_high_kg."""
    columns = []
    for name, dtype in rows.schema.items():
        stem, _, unit = name.rpartition("_")
        if isinstance(dtype, pl.Struct):
            columns += [
                pl.col(name).struct.field(part).alias(name if part == "value" else f"{stem}_{part}_{unit}")
                for part in dtype.to_schema()
            ]
        elif isinstance(dtype, pl.List):
            columns.append(pl.col(name).cast(pl.List(pl.String)).list.join("; "))
        else:
            columns.append(pl.col(name))
    return write_csv(rows.select(columns))


@dataclass(frozen=True)
class Listing:
    request: Request
    limit: int | None = None
    offset: int = 0

    @property
    def fetch(self) -> int | None:
        """How many rows to ask for: one more than a page shows whether another follows."""
        return None if self.limit is None else self.limit + 1

    def answer(self, rows: pl.DataFrame) -> Response:
        """Answer with rows that start at `offset`. A `Link` header leads to the next page, if any."""
        headers = {"Vary": "Accept"}
        if self.limit is not None and rows.height > self.limit:
            rows = rows.head(self.limit)
            following = self.request.url.include_query_params(offset=self.offset + self.limit)
            headers["Link"] = f'<{following}>; rel="next"'
        if _wants_csv(self.request):
            return Response(csv_bytes(rows), media_type="text/csv", headers=headers)
        return Response(rows.write_json(), media_type="application/json", headers=headers)


async def _whole(request: Request) -> Listing:
    return Listing(request)


async def _page(
    request: Request,
    limit: Annotated[
        int | None, Query(ge=1, le=MAX_PAGE_ROWS, description=f"{PAGE_ROWS} for JSON; a CSV is whole")
    ] = None,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Listing:
    # A spreadsheet cannot follow a link, and would be short without a word.
    return Listing(request, limit or (None if _wants_csv(request) else PAGE_ROWS), offset)


WholeList = Annotated[Listing, Depends(_whole)]
Page = Annotated[Listing, Depends(_page)]
