"""What can go wrong, in words for the user. The API and the command each present these in one place."""

from typing import ClassVar


class TraycastError(Exception):
    """The message is one line that names the cause and the fix. `extra` joins the problem document."""

    status: ClassVar[int]

    def __init__(self, detail: str, **extra: object) -> None:
        super().__init__(detail)
        self.extra = extra


class Unauthorized(TraycastError):
    status = 401


class Forbidden(TraycastError):
    status = 403


class NotFound(TraycastError):
    status = 404


class Conflict(TraycastError):
    status = 409


class TooLarge(TraycastError):
    status = 413


class UnsupportedType(TraycastError):
    status = 415


class Invalid(TraycastError):
    status = 422


class Unavailable(TraycastError):
    status = 503
