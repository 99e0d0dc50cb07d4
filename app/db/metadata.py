"""The metadata that every subject's tables join, and the kinds of column that they share."""

from datetime import datetime

from sqlalchemy import Column, DateTime, MetaData, Text, func

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)

# A name folded by `ingest.names.fold`. Byte order is the same in Python, in Polars and on every server.
KEY = Text(collation="C")
MOMENT = DateTime(timezone=True)


def stamp(name: str = "received_at") -> Column[datetime]:
    return Column(name, MOMENT, nullable=False, server_default=func.now())
