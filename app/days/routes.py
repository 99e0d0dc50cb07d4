from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import create_model

from app.days.operations import planting_days
from app.days.queries import delete_imported
from app.days.tables import COVERAGE
from app.fields import Date, Key, Name
from app.web.access import PLANNER, Served
from app.web.bodies import Withdrawn
from app.web.lists import WholeList, listed
from ingest.columns import CLIMATE, DECILES

router = APIRouter(tags=["days"])

_numbers: dict[str, Any] = dict.fromkeys((*CLIMATE, "height_cm", *DECILES, *COVERAGE), float | None)
Day = create_model("Day", tray_id=str, date=date, sun_up=bool | None, **_numbers)


@router.get("/trays/{tray_id:path}/days", dependencies=PLANNER, responses=listed(Day))
def get_days(store: Served, tray_id: Name, whole: WholeList, transplanted_on: Date | None = None) -> Response:
    """The latest planting's rows of `days.csv`, as of the last run, with how much of each was measured."""
    with store.snapshot() as db:
        return whole.answer(planting_days(db, tray_id, transplanted_on, today=store.site.today()))


@router.delete("/trays/{tray_id:path}/days", dependencies=PLANNER)
def withdraw_days(
    store: Served,
    tray_id: Key,
    first: Annotated[Date, Query(alias="from")],
    last: Annotated[Date, Query(alias="to")],
) -> Withdrawn:
    """Withdraw a tray's imported days, both ends included. The derived ones under them show again."""
    with store.engine.begin() as db:
        return Withdrawn(withdrawn=delete_imported(db, tray_id, first, last))
