"""A user's own files: CSV, TSV, Excel, Parquet, Stata or netCDF, one or several.

    formats        opens the files as sources: a `table` of `sheet`s, or a `netcdf` cube
    reading        finds the named variables, and puts them on one even `axis` of time
    assemble       checks and codes them, and adds the trend and `cycles`

The readers are imported on use, so that a mistake in the settings is reported at once.
"""

import hashlib
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from scevae_cli.data.file_settings import Settings
from scevae_cli.data.series import Loaded
from scevae_cli.errors import UserError

if TYPE_CHECKING:
    from scevae_cli.data.reading import Grid, Reading
    from scevae_cli.data.sheet import Wanted
    from scevae_cli.data.source import Source

__all__ = ["Settings", "from_memory", "grid_from_memory", "load", "open_grid"]
_COLUMNS_SEARCHED = 30


def _reading(
    sources: "Callable[[Wanted], Sequence[Source]]", settings: Settings, columns: Sequence[str]
) -> "Reading":
    from scevae_cli.data import formats
    from scevae_cli.data.reading import Reading
    from scevae_cli.data.rows import RepeatedTime

    wanted = formats.wanted(settings, columns)
    try:
        return Reading(sources(wanted), settings, columns)
    except RepeatedTime as error:
        if error.station:
            raise
    # Unused columns are not read, and the message should name one that tells the rows apart.
    return Reading(sources(wanted._replace(leading=_COLUMNS_SEARCHED)), settings, columns)


@contextmanager
def _open(settings: Settings, columns: Sequence[str]) -> "Iterator[tuple[Reading, str]]":
    from scevae_cli.data import formats

    files = formats.paths(settings)
    with ExitStack() as stack:
        try:
            reading = _reading(
                lambda wanted: stack.enter_context(formats.open_files(files, settings, wanted)),
                settings,
                columns,
            )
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

    return _reading(lambda wanted: [formats.open_memory(data, settings, wanted)], settings, columns)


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
