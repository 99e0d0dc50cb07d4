"""Small files, read as the imports read them."""

import io
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import xlsxwriter

from ingest.columns import READINGS
from ingest.tables.options import ReadOptions
from ingest.tables.reader import read_table

AMSTERDAM = ZoneInfo("Europe/Amsterdam")


def read(content, layout, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(data, layout, ReadOptions(**options))


def read_log(content, **options):
    return read(content, READINGS, **{"timezone": AMSTERDAM, "constants": {"sensor_id": "s1"}, **options})


def column(table, name):
    assert table.errors == []
    return table.rows[name].to_list()


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def workbook(**sheets):
    """An .xlsx whose dates, times and numbers are real ones, not text."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        spellings = {date: "dd/mm/yyyy", datetime: "m/d/yy h:mm", time: "hh:mm"}
        formats = {kind: book.add_format({"num_format": spelling}) for kind, spelling in spellings.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for y, cells in rows.items() if isinstance(rows, dict) else enumerate(rows):
                for x, cell in enumerate(cells):
                    if cell is not None:
                        sheet.write(y, x, cell, formats.get(type(cell)))
    return buffer.getvalue()
