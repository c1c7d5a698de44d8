"""The paper's real data: aerosol optical depth on cloud optical depth, by day, from MODIS."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from scevae_cli.data.modis_settings import Settings, cache_folder
from scevae_cli.data.series import Loaded
from scevae_cli.errors import UserError

if TYPE_CHECKING:
    from scevae_cli.data.reading import Grid

FILE_NAME = "four_outputs_liqcf_pacific.csv"


class Unavailable(UserError):
    """The file is not on disk and could not be downloaded."""


def _download(settings: Settings) -> Path:
    from scevae_cli.data.download import download

    folder = cache_folder(settings)
    try:
        return download(settings.url, settings.sha256, folder / FILE_NAME)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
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
