"""Dates written as text, in the usual spellings. Doubt about day and month is never guessed."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from scevae_cli.data.series import Array, Mask
from scevae_cli.data.times import DAY, GREGORIAN, HOUR, SECOND, Times, month_starts
from scevae_cli.data.values import Column, as_text, is_number

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
YEAR = r"((?:1[5-9]|2[0-3])\d\d)"
_INITIALS = "djfmamjjasondj"  # seasons are named by their months, as DJF or NDJ
_SEASONS = {_INITIALS[at : at + size]: at + 1 for at in range(12) for size in (2, 3)}
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NAMES = "|".join([*MONTHS, *WEEKDAYS])
# How a time begins, in any of its spellings and whether or not it is a valid one.
TIME_START = rf"(?i)[-+.]?\d|[qw]\d|(?:{_NAMES})[a-z]*(?:\W*\d|\W+(?:{_NAMES})|$)"
_CLOCK = re.compile(r"(?i)\d\d?:\d\d(:[\d.]+)?\s*([ap]m)?")
_FILLER = re.compile(rf"st|nd|rd|th|of|m|({'|'.join(WEEKDAYS)})[a-z]*")
_STAMP = (
    r"(?is)^(?P<day>.*?)(?:(?:^|[T ,_]+)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:\.\d+)?))?\s*(?P<half>[ap]m)?\s*(?P<zone>Z|UTC|GMT)?"
    r"(?:(?P<east>[+-]\d\d):?(?P<east_minutes>\d\d)?)?)?$"
)
_RESPELLINGS = {
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",  # a week, as pandas writes it
    r"^(\d{4}-\d\d-\d\d[T ]\d\d)$": r"\1:00",
    r"^(\d{8})[T:_ ](\d\d)(\d\d)(Z?)$": r"\1T\2:\3\4",
    r"^(\d{8})[T:_ ](\d\d)(\d\d)(\d\d)(Z?)$": r"\1T\2:\3:\4\5",
    r"(:\d\d) [A-Z]{2,3}T$": r"\1",  # a zone's abbreviation is not unique: keep the wall clock
}
_ORDERS = ("dmy", "mdy", "ymd")
_UNREAD = (-1, 0, 0)
REMEDY = "correct or delete that row, or name the right column in dataset.time"


def month_number(word: str) -> int:
    """1 to 12 for a month's number or English name, or a season's middle month; else 0."""
    if word.isdecimal():
        return int(word) if len(word) <= 2 else 0
    if is_season(word):
        return _SEASONS[word.lower()]
    return MONTHS.index(word[:3].lower()) + 1 if word[:3].lower() in MONTHS else 0


def is_season(word: str) -> bool:
    return word.lower() in _SEASONS


def is_month(word: str) -> bool:
    return word.isalpha() and len(word) <= 9 and month_number(word) > 0


def is_clock(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text))


def _read_day(text: str, order: str) -> tuple[int, int, int]:
    """Year, month and day. A year of two digits is given as its value less 1000."""
    for form, spelling in ((r"\d{4}-W\d\d", "%G-W%V %u"), (r"\d{4}-\d{3}", "%Y-%j %u")):
        if re.fullmatch(form, text):
            with suppress(ValueError):
                return datetime.strptime(f"{text} 1", spelling).timetuple()[:3]
    words = [w for w in re.findall(r"[0-9]+|[^\W\d_]+", text.lower()) if not _FILLER.fullmatch(w)]
    if "q" in words[:2] and len(words) == 3:
        quarter = words.pop(words.index("q") + 1)
        words.remove("q")
        words.append(str(3 * month_number(quarter) - 2))
    if len(words) == 1 and len(words[0]) == 8:
        words = [words[0][:4], words[0][4:6], words[0][6:]]
    if len(words) not in (2, 3) or any(map(is_season, words)):
        return _UNREAD
    if words[0].isalpha():
        order = "mdy"
    elif len(words[0]) == 4:
        order = "ymd"
    elif order == "mdy" and (words[1].isalpha() or "." in text):
        order = "dmy"
    roles = dict(zip(order if len(words) == 3 else order.replace("d", ""), words, strict=True))
    year, day = roles["y"], roles.get("d", "1")
    short = len(year) == 2 and (len(words) == 3 or roles["m"].isalpha())
    if not ((year + day).isdecimal() and len(day) <= 2 and (short or len(year) == 4)):
        return _UNREAD
    return int(year) - 1000 * short, month_number(roles["m"]), int(day)


def with_century(years: np.ndarray) -> np.ndarray:
    """Two-digit years as the shortest run of years that does not begin in the future."""
    seen = np.unique(years)
    first = seen[np.argmax(np.diff(seen, prepend=seen[-1] - 100))]
    start = 2000 + first if 2000 + first <= date.today().year else 1900 + first
    return start + (years - first) % 100


def from_parts(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> tuple[Times, Mask]:
    """The dates, and which of them exist. A 30 February and no 31st mean a 360-day calendar."""
    valid = (years >= 0) & (years <= 9999) & (months >= 1) & (months <= 12) & (days >= 1)
    is_360 = (valid & (months == 2) & (days == 30)).any() and days.max() == 30
    calendar = "360_day" if is_360 else GREGORIAN
    index = np.where(valid, years * 12 + months - 1, 1970 * 12)
    ticks = month_starts(index, calendar) + np.clip(days - 1, 0, 31) * DAY
    return Times(ticks, calendar), valid & (ticks < month_starts(index + 1, calendar))


def _split(text: pd.Series) -> pd.DataFrame:
    for spelling, usual in _RESPELLINGS.items():
        if re.search(spelling, text.iloc[0]):
            text = text.str.replace(spelling, usual, regex=True)
    return text.astype(pd.ArrowDtype(pa.string())).str.extract(_STAMP)


def _field(parts: pd.DataFrame, key: str) -> Array:
    text = parts[key].mask(parts[key] == "", "0").str.lstrip("+")
    return text.astype("float64[pyarrow]").to_numpy(float)


def _clock(parts: pd.DataFrame, column: Column) -> np.ndarray:
    hours, half = _field(parts, "hour"), parts["half"].str.lower()
    column.require(hours <= 24, f"has no such hour; {REMEDY}")
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm").to_numpy(bool))
    seconds = hours * 3600 + _field(parts, "minute") * 60 + _field(parts, "second")
    return np.round(seconds * SECOND).astype(np.int64)


def mostly(cells: pd.Series, test: Callable[[str], object]) -> bool:
    """Whether most of a column's first filled cells pass a test."""
    sample = [text for text in as_text(cells.dropna().head(200)) if text]
    return sum(bool(test(text)) for text in sample) > len(sample) / 2


