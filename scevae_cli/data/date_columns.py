"""The time that one column holds, or several between them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import cftime
import numpy as np
import pandas as pd

from scevae_cli.data import date_text
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import bare, listing, named_like, quote
from scevae_cli.data.series import Array, Mask
from scevae_cli.data.times import DAY, EPOCH, GREGORIAN, HOUR, SECOND, Times, month_starts
from scevae_cli.data.values import Column, as_text, is_number, numbers
from scevae_cli.errors import UserError, require

PARTS = {
    "year": r"year|yr|yyyy|yy|jahr|ann[ée]e|año",
    "quarter": r"quarter|qtr",
    "month": r"month|mon|mo|mnth|mth|mm|mn|monat|mois|mes",
    "week": r"week|wk|iso_?week",
    "day": r"day|dd|dy|tag|jour|d[ií]a",
    "doy": r"doy|jday|yday|year[_ ]?day|day[_ ]?of[_ ]?y(ea)?r|julian([_ ]?day)?",
    "hour": r"hour|hr|hh|hhmm|stunde|heure|hora",
    "minute": r"minute|min|mi|mm|mn",
    "second": r"second|sec|ss",
}
_NEXT_PART = {"date": "hour", "year": "month", "month": "day", "day": "hour", "doy": "hour"}
_NEXT_PART |= {"hour": "minute", "minute": "second"}
DATE_NAME = r"(.*[_ ])?(date|datum|fecha|datetime|timestamp|(yy)?yymm(dd)?)([_ ].*)?"
# A year and a number within it: 202401, 2024:1 or 1/2024.
_NUMBERED = rf"^{date_text.YEAR}\W?(\d{{1,3}})(?:\.0)?$|^(\d\d?)\W{date_text.YEAR}$"
# Into so many parts a year is divided: halves, quarters, fortnights, dekads, pentads and so on.
_DIVISIONS = (2, 3, 4, 5, 6, 12, 13, 24, 26, 36, 52, 53, 73)
_EXCEL_1970 = 25569  # a spreadsheet's serial number for 1970-01-01
_NO_TIME = "gives no time; fill it in or delete that row"


def named_parts(names: Sequence[str]) -> dict[str, str]:
    """The column of each part of the time. `mm` and `mn` are minutes only after an hour."""
    parts: dict[str, str] = {}
    for name in names:
        roles = [role for role in PARTS if role not in parts and named_like(PARTS[role], [name])]
        if roles:
            parts[roles[-1] if "hour" in parts else roles[0]] = name
    return parts


def holds_dates(cells: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(cells):
        return False
    typed = cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype)
    return typed or date_text.mostly(cells, date_text.is_date)


def read(columns: Sequence[Column], settings: Settings) -> Times:
    plain = replace(settings, missing=[], not_missing=[])
    times = _read_one(columns[0], plain) if len(columns) == 1 else _combine(columns, plain)
    noun = "column" if len(columns) == 1 else "columns"
    names = listing(quote(column.name) for column in columns)
    return replace(times, source=f"{noun} {names} of {columns[0].file}")


def _read_one(column: Column, settings: Settings) -> Times:
    cells = column.cells
    column.require(cells.notna(), _NO_TIME)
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
    if re.match(_NUMBERED, str(first).strip()) and (quarters := _quarters(column)):
        return quarters
    if date_text.mostly(cells, is_number):
        times, valid = from_numbers(values := _numbers(column, settings), column.name)
        column.require(valid, f"is not a date like the others; {date_text.REMEDY}")
        if not times.calendar and re.search("date|datum|fecha|yymm", bare(column.name)):
            steps = np.diff(np.unique(values))  # dates in an unknown form leap at each new year
            counted = steps.max(initial=0) <= 50 * steps.min(initial=np.inf)
            column.require(counted, "is no known form of date; write it as 2024-01-31")
        return times
    if date_text.looks_like_clock(cells):
        return Times(date_text.read_clock(column) / SECOND)
    return date_text.read_dates(column, settings.date_order)


def _quarters(column: Column) -> Times | None:
    """A year with a number is a month, week or day, unless the numbers fill the year otherwise."""
    text, name = as_text(column.cells), bare(column.name)
    found = text.str.extract(_NUMBERED).astype(float).to_numpy()
    years, numbers = np.fmax(found[:, 0], found[:, 3]), np.fmax(found[:, 1], found[:, 2])
    parts, first = _divisions(years, numbers), text.iloc[0].removesuffix(".0")
    digits = len(first) if first.isdecimal() else 0
    if parts == 4 and re.search("quart|qtr|trimest|yq", name):
        column.require((numbers >= 1) & (numbers <= 4), "is not a quarter; correct it")
        months = (12 * years + 3 * numbers - 3).astype(np.int64)
        return Times(month_starts(months, GREGORIAN), GREGORIAN)
    monthly = parts == 12 or (parts < 12 and re.search("month|monat|mois|ym", name))
    monthly = monthly and digits != 5 and not re.search(r"\d{4}\W?\d{3}", first)
    if not (monthly or (parts, digits) in ((4, 5), (52, 6), (53, 6))):
        _refuse_divisions(column, parts)
    return None


def _divisions(years: np.ndarray, numbers: np.ndarray) -> int:
    """Into how many parts the numbers divide their years, or 0 if they do not."""
    seen, counts = np.unique(numbers, return_counts=True)
    seen = seen[counts > counts.max() / 8]  # a mistyped one settles nothing
    divided = np.ptp(years) > 0 and np.array_equal(seen, np.arange(len(seen)) + 1)
    return len(seen) if divided and len(seen) in _DIVISIONS else 0


def _refuse_divisions(column: Column, parts: int) -> None:
    problem = (
        "could be a quarter or a month, as each year has only 1 to 4; write it as 2024Q1 or "
        "2024-01-01"
        if parts == 4
        else f"is one of {parts} numbered parts of its year; write its first day, as 2024-01-31"
    )
    column.require(not parts, problem)


def _ticks(cells: pd.Series) -> np.ndarray:
    return cells.to_numpy("datetime64[us]").astype(np.int64)


def _numbers(column: Column, settings: Settings) -> Array:
    values = numbers(column, settings)
    column.require(np.isfinite(values), _NO_TIME)
    return values


def from_numbers(values: Array, name: str) -> tuple[Times, Mask]:
    """Numbers that spell dates (20240131, Unix time, 1950.042) as dates; others as they are.
    Also which are valid, where most are."""
    times, valid = _unpack(values)
    if valid.mean() > 0.8:
        return times, valid
    return _from_serial(values, bare(name)), np.ones(len(values), bool)


def _from_serial(values: Array, name: str) -> Times:
    low, high, spacing = values.min(), values.max(), np.diff(np.unique(values))
    seconds = None
    named = re.search("time|date|epoch|unix|^ts$", name)
    for per_second in (1, 1e3, 1e6, 1e9):
        in_range = low >= 1e8 * per_second and high < 5e9 * per_second
        if in_range and (named or not (spacing % (60 * per_second)).any()):
            seconds = np.round(values / per_second, 3)
    if re.search("date|datum|fecha|^day$", name) and low >= 10_000 and high < 80_000:
        seconds = np.round((values - _EXCEL_1970) * 86_400)
    if seconds is not None:
        return Times(np.round(seconds * SECOND).astype(np.int64), GREGORIAN)
    if low >= 1000 and high < 2400 and len(spacing) and np.median(spacing) < 0.3:
        return _from_decimal_years(values, float(np.median(spacing)), name)
    return Times(values)


def _from_decimal_years(values: Array, spacing: float, name: str) -> Times:
    named = re.search("year|yr|date", name)
    if abs(spacing * 12 - 1) < 0.1 or (spacing == 0.25 and (named or values.min() >= 1800)):
        # Such stamps mark the start or the middle of a month, rounded to a few decimals.
        months = np.floor(values * 12 + 0.2).astype(np.int64)
        return Times(month_starts(months, GREGORIAN), GREGORIAN)
    if not named:
        return Times(values)
    years = np.floor(values).astype(np.int64)
    start, end = (month_starts(12 * (years + later), GREGORIAN) for later in (0, 1))
    seconds = np.round((values - years) * (end - start) / SECOND).astype(np.int64)
    return Times(start + seconds * SECOND, GREGORIAN)


def _unpack(values: Array) -> tuple[Times, Mask]:
    """YYYYQ, YYYYMM or YYYY.MM, YYYYWW, YYYYDDD, or YYYYMMDD with or without a time of day."""
    hundredths = values * 100
    if 1500 < values[0] < 2400 and np.allclose(hundredths, hundredths.round(), rtol=0, atol=1e-6):
        months = hundredths.round() % 100
        values = hundredths.round() if (months.min(), months.max()) == (1, 12) else values
    digits = len(f"{np.median(values):.0f}")
    if digits not in (5, 6, 7, 8, 10, 12, 14) or (digits != 8 and (values % 1).any()):
        return Times(values), np.zeros(len(values), bool)
    years, rest = np.divmod(values.clip(0, 1e15).astype(np.int64), 10 ** (digits - 4))
    valid = (years >= 1500) & (years <= 2400) & (rest >= 1)
    if valid.mean() < 0.5:  # as with Unix seconds
        return Times(values), valid
    years = years.clip(1500, 2400)
    if digits == 7:
        ticks = month_starts(12 * years, GREGORIAN) + (rest - 1) * DAY
        return Times(ticks, GREGORIAN), valid & (rest <= 366)
    if digits == 6 and rest.max() in (52, 53) and np.median(rest) > 12:
        return _iso_weeks(years, rest), valid
    rest = (3 * rest - 2) * 10**8 if digits == 5 else rest * 10 ** (14 - digits)
    month, day, hour, minute, second = (rest // 100**power % 100 for power in range(4, -1, -1))
    times, exists = date_text.from_parts(years, month, day + (digits <= 6))
    seconds = 3600 * hour + 60 * minute + second + np.round(values % 1 * 86_400).astype(np.int64)
    valid &= exists & (hour <= 24) & (minute < 60) & (second < 60)
    return times.at(times.ticks + seconds * SECOND), valid


def _iso_weeks(years: np.ndarray, weeks: np.ndarray) -> Times:
    fourth = month_starts(12 * years, GREGORIAN) // DAY + 3  # the first week holds 4 January
    return Times((fourth - (fourth + 3) % 7 + 7 * (weeks - 1)) * DAY, GREGORIAN)


def _roles(columns: Sequence[Column]) -> dict[str, Column]:
    """Each column's part of the time, by its name or else by its place in the list."""
    roles: dict[str, Column] = {}
    previous = None
    named = {name: role for role, name in named_parts([c.name for c in columns]).items()}
    for at, column in enumerate(columns):
        if date_text.looks_like_clock(column.cells):
            role = "hour"
        elif holds_dates(column.cells) or named_like(DATE_NAME, [column.name]):
            role = "date"
        elif date_text.looks_like_months(column.cells):
            role = "month"
        else:
            role = named.get(column.name) or (_NEXT_PART.get(previous, "") if previous else "year")
        if role == "month" and column.name not in named and _is_day_of_year(columns[at:]):
            role = "doy"
        if role == "month" and "date" in roles:
            role = "minute" if "hour" in roles else ""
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


