"""One table's raw cells, cut down to the columns in use and to its data rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scevae_cli.data import date_text, rounds
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import count, fold, listing, matches, named_like, present
from scevae_cli.data.series import MAX_STEPS, Mask
from scevae_cli.data.space import LATITUDE, LONGITUDE, STATION
from scevae_cli.data.time_search import could_be_time
from scevae_cli.data.values import Column, as_text
from scevae_cli.errors import UserError, require

UNNAMED = r"column_\d+"
_SUMMARY = r"(?i)\b(?:totals?|sum|summe|mean|average|avg|annual|median|std|(?:max|min)(?:imum)?)\b"
_MOST_TOTALS = 6  # without a time column, more such labels are a category
_MOST_STRAYS = 20  # rows with figures and no time, above and below the table


class Wanted(NamedTuple):
    """Names as the user typed them."""

    variables: Sequence[str]
    others: Sequence[str]  # those of the time, the station and the selection
    leading: int = 1  # so many columns are needed whatever their names

    @property
    def names(self) -> list[str]:
        return [*self.variables, *self.others]


@dataclass
class Sheet:
    file: str
    frame: pd.DataFrame  # the columns in use, indexed by row number
    names: list[str]  # of all columns
    sample: list[list[str]]  # some rows, of all columns
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    short: list[int] = field(default_factory=list)  # rows whose last cells are taken as missing
    broken: dict[int, str] = field(default_factory=dict)  # rows whose cells cannot be assigned
    levels: list[str] = field(default_factory=list)  # the columns that were a MultiIndex


def with_names(names: Sequence[str]) -> list[str]:
    return [name or f"column_{number}" for number, name in enumerate(names, 1)]


def columns_in_use(names: Sequence[str], sample: Sequence[list[str]], wanted: Wanted) -> list[int]:
    """The leading, the wanted ones, and any that could hold a time or a place."""
    if month_columns(names):
        return list(range(len(names)))
    asked = {
        *range(len(names))[: wanted.leading],
        *(index for name in wanted.names for index in matches(name, names)),
    }
    places = set(named_like(f"{LATITUDE}|{LONGITUDE}|{STATION}", names))
    cells = [*zip(*sample[:12], strict=False), *[()] * len(names)]
    timed = {
        at for at, name in enumerate(names) if name in places or could_be_time(name, cells[at])
    }
    if any(date_text.is_date(cell) for at in timed for cell in cells[at][:1]):
        return sorted(asked | timed)
    others = (at for at in range(len(names)) if at not in asked and rounds.may_go_round(cells[at]))
    return sorted({*asked, *timed, *islice(others, rounds.MOST_COLUMNS)})


def check_length(rows: int, names: Sequence[str], file: str, settings: Settings) -> None:
    """Refuse too long a table before it is parsed, unless several rows may make one step."""
    merged = settings.step or settings.select or settings.station or settings.repeats != "refuse"
    require(
        rows <= MAX_STEPS or merged or named_like(f"{LATITUDE}|{STATION}", names),
        f"{file} has {rows:,} rows, past the limit of {MAX_STEPS:,} steps; "
        "average over longer steps with dataset.step, or use part of the record",
    )


def from_frame(frame: pd.DataFrame, file: str, wanted: Wanted) -> Sheet:
    """A DataFrame with its index as columns, where that says more than the row's position."""
    require(len(frame), f"{file} has no rows of data; check the data")
    index, names = frame.index, with_names([str(name) for name in frame.columns])
    sample = [list(map(str, row)) for row in frame.head(30).to_numpy(object)]
    typed = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    levels = [f"level_{at}" for at in range(index.nlevels - 1)] + ["index"]
    levels = [str(name or level) for name, level in zip(index.names, levels, strict=True)]
    wanted = wanted._replace(others=[*wanted.others, *levels])
    kept = sorted({*columns_in_use(names, sample, wanted), *typed})
    frame = frame.iloc[:, kept].set_axis([names[at] for at in kept], axis=1)
    # Row numbers show gaps where they skip, as after `dropna`, and places where they start over.
    telling = not index.is_unique or index.is_monotonic_increasing
    telling = telling and not index.equals(pd.RangeIndex(len(index)))
    if any(index.names) or telling or not pd.api.types.is_integer_dtype(index):
        for at, name in enumerate(levels):
            if name not in frame.columns:
                frame[name] = index.get_level_values(at)
                names.append(name)
    frame.index = np.arange(1, len(frame) + 1)
    for at, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype):
            frame.isetitem(at, pa.array(frame.iloc[:, at]).to_pandas(date_as_object=False).array)
    return Sheet(file, frame, names, sample, levels=levels if len(levels) > 1 else [])


def month_columns(names: Sequence[str]) -> list[str]:
    """The twelve columns of a table that has a row for each year, if it is one."""
    if not named_like(r"year|yr|yyyy|jahr|column_1", names[:5]):
        return []
    months = [date_text.month_number(name) if len(name) <= 9 else 0 for name in names]
    starts = (at for at in range(5) if months[at : at + 12] == list(range(1, 13)))
    return next((list(names[at : at + 12]) for at in starts), [])


