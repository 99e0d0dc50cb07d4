"""Storing and withdrawing readings."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any

from psycopg.errors import IntegrityError, UniqueViolation
from sqlalchemy import Connection

from app.days.marks import mark_spans
from app.db.partitions import write_partitioned
from app.errors import Conflict, Invalid, NotFound
from app.fields import CLOCK_SLACK, ahead_of_clock
from app.readings import queries
from app.readings.queries import VALUES, Arrival, Reading
from app.readings.tables import readings as readings_table
from app.resending import Counts, Outcome, Policy, changes
from app.store import Store
from ingest.climate.span import MARGIN
from ingest.columns import QUANTITIES
from ingest.names import fold, tidy
from ingest.site import Site

_FEW = 50  # readings: up to here, the round trips of a COPY cost more than it saves
_KEY = itemgetter(0, 1)
_MOMENT = itemgetter(0)


def add_readings(
    store: Store,
    rows: Sequence[Mapping[str, Any]],
    numbers: Sequence[int],
    *,
    policy: Policy = Policy.ADD_QUANTITIES,
    keep: bool = True,
) -> Outcome:
    """Store the good rows, and say by their `numbers` why the others are not. Without `keep`, only try it."""
    good, good_numbers, errors = _check(rows, numbers)
    if not good:
        return Outcome(errors=errors)
    if keep and len(good) <= _FEW:
        in_order = _in_key_order(good)
        with suppress(IntegrityError), store.glance() as db:
            queries.insert_and_note(db, in_order, _arrival(in_order, rows, store.site))
            return Outcome(Counts(inserted=len(good)), errors)

    def write(put: Callable[[Connection], tuple[Outcome, Sequence[Reading]]]) -> Outcome:
        def transaction(db: Connection) -> Outcome:
            outcome, written = put(db)
            if written:
                queries.note_arrival(db, _arrival(written, rows, store.site))
            if not keep:
                db.rollback()
            return outcome

        return write_partitioned(store.engine, readings_table, map(_MOMENT, good), transaction)

    try:
        outcome = write(lambda db: _put_all_new(db, good))
    except UniqueViolation:
        outcome = write(lambda db: _merge(db, good, good_numbers, policy))
    outcome.errors |= errors
    return outcome


def _check(
    rows: Sequence[Mapping[str, Any]], numbers: Sequence[int]
) -> tuple[list[Reading], list[int], dict[int, str]]:
    """The usable rows as readings, their numbers, and the faults of the rest."""
    latest = datetime.now(UTC) + CLOCK_SLACK
    good, good_numbers, errors = [], [], {}
    for number, row in zip(numbers, rows, strict=True):
        get = row.get
        # Asking pydantic's time zones for their offset is slow, so it is done only here.
        moment, zone, x_m, y_m = row["measured_at"].astimezone(UTC), get("zone"), get("x_m"), get("y_m")
        par, temp, humidity, led = get("par_umol"), get("temp_c"), get("humidity_pct"), get("led_pct")
        if moment > latest:
            errors[number] = ahead_of_clock("measured_at", moment)
        elif (x_m is None) is not (y_m is None):
            errors[number] = "only one of x_m and y_m is given; give both or neither"
        elif par is temp is humidity is led is None:
            errors[number] = f"nothing is measured; give at least one of {', '.join(QUANTITIES)}"
        else:
            good.append(
                (moment, fold(row["sensor_id"]), zone and fold(zone), x_m, y_m, par, temp, humidity, led)
            )
            good_numbers.append(number)
    return good, good_numbers, errors


def _put_all_new(db: Connection, readings: list[Reading]) -> tuple[Outcome, Sequence[Reading]]:
    in_order = _in_key_order(readings)
    queries.copy_readings(db, in_order)
    return Outcome(Counts(inserted=len(readings))), in_order


def _in_key_order(readings: Iterable[Reading]) -> list[Reading]:
    """Any other order would let two overlapping batches deadlock. Two plain sorts beat one of pairs."""
    return sorted(sorted(readings, key=itemgetter(1)), key=_MOMENT)


def _merge(
    db: Connection, readings: list[Reading], numbers: list[int], policy: Policy
) -> tuple[Outcome, Sequence[Reading]]:
    """Tell retries from additions and conflicts, whether with stored readings or within the batch."""
    numbered = _in_key_order((*reading, number) for reading, number in zip(readings, numbers, strict=True))
    all_groups = [list(group) for _, group in groupby(numbered, key=_KEY)]
    # Most are plain retries, which need no lock and no write.
    same = set(queries.find_stored(db, readings, lock=False))
    groups = [group for group in all_groups if len(group) > 1 or group[0][:-1] not in same]
    firsts = [group[0][:-1] for group in groups]
    added = queries.insert_new(db, firsts) if firsts else set()
    taken = [first for place, first in enumerate(firsts) if place not in added]
    stored = (
        {_KEY(reading): reading for reading in queries.find_stored(db, taken, lock=True)} if taken else {}
    )
    outcome = Outcome(Counts(inserted=len(added), duplicates=len(all_groups) - len(groups)))
    rewritten = {}
    for place, group in enumerate(groups):
        current = stored.get(_KEY(firsts[place]), firsts[place])
        for *reading, number in group[place in added :]:
            try:
                merged = _merged(current, tuple(reading), policy)
            except Conflict as conflict:
                outcome.errors[number] = str(conflict)
                continue
            if merged == current:
                outcome.counts.duplicates += 1
            else:
                outcome.counts.updated += 1
                current = rewritten[place] = merged
    if rewritten:
        queries.overwrite(db, list(rewritten.values()))
    return outcome, [firsts[place] for place in sorted(added | rewritten.keys())]


def _merged(stored: Reading, sent: Reading, policy: Policy) -> Reading:
    if sent == stored:
        return stored
    values = dict(zip(VALUES, stored[2:], strict=True))
    what = f'the reading of sensor "{stored[1]}" at {stored[0].isoformat()}'
    values |= changes(values, dict(zip(VALUES, sent[2:], strict=True)), policy, what=what)
    return (*stored[:2], *values.values())


def _arrival(in_order: Sequence[Reading], rows: Sequence[Mapping[str, Any]], site: Site) -> Arrival:
    names = {fold(name): tidy(name) for name in set(map(itemgetter("sensor_id"), rows))}
    latest = dict(map(itemgetter(1, 0), in_order))
    return Arrival([(key, names[key], latest[key]) for key in sorted(latest)], _dates_touched(in_order, site))


def _dates_touched(in_order: Sequence[Reading], site: Site) -> list[date]:
    """A reading late in a day also tells about the start of the next."""
    dates: list[date] = []
    place = 0
    while place < len(in_order):
        moment = in_order[place][0]
        day, last = site.date_of(moment), site.date_of(moment + MARGIN)
        dates += [day + timedelta(days=ahead) for ahead in range((last - day).days + 1)]
        place = bisect_left(in_order, site.end_of(last) - MARGIN, lo=place + 1, key=_MOMENT)
    return list(set(dates))


def withdraw_readings(db: Connection, sensor_id: str, start: datetime, end: datetime, *, site: Site) -> int:
    if end < start:
        raise Invalid("`to` is before `from`; swap them")
    if not queries.is_known_sensor(db, fold(sensor_id)):
        raise NotFound(f'sensor "{sensor_id}" has sent no readings; see GET /sensors')
    count, first, last = queries.delete_readings(db, fold(sensor_id), start, end)
    if count:
        mark_spans(db, [(site.date_of(first), site.date_of(last + MARGIN))])
    return count
