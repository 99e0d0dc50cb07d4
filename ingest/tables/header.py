"""Where a table's header is, and which of its columns is which of ours."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from ingest.columns import COLUMNS, QUANTITIES, READINGS, Layout
from ingest.errors import BadInput
from ingest.tables.aliases import CLOCK_NAMES, DAY_NAMES, aliases, stem
from ingest.tables.grids import MAX_COLUMNS, Grid
from ingest.tables.headings import Heading, read_heading, stated_date_order, stated_offset, stated_unit
from ingest.tables.options import ReadOptions
from ingest.tables.units import UNITS, our_unit, words

_MAX_UNIT_ROWS = 3
_MISSPELLING_RATIO = 0.85
_STATISTICS = frozenset({"avg", "smp", "ts", "rn"})  # the words in a Campbell logger's last header row
_TIME_ZONE_TITLE = re.compile(r"time ?zone|times? (?:are )?in\b", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    grid: Grid
    row: int
    """Counted from 0, as is `first_row`, the first one below the header and its units."""
    first_row: int
    headings: Sequence[Heading]
    positions: Mapping[str, tuple[int, ...]]
    """Of each of our columns in the file. A time may come as a date and a clock."""

    def heading(self, column: str) -> Heading:
        return self.headings[self.positions[column][-1]]

    def ignored(self) -> list[Heading]:
        taken = {position for positions in self.positions.values() for position in positions}
        return [heading for n, heading in enumerate(self.headings) if n not in taken and heading.text]


def find_header(grids: Iterable[Grid], layout: Layout, options: ReadOptions) -> Header:
    for column in options.columns:
        if column not in layout.columns:
            raise BadInput(f"{layout.name} have no column {column}; choose from {', '.join(layout.columns)}")
    complete: list[tuple[Grid, int]] = []
    closest: tuple[int, list[str], list[str]] = (-1, [], [])
    for grid in grids:
        for row, cells in enumerate(grid.head):
            if not any(cells) or len(cells) > MAX_COLUMNS + 1_000:
                continue
            found = _candidates(_headings(cells, layout), layout, options)
            missing = _missing(found, layout, options)
            if not missing:
                complete.append((grid, row))
                break
            if len(found) > closest[0]:
                closest = (len(found), missing, cells)
        if complete and grid.separator:
            break
    if not complete:
        raise _no_header(closest[1], closest[2], layout, options)
    grid, row = _one_sheet(complete, layout)
    return _read_header(grid, row, layout, options)


def _headings(cells: Sequence[str], layout: Layout) -> list[Heading]:
    return [read_heading(cell, layout) for cell in cells]


def _one_sheet(complete: list[tuple[Grid, int]], layout: Layout) -> tuple[Grid, int]:
    named = [(grid, row) for grid, row in complete if f'"{layout.name}"' in grid.description.casefold()]
    if len(named or complete) > 1:
        raise BadInput(
            f"{complete[0][0].description} and {complete[1][0].description} both hold {layout.name}; "
            f'name the one to read "{layout.name}", or save each as its own file'
        )
    return (named or complete)[0]


def _candidates(headings: Sequence[Heading], layout: Layout, options: ReadOptions) -> dict[str, list[int]]:
    """For each of our columns, the positions that may hold it."""
    found = {
        column: positions
        for column, wanted in options.columns.items()
        if wanted and (positions := _chosen(wanted, headings, layout, COLUMNS[column].kind == "time"))
    }
    chosen = {position for positions in found.values() for position in positions}
    for position, heading in enumerate(headings):
        if heading.column and heading.column not in options.columns and position not in chosen:
            found.setdefault(heading.column, []).append(position)
    return found


def _chosen(wanted: str, headings: Sequence[Heading], layout: Layout, is_time: bool) -> list[int]:
    """The positions that `--column` means: by header, by `#3`, or by `Day+Clock`."""
    sought = read_heading(wanted, layout)
    if exact := [n for n, heading in enumerate(headings) if heading.text == sought.text]:
        return exact
    if re.fullmatch(r"#[0-9]{1,4}", wanted):
        return [int(wanted[1:]) - 1] if 0 < int(wanted[1:]) <= len(headings) else []
    if alike := [n for n, heading in enumerate(headings) if heading.words and heading.words == sought.words]:
        return alike
    if is_time and "+" in wanted:
        day, clock = (_chosen(part, headings, layout, False) for part in wanted.split("+", 1))
        return day + clock if len(day) == len(clock) == 1 else []
    # The user may leave out the header's unit, or add one that the header lacks.
    bare = _bare(sought)
    return [n for n, heading in enumerate(headings) if bare and bare in (heading.words, _bare(heading))]


def _bare(heading: Heading) -> tuple[str, ...]:
    """The heading's words without its unit."""
    parts = heading.words
    return next((parts[:n] for n in range(1, len(parts)) if "".join(parts[n:]) in UNITS), parts)


