"""Addresses of pages. Names go in the query, where a slash or a dot means nothing."""

from urllib.parse import urlencode

ROOT = "/desk"


def link(page: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{ROOT}/{page}?{urlencode(given)}" if given else f"{ROOT}/{page}"
