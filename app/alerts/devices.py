"""Alerts about cameras, sensors and the frames on their way to becoming scans."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from statistics import median

import polars as pl
from sqlalchemy import Connection

from app.alerts import queries
from app.alerts.alert import Alert, counted, some_of
from ingest.site import Site

# A robot passes once a day, but not always at the same hour.
SILENCE = timedelta(hours=36)
# After this long a sensor is taken to have been removed, and a jump to have been seen.
_MEMORY = timedelta(days=14)
_SAME_OUTAGE = timedelta(hours=24)
_STUCK = timedelta(hours=1)
_FEWEST_TRAYS = 3
_REFUSED_SHARE = 0.25
_SAMPLED_TRAYS = 40
_JUMP_CM = 2.0

_CAMERA = pl.col("camera_key")


@dataclass(frozen=True)
class _Device:
    heard_at: datetime
    label: str
    camera_key: str | None = None


def device_alerts(db: Connection, trays: pl.DataFrame, *, site: Site, now: datetime) -> list[Alert]:
    """`trays` are from `queries.watched_trays`. Each alert lists the trays whose scans it puts in doubt."""
    names = queries.camera_names(db)
    seen = trays.filter(_CAMERA.is_not_null()).with_columns(
        camera=_CAMERA.replace(names) if names else _CAMERA
    )
    heard = queries.cameras_heard(db, since=now - SILENCE)
    working, dark = seen.filter(_CAMERA.is_in(heard)), seen.filter(~_CAMERA.is_in(heard))
    silences = [] if trays.is_empty() else _silences(db, dark, bool(heard), site=site, now=now)
    return [
        *silences,
        *_refusals(working, site=site),
        *_jumps(db, working, site=site, now=now),
        *_waiting(db, trays, names, site=site),
        *_stuck(db, trays, site=site, now=now),
    ]


def _silences(
    db: Connection, dark: pl.DataFrame, scanning: bool, *, site: Site, now: datetime
) -> list[Alert]:
    """One for each set of devices that fell silent together, as a robot's do, or those behind one switch.

    `dark` are the trays last seen by a silent camera. A camera that has none was replaced, and is not missed.
    """
    cameras = dark.group_by("camera_key", "camera").agg(pl.max("taken_at"))
    devices = [_Device(heard_at, f'camera "{name}"', key) for key, name, heard_at in cameras.iter_rows()]
    sensors = queries.sensors_heard(db, since=now - _MEMORY, delay=SILENCE)
    if devices or scanning or sensors["live"].any():  # or else all that the site has is history
        devices += [_Device(at, f'sensor "{name}"') for name, at in sensors["name", "heard_at"].iter_rows()]
    outages: list[list[_Device]] = []
    for device in sorted(devices, key=lambda device: (device.heard_at, device.label)):
        if device.heard_at >= now - SILENCE:
            break
        if not outages or device.heard_at > outages[-1][0].heard_at + _SAME_OUTAGE:
            outages.append([])
        outages[-1].append(device)
    return [_outage(devices, dark, site) for devices in outages]


def _outage(devices: list[_Device], dark: pl.DataFrame, site: Site) -> Alert:
    first, last = devices[0], devices[-1].heard_at.astimezone(site.timezone)
    cameras = [device.camera_key for device in devices if device.camera_key]
    unseen = dark.filter(_CAMERA.is_in(cameras))["tray_id"].to_list()
    who = some_of([device.label for device in sorted(devices, key=lambda device: device.label)])
    harm = f"{counted(len(unseen), 'tray')} unscanned" if cameras else "light or climate unmeasured"
    return Alert(
        id=f"silent:{first.label}:{first.heard_at:%Y-%m-%dT%H:%M:%SZ}",
        kind="camera_silent" if cameras else "sensor_silent",
        severity="critical" if cameras else "warning",
        title=f"Nothing has come from {who}",
        detail=f"Last heard on {last:%Y-%m-%d at %H:%M}, leaving {harm}.",
        action="Check power, network and token. What a robot has spooled is used once it is sent.",
        since=site.date_of(first.heard_at),
        tray_ids=unseen,
    )


def _refusals(working: pl.DataFrame, *, site: Site) -> list[Alert]:
    alerts = []
    judged = working.filter(pl.col("status").is_in(["measured", "refused"]))
    for (key, name), trays in judged.group_by("camera_key", "camera"):
        refused = trays.filter(status="refused")
        if refused.height >= max(min(_FEWEST_TRAYS, trays.height), _REFUSED_SHARE * trays.height):
            latest = refused.sort("taken_at")
            alerts.append(
                Alert(
                    id=f"frames_refused:{key}",
                    kind="frames_refused",
                    severity="critical",
                    title=f'Frames from camera "{name}" are being refused',
                    detail=f"The last frame of {refused.height:,} of its {counted(trays.height, 'tray')} "
                    f"was refused, most recently because: {latest['reason'][-1]}",
                    action="Clean the lens and check the mount. If the camera has moved, calibrate it again.",
                    since=site.date_of(latest["taken_at"][0]),
                    tray_ids=refused["tray_id"].to_list(),
                )
            )
    return alerts


def _jumps(db: Connection, working: pl.DataFrame, *, site: Site, now: datetime) -> list[Alert]:
    """A knocked camera moves all of its trays at once, so a sample of them shows it."""
    stride = (pl.len() / _SAMPLED_TRAYS).ceil()
    sample = working.sort("transplanted_on", "id").filter(
        (pl.int_range(pl.len()) % stride == 0).over(_CAMERA)
    )
    heights = queries.daily_heights(db, sample, since=site.date_of(now - _MEMORY), timezone=site.timezone.key)
    steps = (
        heights.sort("date")
        .with_columns(
            gain_cm=pl.col("height_cm").diff().over("camera_key", "id"),
            days=pl.col("date").diff().dt.total_days().over("camera_key", "id"),
        )
        .drop_nulls()
        .group_by("camera_key", "date")
        .agg(pl.median("gain_cm", "days"), pl.len())
        .filter(pl.col("len") >= _FEWEST_TRAYS)
        .sort("date")
    )
    alerts = []
    for (key, name), trays in working.group_by("camera_key", "camera"):
        if jump := _net_jump(steps.filter(camera_key=key)["date", "gain_cm", "days"].rows()):
            day, jump_cm = jump
            alerts.append(
                Alert(
                    id=f"heights_jumped:{key}:{day}",
                    kind="heights_jumped",
                    severity="critical",
                    title=f'Heights from camera "{name}" jumped by {jump_cm:+.1f} cm',
                    detail=f"On {day} its trays changed together, by more than growth explains.",
                    action="If the camera or the benches moved, send a calibration that is valid from then. "
                    "The frames since are measured again.",
                    since=day,
                    tray_ids=trays["tray_id"].to_list(),
                )
            )
    return alerts


def _net_jump(steps: list[tuple[date, float, float]]) -> tuple[date, float] | None:
    """From each date's gain in cm over so many days: the first jump's date, and what the jumps add up to."""
    jumps = []
    for day, gain_cm, days in steps:
        others = [gain / span for other, gain, span in steps if other != day]
        usual_cm = max(median(others), 0) * days if others else days
        if abs(gain_cm - usual_cm) > max(_JUMP_CM, 1.5 * usual_cm):
            jumps.append((day, gain_cm - usual_cm))
    net_cm = sum(jump_cm for _, jump_cm in jumps)
    return (jumps[0][0], net_cm) if abs(net_cm) > _JUMP_CM else None


def _waiting(db: Connection, trays: pl.DataFrame, names: dict[str, str], *, site: Site) -> list[Alert]:
    waiting = queries.waiting_frames(db)
    alerts = []
    cause = pl.when(pl.col("waiting_for") != "planting").then(_CAMERA)
    for (what, key), frames in waiting.group_by("waiting_for", cause, maintain_order=True):
        if key is None:
            tray_ids = frames["tray_id"].unique(maintain_order=True).to_list()
            subject = counted(len(tray_ids), "unknown tray")
            detail = f"No planting is recorded in {some_of(tray_ids)}."
            action = "Add the plantings. If the robot misread an id, move or withdraw its frames."
        else:
            tray_ids = trays.filter(camera_key=key, status="waiting")["tray_id"].to_list()
            subject = (
                f'the {"settings" if what == "camera" else "calibration"} of camera "{names.get(key, key)}"'
            )
            detail = "They are kept, and will be measured as soon as that is known."
            action = (
                f"Register it with PUT /cameras/{key}."
                if what == "camera"
                else f"POST a frame of an empty tray to /cameras/{key}/calibrations, valid from before them."
            )
        since, newest = (site.date_of(frames["since"].sort()[end]) for end in (0, -1))
        alerts.append(
            Alert(
                # A stray frame may wait for months, and must not keep the next unknown tray from being sent.
                id=f"frames_waiting:{what}:{key or newest}",
                kind="frames_waiting",
                severity="critical" if key else "warning",
                title=f"{counted(int(frames['frames'].sum()), 'frame')} waiting for {subject}",
                detail=detail,
                action=action,
                since=since,
                tray_ids=tray_ids,
            )
        )
    return alerts


def _stuck(db: Connection, trays: pl.DataFrame, *, site: Site, now: datetime) -> list[Alert]:
    stuck = queries.stuck_frames(db, before=now - _STUCK)
    if not stuck.frames:
        return []
    return [
        Alert(
            id="frames_queued",
            kind="frames_queued",
            severity="critical",
            title=f"{counted(stuck.frames, 'frame')} queued for over an hour",
            detail="They are stored, but no worker has measured them.",
            action="Check that `traycast serve` or `traycast worker` is running, and read its log.",
            since=site.date_of(stuck.since),
            tray_ids=trays.filter(status="queued")["tray_id"].to_list(),
        )
    ]
