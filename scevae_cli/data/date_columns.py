"""Finding the columns of a table that hold its time, and reading them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import cftime
import numpy as np
import pandas as pd

from scevae_cli.data import date_text
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import bare, listing, named_like, quote
from scevae_cli.data.series import MIN_STEPS, Array
from scevae_cli.data.times import DAY, EPOCH, GREGORIAN, HOUR, SECOND, Times, month_starts
from scevae_cli.data.values import Column, as_text, is_number, numbers
from scevae_cli.errors import UserError, require

PARTS = {
    "year": r"year|yr|yyyy|yy|jahr|ann[ée]e|año",
    "quarter": r"quarter|qtr",
    "month": r"month|mon|mo|mnth|mth|mm|monat|mois|mes",
    "week": r"week|wk|iso_?week",
    "day": r"day|dd|dy|tag|jour|d[ií]a",
    "doy": r"doy|jday|yday|day[_ ]?of[_ ]?year|julian[_ ]?day",
    "hour": r"hour|hr|hh|hhmm|stunde|heure|hora",
    "minute": r"minute|min|mi|mn",
    "second": r"second|sec|ss",
}
_NEXT_PART = {"date": "hour", "year": "month", "month": "day", "day": "hour", "doy": "hour"}
_NEXT_PART |= {"hour": "minute", "minute": "second"}
_DATE_NAME = r"(.*[_ ])?(date|datum|datetime|timestamp|yyyymm(dd)?)([_ ].*)?"
_COUNTER_NAME = r"time|t|step|time[_ ]?step|day|week|month|index"
_EXCEL_1970 = 25569  # a spreadsheet's serial number for 1970-01-01
_NO_TIME = "gives no time; fill it in or delete that row"


def find(frame: pd.DataFrame, variables: Sequence[str], file: str) -> list[str]:
    """The columns that hold the time, or none for row order."""
    frame = frame.loc[:, ~frame.columns.duplicated()]
    names = list(frame.columns)
    dated = [name for name in names if holds_dates(frame[name])]
    parts = {part: named_like(pattern, names)[:1] for part, pattern in PARTS.items()}
    clocks = [name for name in names if date_text.looks_like_clock(frame[name])]
    clock = clocks[:1] or (parts["hour"] and parts["hour"] + parts["minute"])
    within_year = (
        (parts["month"] and parts["day"] and parts["month"] + parts["day"])
        or parts["doy"]
        or parts["day"]
        or parts["week"]
        or parts["month"]
        or parts["quarter"]
    )
    if not dated and not (parts["year"] and within_year):
        dated = [name for name in named_like(_DATE_NAME, names) if name not in variables]
    if len(dated) > 1:  # neither a date of export nor the end of each interval is the time
        distinct = frame[dated].nunique()
        dated = [name for name in dated if distinct[name] >= distinct.max() / 2]
        dated = named_like(r".*(start|begin).*", dated) or dated
    require(
        len(dated) <= 1,
        f"{file} has several date columns ({listing(map(quote, dated))}); name one in dataset.time",
    )
    found = dated or (parts["year"] + within_year if parts["year"] and within_year else [])
    if found:
        has_clock = as_text(frame[found[0]].head(200)).str.contains(r"[1-9]\d?:\d\d").any()
        # A column such as `min` is taken for time only while the rows need telling apart.
        for name in [] if has_clock else clock:
            found = found + [name] * bool(frame.duplicated(found).any())
        return found
    if parts["year"] and frame[parts["year"][0]].is_unique:
        return parts["year"]
    counters = [name for name in named_like(_COUNTER_NAME, names) if name not in variables]
    return [name for name in counters if _counts_steps(frame[name])][:1] or parts["year"]


def holds_dates(cells: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(cells):
        return False
    return cells.dtype.kind == "M" or date_text.looks_like_dates(cells)


def _counts_steps(cells: pd.Series) -> bool:
    """Whether a column numbers the steps, unlike a temperature T or the day of the month."""
    if cells.dtype.kind == "m":
        return True
    values = pd.to_numeric(as_text(cells).str.replace(",", "."), errors="coerce").dropna()
    distinct = values.drop_duplicates()
    in_order = distinct.is_monotonic_increasing or distinct.is_monotonic_decreasing
    shuffled = values.is_unique and (values % 1 == 0).all()
    # A day or a week starts over within 60 values, unless it counts through the record.
    cyclic = any(named_like(pattern, [str(cells.name)]) for pattern in PARTS.values())
    enough = len(distinct) > min(len(cells) / 2, 60 if cyclic else MIN_STEPS - 1)
    return enough and (in_order or shuffled or bare(str(cells.name)) == "time")


def read(columns: Sequence[Column], settings: Settings) -> Times:
    plain = replace(settings, missing=[], not_missing=[])
    times = _read_one(columns[0], plain) if len(columns) == 1 else _combine(columns, plain)
    noun = "column" if len(columns) == 1 else "columns"
    names = listing(quote(column.name) for column in columns)
    return replace(times, source=f"{noun} {names} of {columns[0].file}")


def _read_one(column: Column, settings: Settings) -> Times:
    cells = column.cells
    column.require(cells.notna().to_numpy(bool), _NO_TIME)
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(cells):
        local = Times(_ticks(cells.dt.tz_localize(None)), GREGORIAN)
        if cells.dt.tz is None:
            return local
        return date_text.in_one_zone(local, local.ticks - _ticks(cells.dt.tz_convert(None)))
    if pd.api.types.is_timedelta64_dtype(cells):
        return Times(cells.dt.total_seconds().to_numpy(float))
    if isinstance(first := cells.iloc[0], cftime.datetime):
        ticks = cftime.date2num(cells.to_numpy(), EPOCH, first.calendar)
        return Times(np.asarray(ticks, np.int64), first.calendar)
    if date_text.mostly(cells, is_number):
        return from_numbers(_numbers(column, settings), column.name)
    if date_text.looks_like_clock(cells):
        return Times(date_text.read_clock(column) / SECOND)
    return date_text.read_dates(column, settings.date_order)


def _ticks(cells: pd.Series) -> np.ndarray:
    return cells.to_numpy("datetime64[us]").astype(np.int64)


def _numbers(column: Column, settings: Settings) -> Array:
    values = numbers(column, settings)
    column.require(np.isfinite(values), _NO_TIME)
    return values


def from_numbers(values: Array, name: str) -> Times:
    """Numbers that spell dates (20240131, Unix time, 1950.042) as dates; others as they are."""
    low, high, name = values.min(), values.max(), bare(name)
    if packed := _unpack(values):
        return packed
    seconds = None
    if re.search("time|date|epoch|unix|^ts$", name):
        for per_second in (1, 1e3, 1e6, 1e9):
            if low >= 1e8 * per_second and high < 5e9 * per_second:
                seconds = np.round(values / per_second, 3)
    if re.search("date|datum", name) and low >= 10_000 and high < 80_000:
        seconds = np.round((values - _EXCEL_1970) * 86_400)
    if seconds is not None:
        return Times(np.round(seconds * SECOND).astype(np.int64), GREGORIAN)
    spacing = np.diff(np.unique(values))
    if low >= 1000 and high < 2400 and len(spacing) and np.median(spacing) < 0.3:
        return _from_decimal_years(values, float(np.median(spacing)), name)
    return Times(values)


def _from_decimal_years(values: Array, spacing: float, name: str) -> Times:
    named = re.search("year|yr|date", name)
    if abs(spacing * 12 - 1) < 0.1 or (named and spacing == 0.25):
        # Such stamps mark the start or the middle of a month, rounded to a few decimals.
        months = np.floor(values * 12 + 0.2).astype(np.int64)
        return Times(month_starts(months, GREGORIAN), GREGORIAN)
    if not named:
        return Times(values)
    years = np.floor(values).astype(np.int64)
    start, end = (month_starts(12 * (years + later), GREGORIAN) for later in (0, 1))
    seconds = np.round((values - years) * (end - start) / SECOND).astype(np.int64)
    return Times(start + seconds * SECOND, GREGORIAN)


def _unpack(values: Array) -> Times | None:
    """YYYYMM, YYYYDDD, or YYYYMMDD with or without hours, minutes and seconds."""
    digits = len(str(int(values.max())))
    if digits not in (6, 7, 8, 10, 12, 14) or (digits != 8 and (values % 1).any()):
        return None
    years, rest = np.divmod(values.astype(np.int64), 10 ** (digits - 4))
    if years.min() < 1500 or years.max() > 2400:
        return None
    if digits == 7:
        ticks = month_starts(12 * years, GREGORIAN) + (rest - 1) * DAY
        return Times(ticks, GREGORIAN) if ((rest >= 1) & (rest <= 366)).all() else None
    rest = rest * 10 ** (14 - digits)
    month, day, hour, minute, second = (rest // 100**power % 100 for power in range(4, -1, -1))
    times, valid = date_text.from_parts(years, month, day + (digits == 6))
    if not (valid & (hour <= 24) & (minute < 60) & (second < 60)).all():
        return None
    seconds = 3600 * hour + 60 * minute + second + np.round(values % 1 * 86_400).astype(np.int64)
    return times.at(times.ticks + seconds * SECOND)


def _roles(columns: Sequence[Column]) -> dict[str, Column]:
    """Each column's part of the time, by its name or else by its place in the list."""
    roles: dict[str, Column] = {}
    previous = None
    for column in columns:
        named = [p for p in PARTS if p not in roles and named_like(PARTS[p], [column.name])]
        if date_text.looks_like_clock(column.cells):
            role = "hour"
        elif holds_dates(column.cells) or named_like(_DATE_NAME, [column.name]):
            role = "date"
        else:
            role = named[0] if named else _NEXT_PART.get(previous, "") if previous else "year"
        if not role or role in roles:
            raise UserError(
                f"{column.file}: cannot tell which part of the time {quote(column.name)} holds; "
                "list dataset.time as [date,hour] or [year,month,day,hour,minute]"
            )
        roles[previous := role] = column
    require(
        ("date" in roles) != ("year" in roles),
        f"{columns[0].file}: dataset.time needs one column with the date, or one with the year",
    )
    return roles


