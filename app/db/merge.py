"""Storing a table of records, some of which may be stored already."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
from sqlalchemy import Connection, Table
from sqlalchemy.dialects.postgresql import insert

from app.db.copy import copy_in, read_rows
from app.db.locks import Lock, hold
from app.errors import Conflict
from app.resending import Counts, Policy, changes
from ingest.names import fold


def folded(names: pl.Series) -> pl.Series:
    """Each name's key."""
    keys = {name: fold(name) for name in names.drop_nulls().unique()}
    return names.replace_strict(keys, default=None, return_dtype=pl.String)


def merge_rows(
    db: Connection,
    table: Table,
    sent: pl.DataFrame,
    policy: Policy,
    *,
    what: Callable[[Mapping[str, Any]], str],
    spelling: str | None = None,
) -> tuple[Counts, pl.DataFrame]:
    """Store all of `sent` or none, in a table with a key of two columns. Also gives the keys written.

    `what` names a row in an error. `spelling` is a column that only spells out the key, and never conflicts.
    """
    first, second = key = [column.name for column in table.primary_key]
    if spelling:
        sent = sent.with_columns(pl.col(spelling).first().over(first))
    distinct = _without_repeats(sent, key, what)
    hold(db, Lock.RECORDS)
    stored = read_rows(
        db,
        f"""SELECT {", ".join(sent.columns)} FROM {table.name}
            WHERE {first} = ANY(:firsts) AND {second} BETWEEN :low AND :high""",
        firsts=distinct[first].unique().to_list(),
        low=distinct[second].min(),
        high=distinct[second].max(),
    )
    if spelling:
        stored = stored.drop(spelling).join(distinct.select(*key, spelling), on=key).select(sent.columns)
    new = distinct.join(stored, on=key, how="anti").sort(key)
    differing = distinct.join(stored, on=key, how="semi").join(
        stored, on=sent.columns, how="anti", nulls_equal=True
    )
    pairs = zip(
        stored.join(differing, on=key, how="semi").sort(key).iter_rows(named=True),
        differing.sort(key).iter_rows(named=True),
        strict=True,
    )
    updated = [old | changed for old, row in pairs if (changed := changes(old, row, policy, what=what(row)))]
    copy_in(db, table, new)
    if updated:
        upsert = insert(table)
        values = {name: upsert.excluded[name] for name in (*sent.columns, "received_at")}
        db.execute(upsert.on_conflict_do_update(index_elements=key, set_=values), updated)
    counts = Counts(new.height, sent.height - new.height - len(updated), len(updated))
    return counts, pl.concat([new.select(key), pl.DataFrame(updated, schema=sent.schema).select(key)])


def _without_repeats(
    sent: pl.DataFrame, key: list[str], what: Callable[[Mapping[str, Any]], str]
) -> pl.DataFrame:
    if sent.n_unique(key) == sent.height:
        return sent
    distinct = sent.unique(maintain_order=True)
    rivals = distinct.filter(pl.struct(key).is_duplicated())
    if rivals.height:
        raise Conflict(f"{what(rivals.row(0, named=True))} is given twice with different values; keep one")
    return distinct
