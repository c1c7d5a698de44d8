"""Opening a file, or data in memory, as a source."""

import glob
import hashlib
import os
import re
import struct
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import xarray as xr

from scevae_cli.data import delimited
from scevae_cli.data.file_settings import Settings, as_names
from scevae_cli.data.names import fold, nearest, present
from scevae_cli.data.netcdf import Cube
from scevae_cli.data.series import Series
from scevae_cli.data.sheet import Sheet, Wanted, by_month, check_length, columns_in_use, from_frame
from scevae_cli.data.source import Source
from scevae_cli.data.table import Table
from scevae_cli.errors import UserError, require

MAX_MEGABYTES = {"text": 500, "Excel": 50, "Parquet": 500, "Stata": 500, "netCDF": 50_000}
MAX_PARQUET_VALUES = 200_000_000
_UNREAD = (".xls", ".ods", ".gz", ".bz2", ".xz", ".zip", ".json", ".grib", ".grb", ".mat")
_SUFFIXES = {".xlsx": "Excel", ".xlsm": "Excel", ".parquet": "Parquet", ".pq": "Parquet"}
_SUFFIXES |= dict.fromkeys((".nc", ".nc3", ".nc4", ".cdf", ".netcdf"), "netCDF")
_SUFFIXES |= {".dta": "Stata"}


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


def _expanded(name: str) -> list[str]:
    """The files that a pattern matches, unless a file has that very name."""
    if os.path.exists(os.path.expanduser(name)) or not glob.has_magic(name):
        return [name]
    found = sorted(filter(os.path.isfile, glob.glob(os.path.expanduser(name), recursive=True)))
    require(found or "*" not in name, f"no file matches {name}; check dataset.path")
    return found or [name]


def paths(settings: Settings) -> list[Path]:
    names = as_names(settings.path, "path")
    require(names, "dataset.path is not set; name your file")
    found = list(dict.fromkeys(existing_file(file) for name in names for file in _expanded(name)))
    for path in found:
        require(
            path.suffix.lower() not in _UNREAD,
            f"{path.name} is in a format that is not read; unpack it, or save it as CSV, "
            ".xlsx, .parquet, .dta or .nc",
        )
    for kind in MAX_MEGABYTES:
        check_size(*(path for path in found if _kind(path) == kind))
    return found


def check_size(*files: Path) -> None:
    """Of files of one kind. Tables are held in memory together, and netCDF files are not."""
    if files:
        sizes, kind = [path.stat().st_size / 1e6 for path in files], _kind(files[0])
        size, limit = max(sizes), MAX_MEGABYTES[kind]
        subject = f"{files[sizes.index(size)].name} has"
        if size <= limit and kind != "netCDF":
            subject, size, limit = f"the {len(files):,} files have", sum(sizes), 4 * limit
        require(
            size <= limit,
            f"{subject} {size:,.0f} MB, past the limit of {limit:,} MB for {kind} files; "
            "keep only the columns, period or region that you need",
        )


def _kind(path: Path) -> str:
    return _SUFFIXES.get(path.suffix.lower(), "text")


def checksum(files: Sequence[Path]) -> str:
    """SHA-256 of the file, or of the checksums of several."""
    digests = []
    for path in files:
        with path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests[0] if len(files) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def series_checksum(series: Series) -> str:
    parts = [series.cause, series.effect, series.proxies, series.controls, series.offset]
    parts.append(series.groups.codes if series.groups else None)
    values = np.column_stack([part for part in parts if part is not None])
    return hashlib.sha256(values.tobytes()).hexdigest()


def wanted(settings: Settings, columns: Sequence[str]) -> Wanted:
    """The variables' names as typed, and without what may be a file's name before them."""
    single = filter(None, (settings.effect, settings.offset, settings.by))
    names = [*settings.causes, *single, *settings.proxies, *settings.controls, *columns]
    tails = (name[mark.end() :] for name in names for mark in re.finditer("[.:](?=.)", name))
    others = [*(settings.time or []), *filter(None, [settings.station]), *(settings.select or {})]
    return Wanted(list(dict.fromkeys([*names, *tails])), others)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, KeyError, SyntaxError, struct.error, zipfile.BadZipFile) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"cannot read {path.name} as {_kind(path)} ({reason}); "
            "check that it is complete and that its extension is right"
        ) from error


