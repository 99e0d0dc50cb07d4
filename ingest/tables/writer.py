"""Tables as CSV that a spreadsheet opens safely."""

import io

import polars as pl
import polars.selectors as cs

# A spreadsheet runs a cell that starts like this. An apostrophe in front keeps it text, and the reader
# takes one off again; so text that already has some gets another.
FORMULA_START = r"'*[=+\-@\t\r]"


def write_csv(rows: pl.DataFrame) -> bytes:
    """UTF-8, with ISO dates and RFC 3339 times. A list becomes one cell."""
    as_text = rows.with_columns(
        cs.list().cast(pl.List(pl.String)).list.join("; "), (cs.categorical() | cs.enum()).cast(pl.String)
    )
    text = cs.string()
    safe = as_text.with_columns(
        pl.when(text.str.contains(f"^{FORMULA_START}")).then("'" + text).otherwise(text).name.keep()
    )
    buffer = io.BytesIO()
    safe.write_csv(buffer, datetime_format="%Y-%m-%dT%H:%M:%S%.f%:z")
    return buffer.getvalue()
