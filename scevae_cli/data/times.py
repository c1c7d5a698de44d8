"""Time stamps in any calendar, or plain numbers, behind one record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cftime
import numpy as np

from scevae_cli.data.file_settings import STEP, Settings
from scevae_cli.errors import require

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
WEEK = 7 * DAY
MONDAY = 4 * DAY  # 1970-01-05
GREGORIAN = "proleptic_gregorian"
EPOCH = "microseconds since 1970-01-01"
_TICKS = {"s": SECOND, "min": 60 * SECOND, "h": HOUR, "D": DAY, "W": WEEK}
_MONTHS = {"M": 1, "Y": 12}


@dataclass(frozen=True)
class Step:
    size: float  # in calendar months if `monthly`, else in ticks
    monthly: bool = False


@dataclass(frozen=True, eq=False)
class Times:
    ticks: np.ndarray  # microseconds since 1970 in `calendar`, or plain numbers without one
    calendar: str | None = None
    source: str = ""  # where they come from, for messages
    utc_offset: int | None = None  # in ticks, where the file states its time zone
    # The month in which each stamp's period begins and that in which it ends, where stated.
    period_months: tuple[np.ndarray, np.ndarray] | None = None
    # With daylight saving: the ticks at which the clock changes, and how far ahead it then is.
    clock_changes: tuple[np.ndarray, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.ticks)

    def at(self, ticks: np.ndarray) -> "Times":
        return replace(self, ticks=ticks)

    @property
    def wall_clock(self) -> np.ndarray:
        """The ticks as a clock on the wall shows them."""
        if self.clock_changes is None:
            return self.ticks
        since, ahead = self.clock_changes
        return self.ticks + ahead[(np.searchsorted(since, self.ticks, "right") - 1).clip(0)]

    @property
    def are_years(self) -> bool:
        """Whether these are plain numbers that could be years."""
        ticks = self.ticks
        return not self.calendar and bool(((ticks % 1 == 0) & (ticks >= 1) & (ticks <= 9999)).all())

    @cached_property
    def values(self) -> np.ndarray:
        """Numbers, datetime64 or cftime dates."""
        if self.calendar is None:
            whole = (self.ticks % 1 == 0).all() and (np.abs(self.ticks) < 2**53).all()
            return self.ticks.astype(np.int64) if whole else self.ticks
        if self.calendar == GREGORIAN:
            return self.ticks.astype("datetime64[us]")
        return cftime.num2date(self.ticks, EPOCH, self.calendar)

    @cached_property
    def months(self) -> np.ndarray:
        """Whole months since January of the year 0."""
        if self.calendar == GREGORIAN:
            return self.values.astype("datetime64[M]").astype(np.int64) + 1970 * 12
        return np.array([date.year * 12 + date.month - 1 for date in self.values], np.int64)

    def label(self, position: int | np.integer) -> str:
        text = str(self.at(self.ticks[[int(position)]]).values[0])
        return text.replace("T", " ").removesuffix(".000000").removesuffix(" 00:00:00")


def appended(parts: Sequence[Times], files: str) -> Times:
    first, *others = parts
    if not others:
        return first
    for other in others:
        require(
            other.calendar == first.calendar,
            f"{first.source} and {other.source} have different calendars ({first.calendar}, "
            f"{other.calendar}); convert them to one",
        )
    source = f"{first.source.rpartition(' of ')[0]} of {files}"
    return replace(first, ticks=np.concatenate([part.ticks for part in parts]), source=source)


def with_clock_of(other: Times, times: Times) -> Times:
    """`times` with the daylight saving that only the other file shows."""
    if times.clock_changes or not other.clock_changes or times.utc_offset is None:
        return times
    since, ahead = other.clock_changes
    return replace(times, clock_changes=(since + times.utc_offset - (other.utc_offset or 0), ahead))


def month_starts(months: np.ndarray, calendar: str) -> np.ndarray:
    """Ticks at which the months begin, counted as in `Times.months`."""
    if calendar == GREGORIAN:
        starts = (months - 1970 * 12).astype("datetime64[M]")
        return starts.astype("datetime64[us]").astype(np.int64)
    distinct, inverse = np.unique(months, return_inverse=True)
    dates = [cftime.datetime(m // 12, m % 12 + 1, 1, calendar=calendar) for m in distinct]
    return np.asarray(cftime.date2num(dates, EPOCH, calendar), np.int64)[inverse]


def chosen_step(times: Times, settings: Settings) -> Step | None:
    if settings.step is None:
        return None
    match = STEP.fullmatch(settings.step)
    if match and match[2] == "Y" and times.are_years:
        return Step(int(match[1] or 1))
    require(
        bool(match) == bool(times.calendar),
        f"dataset.step={settings.step} does not suit {times.source}; dates need a length such "
        "as 1h, 1D or 1M, and plain numbers need a number",
    )
    if not match:
        return Step(float(settings.step))
    return Step(int(match[1] or 1) * (_TICKS | _MONTHS)[match[2]], match[2] in _MONTHS)


def floor(times: Times, step: Step) -> Times:
    """Each stamp moved to the start of its step."""
    if times.calendar is None:
        return times.at(np.floor(times.ticks / step.size + 1e-9) * step.size)
    size = int(step.size)
    if step.monthly:
        ticks = month_starts(times.months // size * size, times.calendar)
    else:
        ticks = times.ticks - (times.ticks - MONDAY) % size
    return replace(times, ticks=ticks, period_months=None)
