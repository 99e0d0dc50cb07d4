"""The baseline service: FastAPI and the SQLAlchemy ORM as their tutorials use them, with no token check."""

import os
from datetime import datetime

from fastapi import FastAPI
from pydantic import BaseModel
from sqlalchemy import DateTime, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Reading(Base):
    __tablename__ = "plain_readings"

    measured_at: Mapped[datetime] = mapped_column(DateTime(timezone=True), primary_key=True)
    sensor_id: Mapped[str] = mapped_column(primary_key=True)
    x_m: Mapped[float | None]
    y_m: Mapped[float | None]
    par_umol: Mapped[float | None]
    temp_c: Mapped[float | None]
    humidity_pct: Mapped[float | None]
    led_pct: Mapped[float | None]


class NewReading(BaseModel):
    sensor_id: str
    measured_at: datetime
    x_m: float | None = None
    y_m: float | None = None
    par_umol: float | None = None
    temp_c: float | None = None
    humidity_pct: float | None = None
    led_pct: float | None = None


def make_app() -> FastAPI:
    engine = create_engine(os.environ["PLAIN_URL"])
    Base.metadata.create_all(engine)
    app = FastAPI()

    @app.get("/empty")
    def empty() -> dict[str, str]:
        return {}

    @app.get("/empty-async")
    async def empty_async() -> dict[str, str]:
        return {}

    @app.post("/readings")
    def add_readings(rows: list[NewReading]) -> dict[str, int]:
        with Session(engine) as session:
            session.add_all(Reading(**row.model_dump()) for row in rows)
            session.commit()
        return {"inserted": len(rows)}

    return app
