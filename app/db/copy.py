"""Polars tables into and out of Postgres, by COPY.

The format is CSV, which Polars reads and writes without making a Python object of each cell.
"""

from io import BytesIO

import polars as pl
from psycopg.postgres import types
from sqlalchemy import Connection, Table, text

from app.db.engine import driver

_ROWS_A_WRITE = 20_000
_DTYPES: dict[str, pl.DataType] = {
    "int2": pl.Int32(),
    "int4": pl.Int32(),
    "int8": pl.Int64(),
    "float4": pl.Float64(),
    "float8": pl.Float64(),
    "numeric": pl.Float64(),
    "date": pl.Date(),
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
    sql = str(text(query).compile(dialect=db.dialect))
    body = BytesIO()
    with driver(db).cursor() as cursor:
        cursor.execute(f"SELECT * FROM ({sql}) AS described LIMIT 0".encode(), parameters)
        kinds = {column.name: types[column.type_code].name for column in cursor.description or ()}
        with cursor.copy(f"COPY ({sql}) TO STDOUT (FORMAT csv, HEADER)".encode(), parameters) as copy:
            body.writelines(copy)
    schema = {name: _DTYPES.get(kind, pl.String()) for name, kind in kinds.items()}
    body.seek(0)
    return pl.read_csv(body, schema=schema).with_columns(
        _PARSERS[kind](pl.col(name)) for name, kind in kinds.items() if kind in _PARSERS
    )


def _flag(column: pl.Expr) -> pl.Expr:
    return column == "t"


def _moment(column: pl.Expr) -> pl.Expr:
    return column.str.to_datetime("%Y-%m-%d %H:%M:%S%.f+00", time_unit="us", time_zone="UTC", cache=False)


def _bytes(column: pl.Expr) -> pl.Expr:
    return column.str.strip_prefix("\\x").str.decode("hex")


_PARSERS = {"bool": _flag, "timestamptz": _moment, "bytea": _bytes}
