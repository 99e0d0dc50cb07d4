from datetime import date
from typing import Annotated, NotRequired

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, with_config
from typing_extensions import TypedDict

from app.fields import EXACT_FIELDS, Date, MassKg, Name, Text
from app.orders import operations, queries
from app.resending import Policy
from app.web.access import PLANNER, Served
from app.web.bodies import Body, Inserted, JsonBody, RowsBody
from app.web.lists import Page, WholeList, listed
from ingest.columns import ORDERS
from ingest.names import fold

router = APIRouter(tags=["orders"], dependencies=PLANNER)


@with_config(EXACT_FIELDS)
class NewOrder(TypedDict):
    order_id: Name
    due_on: Date
    variety: Name
    mass_kg: MassKg
    customer: NotRequired[Text | None]


@with_config(EXACT_FIELDS)
class OrderChange(TypedDict, total=False):
    order_id: Name
    due_on: Date
    variety: Name
    mass_kg: MassKg
    customer: Text | None


class Order(BaseModel):
    order_id: str
    due_on: date
    variety: str
    mass_kg: float
    customer: str | None


_orders = RowsBody(NewOrder, ORDERS)
_change = JsonBody(OrderChange)


@router.post("/orders", openapi_extra=_orders.openapi)
def add_orders(store: Served, body: Body) -> Inserted:
    """All rows or none. An order has one row for each variety."""
    rows = _orders.table(body, site=store.site)
    with store.engine.begin() as db:
        return Inserted.of(operations.add_orders(db, rows, Policy.SAME))


@router.get("/orders", responses=listed(Order))
def list_orders(
    store: Served,
    page: Page,
    first: Annotated[Date | None, Query(alias="from")] = None,
    last: Annotated[Date | None, Query(alias="to")] = None,
) -> Response:
    with store.engine.connect() as db:
        rows = queries.list_orders(
            db, first=first or date.min, last=last or date.max, limit=page.fetch, offset=page.offset
        )
    return page.answer(rows)


@router.patch("/orders/{order_id:path}", openapi_extra=_change.openapi, responses=listed(Order))
def correct_order(
    store: Served, order_id: Name, body: Body, whole: WholeList, variety: Name | None = None
) -> Response:
    """Change one variety's line, or with no `variety` every line. Answers with the order's lines."""
    fields = _change.parse(body)
    with store.engine.begin() as db:
        operations.correct_order(db, order_id, variety, fields)
        return whole.answer(queries.list_orders(db, order_key=fold(fields.get("order_id", order_id))))


@router.delete("/orders/{order_id:path}", status_code=204)
def delete_order(store: Served, order_id: Name, variety: Name | None = None) -> None:
    """Delete one variety's line, or with no `variety` the whole order."""
    with store.engine.begin() as db:
        operations.delete_order(db, order_id, variety)
