"""Settings, each read from the `TRAYCAST_*` variable of its name."""

import os
from datetime import time
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.errors import Invalid


def _default_home() -> Path:
    # Postgres will not run as root, and no other user can get into root's own home.
    return Path("/var/lib/traycast") if os.geteuid() == 0 else Path.home() / ".local/share/traycast"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRAYCAST_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=_default_home)
    database_url: SecretStr | None = None
    night_at: time = time(1, 0)
    retrain_days: int = Field(default=7, ge=1, le=365)
    webhook_url: SecretStr | None = None
    keep_frames_days: int | None = Field(default=None, ge=1, le=36_500)
    reserve_gb: float = Field(default=3, ge=0, le=1e9)
    disk_path: Path | None = None
    disk_gb: float | None = Field(default=None, gt=0, le=1e9)
    heartbeat_file: Path | None = None
    log_level: Literal["info", "warning"] = "info"
    log_format: Literal["json", "text"] | None = None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("night_at")
    @classmethod
    def _local(cls, night_at: time) -> time:
        if night_at.tzinfo:
            raise ValueError("give the site's own time with no offset, as in 01:00")
        return night_at

    @field_validator("disk_path")
    @classmethod
    def _present(cls, path: Path | None) -> Path | None:
        if path and not path.exists():
            raise ValueError(f"{path} does not exist; name a folder on the database's disk")
        return path

    def as_environment(self) -> dict[str, str]:
        """Every variable, blank where it is unset, so that a child inherits nothing else in its place."""
        plain = {name: v.get_secret_value() if isinstance(v, SecretStr) else v for name, v in self}
        return {f"TRAYCAST_{name.upper()}": "" if v is None else str(v) for name, v in plain.items()}


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"TRAYCAST_{str(first['loc'][0]).upper()}: {first['msg']}") from None
