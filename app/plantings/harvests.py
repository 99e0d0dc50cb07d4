"""Recording, correcting and undoing harvests."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from sqlalchemy import Connection

from app.errors import Conflict, Invalid, NotFound
from app.plantings.planting import Planting, Tray
from app.plantings.revising import revising
from app.resending import Counts, Policy, changes
from ingest.names import fold
from ingest.site import Site

_MASS_TOLERANCE_G = 1.0
# A harvest further than this after the stored one is of another crop, and never replaces it.
_SAME_HARVEST_DAYS = 7


def add_harvests(db: Connection, rows: Sequence[Mapping[str, Any]], policy: Policy, *, site: Site) -> Counts:
    """Record all of the harvests, or none."""
    counts = Counts()
    recorded: set[tuple[str, date]] = set()
    with revising(db, (row["tray_id"] for row in rows), site=site) as trays:
        # In order of date, since a second cut belongs to the regrowth that the first one starts.
        for row in sorted(rows, key=lambda row: row["harvested_on"]):
            tray, sent = trays[fold(row["tray_id"])], _harvest_in(row)
            planting = _cut_on(tray, row["harvested_on"])
            key = planting.tray_key, planting.transplanted_on
            rule = Policy.ONCE if key in recorded else policy
            recorded.add(key)
            stored = _harvest_of(tray, planting)
            if not planting.harvested_on:
                stored["regrows"] = None
                counts.inserted += 1
            elif (row["harvested_on"] - planting.harvested_on).days > _SAME_HARVEST_DAYS:
                raise Conflict(
                    f"{tray.label(planting)} was already harvested on {planting.harvested_on}; "
                    f"add the planting that was cut on {row['harvested_on']}, or PATCH that harvest's date"
                )
            elif sent := changes(stored, sent, rule, what=f"the harvest of {tray.label(planting)}"):
                counts.updated += 1
            else:
                counts.duplicates += 1
                continue
            _set_harvest(tray, planting, stored | {k: v for k, v in sent.items() if v is not None})
    return counts


def correct_harvest(
    db: Connection, tray_id: str, harvested_on: date, fields: Mapping[str, Any], *, site: Site
) -> None:
    """Set the given fields. With another tray or date, the harvest goes to the planting that those name."""
    target_id = fields.get("tray_id", tray_id)
    with revising(db, [tray_id, target_id], site=site) as trays:
        tray, target = trays[fold(tray_id)], trays[fold(target_id)]
        planting = _harvested_on(tray, harvested_on)
        harvest = _harvest_of(tray, planting) | _harvest_in(fields)
        later_cut = any(
            planting.transplanted_on < start < harvest["harvested_on"]
            for start, other in tray.plantings.items()
            if other is not _regrowth(tray, planting)
        )
        if target is not tray or later_cut or harvest["harvested_on"] <= planting.transplanted_on:
            _set_harvest(tray, planting, {})
            planting = _cut_on(target, harvest["harvested_on"])
            if planting.harvested_on:
                raise Conflict(f"{target.label(planting)} was already harvested on {planting.harvested_on}")
        _set_harvest(target, planting, harvest)


def delete_harvest(db: Connection, tray_id: str, harvested_on: date, *, site: Site) -> None:
    """Undo a harvest, and the regrowth that it started."""
    with revising(db, [tray_id], site=site) as trays:
        tray = trays[fold(tray_id)]
        _set_harvest(tray, _harvested_on(tray, harvested_on), {})


def _harvest_in(row: Mapping[str, Any]) -> dict[str, Any]:
    """The harvest's fields that the row gives, with the mass taken from the two weights if it has those."""
    harvest = {k: row[k] for k in ("harvested_on", "cut_height_cm", "regrows", "harvest_mass_g") if k in row}
    before, after, mass = (row.get(k) for k in ("weight_before_g", "weight_after_g", "harvest_mass_g"))
    if before is None and after is None:
        return harvest
    what = f'the harvest of tray "{row["tray_id"]}"' if "tray_id" in row else "the harvest"
    if before is None or after is None:
        raise Invalid(f"{what} has only one of weight_before_g and weight_after_g; give both")
    if after > before:
        raise Invalid(f"{what} has weight_after_g {after:g} above weight_before_g {before:g}; swap them")
    if mass is not None and abs(mass - (before - after)) > _MASS_TOLERANCE_G:
        raise Invalid(f"{what} has harvest_mass_g {mass:g}, but its weights differ by {before - after:g}")
    return harvest | {"harvest_mass_g": round(before - after, 3) if mass is None else mass}


