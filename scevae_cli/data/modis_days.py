"""The MODIS file's rows, filtered and dated, and the cached series of their daily means."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from scevae_cli.data import date_columns, file_settings, formats, modis_doubts, values
from scevae_cli.data.modis_settings import Implausible, Settings, cache_folder
from scevae_cli.data.names import nearest, quote
from scevae_cli.data.reading import Reading
from scevae_cli.data.series import Variable
from scevae_cli.data.sheet import Sheet, Wanted
from scevae_cli.data.table import Table
from scevae_cli.data.times import DAY, GREGORIAN, SECOND, Times
from scevae_cli.errors import UserError, require
from scevae_cli.seeds import stream
from scevae_cli.settings import option, option_values

CAUSE, EFFECT = "tot_aod", "cod"
PROXIES = ("whoi_sst", "EIS", "w500", "RH700", "RH850", "RH900")
_WANTED = Wanted([CAUSE, EFFECT], [])
_CACHE_VERSION = 3  # raise it when the daily means would come out differently


def _as_file(settings: Settings, **changes: object) -> file_settings.Settings:
    proxies = ["uniform"] if settings.proxy == "uniform" else list(PROXIES)
    shared = {"cause": CAUSE, "effect": EFFECT, "time": "timestamp", "step": "1D"}
    return option(
        "dataset", "file", **shared, proxies=proxies, calendar=settings.calendar, **changes
    )


def _heed(doubts: Iterable[str], settings: Settings, notes: list[str]) -> None:
    for doubt in doubts:
        if settings.implausible == "stop":
            raise Implausible(f"{doubt}; correct the file, or set dataset.implausible=warn")
        notes.append(f"Warning: {doubt}.")


def _read_rows(path: Path, checksum: str, settings: Settings, columns: Sequence[str]) -> Sheet:
    """The rows that pass the filters, with `timestamp` as the nearest day."""
    names = [CAUSE, EFFECT, *PROXIES, "precip", "lats", "lons", "timestamp", *columns]
    formats.check_size(path)
    with formats.readable(path):
        header = list(pd.read_csv(path, nrows=0).columns)
        for name in names:
            hint = nearest(name, header) if name in columns else "check dataset.path"
            require(name in header, f"{path.name} has no column {quote(name)}; {hint}")
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(path, usecols=names)
    require(len(frame), f"{path.name} has no rows of data; check dataset.path")
    frame.index += 2  # the file's line numbers
    plain = _as_file(settings)
    aod, precip = (
        values.numbers(values.Column(frame[name], name, path.name), plain)
        for name in (CAUSE, "precip")
    )
    kept = np.ones(len(frame), bool)
    for data, passes, limit in (
        (aod, np.greater_equal, settings.aod_min),
        (aod, np.less_equal, settings.aod_max),
        (precip, np.less, settings.precip_max),
    ):
        if limit is not None:
            kept &= passes(data, limit)
    notes = [f"Kept {kept.sum():,} of the {len(frame):,} rows of {path.name} after the filters."]
    for name in (CAUSE, EFFECT, *PROXIES):
        column = values.Column(frame[name], name, path.name)
        _heed(modis_doubts.about_column(column, kept, plain), settings, notes)
    require(
        kept.any(),
        f"no row of {path.name} passes the filters; "
        "check dataset.aod_min, dataset.aod_max and dataset.precip_max",
    )
    frame = frame[kept]
    days = _days(values.Column(frame["timestamp"], "timestamp", path.name), plain)
    published = checksum == option_values("dataset", "modis")["sha256"]
    doubts = list(modis_doubts.about_days(days, path.name, published))
    _heed(doubts, settings, notes)
    if not doubts:
        notes += [f"Warning: {odd}." for odd in modis_doubts.outside_the_record(days, path.name)]
    frame["timestamp"] = days.values
    return Sheet(path.name, frame, list(frame), [], notes=notes)


def _days(column: values.Column, settings: file_settings.Settings) -> Times:
    times = date_columns.read([column], settings)
    if times.calendar is None:  # a third party's loader takes the numbers for Unix seconds
        times = Times((times.ticks.clip(-1e11, 1e11) * SECOND).astype(np.int64), GREGORIAN)
    days = times.at((times.ticks + DAY // 2) // DAY * DAY)  # some fall just short of midnight
    if np.ptp(days.ticks) == 0:
        for doubt in modis_doubts.outside_the_record(days, column.file):
            raise UserError(f"{doubt}; they must be Unix seconds or dates")
    return days


def _daily_means(
    path: Path, checksum: str, settings: Settings, columns: Sequence[str]
) -> pd.DataFrame:
    sheet = _read_rows(path, checksum, settings, columns)
    table = Table([sheet], _WANTED, _as_file(settings, region=settings.region))
    fields = {
        name: table.field(name, Variable(name)) for name in (CAUSE, EFFECT, *PROXIES, *columns)
    }
    # The paper's series is the plain daily average.
    daily = pd.DataFrame({name: field.mean("none") for name, field in fields.items()})
    daily["timestamp"] = fields[CAUSE].times.values
    codes = [note for note in table.notes if "read as missing" in note]
    space = fields[CAUSE].space
    daily.attrs["notes"] = [
        *sheet.notes,
        *codes,
        *([space.describe_mean(settings.region, plain=True)] if space else []),
    ]
    return daily


def _cached_means(
    path: Path, checksum: str, settings: Settings, columns: Sequence[str]
) -> pd.DataFrame:
    filters = (settings.aod_min, settings.aod_max, settings.precip_max, settings.region)
    key = repr((_CACHE_VERSION, checksum, path.name, filters, settings.implausible, list(columns)))
    stored = (
        cache_folder(settings) / f"modis-{hashlib.sha256(key.encode()).hexdigest()[:24]}.parquet"
    )
    with suppress(OSError, ValueError):  # absent or damaged
        return pd.read_parquet(stored)
    daily = _daily_means(path, checksum, settings, columns)
    with suppress(OSError):  # a read-only cache costs time, nothing else
        stored.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=stored.parent) as folder:
            daily.to_parquet(partial := Path(folder) / stored.name)
            os.replace(partial, stored)
    return daily


def _reading(
    sheet: Sheet, settings: file_settings.Settings, seed: int, columns: Sequence[str]
) -> Reading:
    sheet.frame["uniform"] = stream(seed, "data").uniform(size=len(sheet.frame))
    sheet.names.append("uniform")
    table = Table([sheet], _WANTED, settings)
    reading = Reading([table], settings, columns)
    del table.notes[0]  # the sheet's own notes count the file's rows, not this table's
    return reading


def _checksum(path: Path, settings: Settings) -> str:
    """A download has just been checked against its own."""
    return formats.checksum([path]) if settings.path else settings.sha256.lower()


def open_mean(
    path: Path, settings: Settings, seed: int, columns: Sequence[str]
) -> tuple[Reading, str]:
    checksum = _checksum(path, settings)
    daily = _cached_means(path, checksum, settings, columns)
    sheet = Sheet(path.name, daily, list(daily), [], notes=daily.attrs["notes"])
    return _reading(sheet, _as_file(settings), seed, columns), checksum


def open_cells(path: Path, settings: Settings, seed: int) -> tuple[Reading, str]:
    as_file = _as_file(settings, region=settings.region, space=settings.space)
    checksum = _checksum(path, settings)
    return _reading(_read_rows(path, checksum, settings, ()), as_file, seed, ()), checksum
