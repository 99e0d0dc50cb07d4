"""Columns of text cells as names, text and flags, and what every kind of column shares."""

import re
from dataclasses import dataclass

import polars as pl

from ingest.columns import MAX_TEXT_LENGTH
from ingest.names import MAX_NAME_LENGTH, tidy
from ingest.tables.writer import FORMULA_START

# Missing, where a number, date or flag belongs. A name may well be "NA".
_NULLS = [
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "#nv",
    "nan",
    "-nan",
    "nat",
    "null",
    "none",
    "nil",
    "missing",
    "\\n",
]
_NULLS += ["-", "--", "---", "–", "—", ".", "?"]
_FLAGS = {
    **dict.fromkeys(
        ("true", "t", "yes", "y", "1", "1.0", "x", "wahr", "waar", "vrai", "ja", "oui", "si"), True
    ),
    **dict.fromkeys(
        ("false", "f", "no", "n", "0", "0.0", "falsch", "onwaar", "faux", "nein", "nee", "non"), False
    ),
}
_KEPT_AS_TEXT = re.compile(rf"""'(?={FORMULA_START})(.*)|="(.*)\"""", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_INVISIBLE = dict.fromkeys((0x200B, 0xFEFF))


@dataclass
class Parsed:
    """A column's values, null where the cell is empty or bad."""

    values: pl.Series
    faults: pl.Series | None = None
    """What is wrong with each cell, null where nothing is; None for a column without faults."""
    note: str | None = None

    def __post_init__(self) -> None:
        if self.faults is not None and self.faults.null_count() == len(self.faults):
            self.faults = None

    def spread(self, distinct: pl.Series, cells: pl.Series) -> "Parsed":
        """From the result for each distinct cell, that for every cell."""
        places = cells.cast(pl.Enum(distinct)).to_physical()
        faults = None if self.faults is None else self.faults.gather(places)
        return Parsed(self.values.gather(places), faults, self.note)


def plain(cells: pl.Expr) -> pl.Expr:
    """Trimmed, in lower case, with ordinary digits, spaces and minus signs; null for "n/a" and the like."""
    text = cells.str.normalize("NFKC").str.strip_chars().str.strip_prefix("'").str.to_lowercase()
    return pl.when(~text.is_in(_NULLS)).then(text.str.replace_all("[−–]", "-"))


def parse_text(cells: pl.Series, *, is_name: bool) -> Parsed:
    distinct = cells.drop_nulls().unique()
    written = distinct.to_list()
    limit = MAX_NAME_LENGTH if is_name else MAX_TEXT_LENGTH
    texts = [_unescaped(cell.strip()).translate(_INVISIBLE) for cell in written]
    texts = [tidy(text) if is_name else text.strip() for text in texts]
    faults = [_text_fault(text, limit) for text in texts]
    values = [text if text and not fault else None for text, fault in zip(texts, faults, strict=True)]
    if values == written:
        return Parsed(cells)
    return Parsed(pl.Series(values, dtype=pl.String), pl.Series(faults, dtype=pl.String)).spread(
        distinct, cells
    )


def _unescaped(cell: str) -> str:
    """Without the `'` or `="…"` that keeps a spreadsheet from taking the text for something else."""
    found = _KEPT_AS_TEXT.fullmatch(cell)
    return (found[1] or found[2] or "") if found else cell


def _text_fault(text: str, limit: int) -> str | None:
    if len(text) > limit:
        return f"is over {limit} characters long; shorten it"
    return "has a control character in it; retype it" if _CONTROL.search(text) else None


def parse_flags(cells: pl.Series) -> Parsed:
    distinct = cells.drop_nulls().unique()
    text = plain(pl.first())
    value = text.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    fault = pl.when(text.is_not_null() & value.is_null()).then(
        pl.lit("is not yes or no; write true or false")
    )
    values, faults = distinct.to_frame().select(value=value, fault=fault)
    return Parsed(values, faults).spread(distinct, cells)
