"""Opening a file, or data in memory, as a source."""

import hashlib
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
import xarray as xr

from scevae_cli.data import delimited
from scevae_cli.data.file_settings import Settings, as_names
from scevae_cli.data.names import nearest
from scevae_cli.data.netcdf import Cube
from scevae_cli.data.series import Series
from scevae_cli.data.source import Source
from scevae_cli.data.table import Table, from_frame
from scevae_cli.errors import UserError, require

MAX_MEGABYTES = {"text": 500, "Excel": 50, "Parquet": 500, "netCDF": 50_000}
MAX_PARQUET_VALUES = 200_000_000
_UNREAD = (".xls", ".ods", ".gz", ".bz2", ".xz", ".zip", ".json", ".grib", ".grb", ".mat")
_SUFFIXES = {".xlsx": "Excel", ".xlsm": "Excel", ".parquet": "Parquet", ".pq": "Parquet"}
_SUFFIXES |= dict.fromkeys((".nc", ".nc3", ".nc4", ".cdf", ".netcdf"), "netCDF")


def existing_file(name: str) -> Path:
    path = Path(name)
    if name.startswith("~") and not path.exists():
        path = Path(os.path.expanduser(name))
    require(not os.path.isdir(path), f"{path} is a folder; name a file in dataset.path")
    if not os.path.isfile(path):
        others = os.listdir(path.parent) if os.access(path.parent, os.R_OK) else []
        hint = nearest(path.name, others)
        hint = hint if hint.endswith("?") else "check dataset.path"
        raise UserError(f"there is no file {path}; {hint}")
    require(os.access(path, os.R_OK), f"{path} may not be read; check its permissions")
    return path


def paths(settings: Settings) -> list[Path]:
    names = as_names(settings.path, "path")
    require(names, "dataset.path is not set; name your file")
    found = list(dict.fromkeys(map(existing_file, names)))
    for path in found:
        require(
            path.suffix.lower() not in _UNREAD,
            f"{path.name} is in a format that is not read; unpack it, or save it as CSV, "
            ".xlsx, .parquet or .nc",
        )
        check_size(path)
    return found


def check_size(path: Path) -> None:
    size, limit = path.stat().st_size / 1e6, MAX_MEGABYTES[_kind(path)]
    require(
        size <= limit,
        f"{path.name} has {size:,.0f} MB, past the limit of {limit:,} MB for {_kind(path)} "
        "files; keep only the columns, period or region that you need",
    )


def _kind(path: Path) -> str:
    return _SUFFIXES.get(path.suffix.lower(), "text")


def checksum(files: Sequence[Path]) -> str:
    """SHA-256 of the file, or of the checksums of several."""
    digests = []
    for path in files:
        with path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return (
        digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    )


def series_checksum(series: Series) -> str:
    values = np.column_stack([series.cause, series.effect, series.proxies, series.controls])
    for part in (series.offset, series.groups.codes if series.groups else None):
        values = values if part is None else np.column_stack([values, part])
    return hashlib.sha256(values.tobytes()).hexdigest()


def _wanted(settings: Settings, columns: Sequence[str]) -> list[str]:
    """The variables' names as typed, and without what may be a file's name before them."""
    single = filter(None, (settings.effect, settings.offset, settings.by))
    names = [*settings.causes, *single, *settings.proxies, *settings.controls, *columns]
    return list(dict.fromkeys(x for name in names for x in (name, re.split("[.:]", name)[-1])))


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"cannot read {path.name} as {_kind(path)} ({reason}); "
            "check that it is complete and that its extension is right"
        ) from error


@contextmanager
def open_files(
    files: Sequence[Path], settings: Settings, columns: Sequence[str]
) -> Iterator[list[Source]]:
    """The sources. xarray opens a netCDF file again if a grid reads from it later."""
    names = [path.name for path in files]
    labels = [path.name if names.count(path.name) == 1 else str(path) for path in files]
    with ExitStack() as stack:
        yield [_open(*pair, settings, columns, stack) for pair in zip(files, labels, strict=True)]


def _open(
    path: Path, label: str, settings: Settings, columns: Sequence[str], stack: ExitStack
) -> Source:
    kind, wanted = _kind(path), _wanted(settings, columns)
    with readable(path):
        if kind == "netCDF":
            return Cube(stack.enter_context(_open_netcdf(path)), label, settings)
        if kind == "Parquet":
            size = pyarrow.parquet.read_metadata(path)
            require(
                size.num_rows * size.num_columns <= MAX_PARQUET_VALUES,
                f"{path.name} is past the limit of {MAX_PARQUET_VALUES:,} values; "
                "keep only the columns or period that you need",
            )
            delimited.check_length(size.num_rows, size.schema.names, label, settings)
            sheet = from_frame(pd.read_parquet(path))
        else:
            read = delimited.read_excel if kind == "Excel" else delimited.read_text
            sheet = read(path, [*wanted, *(settings.time or [])], settings)
    return Table(sheet, label, wanted, settings)


def _open_netcdf(path: Path) -> xr.Dataset:
    dataset = xr.open_dataset(
        path, engine="netcdf4", decode_times=False, decode_timedelta=False, cache=False
    )
    with path.open("rb") as stream:
        classic = stream.read(3) == b"CDF"
    # The netCDF library reads zeros, and says nothing, past the end of a classic file.
    sizes = (v.size * np.dtype(v.encoding["dtype"]).itemsize for v in dataset.variables.values())
    require(
        not classic or sum(sizes) <= path.stat().st_size,
        f"{path.name} is shorter than its header says; copy or download it again",
    )
    return dataset


def open_memory(data: object, settings: Settings, columns: Sequence[str]) -> Source:
    if isinstance(data, xr.Dataset):
        return Cube(data, "the Dataset", settings)
    if isinstance(data, pd.DataFrame):
        return Table(from_frame(data), "the DataFrame", _wanted(settings, columns), settings)
    raise UserError(f"the data are a {type(data).__name__}; give a DataFrame or a Dataset")
