"""The settings of `dataset=modis`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from scevae_cli.data.file_settings import calendar_parts, check_space
from scevae_cli.errors import UserError, require


class Implausible(UserError):
    """The file's units, values or days cannot be right."""


@dataclass
class Settings:
    name: str
    proxy: str
    path: str | None
    url: str
    sha256: str
    cache_dir: str | None
    aod_min: float | None
    aod_max: float | None
    precip_max: float | None
    calendar: Any
    space: str
    region: list[float] | None
    implausible: str = "stop"

    def __post_init__(self) -> None:
        require(
            self.proxy in ("meteorological", "uniform"),
            f"dataset.proxy={self.proxy} is unknown; use meteorological or uniform",
        )
        require(re.match("https?://", self.url), "dataset.url must begin with http:// or https://")
        require(
            re.fullmatch("[0-9a-fA-F]{64}", self.sha256),
            "dataset.sha256 must be the file's SHA-256, as 64 hexadecimal digits",
        )
        require(
            self.implausible in ("stop", "warn"),
            f"dataset.implausible={self.implausible} is unknown; use stop or warn",
        )
        self.calendar = calendar_parts(self.calendar)
        check_space(self.space, self.region)


def cache_folder(settings: Settings) -> Path:
    return (
        Path(settings.cache_dir).expanduser() if settings.cache_dir else user_cache_path("scevae")
    )