def _whole(column: Column, settings: Settings, low: int, high: int, part: str) -> np.ndarray:
    text = as_text(column.cells)
    if part == "month" and text.iloc[0].isalpha():
        values = text.map(date_text.month_number).to_numpy(float)
    else:
        cells = text.str.lstrip("Qq") if part == "quarter" else column.cells
        values = _numbers(replace(column, cells=cells), settings)
    good = (values >= low) & (values <= high) & (values % 1 == 0)
    column.require(good, f"is not a {part} from {low} to {high}; correct it or dataset.time")
    return values.astype(np.int64)


def _combine(columns: Sequence[Column], settings: Settings) -> Times:
    roles = _roles(columns)
    if "date" in roles:
        times = _read_one(roles["date"], settings)
        roles["date"].require(np.array([bool(times.calendar)]), "is not a date; check dataset.time")
    else:
        times = _days(roles, settings)
    ticks = times.ticks
    for part, unit in (("hour", HOUR), ("minute", 60 * SECOND), ("second", SECOND)):
        if part not in roles:
            continue
        column = roles[part]
        if date_text.looks_like_clock(column.cells):
            ticks = ticks + date_text.read_clock(column)
            continue
        values = _numbers(column, settings)
        if part == "hour" and np.median(values) > 24 and (values % 100 < 60).all():
            values = values // 100 + values % 100 / 60  # 1330 is half past one
        good = (values >= 0) & (values <= (24 if part == "hour" else 60))
        column.require(good, f"is out of range for the {part}; correct it or dataset.time")
        ticks = ticks + np.round(values * unit / 1000).astype(np.int64) * 1000
    return times.at(ticks)


def _days(roles: dict[str, Column], settings: Settings) -> Times:
    def part(role: str, high: int) -> np.ndarray:
        absent = np.ones(len(years), np.int64)
        return _whole(roles[role], settings, 1, high, role) if role in roles else absent

    years = _whole(roles["year"], settings, 0, 9999, "year")
    if years.max() < 100:
        years = date_text.with_century(years)
    new_year = month_starts(12 * years, GREGORIAN)
    if "doy" in roles or ("day" in roles and "month" not in roles):
        days = part("doy" if "doy" in roles else "day", 367)  # midnight may close the year
        return Times(new_year + (days - 1) * DAY, GREGORIAN)
    if "week" in roles:  # ISO 8601: the first week holds 4 January
        fourth = new_year // DAY + 3
        return Times((fourth - (fourth + 3) % 7 + 7 * (part("week", 53) - 1)) * DAY, GREGORIAN)
    months = part("month", 12) if "month" in roles else 3 * part("quarter", 4) - 2
    times, valid = date_text.from_parts(years, months, part("day", 31))
    roles.get("day", roles["year"]).require(valid, "is not a day of that month; correct it")
    return times
