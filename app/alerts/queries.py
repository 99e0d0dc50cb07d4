from datetime import date, datetime
from typing import Any

from sqlalchemy import Connection, text

from app.planning.queries import GROWING
from model.limits import MAX_AGE_DAYS

_CURRENT = f"{GROWING} AND p.transplanted_on >= CAST(:day AS date) - {MAX_AGE_DAYS}"


def night_record(db: Connection, *, day: date, due_at: datetime) -> Any:
    """The latest night that was `done`, and what has failed since. One is `expected` if it has crops."""
    query = f"""
        SELECT done, trained, failed.as_of AS failed, failed.error,
               training.as_of AS training_failed, training.training_error,
               EXISTS (SELECT FROM nights WHERE as_of = :day) AS began,
               EXISTS (SELECT FROM plantings p WHERE {_CURRENT}
                       AND (done IS NOT NULL OR p.received_at < :due_at)) AS expected
        FROM (SELECT max(as_of) AS done, (SELECT max(as_of) FROM models) AS trained FROM runs) latest
        LEFT JOIN LATERAL (SELECT * FROM nights WHERE status = 'failed' AND (as_of >= done OR done IS NULL)
                           ORDER BY as_of DESC LIMIT 1) failed ON true
        LEFT JOIN LATERAL (SELECT * FROM nights WHERE training_error IS NOT NULL
                           AND (as_of >= done OR done IS NULL) ORDER BY as_of DESC LIMIT 1) training ON true"""
    return db.execute(text(query), {"day": day, "due_at": due_at}).one()
