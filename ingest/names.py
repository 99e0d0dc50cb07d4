"""Ids and variety names are trimmed, and match in any letter case."""

import unicodedata
from functools import lru_cache

MAX_NAME_LENGTH = 100


def tidy(name: str) -> str:
    """The spelling that is shown."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


@lru_cache(maxsize=65_536)
def fold(name: str) -> str:
    """The key under which all spellings of a name match."""
    return tidy(name).casefold()
