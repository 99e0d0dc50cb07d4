"""Request bodies: read within a limit once the token has passed, then parsed off the event loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar, cast

import polars as pl
from fastapi import Depends, Request, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json
from starlette.datastructures import QueryParams

from app.errors import Invalid, TooLarge, UnsupportedType
from app.fields import describe, invalid, parse_columns
from app.resending import Counts
from ingest.columns import Layout
from ingest.depth.frames import PNG_SIGNATURE, FrameFormat
from ingest.site import Site
from ingest.tables.options import DateOrder, ReadOptions
from ingest.tables.reader import read_table
from ingest.tables.schema import schema

MAX_BODY_BYTES = 32 * 2**20
MAX_OBJECT_BYTES = 64 * 2**10
MAX_ROWS = 100_000

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_TABLE_TYPES = ("text/csv", "application/csv", "text/tab-separated-values", "application/vnd.ms-excel", XLSX)
FRAME_TYPES: dict[str, FrameFormat] = {"image/png": "png", "application/octet-stream": "z16"}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
FRAME_CONTENT = dict.fromkeys(FRAME_TYPES, _BINARY)
FRAME_BODY = {"requestBody": {"required": True, "content": FRAME_CONTENT}}
# For a table that lacks the column.
_CONSTANTS = ("sensor_id", "zone")
_TABLE_PARAMETERS = [
    {
        "name": "date_order",
        "in": "query",
        "description": "For a CSV whose dates could be read either way",
        "schema": {"type": "string", "enum": list(DateOrder)},
    },
    {
        "name": "column",
        "in": "query",
        "description": "For a CSV, which header holds a field, as in `temp_c=Tair`",
        "schema": {"type": "array", "items": {"type": "string"}},
    },
]

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Sent:
    data: bytes
    media_type: str
    query: QueryParams

    @property
    def frame_format(self) -> FrameFormat:
        if self.data.startswith(PNG_SIGNATURE):
            return "png"
        if self.media_type not in FRAME_TYPES:
            raise UnsupportedType(
                "send a 16-bit PNG as image/png, or raw little-endian Z16 as application/octet-stream"
            )
        return FRAME_TYPES[self.media_type]


async def read_body(request: Request) -> Sent:
    declared = request.headers.get("content-length", "0")
    chunks, size = [], 0
    if int(declared) <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_BODY_BYTES:
                break
        else:
            media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            return Sent(b"".join(chunks), media_type, request.query_params)
    raise TooLarge(f"the body is over {MAX_BODY_BYTES // 2**20} MB; send it in parts")


Body = Annotated[Sent, Depends(read_body)]


def json_answer(document: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """For the busiest routes. FastAPI would go to a thread once more, to check what they return."""
    return Response(to_json(document), status, headers, "application/json")


class Inserted(BaseModel):
    inserted: int
    duplicates: int

    @classmethod
    def of(cls, counts: Counts) -> "Inserted":
        # A reading that adds a quantity to a stored one brought something new.
        return cls(inserted=counts.inserted + counts.updated, duplicates=counts.duplicates)


class Withdrawn(BaseModel):
    withdrawn: int


class JsonBody(Generic[T]):
    """One JSON object."""

    def __init__(self, shape: type[T]) -> None:
        self._adapter = TypeAdapter(shape)
        content = {"application/json": {"schema": self._adapter.json_schema()}}
        self.openapi = {"requestBody": {"required": True, "content": content}}

    def parse(self, body: Sent) -> T:
        if len(body.data) > MAX_OBJECT_BYTES:
            raise TooLarge(f"the body is over {MAX_OBJECT_BYTES // 2**10} kB; send one JSON object")
        try:
            return self._adapter.validate_json(body.data)
        except ValidationError as error:
            raise invalid(error) from None


@dataclass
class Rows:
    """The good rows, each with its number, and what is wrong with the others."""

    good: list[dict[str, Any]]
    numbers: list[int] | range
    errors: dict[int, str]


def row_errors(errors: Mapping[int, str], **extra: object) -> Invalid:
    listed = [{"row": row, "detail": detail} for row, detail in sorted(errors.items())]
    more = f" (and {len(listed) - 1} more; see errors)" if len(listed) > 1 else ""
    return Invalid(f"row {listed[0]['row']}: {listed[0]['detail']}{more}", errors=listed, **extra)


class RowsBody:
    """Rows as a JSON array, whose first is row 0, or as a table, whose rows go by line number."""

    def __init__(self, shape: type[Any], layout: Layout) -> None:
        self._layout = layout
        self._one: TypeAdapter[dict[str, Any]] = TypeAdapter(shape)
        many = Annotated[list[shape], Field(max_length=MAX_ROWS, fail_fast=True)]  # type: ignore[valid-type]
        self._many: TypeAdapter[list[dict[str, Any]]] = TypeAdapter(cast(Any, many))
        array = {"type": "array", "items": self._one.json_schema(), "maxItems": MAX_ROWS}
        content = {"application/json": {"schema": array}, "text/csv": {"schema": {"type": "string"}}}
        self._constants = [name for name in _CONSTANTS if name in layout.columns]
        constants = [
            {
                "name": name,
                "in": "query",
                "description": "For a CSV's rows with none",
                "schema": {"type": "string"},
            }
            for name in self._constants
        ]
        self.openapi = {
            "requestBody": {"required": True, "content": {**content, XLSX: _BINARY}},
            "parameters": _TABLE_PARAMETERS + constants,
        }

    def rows(self, body: Sent, *, site: Site) -> Rows:
        if body.media_type in _TABLE_TYPES:
            return self._from_table(body, site)
        for name in self._constants:
            if name in body.query:
                raise Invalid(f"?{name}= is for text/csv; in JSON, give {name} in each row")
        return self._from_json(body.data)

    def all_rows(self, body: Sent, *, site: Site) -> list[dict[str, Any]]:
        rows = self.rows(body, site=site)
        if rows.errors:
            raise row_errors(rows.errors, inserted=0, duplicates=0)
        return rows.good

    def table(self, body: Sent, *, site: Site) -> pl.DataFrame:
        return pl.DataFrame(self.all_rows(body, site=site), schema=schema(self._layout))

    def _from_json(self, data: bytes) -> Rows:
        try:
            good = self._many.validate_json(data)
            return Rows(good, range(len(good)), {})
        except ValidationError:
            pass
        try:
            items = from_json(data)
        except ValueError as error:
            raise Invalid(f"the body is not JSON ({error}); send a table as Content-Type: text/csv") from None
        if not isinstance(items, list):
            raise Invalid("the body must be a JSON array of rows; put a single row in [ ]")
        if len(items) > MAX_ROWS:
            raise TooLarge(f"{len(items):,} rows are over the limit of {MAX_ROWS:,}; send them in parts")
        found, errors = {}, {}
        for number, item in enumerate(items):
            try:
                found[number] = self._one.validate_json(to_json(item))
            except ValidationError as error:
                errors[number] = "; ".join(map(describe, error.errors(include_url=False)[:5]))
        return Rows(list(found.values()), list(found), errors)

    def _from_table(self, body: Sent, site: Site) -> Rows:
        order = body.query.get("date_order")
        if order and order not in list(DateOrder):
            raise Invalid(f"date_order must be one of {', '.join(DateOrder)}")
        options = ReadOptions(
            columns=parse_columns(body.query.getlist("column")),
            date_order=DateOrder(order) if order else None,
            timezone=site.timezone,
            constants={name: body.query[name] for name in self._constants if name in body.query},
            over_http=True,
            max_rows=MAX_ROWS,
        )
        table = read_table(body.data, self._layout, options)
        errors = {error.row: error.detail for error in table.errors}
        return Rows(table.rows.drop("row").to_dicts(), table.rows["row"].to_list(), errors)
