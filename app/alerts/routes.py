from datetime import UTC, datetime

from fastapi import APIRouter, Response

from app.alerts.alert import Alert, Kind, alert_table
from app.alerts.current import current_alerts
from app.web.access import PLANNER, Served
from app.web.lists import Page, listed

router = APIRouter(tags=["alerts"])


@router.get("/alerts", dependencies=PLANNER, responses=listed(Alert))  # type: ignore[arg-type]
def list_alerts(store: Served, page: Page, kind: Kind | None = None) -> Response:
    """What is wrong now, one alert a cause, the critical ones first."""
    with store.snapshot() as db:
        alerts = current_alerts(db, store=store, now=datetime.now(UTC))
    rows = alert_table([alert for alert in alerts if kind in (None, alert.kind)])
    return page.answer(rows.slice(page.offset, page.fetch))
