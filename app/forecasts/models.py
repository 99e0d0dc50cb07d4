"""The trained models that are stored, and which of them serves."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from sqlalchemy import Connection, Row, select

from app.errors import NotFound
from app.forecasts.tables import models

ModelRow = Row[*tuple[Any, ...]]
_DESCRIBED = select(*(column for column in models.c if column.name != "weights"))
_NEWEST_FIRST = models.c.as_of.desc(), models.c.version.desc()


def serving_model(db: Connection, *, as_of: date, heed_pin: bool = True) -> ModelRow | None:
    """The pinned model, else the latest accepted one, of those that saw nothing after `as_of`."""
    pinned = models.c.pinned & heed_pin
    query = select(models).where(models.c.as_of <= as_of, models.c.accepted | pinned)
    order = (models.c.pinned.desc(), *_NEWEST_FIRST) if heed_pin else _NEWEST_FIRST
    return db.execute(query.order_by(*order).limit(1)).first()


def last_training(db: Connection, *, as_of: date) -> ModelRow | None:
    return db.execute(_DESCRIBED.where(models.c.as_of <= as_of).order_by(*_NEWEST_FIRST).limit(1)).first()


def list_models(db: Connection) -> Sequence[ModelRow]:
    return db.execute(_DESCRIBED.order_by(models.c.version)).all()


def insert_model(db: Connection, **fields: object) -> int:
    version: int = db.scalars(models.insert().values(fields).returning(models.c.version)).one()
    return version


def pin_model(db: Connection, version: int | None) -> None:
    """Serve this version from the next run on, whatever is trained later. None lifts the pin."""
    db.execute(models.update().where(models.c.pinned).values(pinned=False))
    if (
        version is not None
        and not db.execute(models.update().filter_by(version=version).values(pinned=True)).rowcount
    ):
        raise NotFound(f"there is no model {version}; see `traycast models`")
