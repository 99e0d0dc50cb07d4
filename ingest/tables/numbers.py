"""Columns of text cells as numbers in our units.

`1,250` may be a little over one or over a thousand. Its column settles which, by the other cells or by its
limits; failing that the other columns do; failing that the file is refused.
"""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from ingest.columns import COLUMNS
from ingest.errors import BadInput
from ingest.tables.cells import Parsed, plain
from ingest.tables.header import Header
from ingest.tables.schema import DTYPES
from ingest.tables.units import Unit, conversion, find_unit, our_unit

Mark = Literal[".", ","]

_NUMBER_AND_UNIT = r"^(?<number>[-+]?[0-9.,](?:[0-9.,'’ ]*[0-9.,])?(?:e[-+]?[0-9]+)?) *(?<unit>[^0-9].*)?$"  # noqa: RUF001
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_NO_READING = [-9999.0, -7999.0, -6999.0, -999.9, -999.0, -888.88]  # loggers' codes for a sensor that is out
_DECIMALS = 6  # kept after converting a unit, so that 68 °F is 20 °C exactly


def parse_numbers(columns: Mapping[str, pl.Series], header: Header) -> dict[str, Parsed]:
    """Every number column of one file, since each may tell how the others write decimals."""
    floats = _as_floats(columns)
    clean = {
        name: values for name, values in floats.items() if _is_clean(columns[name], values, name, header)
    }
    spellings = {name: _spellings(cells) for name, cells in columns.items() if name not in clean}
    if any("," in _marks_shown(spelt) for spelt in spellings.values()):
        spellings |= {name: _spellings(columns[name]) for name in clean}
        clean = {}
    parsed = {name: _checked(_converted(values, name, header), name) for name, values in clean.items()}
    if spellings:
        own_marks = {name: _own_mark(spelt, name, header) for name, spelt in spellings.items()}
        file_marks = {mark for mark in own_marks.values() if mark}
        if any((values != values.round()).any() for values in clean.values()):
            file_marks.add(".")
        for name, spelt in spellings.items():
            mark = own_marks[name] or _file_mark(spelt, name, file_marks, header)
            parsed[name] = _parse_spellings(spelt, mark, name, header).spread(spelt["cell"], columns[name])
    for name, column in parsed.items():
        _refuse_fractions(column.values, name, header)
    return parsed


def _as_floats(columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    return pl.DataFrame(dict(columns)).cast(pl.Float64, strict=False).to_dict()


def _is_clean(cells: pl.Series, values: pl.Series, name: str, header: Header) -> bool:
    """Whether every cell is a number as programs write it, with no reason to take a point for thousands."""
    if values.null_count() > cells.null_count() or header.grid.separator == ";":
        return False
    return not _has_few_grams(values, name, header)


def _has_few_grams(values: pl.Series, name: str, header: Header) -> bool:
    """1.812 g is more likely to mean 1812 g than a weighing to the milligram."""
    return _in_grams(name, header) and values.is_between(1, 100).any()


def _in_grams(name: str, header: Header) -> bool:
    unit = header.heading(name).unit or our_unit(name)
    return unit is not None and unit.symbol == "g"


def _written_with(mark: Mark) -> str:
    thousands = "[,'’ ]" if mark == "." else "[.'’ ]"  # noqa: RUF001
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+)"
    return f"^[-+]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?$"


def _spellings(cells: pl.Series) -> pl.DataFrame:
    """Each distinct cell with its unit, and its value if the decimal mark is a point and if it is a comma."""
    text = plain(pl.col("cell")).str.replace(r"^\(([0-9.,]+)\)$|^([0-9.,]+)-$", "-${1}${2}")
    number = pl.col("number")
    return (
        cells.drop_nulls()
        .unique(maintain_order=True)
        .to_frame("cell")
        .with_columns(text=text)
        .with_columns(pl.col("text").str.extract_groups(_NUMBER_AND_UNIT).struct.unnest())
        .with_columns(
            pl.when(number.str.contains(_written_with(mark)))
            .then(number.str.replace_all(f"[^-+0-9e{mark}]", "").str.replace(",", ".", literal=True))
            .cast(pl.Float64, strict=False)
            .alias(mark)
            for mark in (".", ",")
        )
    )


def _marks_shown(spelt: pl.DataFrame) -> dict[Mark, int]:
    """How many spellings can be read with that decimal mark only."""
    point, comma = spelt["."].is_not_null(), spelt[","].is_not_null()
    counts: dict[Mark, int] = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
    return {mark: count for mark, count in counts.items() if count}


def _doubtful(spelt: pl.DataFrame) -> pl.DataFrame:
    return spelt.filter(pl.col(".") != pl.col(","))