def by_month(sheet: Sheet, wanted: Wanted) -> Sheet:
    """A row for each month in place of one for each year. The series takes the file's name."""
    months = month_columns(sheet.names)
    first = sheet.names.index(months[0]) if months else 0
    if not months or present(wanted.variables, sheet.names[first:]):
        return sheet
    name, before = Path(sheet.file).stem, sheet.names[:first]
    table = sheet.frame.loc[:, ~sheet.frame.columns.duplicated()]
    frame = table[before].iloc[np.repeat(np.arange(len(table)), 12)]
    frame = frame.rename(columns={"column_1": "year"})
    frame["month"] = np.tile(np.arange(1, 13), len(table))
    frame[name] = table[months].to_numpy().ravel()
    # The latest year may be under way, and NOAA puts the first and the last year above the rest.
    filled = table.index[as_text(table[months[0]]).str.contains(r"\d").to_numpy(bool)]
    broken = {row: fault for row, fault in sheet.broken.items() if row != filled.max()}
    frame = frame.drop(table.index[:1].intersection(list(broken)))
    notes = [*sheet.notes, f"Read the 12 months across {sheet.file} as one series, {name}."]
    return replace(sheet, frame=frame, names=list(frame), broken=broken, notes=notes)


def has_figures(frame: pd.DataFrame, variables: Sequence[str]) -> Mask:
    """The rows with a number among the variables; all, where those hold only words."""
    found = np.zeros(len(frame), bool)
    for _, cells in frame.loc[:, frame.columns.isin(variables)].items():
        if found.all():
            break
        if cells.dtype.kind in "biuf":
            found |= cells.notna().to_numpy(bool)
        else:
            found |= as_text(cells).str.match(r"\W?\.?\d").to_numpy(bool)
    return found if found.any() else ~found


def data_rows(sheet: Sheet, time: str | None, figures: Mask) -> pd.DataFrame:
    """The rows that have a time, or without a time column those from the first figure to the last.

    This leaves out further headers, codes, totals, legends and remarks. A row among the others
    that has figures and no time is a mistake, and so are many such rows at either end.
    """
    frame = sheet.frame
    cells = frame.iloc[:, frame.columns.tolist().index(time) if time else 0]
    if cells.dtype.kind in "biufMm":
        timed, total = cells.notna().to_numpy(bool) | (time is None), np.zeros(len(frame), bool)
    else:
        text = as_text(cells)
        total = text.str.contains(_SUMMARY).to_numpy(bool)
        if time:
            ragged = frame.index.isin([*sheet.short, *sheet.broken])
            remark = ~figures & (ragged | text.str.contains("[a-z]{4}").to_numpy(bool))
            timed = text.str.match(date_text.TIME_START).to_numpy(bool) & ~remark & ~total
        else:
            total = total & (total.sum() <= _MOST_TOTALS)
            timed = _between(figures & ~total)
            Column(cells, sheet.names[0], sheet.file).require(
                ~(timed & total & text.str.contains("(?i)total").to_numpy(bool)),
                "looks like a total among the data; delete that row, or add a column of times",
            )
    if not timed.any():  # reading them as times says what is wrong
        return frame
    strays = figures & ~timed & ~total
    if time and strays.any():
        column = Column(cells, time, sheet.file)
        wrong = strays if frame.index[strays].nunique() > _MOST_STRAYS else strays & _between(timed)
        column.require(~wrong, f"is not a time like the others; {date_text.REMEDY}")
    _check_lengths(sheet, frame.index[timed])
    if timed.all():
        return frame
    _check_headers(sheet, frame[~timed & ~figures & _between(timed)])
    left = frame.index[~timed].unique()
    sheet.notes.append(
        f"Left out {count(len(left), 'row')} of {sheet.file} without "
        f"{'a time' if time else 'data'}: {listing(map(str, left), 5)}."
    )
    return frame[timed]


def _between(marked: Mask) -> Mask:
    return np.logical_or.accumulate(marked) & np.logical_or.accumulate(marked[::-1])[::-1]


def _check_headers(sheet: Sheet, rows: pd.DataFrame) -> None:
    """A header among the data must name the same columns as the first, in the same order."""
    names = [fold(name) for name in rows.columns]
    for row, *cells in rows.astype(str).drop_duplicates().itertuples():
        cells = [fold(str(cell)) for cell in cells]
        require(
            set(cells).isdisjoint(names)
            or all(c in (n, "") for c, n in zip(cells, names, strict=True)),
            f"{sheet.file}, row {row} is a header with other names than the first, or another "
            "order; save each table as a file of its own, and list them in dataset.path",
        )


def _check_lengths(sheet: Sheet, rows: pd.Index) -> None:
    for row in rows[rows.isin(list(sheet.broken))]:
        raise UserError(
            f"{sheet.file}, row {row} {sheet.broken[row]}; correct that row, and quote any cell "
            "that holds the separator"
        )
    if len(short := rows[rows.isin(sheet.short)].unique()):
        sheet.notes.append(
            f"Read the last cells as missing in {count(len(short), 'short row')} of "
            f"{sheet.file}, first in row {short[0]}."
        )
