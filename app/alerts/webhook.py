"""Telling another system of new alerts."""

import html
import logging
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import httpx
from pydantic_core import to_json

from app.alerts import queries
from app.alerts.alert import Alert
from app.alerts.current import current_alerts
from app.store import Store

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_LINES = 20
# An alert that comes and goes is not news each time, until it has stayed away this long.
_FORGET_AFTER = timedelta(hours=36)


def send_new_alerts(store: Store, *, now: datetime | None = None) -> int:
    """Post those that the webhook has not taken yet, and say how many it took. The next call tries again."""
    if store.settings.webhook_url is None:
        return 0
    now = now or datetime.now(UTC)
    with store.snapshot() as db:
        alerts = current_alerts(db, store=store, now=now)
    with store.engine.begin() as db:
        ids = [alert.id for alert in alerts]
        unsent = queries.take_unsent(db, ids, now=now, forget_before=now - _FORGET_AFTER)
        new = [alert for alert in alerts if alert.id in unsent]
        if not new:
            return 0
        if failure := _post(store.settings.webhook_url.get_secret_value(), new):
            log.warning(
                "TRAYCAST_WEBHOOK_URL did not take %d new alerts (%s); they stay due", len(new), failure
            )
            return 0
        queries.record_sent(db, list(unsent), now=now)
    return len(new)


def _post(url: str, alerts: list[Alert]) -> str | None:
    """Why it failed, if it did, in words that cannot hold the URL: that is often the receiver's secret."""
    logging.getLogger("httpx").setLevel(logging.WARNING)  # below that it logs every URL
    lines = [f"{alert.title}. {alert.action}" for alert in alerts[:_LINES]]
    lines += [f"And {len(alerts) - _LINES} more."] if len(alerts) > _LINES else []
    # Chat services show `text`, and would read a variety named <!channel> as a command.
    body = {"text": html.escape("\n".join(lines), quote=False), "alerts": [asdict(each) for each in alerts]}
    headers = {"Content-Type": "application/json"}
    try:
        with httpx.stream(
            "POST", url, content=to_json(body), headers=headers, timeout=_TIMEOUT_SECONDS
        ) as answer:
            return None if answer.is_success else f"status {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return type(error).__name__
