"""The one way in which plantings change: load the trays, edit them, and write back what differs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from app.days.marks import Span, mark_spans
from app.db.locks import Lock, hold
from app.frames.queries import wake_waiting_frames
from app.plantings import queries
from app.plantings.planting import Planting, Tray
from ingest.names import fold, tidy
from ingest.site import Site


@contextmanager
def revising(db: Connection, tray_ids: Iterable[str], *, site: Site) -> Iterator[dict[str, Tray]]:
    """The named trays by key. On leaving, their plantings are checked and stored, and the days follow."""
    hold(db, Lock.RECORDS)
    trays: dict[str, Tray] = {}
    for tray_id in dict.fromkeys(tray_ids):
        trays.setdefault(fold(tray_id), Tray(tidy(tray_id)))
    before = {planting.id: planting for planting in queries.plantings_in(db, trays)}
    for planting in before.values():
        trays[planting.tray_key].put(planting)
    unplanted = [key for key, tray in trays.items() if not tray.plantings]

    yield trays

    today = site.today()
    after = [planting for tray in trays.values() for planting in tray.settled(today=today)]
    new = [planting for planting in after if planting.id is None]
    changed = [planting for planting in after if planting.id and planting != before[planting.id]]
    gone = [before[planting_id] for planting_id in before.keys() - {planting.id for planting in after}]
    first_planted = [trays[key].name for key in unplanted if trays[key].plantings]
    queries.add_trays(db, first_planted)
    queries.write_plantings(db, new=new, changed=changed, gone=gone)
    if first_planted:
        wake_waiting_frames(db, waiting_for="planting")
    spans = [(planting.transplanted_on, planting.ended_on) for planting in (*new, *gone)]
    spans += [span for planting in changed for span in _touched(before[planting.id], planting)]
    mark_spans(db, spans)


def _touched(old: Planting, new: Planting) -> Iterator[Span]:
    """The dates whose days depend on what changed."""
    if (old.tray_key, old.transplanted_on) != (new.tray_key, new.transplanted_on):
        yield from ((each.transplanted_on, each.ended_on) for each in (old, new))
    ends = [end for end in (old.ended_on, new.ended_on) if end]
    # The cut height tells the last day's scans before the cut from those after it.
    cuts = [(planting.cut_height_cm, planting.harvest_cut_height_cm) for planting in (old, new)]
    if ends and (old.ended_on != new.ended_on or cuts[0] != cuts[1]):
        yield min(ends), max(ends) if len(ends) == 2 else None
