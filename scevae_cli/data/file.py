"""A user's own files: CSV, TSV, Excel, Parquet or netCDF, one or several joined on time.

    formats        opens each file as a source: a `table` (from `delimited`) or a `netcdf` cube
    reading        finds the named variables, and puts them on one even `axis` of time
    assemble       checks and codes them, and adds the trend and `cycles`

The readers are imported on use, so that a mistake in the settings is reported at once.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from scevae_cli.data.file_settings import Settings
from scevae_cli.data.series import Loaded

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from scevae_cli.data.reading import Grid, Reading

__all__ = ["Settings", "from_memory", "grid_from_memory", "load", "open_grid"]


@contextmanager
def _open(settings: Settings, columns: Sequence[str]) -> "Iterator[tuple[Reading, str]]":
    from scevae_cli.data import formats
    from scevae_cli.data.reading import Reading

    files = formats.paths(settings)
    with formats.open_files(files, settings, columns) as sources:
        yield Reading(sources, settings, columns), formats.checksum(files)


def load(settings: Settings, seed: int, columns: Sequence[str] = ()) -> Loaded:
    with _open(settings, columns) as (reading, checksum):
        return reading.loaded(checksum)


def open_grid(settings: Settings, seed: int) -> "Grid":
    with _open(settings, ()) as (reading, checksum):
        return reading.grid(checksum)


def from_memory(
    data: "pd.DataFrame | xr.Dataset", settings: Settings, columns: Sequence[str] = ()
) -> Loaded:
    from scevae_cli.data import formats
    from scevae_cli.data.reading import Reading

    loaded = Reading([formats.open_memory(data, settings, columns)], settings, columns).loaded("")
    return replace(loaded, checksum=formats.series_checksum(loaded.series))


def grid_from_memory(data: "pd.DataFrame | xr.Dataset", settings: Settings) -> "Grid":
    from scevae_cli.data import formats
    from scevae_cli.data.reading import Reading

    grid = Reading([formats.open_memory(data, settings, ())], settings, ()).grid("")
    total = hashlib.sha256(repr((grid.shape, list(map(str, grid.time)))).encode())
    for index in range(grid.size):
        [cell] = grid.cells([index])
        total.update((cell if isinstance(cell, str) else formats.series_checksum(cell)).encode())
    return replace(grid, checksum=total.hexdigest())
