"""A day's readings become each tray's temperature, humidity and DLI."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from ingest.climate.air import tray_air
from ingest.climate.arrays import Flags, Floats, changes
from ingest.climate.faults import without_faults
from ingest.climate.light import observe_light, tray_light, visits_in_day
from ingest.climate.samples import NO_SAMPLES, NO_ZONE, Samples, joined, split_readings
from ingest.climate.span import MARGIN, MEMORY_DAYS
from ingest.climate.stays import Stays, find_stays
from ingest.climate.timeline import Timeline, long_gaps, make_timeline
from ingest.climate.visits import read_evidence, worth_keeping, write_evidence
from ingest.columns import COLUMNS
from ingest.site import Site

__all__ = ["MARGIN", "MEMORY_DAYS", "DayClimate", "day_climate"]

AIR = {"temp_c": "temp_{}_c", "humidity_pct": "humidity_{}_pct"}


@dataclass(frozen=True)
class DayClimate:
    days: pl.DataFrame
    evidence: bytes


def day_climate(
    readings: pl.DataFrame,
    placements: pl.DataFrame,
    trays: pl.Series,
    earlier: Sequence[bytes],
    site: Site,
    day: date,
) -> DayClimate:
    """One row for each of `trays`, in their order, and what this day's readings alone say of the light maps.

    `readings` run from MARGIN before the day to MARGIN after it. `placements` hold each tray's last one
    before the day and all during it. `earlier` is the evidence of the days before, yesterday first.
    """
    timeline = make_timeline(site, day)
    samples = {
        quantity: {zone: without_faults(own, quantity, timeline) for zone, own in by_zone.items()}
        for quantity, by_zone in split_readings(readings, timeline).items()
    }
    zones, stays = find_stays(placements, trays, timeline)

    columns, air_coverage = {}, []
    for quantity, name in AIR.items():
        air = np.full((4, len(stays.tray)), np.nan)
        for zone, inside in _sources(zones, stays, set(samples[quantity])):
            own = _samples_for(zone, samples[quantity], timeline)
            air[:3, inside] = tray_air(own, stays[inside], timeline)
            air[3, inside] = timeline.coverage(timeline.measured(own.second))
        starts = np.flatnonzero(changes(stays.tray))
        columns[name.format("min")] = np.minimum.reduceat(air[0], starts)
        columns[name.format("mean")] = _over_time(air[1], stays)
        columns[name.format("max")] = np.maximum.reduceat(air[2], starts)
        air_coverage.append(_over_time(air[3], stays))

    (sun, led, light_coverage), evidence = _light(samples, zones, stays, earlier, timeline)
    columns["dli_sun"], columns["dli_led"] = np.bincount(stays.tray, sun), np.bincount(stays.tray, led)
    columns["climate_coverage"] = np.maximum(*air_coverage)
    columns["light_coverage"] = _over_time(light_coverage, stays)
    days = {"tray_id": trays.cast(pl.String), **{name: _tidied(name, each) for name, each in columns.items()}}
    return DayClimate(pl.DataFrame(days, nan_to_null=True), evidence)


def _tidied(name: str, values: Floats) -> Floats:
    """Rounded, and missing where wild readings led to a value that could not be imported either."""
    values = values.astype(np.float64).round(3)
    limits = COLUMNS.get(name)
    if limits and limits.low is not None and limits.high is not None:
        values[(values < limits.low) | (values > limits.high)] = np.nan
    return values


def _light(
    samples: Mapping[str, Mapping[str, Samples]],
    zones: list[str],
    stays: Stays,
    earlier: Sequence[bytes],
    timeline: Timeline,
) -> tuple[Floats, bytes]:
    """[sun, lamps, coverage] × stay, and the day's evidence."""
    par, led_pct = samples["par_umol"], samples["led_pct"]
    days = {
        zone: observe_light(
            _samples_for(zone, par, timeline), _samples_for(zone, led_pct, timeline), timeline
        )
        for zone in {*par, *led_pct}
    }
    evidence = write_evidence(
        {zone: worth_keeping(visits_in_day(day, timeline)) for zone, day in days.items()}
    )
    memory = [read_evidence(each) for each in (evidence, *earlier[:MEMORY_DAYS])] if days else []
    light = np.full((3, len(stays.tray)), np.nan)
    light[2] = 0
    for zone, inside in _sources(zones, stays, set(days)):
        if zone in days:
            recalled = [each[zone] for each in memory if zone in each]
            light[:2, inside] = tray_light(days[zone], recalled, stays[inside], timeline)
            light[2, inside] = timeline.coverage(timeline.measured(days[zone].visits.second))
    return light, evidence


def _sources(zones: list[str], stays: Stays, heard: set[str]) -> Iterator[tuple[str, Flags]]:
    """Stays by the zone whose readings they get. A zone with none of its own gets those that name no zone."""
    sources = [zone if zone in heard else NO_ZONE for zone in zones]
    for source in sorted(set(sources)):
        if (inside := np.array([each == source for each in sources])[stays.zone]).any():
            yield source, inside


def _samples_for(zone: str, by_zone: Mapping[str, Samples], timeline: Timeline) -> Samples:
    """A zone's own readings. Where they leave a long gap, those that hold for the whole site join them."""
    own, shared = by_zone.get(zone, NO_SAMPLES), by_zone.get(NO_ZONE, NO_SAMPLES)
    if not own:
        return shared
    if zone == NO_ZONE or not shared or not long_gaps(timeline.measured(own.second)).any():
        return own
    return joined([own, shared[np.isnan(shared.x_m)]])


def _over_time(by_stay: Floats, stays: Stays) -> Floats:
    seconds = stays.end - stays.start
    return np.bincount(stays.tray, by_stay * seconds) / np.bincount(stays.tray, seconds)
