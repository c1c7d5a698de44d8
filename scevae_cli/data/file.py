"""A user's own files: CSV, TSV, Excel, Parquet, Stata or netCDF, one or several.

    formats        opens the files as sources: a `table` of `sheet`s, or a `netcdf` cube
    reading        finds the named variables, and puts them on one even `axis` of time
    assemble       checks and codes them, and adds the trend and `cycles`

The readers are imported on use, so that a mistake in the settings is reported at once.
"""

import hashlib
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from scevae_cli.data.file_settings import Settings
from scevae_cli.data.series import Loaded
from scevae_cli.errors import UserError

if TYPE_CHECKING:
    from scevae_cli.data.reading import Grid, Reading

__all__ = ["Settings", "from_memory", "grid_from_memory", "load", "open_grid"]


@contextmanager
def _open(settings: Settings, columns: Sequence[str]) -> "Iterator[tuple[Reading, str]]":
    from scevae_cli.data import formats
    from scevae_cli.data.reading import Reading

    files = formats.paths(settings)
    with ExitStack() as stack:
        try:
            wanted = formats.wanted(settings, columns)
            sources = stack.enter_context(formats.open_files(files, settings, wanted))
            reading = Reading(sources, settings, columns)
        except UserError as error:
            file = shlex.quote(str(files[0])) if len(files) == 1 else "FILE"
            raise UserError(f"{error} (to see how it is read: scevae inspect {file})") from error
        yield reading, formats.checksum(files)


def load(settings: Settings, seed: int, columns: Sequence[str] = ()) -> Loaded:
    with _open(settings, columns) as (reading, checksum):
        return reading.loaded(checksum)


def open_grid(settings: Settings, seed: int) -> "Grid":
    with _open(settings, ()) as (reading, checksum):
        return reading.grid(checksum)


def _in_memory(data: object, settings: Settings, columns: Sequence[str]) -> "Reading":
    from scevae_cli.data import formats
    from scevae_cli.data.reading import Reading

    source = formats.open_memory(data, settings, formats.wanted(settings, columns))
    return Reading([source], settings, columns)


def from_memory(data: object, settings: Settings, columns: Sequence[str] = ()) -> Loaded:
    """`data` is a pandas DataFrame, an xarray Dataset, or any table with Arrow's interface."""
    from scevae_cli.data import formats

    loaded = _in_memory(data, settings, columns).loaded("")
    return replace(loaded, checksum=formats.series_checksum(loaded.series))


def grid_from_memory(data: object, settings: Settings) -> "Grid":
    from scevae_cli.data import formats

    grid = _in_memory(data, settings, ()).grid("")
    total = hashlib.sha256(repr((grid.shape, list(map(str, grid.time)))).encode())
    for index in range(grid.size):
        [cell] = grid.cells([index])
        total.update((cell if isinstance(cell, str) else formats.series_checksum(cell)).encode())
    return replace(grid, checksum=total.hexdigest())