def _harvest_of(tray: Tray, planting: Planting) -> dict[str, Any]:
    return {
        "harvested_on": planting.harvested_on,
        "cut_height_cm": planting.shown_cut_height_cm,
        "regrows": _regrowth(tray, planting) is not None,
        "harvest_mass_g": planting.harvest_mass_g,
    }


def redate_harvest(tray: Tray, planting: Planting, harvested_on: date | None) -> None:
    """Move the planting's harvest to another date, or undo it. Its regrowth follows."""
    if planting.harvested_on:
        harvest = _harvest_of(tray, planting) | {"harvested_on": harvested_on}
        _set_harvest(tray, planting, harvest if harvested_on else {})


def _set_harvest(tray: Tray, planting: Planting, harvest: Mapping[str, Any]) -> None:
    """Give the planting this harvest (or none, if it is empty), and start, move or end its regrowth."""
    harvested_on, cut_height_cm = harvest.get("harvested_on"), harvest.get("cut_height_cm")
    if regrowth := _regrowth(tray, planting):
        if not harvest.get("regrows") and regrowth.harvested_on:
            raise Conflict(f"{tray.label(regrowth)} grew from this cut; delete its own harvest first")
        del tray.plantings[regrowth.transplanted_on]
    if not harvested_on and planting.cut_height_cm is None:
        planting = planting._replace(cut_height_cm=planting.harvest_cut_height_cm)
    planting = planting._replace(
        harvested_on=harvested_on,
        harvest_cut_height_cm=cut_height_cm,
        harvest_mass_g=harvest.get("harvest_mass_g"),
        regrows=harvest.get("regrows"),
    )
    tray.put(planting)
    # The next cut may have been entered as a planting already.
    if harvested_on and planting.regrows and (regrowth or not _regrowth(tray, planting)):
        if harvested_on in tray.plantings:
            taken = tray.label(tray.plantings[harvested_on])
            raise Conflict(f"the crop cannot regrow beside {taken}; delete that, or leave out regrows")
        regrowth = regrowth or Planting(
            planting.tray_key,
            harvested_on,
            planting.variety_key,
            cut_number=(planting.cut_number or 1) + 1,
            cut_height_cm=cut_height_cm,
        )
        tray.put(regrowth._replace(transplanted_on=harvested_on))


def _regrowth(tray: Tray, planting: Planting) -> Planting | None:
    if not planting.harvested_on or planting.regrows is False:
        return None
    following = tray.plantings.get(planting.harvested_on)
    return following if following and following.cut_number == (planting.cut_number or 1) + 1 else None


def _cut_on(tray: Tray, harvested_on: date) -> Planting:
    """A harvest belongs to the latest planting transplanted before its date."""
    if earlier := [start for start in tray.plantings if start < harvested_on]:
        return tray.plantings[max(earlier)]
    raise Invalid(
        f'tray "{tray.name}" has no planting transplanted before {harvested_on}; '
        "check tray_id and harvested_on, or add the planting first"
    )


def _harvested_on(tray: Tray, harvested_on: date) -> Planting:
    for planting in tray.plantings.values():
        if planting.harvested_on == harvested_on:
            return planting
    raise NotFound(f'tray "{tray.name}" has no harvest on {harvested_on}; see GET /trays/{{id}}/plantings')
