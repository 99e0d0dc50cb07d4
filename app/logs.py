"""Logs go to standard error: a JSON object a line or, on a terminal, plain text. Secrets are blanked."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

from app.settings import Settings, read_settings

# A token, a URL's password, and a password among connection parameters.
_SECRET_SHAPES = (r"tc_[\w-]{43}", r"(?<=://)[^/\s:@]*:[^/\s]*(?=@)", r"(?<=password=)[^\s&]+")
_SHORTEST_SECRET = 8  # blanking a shorter one wherever it stands would garble the log, and give it away
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class _Formatter(logging.Formatter):
    def __init__(self, settings: Settings, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        known = {secret for secret in _secrets(settings) if len(secret) >= _SHORTEST_SECRET}
        longest_first = sorted(known, key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, longest_first), *_SECRET_SHAPES]))

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _BUILT_IN},
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        safe = {
            name: value if isinstance(value, int | None) else self._secret.sub("***", str(value))
            for name, value in fields.items()
        }
        if self._as_json:
            return json.dumps(safe)
        return f"{safe['time']} {safe['level']} {safe['message']}\n{safe.get('exception', '')}".rstrip()


def start_logging() -> None:
    settings = read_settings()
    as_json = settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings, as_json=as_json))
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler])
    logging.captureWarnings(True)
    sys.excepthook = lambda *failure: logging.critical("stopped by an error", exc_info=failure)
    for chatty in ("procrastinate", "alembic", "httpx", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    # It warns whenever a chore outlasts its interval, as the night does.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def _secrets(settings: Settings) -> Iterator[str]:
    yield os.environ.get("PGPASSWORD", "")
    with suppress(ValueError):
        if settings.database_url:
            password = urlsplit(settings.database_url.get_secret_value()).password or ""
            yield from (password, unquote(password))
    with suppress(ValueError):
        if settings.webhook_url:
            url = settings.webhook_url.get_secret_value()
            yield url
            yield from urlsplit(url)[2:4]  # chat services put the key in the path or the query
