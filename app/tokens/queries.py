"""Tokens are stored as hashes. They hold 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, select
from sqlalchemy.dialects.postgresql import insert

from app.errors import Conflict, Invalid, NotFound
from app.tokens.roles import Role
from app.tokens.tables import tokens
from ingest.names import MAX_NAME_LENGTH, fold, tidy

# How long an API process may trust a token without asking the database again.
TRUST_SECONDS = 1.0


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def create_token(db: Connection, name: str, role: Role) -> str:
    if not 0 < len(tidy(name)) <= MAX_NAME_LENGTH or not tidy(name).isprintable():
        raise Invalid(f"a token's name must have 1 to {MAX_NAME_LENGTH} printable characters")
    token = f"tc_{secrets.token_urlsafe(32)}"
    row = insert(tokens).values(sha256=digest(token), key=fold(name), name=tidy(name), role=role.value)
    if not db.scalar(row.on_conflict_do_nothing().returning(tokens.c.key)):
        raise Conflict(f'a token is already named "{tidy(name)}"; choose another name, or revoke that one')
    return token


def list_tokens(db: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    columns = tokens.c["name", "role", "created_at", "revoked_at"]
    return db.execute(select(*columns).order_by(tokens.c.created_at)).all()


def revoke_token(db: Connection, name: str) -> None:
    live = tokens.update().where(tokens.c.key == fold(name), tokens.c.revoked_at.is_(None))
    if not db.execute(live.values(revoked_at=func.now())).rowcount:
        raise NotFound(f'no live token is named "{tidy(name)}"; see `traycast token list`')


def role_of(db: Connection, sha256: bytes) -> Role | None:
    role = db.scalar(select(tokens.c.role).where(tokens.c.sha256 == sha256, tokens.c.revoked_at.is_(None)))
    return Role(role) if role else None
