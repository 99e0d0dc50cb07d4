"""Uploading a file. The browser sends it once to preview it and again to store it, so nothing waits here."""

from dataclasses import dataclass
from datetime import date, datetime

import polars as pl
from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from app.errors import Invalid, TraycastError
from app.fields import Name, parse_columns
from app.imports import LAYOUTS, import_table
from app.store import Store
from app.web.access import Served
from app.web.bodies import MAX_BODY_BYTES
from app.web.pages.forms import Form, Uploaded, parse
from app.web.pages.links import link
from app.web.pages.rendering import done, render
from app.web.pages.visitors import SignedIn
from app.web.pages.wording import full_date, sentence
from ingest.columns import DAYS, READINGS, Layout
from ingest.errors import BadInput
from ingest.tables.options import DateOrder, ReadOptions
from ingest.tables.reader import Table, read_table

router = APIRouter()

MAX_ROWS = 1_000_000
_KINDS = {**LAYOUTS, DAYS.name: DAYS}
_ORDERS = {DateOrder.DMY: "Day first", DateOrder.MDY: "Month first", DateOrder.YMD: "Year first"}
_ROWS_SHOWN = 8
_ERRORS_SHOWN = 20


class _Choices(TypedDict, total=False):
    date_order: DateOrder
    sensor_id: Name
    zone: Name


_choices = TypeAdapter(_Choices)


@dataclass(frozen=True)
class _PageOptions(ReadOptions):
    """The reader's hints name this page's fields."""

    def column_hint(self, column: str, header: str) -> str:
        otherwise = ", or type the sensor's name under Sensor" if column == "sensor_id" else ""
        return f"“{column}={header}” under Columns{otherwise}"

    def date_order_hint(self, order: DateOrder) -> str:
        return f"“{_ORDERS[order]}” under Dates"


@router.get("/upload")
def show(request: Request, _visitor: SignedIn, kind: str = "orders") -> Response:
    return _page(request, {"kind": kind})


@router.post("/upload")
def submit(request: Request, store: Served, visitor: SignedIn, form: Uploaded) -> Response:
    keep, preview = form.typed.get("step") == "import", None
    try:
        layout, table = _read(store, form)
        preview = _preview(store, form, table)
        if table.errors and layout is not READINGS:
            raise Invalid("nothing is stored until every row is good; correct the rows below, and try again")
        if table.rows.is_empty():
            raise Invalid("the file has no rows to store")
        outcome = import_table(store, layout, table, replace="replace" in form.typed, keep=keep)
    except (TraycastError, BadInput) as error:
        status = error.status if isinstance(error, TraycastError) else Invalid.status
        return _page(request, form.typed, status=status, error=sentence(error), preview=preview)
    if not keep:
        preview |= {"counts": outcome.counts, **_bad_rows(sorted(outcome.errors.items()))}
        return _page(request, form.typed, preview=preview)
    left_out = f", {len(outcome.errors):,} left out" if outcome.errors else ""
    notice = f"Imported {layout.name}: {outcome.counts}{left_out}."
    with store.engine.begin() as db:
        return done(db, visitor, notice, link("upload", kind=layout.name))


def _read(store: Store, form: Form) -> tuple[Layout, Table]:
    layout = _KINDS.get(form.typed.get("kind", ""))
    if layout is None:
        raise Invalid("choose what the file holds")
    if not form.file_name:
        raise Invalid("choose a file")
    chosen = parse(_choices, form.typed, "date_order", "sensor_id", "zone")
    constants = {name: str(value) for name, value in chosen.items() if name != "date_order"}
    options = _PageOptions(
        columns=parse_columns(filter(str.strip, form.typed.get("columns", "").splitlines())),
        date_order=chosen.get("date_order"),
        timezone=store.site.timezone,
        constants=constants if layout is READINGS else {},
        max_rows=MAX_ROWS,
    )
    return layout, read_table(form.file, layout, options)


def _preview(store: Store, form: Form, table: Table) -> dict[str, object]:
    rows = table.rows
    shown = rows.select(column.name for column in rows if column.null_count() < rows.height).head(_ROWS_SHOWN)
    local = shown.with_columns(pl.col(pl.Datetime).dt.convert_time_zone(store.site.timezone.key))
    return {
        "file_name": form.file_name,
        "report": table.report(),
        "columns": local.columns,
        "rows": [[_cell(value) for value in row] for row in local.iter_rows()],
        "row_count": rows.height,
        "counts": None,
        **_bad_rows(list(table.errors)),
    }


def _bad_rows(errors: list[tuple[int, str]]) -> dict[str, object]:
    return {"bad_rows": errors[:_ERRORS_SHOWN], "bad_count": len(errors)}


def _cell(value: object) -> str:
    """A month is spelt out, so that a date read the wrong way round is seen."""
    if isinstance(value, datetime):
        return f"{value.day} {value:%b %Y, %H:%M:%S}"
    if isinstance(value, date):
        return full_date(value)
    return "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _page(
    request: Request,
    typed: dict[str, str],
    *,
    status: int = 200,
    error: str | None = None,
    preview: dict[str, object] | None = None,
) -> Response:
    fixed = {"kinds": _KINDS, "date_orders": _ORDERS, "max_bytes": MAX_BODY_BYTES}
    return render(request, "upload.html", status=status, typed=typed, error=error, preview=preview, **fixed)
