"""Bytes as grids of text cells: a workbook's sheets, or a text file split at each likely separator."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import polars as pl

from ingest.errors import BadInput

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 2_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_WORKBOOK_EXPANSION = 100  # real workbooks unzip to about ten times their size
HEAD_ROWS = 100

_HEAD_BYTES = 100_000
_SPARE_CELLS = 25_000_000  # a cell takes a byte or more of its file; only padding needs more cells than bytes
_SPARE_COLUMNS = 2  # read beyond the header, to notice a row that has too many cells
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# With more code pages to choose from, a lone accent or µ in a Windows file is taken for another letter.
# charset-normalizer does that even among these.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932")


@dataclass(frozen=True)
class Grid:
    description: str
    separator: str | None
    """None for a sheet."""
    head: list[list[str]]
    """The first rows, among which the header is."""
    load: Callable[[int], pl.DataFrame]
    """Every row, as String columns, given the header's width. There may be more columns than that."""


def read_file(path: Path) -> bytes:
    """The file's bytes, refused before they fill memory if there are too many."""
    _check_bytes(path.stat().st_size)
    return path.read_bytes()


def read_grids(data: bytes, *, max_rows: int) -> Iterator[Grid]:
    """Each way in which the data may be a table, the likeliest first."""
    _check_bytes(len(data))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput("this is an old .xls or a workbook with a password; save it as plain .xlsx or CSV")
    if data.startswith(b"PK\x03\x04"):
        return _sheets(data, max_rows)
    return _text_grids(data, max_rows)


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"the file is over {MAX_BYTES // 10**9} GB; split it")


def _check_size(*, rows: int, columns: int, size: int, max_rows: int) -> None:
    if rows > max_rows + HEAD_ROWS:
        raise BadInput(f"the table has over {max_rows:,} rows; split it")
    if columns > MAX_COLUMNS:
        raise BadInput(f"the table has over {MAX_COLUMNS:,} columns; delete those that are not needed")
    if rows * columns > size + _SPARE_CELLS:
        raise BadInput(
            f"the table spans {rows:,} rows by {columns:,} columns, nearly all empty; delete those"
        )


def decode_text(data: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    body = data.rstrip(b"\x1a\x00")  # an old logger's end mark or padding
    found = chardet.detect(
        body, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, no_match_encoding=None
    )
    if (encoding := found["encoding"]) is None:
        raise BadInput(
            'this is neither text nor a workbook that can be read; save it as "CSV UTF-8" or .xlsx'
        )
    return data.decode(encoding, errors="replace"), encoding.lower()


def _text_grids(data: bytes, max_rows: int) -> Iterator[Grid]:
    text, encoding = decode_text(data)
    text = text.removeprefix("\ufeff").rstrip("\r\n\x1a\x00")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise BadInput("the file is empty; it needs a header row and rows below it")
    head = text[:_HEAD_BYTES]
    for separator in sorted(_SEPARATORS, key=head.count, reverse=True):
        rows = islice(csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True), HEAD_ROWS)
        description = f"{encoding} text, separated by {_SEPARATORS[separator]}"
        yield Grid(description, separator, list(rows), partial(_split, text, separator, max_rows))


def _split(text: str, separator: str, max_rows: int, width: int) -> pl.DataFrame:
    data = (_requoted(text, separator) if '"' in text else text).encode()
    _check_size(rows=data.count(b"\n"), columns=width, size=len(data), max_rows=max_rows)
    return pl.read_csv(
        data,
        has_header=False,
        separator=separator,
        schema={str(position): pl.String for position in range(width + _SPARE_COLUMNS)},
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
    )


def _requoted(text: str, separator: str) -> str:
    """Polars needs RFC 4180 quotes. People also type `6" pot`, or a space before a quoted cell."""
    ends = re.escape(separator) + r"\n" if separator != "\t" else r"\t\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    if pl.Series([text]).str.contains(rf"\A{cell}(?:[{ends}]{cell})*\z").item():
        return text
    tidy = io.StringIO()
    writer = csv.writer(tidy, delimiter=separator, lineterminator="\n")
    reader = csv.reader(io.StringIO(text + "\n"), delimiter=separator, skipinitialspace=True)
    row = 0
    try:
        for row, cells in enumerate(reader):  # noqa: B007
            # A quote left open would swallow the rows below it without a trace.
            if any("\n" in cell and (separator in cell or cell.endswith("\n")) for cell in cells):
                raise csv.Error
            writer.writerow(cells)
    except csv.Error:
        raise BadInput(f'a quote (") opened near row {row + 1} is never closed; close or remove it') from None
    return tidy.getvalue()


def _sheets(data: bytes, max_rows: int) -> Iterator[Grid]:
    import fastexcel  # most API processes never see a workbook, and need not hold it

    try:
        _check_workbook(data, max_rows)
        workbook = fastexcel.read_excel(data)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                yield _sheet_grid(name, sheet.to_polars())
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, fastexcel.FastExcelError) as error:
        raise BadInput("this is not a whole .xlsx workbook; save it again as .xlsx or CSV") from error


def _sheet_grid(name: str, cells: pl.DataFrame) -> Grid:
    head = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    return Grid(
        f'sheet "{name}" of a workbook', None, head, lambda width: cells.select(cells.columns[:width])
    )


def _check_workbook(data: bytes, max_rows: int) -> None:
    """A sheet is loaded as a full rectangle, so one cell in a far corner could take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limit = min(MAX_WORKBOOK_BYTES, MAX_WORKBOOK_EXPANSION * len(data) + 10_000_000)
        if sum(part.file_size for part in archive.infolist()) > limit:
            raise BadInput(f"the workbook unzips to over {limit // 10**6} MB; save the table as CSV")
        if "xl/workbook.xml" not in archive.namelist():
            raise BadInput("this is a zip archive but not an .xlsx workbook; save the table as .xlsx or CSV")
        for part in archive.namelist():
            if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                rows, columns = _extent(archive.read(part).decode(errors="replace"))
                _check_size(rows=rows, columns=columns, size=len(data), max_rows=max_rows)


def _extent(sheet_xml: str) -> tuple[int, int]:
    """The last row and column that hold a value."""
    tags = pl.Series([sheet_xml]).str.extract_all(r"<(?:[a-z0-9]+:)?c [^>]*[^/]>").explode()
    rows = tags.str.extract(r' r="[A-Z]+([0-9]+)"').cast(pl.Int64, strict=False).drop_nulls()
    letters = tags.str.extract(r' r="([A-Z]{1,4})').drop_nulls().unique()
    columns = (sum(26**n * (ord(letter) - 64) for n, letter in enumerate(name[::-1])) for name in letters)
    return max(rows.top_k(1), default=0), max(columns, default=0)