def _own_mark(spelt: pl.DataFrame, name: str, header: Header) -> Mark | None:
    shown, doubtful = _marks_shown(spelt), _doubtful(spelt)
    if len(shown) == 1:
        return next(iter(shown))
    if doubtful.is_empty():
        return None
    marks: tuple[Mark, Mark] = (".", ",")
    fitting = [mark for mark in marks if _mostly_within_limits(doubtful[mark], name, header)]
    return fitting[0] if len(fitting) == 1 else None


def _mostly_within_limits(values: pl.Series, name: str, header: Header) -> bool:
    within = _converted(values, name, header).is_between(COLUMNS[name].low, COLUMNS[name].high)
    return 2 * int(within.sum()) > len(within)


def _file_mark(spelt: pl.DataFrame, name: str, file_marks: set[Mark], header: Header) -> Mark:
    doubtful = _doubtful(spelt)
    if doubtful.is_empty():
        return "."
    if not _marks_shown(spelt) and (mark := _customary_mark(doubtful, name, file_marks, header)):
        return mark
    cell, *values = doubtful.select("cell", ".", ",").row(0)
    raise BadInput(
        f'{name} "{cell}" could be {min(values, key=abs):g} or {max(values, key=abs):g}; '
        "save the file without thousands marks, or with a number of decimals other than three"
    )


def _customary_mark(doubtful: pl.DataFrame, name: str, file_marks: set[Mark], header: Header) -> Mark | None:
    separator = header.grid.separator
    if separator and len(file_marks) == 1:  # a sheet's number cells say nothing about its text cells
        return next(iter(file_marks))
    if doubtful["number"].str.contains(",").any():
        return "." if separator in (",", None) and _in_grams(name, header) else None
    return None if separator == ";" or _has_few_grams(doubtful["."], name, header) else "."


def _parse_spellings(spelt: pl.DataFrame, mark: Mark, name: str, header: Header) -> Parsed:
    written = spelt[mark].fill_null(spelt["," if mark == "." else "."])
    values = _converted(written, name, header)
    ours = our_unit(name)
    for text in spelt["unit"].drop_nulls().unique().head(100):
        if (unit := find_unit(text)) and ours and unit.dimension == ours.dimension:
            values = _in_our_unit(written, unit, name).zip_with(spelt["unit"].eq_missing(text), values)
            spelt = spelt.with_columns(pl.col("unit").replace(text, None))
    values = values.set(spelt["unit"].is_not_null(), None)
    checked = _checked(values, name)
    expected = f"a number in {ours.symbol}" if ours else "a number"
    fault = pl.when(pl.col("text").is_not_null() & values.is_null()).then(
        pl.lit(f"is not {expected}; correct it or leave it empty")
    )
    faults = spelt.select(fault.otherwise(pl.lit(checked.faults))).to_series()
    return Parsed(checked.values, faults, "decimal commas" if mark == "," else None)


def _converted(values: pl.Series, name: str, header: Header) -> pl.Series:
    return _in_our_unit(values, header.heading(name).unit, name)


def _in_our_unit(values: pl.Series, unit: Unit | None, name: str) -> pl.Series:
    ours = our_unit(name)
    if unit is None or ours is None or unit == ours:
        return values
    zero, scale = conversion(unit, ours)
    return ((values - zero) * scale).round(_DECIMALS).zip_with(~values.is_in(_NO_READING), values)


def _checked(values: pl.Series, name: str) -> Parsed:
    column = COLUMNS[name]
    low, high = column.low or 0, column.high or 0
    if column.kind == "number" and _all_between(values, low, high):
        return Parsed(values)
    value = pl.first()
    good = value.is_between(low, high)
    expected = f"from {low:,g} to {high:,.0f}"
    if column.kind == "integer":
        good, expected = good & (value == value.round()), f"a whole number {expected}"
    elif unit := our_unit(name):
        expected += f" {unit.symbol}"
    bad = ~good & value.is_not_nan() & ~value.is_in(_NO_READING)
    fix = "correct it, or put its unit in the header" if column.kind == "number" else "correct it"
    kept, faults = values.to_frame().select(
        kept=pl.when(good).then(value).cast(DTYPES[column.kind]),
        fault=pl.when(bad).then(pl.lit(f"is not {expected}; {fix}")),
    )
    return Parsed(kept, faults)


def _all_between(values: pl.Series, low: float, high: float) -> bool:
    least, most = values.min(), values.max()
    if not isinstance(least, float) or not isinstance(most, float):
        return True
    return low <= least and most <= high and not values.is_nan().any()


def _refuse_fractions(values: pl.Series, name: str, header: Header) -> None:
    """A cell that a spreadsheet shows as 65 % holds 0.65, and some loggers write that too."""
    suspect = name.startswith("humidity") or (name.endswith("_pct") and header.grid.separator is None)
    if suspect and _all_between(values, 0, 1.05) and values.is_between(0, 1, closed="none").any():
        raise BadInput(
            f'"{header.heading(name).text}" never passes 1, so it seems to hold fractions; '
            "write 65 % as 65, in cells that are not formatted as percentages"
        )