def _missing(found: Mapping[str, list[int]], layout: Layout, options: ReadOptions) -> list[str]:
    needed = [*(column for column, wanted in options.columns.items() if wanted), *layout.required]
    missing = [column for column in needed if column not in found and column not in options.constants]
    if layout == READINGS and not missing and found.keys().isdisjoint(QUANTITIES):
        return list(QUANTITIES)
    return list(dict.fromkeys(missing))


def _no_header(missing: list[str], cells: list[str], layout: Layout, options: ReadOptions) -> BadInput:
    shown = [" ".join(cell.split())[:40] for cell in cells if cell.strip()]
    if not shown:
        return BadInput("the file is empty; it needs a header row and rows below it")
    seen = ", ".join(f'"{cell}"' for cell in shown[:25]) + (", …" if len(shown) > 25 else "")
    if wanted := options.columns.get(missing[0]):
        return BadInput(f'no column "{wanted}" for {missing[0]} among {seen}; check its spelling')
    needed = (" or " if missing == list(QUANTITIES) else " and ").join(missing)
    unknown = [heading for heading in _headings(cells, layout) if not heading.column]
    likely = next((heading.text for heading in unknown if _resembles(heading, missing[0], layout)), "HEADER")
    hint = options.column_hint(missing[0], likely)
    if missing == ["sensor_id"]:
        hint += (
            f", or give one for the whole file with {'?sensor_id=' if options.over_http else '--sensor ID'}"
        )
    return BadInput(f"no column for {needed} among {seen}; add it, or name it with {hint}")


def _read_header(grid: Grid, row: int, layout: Layout, options: ReadOptions) -> Header:
    headings = _headings(grid.head[row], layout)
    positions = {
        column: _settle(column, candidates, headings, options)
        for column, candidates in _candidates(headings, layout, options).items()
    }
    unit_rows = _unit_rows(grid.head[row + 1 : row + 1 + _MAX_UNIT_ROWS], positions)
    titles = [title for cells in grid.head[:row] if _TIME_ZONE_TITLE.search(title := " ".join(cells))]
    for column, places in positions.items():
        below = [cells[place] for cells in unit_rows for place in places if place < len(cells)]
        if COLUMNS[column].kind in ("date", "time"):
            notes = [options.columns.get(column, ""), *below, *(headings[n].text for n in places), *titles]
            headings[places[-1]] = _with_time_notes(headings[places[-1]], notes)
        else:
            headings[places[0]] = _with_unit(headings[places[0]], column, below, options)
    header = Header(grid, row, row + 1 + len(unit_rows), headings, positions)
    _check_spelling(header, layout, options)
    return header


def _settle(
    column: str, found: list[int], headings: Sequence[Heading], options: ReadOptions
) -> tuple[int, ...]:
    """One position for the column, or a date's and a clock's. Our own name outranks any other."""
    if len(found) == 1:
        return (found[0],)
    wanted = options.columns.get(column)
    if wanted and "+" in wanted and len(found) == 2 and headings[found[0]].words != headings[found[1]].words:
        return tuple(found)
    if not wanted:
        ours = [n for n in found if "".join(headings[n].words) == column.replace("_", "")]
        days = [n for n in found if headings[n].name in DAY_NAMES]
        clocks = [n for n in found if headings[n].name in CLOCK_NAMES]
        whole = [n for n in found if n not in days + clocks]
        if len(ours) == 1:
            return (ours[0],)
        if COLUMNS[column].kind == "time" and len(whole) == 1:
            return (whole[0],)
        if len(days) == len(clocks) == 1 and not whole:
            return days[0], clocks[0]
    first, second = (headings[n].text for n in found[:2])
    hint = options.column_hint(column, first if first != second else f"#{found[0] + 1}")
    raise BadInput(f'"{first}" and "{second}" could both be {column}; choose one, as in {hint}')