def _is_day_of_year(columns: Sequence[Column]) -> bool:
    """Data loggers write the year, its day and the hour, which no month and day resemble."""
    first, *rest = (pd.to_numeric(as_text(c.cells), errors="coerce").dropna() for c in columns[:2])
    return (first > 12).sum() > len(first) / 2 or any(not r.between(1, 31).all() for r in rest)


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
        roles["date"].require(bool(times.calendar), "is not a date; check dataset.time")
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
    last = list(roles.values())[-1]
    if len(roles) == 2 and not named_parts([last.name]) and date_text.mostly(last.cells, is_number):
        parts = _divisions(years, _numbers(last, settings))
        if parts != 12:  # only its place in the list made it a month
            _refuse_divisions(last, parts)
    if "doy" in roles or ("day" in roles and "month" not in roles):
        days = part("doy" if "doy" in roles else "day", 367)  # midnight may close the year
        return Times(month_starts(12 * years, GREGORIAN) + (days - 1) * DAY, GREGORIAN)
    if "week" in roles:
        return _iso_weeks(years, part("week", 53))
    months = part("month", 12) if "month" in roles else 3 * part("quarter", 4) - 2
    if "month" in roles and date_text.is_season(str(roles["month"].cells.iloc[0]).strip()):
        after_autumn = np.r_[False, (np.diff(years) == 0) & (np.diff(months) <= -9)]
        advice = "follows the autumn of its year; give a winter the year of its January"
        roles["month"].require(~after_autumn, advice)
    times, valid = date_text.from_parts(years, months, part("day", 31))
    roles.get("day", roles["year"]).require(valid, "is not a day of that month; correct it")
    return times
