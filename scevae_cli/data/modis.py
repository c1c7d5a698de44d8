"""The paper's real data: aerosol optical depth on cloud optical depth, by day, from MODIS."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scevae_cli.data.file_settings import calendar_parts, check_space
from scevae_cli.data.series import Loaded
from scevae_cli.errors import UserError, require

if TYPE_CHECKING:
    from scevae_cli.data.reading import Grid

FILE_NAME = "four_outputs_liqcf_pacific.csv"


class Unavailable(UserError):
    """The file is not on disk and could not be downloaded."""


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
        self.calendar = calendar_parts(self.calendar)
        check_space(self.space, self.region)


def cache_folder(settings: Settings) -> Path:
    import pooch

    return Path(settings.cache_dir).expanduser() if settings.cache_dir else pooch.os_cache("scevae")


def _download(settings: Settings) -> Path:
    import pooch
    from filelock import FileLock

    folder = cache_folder(settings)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "download.lock"):  # the jobs of a sweep share one transfer
            known_hash, progress = f"sha256:{settings.sha256}", sys.stderr.isatty()
            return Path(
                pooch.retrieve(settings.url, known_hash, FILE_NAME, folder, progressbar=progress)
            )
    except (OSError, ValueError) as error:
        reason = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise Unavailable(
            f"could not download the MODIS file to {folder} ({reason}); "
            f"fetch {settings.url} yourself and set dataset.path to it"
        ) from error


def fetch(settings: Settings) -> Path:
    """The file on disk, downloaded first if need be."""
    from scevae_cli.data.formats import existing_file

    return _download(settings) if settings.path is None else existing_file(settings.path)


def is_available(settings: Settings) -> bool:
    """Whether the file is on disk, after trying the download. A wrong `path` is still an error."""
    try:
        fetch(settings)
    except Unavailable:
        return False
    return True


def load(settings: Settings, seed: int, columns: Sequence[str] = ()) -> Loaded:
    from scevae_cli.data import modis_days

    reading, checksum = modis_days.open_mean(fetch(settings), settings, seed, columns)
    loaded = reading.loaded(checksum)
    return replace(loaded, series=replace(loaded.series, hold_out=True))


def open_grid(settings: Settings, seed: int) -> "Grid":
    from scevae_cli.data import modis_days

    reading, checksum = modis_days.open_cells(fetch(settings), settings, seed)
    grid = reading.grid(checksum)
    return replace(grid, read=lambda index: replace(grid.read(index), hold_out=True))
