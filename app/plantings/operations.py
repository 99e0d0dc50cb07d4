"""Adding, correcting and undoing plantings."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from sqlalchemy import Connection

from app.errors import Conflict, NotFound
from app.plantings import queries
from app.plantings.harvests import redate_harvest
from app.plantings.planting import Planting, Tray
from app.plantings.revising import revising
from app.resending import Counts, Policy, changes
from ingest.names import fold
from ingest.site import Site


def add_plantings(db: Connection, rows: Sequence[Mapping[str, Any]], policy: Policy, *, site: Site) -> Counts:
    """Store rows of `plantings.csv`: all of them, or none."""
    counts = Counts()
    with revising(db, (row["tray_id"] for row in rows), site=site) as trays:
        queries.add_varieties(db, (row["variety"] for row in rows))
        for row in rows:
            sent = _planting_of(row)
            tray = trays[sent.tray_key]
            stored = tray.plantings.get(sent.transplanted_on)
            if stored is None:
                tray.put(sent)
                counts.inserted += 1
                continue
            if changed := _changes(stored, sent, policy if stored.id else Policy.ONCE, tray.label(stored)):
                tray.put(stored._replace(**changed))
                counts.updated += 1
            else:
                counts.duplicates += 1
    return counts


def _changes(stored: Planting, sent: Planting, policy: Policy, label: str) -> dict[str, Any]:
    """Compares the one cut height that users see, and sets whichever of the two it stands for."""
    sent_cm, stored_cm = sent.shown_cut_height_cm, stored.shown_cut_height_cm
    if sent_cm == stored.cut_height_cm and not sent.harvested_on:
        sent_cm = None  # the plan as it was sent before the harvest
    if sent.harvested_on and not stored.harvested_on and sent_cm != stored_cm:
        stored_cm = None  # a harvest may differ from its plan
    changed = changes(
        stored._replace(cut_height_cm=stored_cm)._asdict(),
        sent._replace(cut_height_cm=sent_cm, harvest_cut_height_cm=None)._asdict(),
        policy,
        what=label,
    )
    if "cut_height_cm" in changed and (stored.harvested_on or sent.harvested_on):
        changed["harvest_cut_height_cm"] = changed.pop("cut_height_cm")
    return changed


def _planting_of(row: Mapping[str, Any]) -> Planting:
    harvested_on, cut_height_cm = row.get("harvested_on"), row.get("cut_height_cm")
    return Planting(
        tray_key=fold(row["tray_id"]),
        transplanted_on=row["transplanted_on"],
        variety_key=fold(row["variety"]),
        cut_number=row.get("cut_number"),
        planned_harvest_on=row.get("planned_harvest_on"),
        cut_height_cm=None if harvested_on else cut_height_cm,
        harvested_on=harvested_on,
        harvest_cut_height_cm=cut_height_cm if harvested_on else None,
        harvest_mass_g=row.get("harvest_mass_g"),
        discarded_on=row.get("discarded_on"),
    )


def correct_plantings(
    db: Connection, chosen: Sequence[tuple[str, date]], fields: Mapping[str, Any], *, site: Site
) -> None:
    """Set the given fields on each (tray id, transplant date). A field given as None is cleared."""
    changed = dict(fields)
    target_id = changed.pop("tray_id", None)
    tray_ids = [tray_id for tray_id, _ in chosen] + ([target_id] if target_id else [])
    with revising(db, tray_ids, site=site) as trays:
        if variety := changed.pop("variety", None):
            queries.add_varieties(db, [variety])
            changed["variety_key"] = fold(variety)
        for tray_id, transplanted_on in chosen:
            tray = trays[fold(tray_id)]
            if "harvested_on" in changed and transplanted_on in tray.plantings:
                redate_harvest(tray, tray.plantings[transplanted_on], changed["harvested_on"])
            planting = _take(tray, transplanted_on)
            planting = planting._replace(tray_key=fold(target_id or tray_id), **changed)
            # Once harvested, the cut height that is shown is the harvest's.
            if planting.harvested_on and "cut_height_cm" in changed:
                planting = planting._replace(harvest_cut_height_cm=None)
            target = trays[planting.tray_key]
            if planting.transplanted_on in target.plantings:
                raise Conflict(f"{target.label(planting)} exists already; delete one of the two")
            target.put(planting)


def delete_planting(db: Connection, tray_id: str, transplanted_on: date, *, site: Site) -> None:
    """Undo a planting, with its harvest and its forecasts. The tray's frames and readings stay."""
    with revising(db, [tray_id], site=site) as trays:
        _take(trays[fold(tray_id)], transplanted_on)


def _take(tray: Tray, transplanted_on: date) -> Planting:
    if transplanted_on not in tray.plantings:
        raise no_such_planting(tray.name, transplanted_on, sorted(tray.plantings))
    return tray.plantings.pop(transplanted_on)


def no_such_planting(tray_id: str, transplanted_on: date, known: Sequence[date]) -> NotFound:
    if not known:
        return queries.unknown_tray(tray_id)
    latest = ", ".join(map(str, known[-5:]))
    return NotFound(f'tray "{tray_id}" has no planting of {transplanted_on}; its latest are of {latest}')
