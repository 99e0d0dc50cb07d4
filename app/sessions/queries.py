"""A session's secret is stored hashed, as a token is, and lasts only as long as its token."""

import secrets
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, func, select

from app.sessions.tables import sessions
from app.tokens.queries import digest
from app.tokens.tables import tokens

LIFETIME = timedelta(days=30)


def start_session(db: Connection, token: str) -> str:
    db.execute(sessions.delete().where(sessions.c.expires_at < func.now()))
    secret = secrets.token_urlsafe(32)
    row = {"sha256": digest(secret), "token_sha256": digest(token), "expires_at": func.now() + LIFETIME}
    db.execute(sessions.insert().values(row))
    return secret


def find_session(db: Connection, secret: str) -> Row[*tuple[Any, ...]] | None:
    """A live session's `notice`, and its token's `name`."""
    query = (
        select(tokens.c.name, sessions.c.notice)
        .join_from(sessions, tokens)
        .where(sessions.c.sha256 == digest(secret), sessions.c.expires_at > func.now())
        .where(tokens.c.revoked_at.is_(None))
    )
    return db.execute(query).first()


def set_notice(db: Connection, secret: str, notice: str | None) -> None:
    db.execute(sessions.update().filter_by(sha256=digest(secret)).values(notice=notice))


def end_session(db: Connection, secret: str) -> None:
    db.execute(sessions.delete().filter_by(sha256=digest(secret)))
