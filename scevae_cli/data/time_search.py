"""Finding the columns of a table that hold its time. Row order is for tables without a hint."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scevae_cli.data import date_text, rounds
from scevae_cli.data.date_columns import DATE_NAME, PARTS, from_numbers, holds_dates, named_parts
from scevae_cli.data.names import bare, listing, named_like, quote
from scevae_cli.data.series import Array
from scevae_cli.data.values import as_text, is_number
from scevae_cli.errors import UserError, require

_COUNTER_NAME = r"time|t|step|time[_ ]?step|day|week|month|index|period"
_ANY_NAME = "|".join([DATE_NAME, _COUNTER_NAME, *PARTS.values()])
_PACKED = re.compile(rf"{date_text.YEAR}([1-4]|[0-5]\d(\d|(\d\d)*))(\.0)?")  # 202401
_LARGE = re.compile(r"[12]\d{3}(\.\d+)?|\d{9,19}(\.0)?")  # a year, or Unix time
_DAY, _MONTH = r"([0-2]\d|3[01])", r"(0\d|1[0-2])"
_SPELT = re.compile(
    r"(?<![\d.])(1[89]|20)\d\d(?!\d)|\b\d\d?([-/. ])\w+\.?\2\d\d\b"
    rf"|^({_DAY}[-/.]{_MONTH}\.?|{_MONTH}[-/]{_DAY})$"  # a day without its year
)
_HIGHEST = {"quarter": 4, "month": 12, "week": 53, "day": 366, "doy": 366, "hour": 24}
_WITHIN_YEAR = (("month", "day"), ("doy",), ("day",), ("week",), ("month",), ("quarter",))


def could_be_time(name: str, cells: Sequence[str]) -> bool:
    """A quick look at a column's name and first cells, which spares most columns any more."""
    if named_like(_ANY_NAME, [name]):
        return True
    filled = [text for cell in cells if (text := cell.strip())]
    if filled and all(map(_LARGE.fullmatch, filled)):
        return filled in (sorted(filled), sorted(filled, reverse=True))
    return any(
        _PACKED.fullmatch(cell) if is_number(cell) else _is_spelt(cell) for cell in filled[:3]
    )


def _is_spelt(cell: str) -> bool:
    tests = (date_text.is_date, date_text.is_clock, date_text.is_month, _SPELT.search)
    return len(cell) <= 60 and any(test(cell) for test in tests)


def find(frame: pd.DataFrame, variables: Sequence[str], file: str) -> list[str]:
    """The columns that hold the time, or none for row order."""
    frame = frame.loc[:, ~frame.columns.duplicated()]
    first = frame.head(12).to_numpy(object).T
    names = [
        name
        for name, cells, dtype in zip(frame.columns, first, frame.dtypes, strict=True)
        if dtype.kind in "Mm" or could_be_time(name, list(map(str, cells)))
    ]
    free = [name for name in names if name not in variables]
    parts = named_parts(names)
    for name in names:
        if "month" not in parts and date_text.looks_like_months(frame[name]):
            parts["month"] = name
    within = next((roles for roles in _WITHIN_YEAR if set(roles) <= parts.keys()), ())
    in_parts = [parts[role] for role in ("year", *within)] if within and "year" in parts else []
    dated = [name for name in names if holds_dates(frame[name])]
    if not dated and not in_parts:
        dated = named_like(DATE_NAME, free) or [n for n in free if _spells_dates(frame[n])]
    clocks = [name for name in names if date_text.looks_like_clock(frame[name])]
    if found := _one_of(dated, frame, file) or in_parts:
        has_clock = as_text(frame[found[0]].head(200)).str.contains(r"[1-9]\d?:\d\d").any()
        timed = [parts[role] for role in ("hour", "minute") if role in parts and "hour" in parts]
        # A column such as `min` is taken for time only while the rows need telling apart.
        for name in [] if has_clock else clocks[:1] or timed:
            found = found + [name] * bool(frame.duplicated(found).any())
        return found
    _refuse([n for n in free if date_text.mostly(frame[n], _is_unread)], frame, file)
    year = [parts["year"]] if "year" in parts else []
    if year and frame[year[0]].is_unique:
        return year
    counters = [name for name in named_like(_COUNTER_NAME, free) if _counts_steps(frame[name])]
    years = [name for name in free if _are_years(_numbers(frame[name]))]
    # A DataFrame's row numbers say less than any other column.
    counted = [name for name in counters if name != "index"][:1]
    if not counted:
        if year or years:
            return year or years[:1]
        cycles = [name for role, name in parts.items() if _is_as_named(frame[name], role)]
        _refuse([name for name in cycles + clocks if name in free], frame, file)
    # A counter gives the order, but no more of the season than the rows do.
    others = [name for name in frame if name not in variables and name not in counters]
    _refuse([name for name in others if rounds.goes_round(frame[name])], frame, file)
    return counted or counters[:1]


