"""What is going wrong, and the state of the system."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.alerts.alert import Alert, alert_table
from app.alerts.current import current_alerts
from app.operations.state import system_state
from app.operations.storage import storage_state
from app.web.access import Served
from app.web.pages.lists import download
from app.web.pages.rendering import render
from app.web.pages.visitors import SignedIn

router = APIRouter()


def _current(store: Served, _visitor: SignedIn) -> list[Alert]:
    with store.snapshot() as db:
        return current_alerts(db, store=store, now=datetime.now(UTC))


Current = Annotated[list[Alert], Depends(_current)]


@router.get("/alerts")
def show_alerts(request: Request, store: Served, alerts: Current) -> Response:
    with store.snapshot() as db:
        system = system_state(db, site=store.site, now=datetime.now(UTC))
        storage = storage_state(db, store=store)
    kinds = dict.fromkeys(alert.kind for alert in alerts)
    return render(
        request,
        "alerts.html",
        alerts=alerts,
        by_kind=[[alert for alert in alerts if alert.kind == kind] for kind in kinds],
        system=system,
        storage=storage,
        site=store.site,
    )


@router.get("/alert-count")
def count_alerts(alerts: Current) -> int:
    """Fetched apart, so that no other page waits for the alerts."""
    return len(alerts)


@router.get("/alerts.csv")
def download_alerts(store: Served, alerts: Current) -> Response:
    return download(alert_table(alerts), f"alerts-{store.site.today()}")
