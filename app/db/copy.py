"""Polars tables into and out of Postgres.

COPY's format is CSV here, which Polars reads and writes without making a Python object of each cell.
"""

from io import BytesIO
from typing import Any

import polars as pl
from psycopg import Cursor
from psycopg.postgres import types
from sqlalchemy import Connection, Table, text

from app.db.engine import driver

_ROWS_A_WRITE = 20_000
_MOMENT = pl.Datetime("us", "UTC")
_DTYPES: dict[int, pl.DataType] = {
    types["bool"].oid: pl.Boolean(),
    types["bytea"].oid: pl.Binary(),
    types["int4"].oid: pl.Int32(),
    types["int8"].oid: pl.Int64(),
    types["int8"].array_oid: pl.List(pl.Int64),
    types["float8"].oid: pl.Float64(),
    types["numeric"].oid: pl.Float64(),
    types["text"].oid: pl.String(),
    types["date"].oid: pl.Date(),
    types["timestamptz"].oid: _MOMENT,
}


def copy_in(db: Connection, table: Table, rows: pl.DataFrame) -> None:
    statement = f"COPY {table.name} ({', '.join(rows.columns)}) FROM STDIN (FORMAT csv)"
    with driver(db).cursor() as cursor, cursor.copy(statement.encode()) as copy:
        for part in rows.iter_slices(_ROWS_A_WRITE):
            chunk = BytesIO()
            part.write_csv(chunk, include_header=False)
            copy.write(chunk.getbuffer())


def read_rows(db: Connection, query: str, **parameters: object) -> pl.DataFrame:
    """The result of a query with `:name` parameters, each column in the type that Postgres gives it."""
    sql = _for_driver(db, query)
    body = BytesIO()
    with driver(db).cursor() as cursor:
        schema = _schema(cursor.execute(f"SELECT * FROM ({sql}) AS described LIMIT 0".encode(), parameters))
        with cursor.copy(f"COPY ({sql}) TO STDOUT (FORMAT csv, HEADER)".encode(), parameters) as copy:
            body.writelines(copy)
    flags = [name for name, dtype in schema.items() if dtype == pl.Boolean]
    moments = [name for name, dtype in schema.items() if dtype == _MOMENT]
    body.seek(0)
    return pl.read_csv(body, schema=schema | dict.fromkeys(flags + moments, pl.String())).with_columns(
        *(pl.col(name) == "t" for name in flags),
        *(pl.col(name).str.strptime(_MOMENT, "%Y-%m-%d %H:%M:%S%.f+00", cache=False) for name in moments),
    )


def read_binary(db: Connection, query: str, **parameters: object) -> pl.DataFrame:
    """Like `read_rows`, for a few thousand rows. It also takes bytes and arrays, which CSV does not."""
    # Not prepared: which rows a date selects decides the plan.
    cursor = driver(db).execute(_for_driver(db, query).encode(), parameters, binary=True, prepare=False)
    schema = _schema(cursor)
    columns = zip(*cursor.fetchall(), strict=True)
    return pl.DataFrame(dict(zip(schema, columns, strict=False)) or None, schema=schema)


def _for_driver(db: Connection, query: str) -> str:
    return str(text(query).compile(dialect=db.dialect))


def _schema(cursor: Cursor[Any]) -> dict[str, pl.DataType]:
    return {column.name: _DTYPES[column.type_code] for column in cursor.description or ()}