def _one_of(dated: list[str], frame: pd.DataFrame, file: str) -> list[str]:
    if len(dated) > 1:  # neither a date of export nor the end of each interval is the time
        distinct = frame[dated].nunique()
        dated = [name for name in dated if distinct[name] >= distinct.max() / 2]
        dated = named_like(r".*(start|begin).*", dated) or dated
    require(
        len(dated) <= 1,
        f"{file} has several date columns ({listing(map(quote, dated))}); name one in dataset.time",
    )
    return dated


def _is_unread(cell: str) -> bool:
    return not is_number(cell) and len(cell) <= 60 and bool(_SPELT.search(cell))


def _refuse(names: Sequence[str], frame: pd.DataFrame, file: str) -> None:
    """Row order would leave the season in the data, and say nothing."""
    for name in names:
        if frame[name].nunique() > 2:
            raise UserError(
                f"{file}: {quote(name)} looks like time ({quote(frame[name].dropna().iloc[0])}), "
                "but gives no dates; write them as 2024-01-31, or name the time's columns in "
                "dataset.time, or set 'dataset.time=[]' for row order without seasons or cycles"
            )


def _numbers(cells: pd.Series) -> Array:
    """The distinct ones, in the order in which they first occur."""
    text = as_text(cells.drop_duplicates()).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").dropna().to_numpy(float)


def _is_as_named(cells: pd.Series, role: str) -> bool:
    """Whether a column is the month, day or hour that it is called, unlike rain in `mm`."""
    values, highest = _numbers(cells), _HIGHEST.get(role, -1)
    if not len(values):
        return date_text.mostly(cells, re.compile(date_text.TIME_START).match)
    return bool(not (values % 0.5).any() and values.min() >= 0 and values.max() <= highest)


def _is_even(values: Array) -> bool:
    steps = np.diff(np.sort(values))
    return len(steps) >= 9 and bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.05) > 0.7)


def _are_years(values: Array) -> bool:
    return bool(_is_even(values) and values.min() >= 1500 and values.max() < 2400)


def _spells_dates(cells: pd.Series) -> bool:
    """Whether numbers under any name are dates, such as 202401 or Unix time."""
    values = np.unique(_numbers(cells.head(100_000)))
    if len(values) < 10:
        return False
    if _starts_over_each_year(values):
        return True  # reading them says whether they are in a known form
    times, valid = from_numbers(values, str(cells.name))
    # Measurements may fall in the range of years or of Unix time, but not at even steps.
    packed = _PACKED.fullmatch(f"{values[0]:.0f}") and valid.mean() > 0.9
    return bool(times.calendar and (packed or _is_even(values)))


def _starts_over_each_year(values: Array) -> bool:
    """Whether sorted numbers are a year and a count within it, as 202401 to 202436 or 2024.01."""
    if values[0] < 2400:
        values = np.round(100 * values, 6)
    if (values % 1).any() or not 15_000 < values[0] < 2_400_000:
        return False
    years, numbers = np.divmod(values, 10 ** (np.floor(np.log10(values)) - 3))
    counted = np.mean(np.diff(values) == 1) > 0.4 and numbers.min() == 1
    return bool(counted and years.min() >= 1500 and years.min() < years.max() < 2400)


def _counts_steps(cells: pd.Series) -> bool:
    """Whether a column numbers the steps, unlike a temperature T or the day of the month."""
    if cells.dtype.kind == "m":
        return True
    distinct = _numbers(cells)
    whole, steps = not (distinct % 1).any(), np.diff(distinct)
    in_order = (steps >= 0).all() or (steps <= 0).all()
    name = bare(str(cells.name))
    shuffled = whole and (len(distinct) == cells.count() or name == "index")
    # A day or a week starts over within 60 values, unless it counts through the record.
    cyclic = named_parts([name])
    enough = len(distinct) > min(len(cells) / 2, 60 if cyclic else 9)
    return enough and bool(in_order or shuffled or name == "time")
