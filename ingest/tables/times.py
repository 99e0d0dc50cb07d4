"""Columns of text cells as dates, and as moments in UTC."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from ingest.columns import COLUMNS, FIRST_DATE, LAST_DATE
from ingest.errors import BadInput
from ingest.tables.cells import Parsed, plain
from ingest.tables.clock_changes import to_utc
from ingest.tables.dates import Meanings, meanings, settle_order
from ingest.tables.header import Header
from ingest.tables.headings import Heading
from ingest.tables.options import DateOrder, ReadOptions

_CLOCK = (
    r"(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?)?"
    r" ?(?:(?<half>[ap])\.? ?m\.?)? ?(?<zone>(?:gmt|utc)? ?[-+][0-9]{1,2}(?::?[0-9]{2})?|[a-z]{1,5})?"
)
_HAS_CLOCK = r"[0-9]:[0-9]|[0-9] ?[ap]\.?m\b"
_DAY_AND_CLOCK = rf"^(?<day>.+?)(?:t|_|,? +(?:at +|- +)?){_CLOCK}$"
_RESPELT = {
    r"^([0-9]{8})[t_ ]?([0-9]{2})([0-9]{2})([0-9]{2})(z?)$": "$1 $2:$3:$4$5",
    r"^(20[0-9]{6})[t_ ]?([0-9]{2})([0-9]{2})(z?)$": "$1 $2:$3$4",
    r"^(.*[0-9] [0-9]{1,2})\.([0-9]{2})\.([0-9]{2})$": "$1:$2:$3",
    r"^(.*[0-9] [0-9]{1,2})[.h]([0-9]{2})$": "$1:$2",
}
_SERIAL = r"^([0-9]{5})[.,]([0-9]+)$"
_EPOCH = r"^[0-9]{10}(?:[0-9]{3}|\.[0-9]+)?$"
_DAY_S = 86_400
_FIRST_MOMENT = datetime.combine(FIRST_DATE, datetime.min.time(), UTC)
_LAST_MOMENT = datetime.combine(LAST_DATE, datetime.max.time(), UTC)


def join_day_and_clock(days: pl.Series, clocks: pl.Series) -> pl.Series:
    """A sheet gives a date with midnight, and a time of day with a date in 1899."""
    day = days.str.strip_chars().str.strip_suffix(" 00:00:00")
    clock = clocks.str.strip_chars().str.replace("^1899-12-3[01] ", "").str.replace("^1900-01-01 00:", "24:")
    return (day + " " + clock).fill_null(day + " (no time)").fill_null(clock)


def parse_times(
    columns: Mapping[str, pl.Series], header: Header, options: ReadOptions, sources: pl.Series
) -> tuple[dict[str, Parsed], DateOrder | None]:
    """Every date and time column of one file, and the order of day and month if that mattered.

    `sources` names each row's sensor or tray, whose own rows tell the two passes of a repeated hour apart.
    """
    parsed = {name: Parsed(iso) for name in columns if (iso := _as_iso(columns[name], name)) is not None}
    pieces = {name: _pieces(cells, options.timezone) for name, cells in columns.items() if name not in parsed}
    days = {day: meanings(day) for split in pieces.values() for day in _distinct_days(split)}
    stated = next(filter(None, (header.heading(name).date_order for name in columns)), None)
    order = (options.date_order or stated) or settle_order(
        days,
        options,
        is_log=any(COLUMNS[name].kind == "time" for name in pieces),
        semicolons=header.grid.separator == ";",
    )
    for name, split in pieces.items():
        split = _with_wall_clock(split, days, order, whole_seconds=header.grid.separator is None)
        if COLUMNS[name].kind == "date":
            parsed[name] = _dates(split, order, options.timezone).spread(split["cell"], columns[name])
        else:
            rows = columns[name].to_frame("cell").join(split, on="cell", how="left", maintain_order="left")
            parsed[name] = _moments(rows.with_columns(source=sources), name, order, header, options)
    return parsed, order if days else None


def _as_iso(cells: pl.Series, name: str) -> pl.Series | None:
    """The values, if all are written as we write them."""
    if COLUMNS[name].kind == "date":
        values = cells.str.to_date("%Y-%m-%d", strict=False)
        within = values.is_between(FIRST_DATE, LAST_DATE)
    else:
        spelling = "%Y-%m-%dT%H:%M:%S%.f%#z"
        values = cells.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False, cache=False)
        within = values.is_between(_FIRST_MOMENT, _LAST_MOMENT)
    return values if values.null_count() == cells.null_count() and within.all() else None


def _pieces(cells: pl.Series, timezone: ZoneInfo | None) -> pl.DataFrame:
    """Each distinct cell as the text of its day, the seconds into that day, and its offset in minutes."""
    text = pl.col("text")
    split = (
        cells.drop_nulls().unique(maintain_order=True).to_frame("cell").with_columns(text=plain(pl.first()))
    )
    if not split["text"].str.contains(":", literal=True).all():
        split = split.with_columns(text=_respelt(text))
    split = split.with_columns(
        pl.when(text.str.contains(_HAS_CLOCK)).then(text).str.extract_groups(_DAY_AND_CLOCK).struct.unnest()
    )
    zones = {zone: _offset_minutes(zone, timezone) for zone in split["zone"].drop_nulls().unique()}
    offset = pl.col("zone").replace_strict(zones, default=None, return_dtype=pl.Int64) if zones else None
    return split.select(
        "cell",
        "text",
        "zone",
        day=pl.coalesce("day", text),
        has_clock=pl.col("hour").is_not_null(),
        seconds=_seconds(),
        offset=pl.lit(None, pl.Int64) if offset is None else offset,
    )


def _respelt(text: pl.Expr) -> pl.Expr:
    """Unix times, spreadsheets' serial numbers and clocks without colons, as a day and a clock."""
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    epoch_us = (pl.when(number > 1e11).then(number * 1e3).otherwise(number * 1e6)).round()
    epoch = pl.when(text.str.contains(_EPOCH)).then(epoch_us).cast(pl.Int64).cast(pl.Datetime("us"))
    serial_s = pl.when(text.str.contains(_SERIAL)).then((number - 25_569) * _DAY_S).round()
    serial = (serial_s.cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us"))
    for pattern, replacement in _RESPELT.items():
        text = text.str.replace(pattern, replacement)
    return pl.coalesce(epoch.dt.to_string("%F %T%.fz"), serial.dt.to_string("%F %T"), text)


def _seconds() -> pl.Expr:
    """Since midnight; null for a clock that does not exist. 24:00 is the end of the day."""
    hour, minute = pl.col("hour").cast(pl.Int64), pl.col("minute").cast(pl.Int64).fill_null(0)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    half = pl.col("half")
    hour_of_day = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    seconds = 3600 * hour_of_day + 60 * minute + second
    exists = (minute < 60) & (second < 61) & (seconds <= _DAY_S)
    return pl.when(hour.is_null()).then(0.0).when(exists).then(seconds)


def _offset_minutes(zone: str, timezone: ZoneInfo | None) -> int | None:
    """Abbreviations are not unique, so only the site's own are known."""
    signed = zone.removeprefix("gmt").removeprefix("utc").strip().replace(":", "")
    if signed in ("", "z"):
        return 0
    if signed[0] in "+-":
        hours, minutes = (signed[1:-2], signed[-2:]) if len(signed) > 3 else (signed[1:], "0")
        total = 60 * int(hours) + int(minutes)
        return int(f"{signed[0]}{total}") if total <= 14 * 60 and int(minutes) < 60 else None
    for month in (1, 7):
        local = datetime(date.today().year, month, 15, tzinfo=timezone or UTC)  # noqa: DTZ011
        if (local.tzname() or "").casefold() == zone:
            return (local.utcoffset() or timedelta()) // timedelta(minutes=1)
    return None


def _distinct_days(split: pl.DataFrame) -> list[str]:
    """Those that may be dates. A century has 36,525 days, so any far beyond that are something else."""
    days = split["day"].drop_nulls().unique(maintain_order=True)
    return days.filter(days.str.contains("[0-9]")).head(100_000).to_list()


def _with_wall_clock(
    split: pl.DataFrame, days: Mapping[str, Meanings], order: DateOrder | None, *, whole_seconds: bool
) -> pl.DataFrame:
    """A sheet keeps times as fractions of a day, so its 01:10 may come as 01:09:59.990."""
    dates = pl.DataFrame(
        {"day": list(days), "date": [meant.get(order or DateOrder.DMY) for meant in days.values()]},
        schema={"day": pl.String, "date": pl.Date},
    )
    seconds = pl.col("seconds").round() if whole_seconds else pl.col("seconds")
    elapsed = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    return split.join(dates, on="day", how="left", maintain_order="left").with_columns(
        wall=pl.col("date").cast(pl.Datetime("us")) + elapsed
    )


def _unreadable(kind: str, example: str, order: DateOrder | None) -> pl.Expr:
    in_order = f" in {order} order" if order else ""
    fault = f"is not a {kind}{in_order} from {FIRST_DATE.year} to {LAST_DATE.year}; write it like {example}"
    return pl.when(pl.col("text").is_not_null() & pl.col("wall").is_null()).then(pl.lit(fault))


def _at_offset(offset: pl.Expr) -> pl.Expr:
    return (pl.col("wall") - pl.duration(minutes=offset)).dt.replace_time_zone("UTC")


def _dates(split: pl.DataFrame, order: DateOrder | None, timezone: ZoneInfo | None) -> Parsed:
    """A moment falls on the site's date. Midnight is only how programs write a date, whatever its offset."""
    day: pl.Expr = pl.when(pl.col("wall").is_not_null()).then("date")
    if timezone:
        local = _at_offset(pl.col("offset")).dt.convert_time_zone(timezone.key).dt.date()
        day = pl.coalesce(pl.when(pl.col("seconds") > 0).then(local), day)
    values, faults = split.select(value=day, fault=_unreadable("date", "2025-04-19", order))
    return Parsed(values, faults)


def _moments(
    rows: pl.DataFrame, name: str, order: DateOrder | None, header: Header, options: ReadOptions
) -> Parsed:
    heading = header.heading(name)
    if name == "measured_at" and rows["wall"].is_not_null().any() and not rows["has_clock"].any():
        hint = options.column_hint(name, f"{heading.text}+HEADER")
        raise BadInput(f'"{heading.text}" has dates but no times of day; name their column too, with {hint}')
    rows = rows.with_columns(
        offset=pl.when(pl.col("zone").is_null())
        .then(pl.lit(heading.offset_minutes, pl.Int64))
        .otherwise("offset")
    )
    is_local = pl.col("offset").is_null() & pl.col("zone").is_null()
    wall = rows.select(pl.when(is_local).then("wall")).to_series()
    local = _in_stated_zone(wall, rows["source"], name, heading, options)
    unknown_zone = pl.lit("has a time zone that is not known; write an offset such as +02:00")
    values, faults = rows.select(
        value=pl.coalesce(_at_offset(pl.col("offset")), local.values),
        fault=pl.coalesce(
            _unreadable("time", "2025-04-19 14:30", order),
            pl.when(pl.col("offset").is_null() & ~is_local).then(unknown_zone),
            pl.lit(local.faults),
        ),
    )
    note = local.note
    if heading.offset_minutes is not None:
        hours, minutes = divmod(abs(heading.offset_minutes), 60)
        note = f"times at UTC{'-' if heading.offset_minutes < 0 else '+'}{hours:02}:{minutes:02}"
    return Parsed(values, faults, note)


def _in_stated_zone(
    wall: pl.Series, sources: pl.Series, name: str, heading: Heading, options: ReadOptions
) -> Parsed:
    """A header's `(CET)` may mean the site's time or a clock that never changes, so it must fit both."""
    zone = heading.zone
    if zone and "/" in zone and zone in available_timezones():
        return to_utc(wall, sources, ZoneInfo(zone))
    local = to_utc(wall, sources, options.timezone)
    if zone and options.timezone:
        in_force = local.values.drop_nulls().dt.convert_time_zone(options.timezone.key).dt.to_string("%Z")
        if others := set(in_force.unique()) - set(zone.split("/")):
            hint = options.column_hint(name, f"{heading.text} (GMT+N)")
            raise BadInput(
                f'"{heading.text}" says {zone}, but the site was on {min(others)} for some of its rows; '
                f"give the clock's offset with {hint}, or take {zone} out of the header"
            )
    return local