def _unit_rows(below: list[list[str]], positions: Mapping[str, tuple[int, ...]]) -> list[list[str]]:
    """The rows under the header that hold units and the like where a record would hold numbers."""
    places = [found[0] for column, found in positions.items() if COLUMNS[column].kind not in ("name", "text")]
    count = 0
    for n, cells in enumerate(below, start=1):
        values = [cells[place].strip() for place in places if place < len(cells)]
        if any(re.match(r"[-+]?\d", value) for value in values):
            break
        if any(map(_describes_a_column, values)):
            count = n
        elif any(values):
            break
    return below[:count]


def _describes_a_column(cell: str) -> bool:
    says_offset = stated_offset(cell) is not None
    return says_offset or cell.casefold() in _STATISTICS or bool(stated_unit(cell) or stated_date_order(cell))


def _with_time_notes(heading: Heading, notes: list[str]) -> Heading:
    offsets = (offset for note in notes if (offset := stated_offset(note)) is not None)
    order = next(filter(None, map(stated_date_order, notes)), None)
    return replace(heading, unit=None, offset_minutes=next(offsets, None), date_order=order)


def _with_unit(heading: Heading, column: str, below: list[str], options: ReadOptions) -> Heading:
    """The unit is the one that the user states, else the one in a row of units, else the heading's own."""
    ours = our_unit(column)
    if ours is None:
        return replace(heading, unit=None)
    written = [cell for cell in below if words(cell) and cell.strip().casefold() not in _STATISTICS]
    wanted = options.columns.get(column, "")
    told = stated_unit(wanted) if tuple(words(wanted)) != heading.words else None
    unit = told or (stated_unit(written[0]) if written else heading.unit)
    if unit == UNITS["in"] and ours.dimension != "length":
        unit = None  # as in "Temp in" and "Temp out"
    if (unit and unit.dimension != ours.dimension) or (written and not unit):
        theirs = unit.symbol if unit else " ".join(written[0].split())[:40]
        raise BadInput(
            f'"{heading.text}" is in {theirs}, which cannot be turned into {column}; '
            f"give it in {ours.symbol}, or leave it out with {options.column_hint(column, '')}"
        )
    return replace(heading, unit=unit)


def _check_spelling(header: Header, layout: Layout, options: ReadOptions) -> None:
    """An optional column that is misspelt would otherwise be lost without a word."""
    absent = [column for column in layout.columns if column not in {*header.positions, *options.columns}]
    for heading in header.ignored():
        if heading.column or "_".join(heading.words) in COLUMNS:
            continue
        for column in absent:
            if column not in options.constants and _resembles(heading, column, layout):
                raise BadInput(
                    f'is "{heading.text}" meant as {column}? If so rename it or use '
                    f"{options.column_hint(column, heading.text)}; if not, {options.column_hint(column, '')}"
                )


def _resembles(heading: Heading, column: str, layout: Layout) -> bool:
    names = [name for name, meant in aliases(layout).items() if meant == column]
    starts = {"".join(heading.words[:n]) for n in range(1, len(heading.words))}
    if COLUMNS[column].kind == "number" and len(stem(column)) > 1 and not starts.isdisjoint(names):
        return True
    if column in ("temp_c", "par_umol") and heading.unit and (unit := our_unit(column)):
        return heading.unit.dimension == unit.dimension  # nothing else in a log has these units
    written = {"".join(heading.words), "".join(_bare(heading))}
    return any(
        sorted(ours) == sorted(theirs) or SequenceMatcher(None, ours, theirs).ratio() >= _MISSPELLING_RATIO
        for ours in (
            column.replace("_", ""),
            *(name for name in names if len(name) > 5 or name == stem(column)),
        )
        for theirs in written
        if abs(len(ours) - len(theirs)) < 2
    )
