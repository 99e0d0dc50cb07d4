"""What happens when a record arrives under a key that is already stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from app.errors import Conflict


class Policy(Enum):
    """How far a resent record may differ. Each value is the advice given when it differs by more."""

    SAME = "correct it with PATCH, or DELETE it first"
    SAME_PLACE = "correct its placement with PATCH /trays/{id}/placements/{taken_at}"
    FILL_BLANKS = "import with --replace to overwrite it"
    ADD_QUANTITIES = "to replace it, first withdraw it with DELETE /sensors/{id}/readings"
    REPLACE = ""
    ONCE = "it is given twice in these rows, so keep one"


@dataclass
class Counts:
    inserted: int = 0
    duplicates: int = 0
    updated: int = 0

    def __str__(self) -> str:
        return f"{self.inserted:,} new, {self.updated:,} updated, {self.duplicates:,} already stored"


@dataclass
class Outcome:
    counts: Counts = field(default_factory=Counts)
    errors: dict[int, str] = field(default_factory=dict)
    """Why each row that was left out was, by its number. Only readings are ever stored in part."""


def changes(
    stored: Mapping[str, Any], sent: Mapping[str, Any], policy: Policy, *, what: str
) -> dict[str, Any]:
    """The fields that `sent` changes. A blank in it says nothing, so it neither conflicts nor erases."""
    changed = {name: value for name, value in sent.items() if value is not None and value != stored[name]}
    fills_blanks = policy in (Policy.FILL_BLANKS, Policy.ADD_QUANTITIES)
    refused = [
        f"{name.removesuffix('_key')} {'blank' if stored[name] is None else stored[name]}, not {value}"
        for name, value in changed.items()
        if policy is not Policy.REPLACE and not (fills_blanks and stored[name] is None)
    ]
    if refused:
        raise Conflict(f"{what} already has {' and '.join(refused)}; {policy.value}")
    return changed