@contextmanager
def open_files(files: Sequence[Path], settings: Settings, names: Wanted) -> Iterator[list[Source]]:
    """The sources. xarray opens a netCDF file again if a grid reads from it later."""
    unique = len({path.name for path in files}) == len(files)
    with ExitStack() as stack:
        groups: dict[object, dict[str, Sheet | xr.Dataset]] = {}
        for path in files:
            label = path.name if unique else str(path)
            content: Sheet | xr.Dataset
            require(path.stat().st_size, f"{label} is empty; check dataset.path")
            with readable(path):
                if _kind(path) == "netCDF":
                    content = stack.enter_context(_open_netcdf(path))
                    held = list(map(str, content.data_vars))
                else:
                    content = by_month(_read_table(path, label, names, settings), names)
                    held = content.names
            key = type(content), _variables_held(path, held, names, settings)
            groups.setdefault(key, {})[label] = content
        yield [_source(parts, names, settings) for parts in groups.values()]


def _variables_held(path: Path, held: list[str], names: Wanted, settings: Settings) -> object:
    """Files for which this is equal are parts of one source. Others are joined on time."""
    stems = [fold(path.name), fold(path.stem)]
    named = [name for name in names.variables if not present([name], held)]
    if any(re.match(rf"{re.escape(s)}($|[.:])", fold(name)) for s in stems for name in named):
        return path
    if len(present([settings.causes[0], str(settings.effect)], held)) == 2:
        return "cause and effect"  # a control may be absent from some
    found = present(names.variables, held) if names.variables else held
    return frozenset(map(fold, found)) or path


def _source(parts: dict[str, Any], names: Wanted, settings: Settings) -> Source:
    if isinstance(next(iter(parts.values())), xr.Dataset):
        return Cube(parts, names.variables, settings)
    return Table(list(parts.values()), names, settings)


def _read_table(path: Path, label: str, names: Wanted, settings: Settings) -> Sheet:
    kind = _kind(path)
    if kind == "Stata":
        with warnings.catch_warnings(action="ignore"):  # of encodings that it then copes with
            return from_frame(pd.read_stata(path), label, names)
    if kind != "Parquet":
        read = delimited.read_excel if kind == "Excel" else delimited.read_text
        return read(path, label, names, settings)
    with pyarrow.parquet.ParquetFile(path) as stored:
        size, schema = stored.metadata, stored.schema_arrow
        first = next(stored.iter_batches(12), schema.empty_table()).to_pylist()
    require(
        size.num_rows * size.num_columns <= MAX_PARQUET_VALUES,
        f"{label} is past the limit of {MAX_PARQUET_VALUES:,} values; "
        "keep only the columns or period that you need",
    )
    check_length(size.num_rows, schema.names, label, settings)
    in_use = set(columns_in_use(schema.names, [list(map(str, r.values())) for r in first], names))
    kept = [
        f.name for at, f in enumerate(schema) if at in in_use or not pa.types.is_floating(f.type)
    ]
    sheet = from_frame(pd.read_parquet(path, columns=kept), label, names)
    sheet.names += sorted(set(schema.names) - {*kept, *sheet.names})
    return sheet


def _open_netcdf(path: Path) -> xr.Dataset:
    stored = xr.open_dataset(path, engine="netcdf4", decode_cf=False, cache=False)
    with path.open("rb") as stream:
        classic = stream.read(3) == b"CDF"
    # The netCDF library reads zeros, and says nothing, past the end of a classic file.
    require(
        not classic or stored.nbytes <= path.stat().st_size,
        f"{path.name} is shorter than its header says; copy or download it again",
    )
    for variable in stored.variables.values():
        if variable.attrs.get("_Unsigned") == "True":  # netCDF4 takes this spelling too
            variable.attrs["_Unsigned"] = "true"
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        return xr.decode_cf(stored, decode_times=False, decode_timedelta=False)


def open_memory(data: object, settings: Settings, names: Wanted) -> Source:
    if isinstance(data, xr.Dataset):
        return Cube({"the Dataset": data}, names.variables, settings)
    label, problem = "the DataFrame", f"data is a {type(data).__name__}"
    advice = "give a pandas or polars DataFrame, an Arrow table or an xarray Dataset"
    if not isinstance(data, pd.DataFrame):
        require(hasattr(data, "__arrow_c_stream__"), f"{problem}; {advice}")
        try:
            label, data = "the table", pa.table(data).to_pandas(date_as_object=False)
        except pa.ArrowException as error:
            raise UserError(f"{problem}, which Arrow cannot read as a table; {advice}") from error
    return Table([by_month(from_frame(data, label, names), names)], names, settings)