def is_date(text: str) -> bool:
    if is_number(text) or not re.search(r"\d", text):
        return False
    for spelling, usual in _RESPELLINGS.items():
        text = re.sub(spelling, usual, text)
    day = match["day"] if (match := re.match(_STAMP, text)) else ""
    return any(1 <= _read_day(day, order)[1] <= 12 for order in _ORDERS)


def looks_like_months(cells: pd.Series) -> bool:
    """Several names of months or seasons, unlike a switch that is mostly ON."""
    words = set(as_text(cells.dropna().head(200)))
    return sum(map(is_month, words)) >= max(3, 0.6 * len(words))


def looks_like_clock(cells: pd.Series) -> bool:
    return mostly(cells, is_clock)


def read_clock(column: Column) -> np.ndarray:
    """Ticks since midnight."""
    parts = _split(as_text(column.cells))
    good = (parts["day"] == "") & (parts["hour"] != "")
    column.require(good, f"is not a time of day; {REMEDY}")
    return _clock(parts, column)


def read_dates(column: Column, order: str | None) -> Times:
    parts = _split(as_text(column.cells))
    days = _read_days(parts["day"], column, order)
    clock = _clock(parts, column)
    if ((parts["east"] == "") & (parts["zone"] == "")).all():
        return days.at(days.ticks + clock)
    sign = np.where(parts["east"].str.startswith("-"), -1, 1)
    east = _field(parts, "east") + sign * _field(parts, "east_minutes") / 60
    return in_one_zone(days.at(days.ticks + clock), np.round(east * HOUR).astype(np.int64))


def in_one_zone(local: Times, offsets: np.ndarray) -> Times:
    """Undo daylight saving, unless every stamp has the same time on the wall clock."""
    standard = int(offsets.min())
    daily = len(np.unique(local.ticks % DAY)) == 1
    if daily or offsets.max() == standard:
        return Times(local.ticks, local.calendar, utc_offset=standard)
    ticks = local.ticks - offsets + standard
    distinct, first = np.unique(ticks, return_index=True)
    ahead = offsets[first] - standard
    changes = np.diff(ahead, prepend=-1) != 0
    clock_changes = (distinct[changes], ahead[changes])
    return Times(ticks, local.calendar, utc_offset=standard, clock_changes=clock_changes)


def _is_monthly(times: Times) -> bool:
    into_month = times.ticks - month_starts(times.months, str(times.calendar))
    return not np.ptp(into_month) and np.ptp(times.months) >= 12 and np.ptp(times.months % 12) > 0


def _read_days(text: pd.Series, column: Column, order: str | None) -> Times:
    codes, distinct = pd.factorize(text)
    spelt = distinct.tolist()
    if all(re.match(r"\d{4}\D", day) for day in spelt):
        order = "ymd"
    readings = {}
    for candidate in [order] if order else _ORDERS:
        years, months, days = np.array([_read_day(day, candidate) for day in spelt]).T
        if (short := years < -1).any():
            years[short] = with_century(years[short] + 1000)
        readings[candidate] = from_parts(years, months, days)
    whole = {key: times for key, (times, valid) in readings.items() if valid.all()}
    if not whole:
        best = max((valid for _, valid in readings.values()), key=np.sum)
        column.require(best[codes], f"is not a date like the others; {REMEDY}")
    # 21/03/15 can also be read year first, but the wrong reading scatters days over decades.
    shortest = min(np.ptp(times.ticks) for times in whole.values())
    if "ymd" in whole and len(whole) > 1:
        keep_ymd = np.ptp(whole["ymd"].ticks) == shortest
        whole = {key: times for key, times in whole.items() if (key == "ymd") == keep_ymd}
    # One day of every month is a record; the first twelve days of every January are not.
    whole = {key: times for key, times in whole.items() if _is_monthly(times)} or whole
    first, *others = whole.values()
    if len(re.findall(r"\d+", spelt[0])) == 1 and not re.search(r"\d{3}", spelt[0]):
        # In 05 Jan the number is a day, not a year, if it runs to a month's end within the month.
        years, months = np.divmod(first.months, 12)
        daily = 28 <= max(years % 100) <= 31 and np.count_nonzero(np.diff(months)) < len(spelt) / 2
        column.require(
            not daily,
            "is a day without a year; write it as 2024-01-31, or set 'dataset.time=[]' for row "
            "order without seasons",
        )
    for other in others:
        column.require(
            (other.ticks == first.ticks)[codes],
            "could have the day or the month first, and no row settles it; "
            "set dataset.date_order=dmy or mdy",
        )
    return first.at(first.ticks[codes])
