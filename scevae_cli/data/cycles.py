"""The trend and calendar terms of a time axis, and the steps that the user selects on it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from scevae_cli.data.axis import Axis
from scevae_cli.data.date_text import from_parts
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.series import Array, Mask
from scevae_cli.data.times import DAY, GREGORIAN, HOUR, MONDAY, SECOND, Times, month_starts
from scevae_cli.errors import require

MAX_TERMS = 80
_MAX_VALUES = 30_000_000  # steps times terms
_STEPS_PER_TERM = 10
_YEAR = 365.25 * DAY
_BOUND = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d):(\d\d))?)?)?")


def calendar_terms(axis: Axis, parts: Sequence[str], usable: int) -> tuple[Array, list[str]]:
    """Standardised (time, term) columns, as many as `usable` steps bear, and each one's name."""
    length = len(axis.times)
    most = MAX_TERMS + 24 * (axis.times.clock_changes is not None)  # for a second daily cycle
    room = min(most, usable // _STEPS_PER_TERM, _MAX_VALUES // length)
    columns = [np.empty((length, 0))]
    names: list[str] = []
    for name, build in _groups(axis, parts, usable):
        if len(names) == room:
            break
        rows = np.ascontiguousarray(build().T)  # sums down a few long columns are slow
        spread = rows.std(axis=1, keepdims=True)
        varies = spread[:, 0] > 1e-6
        if len(names) + varies.sum() <= room:
            columns.append(((rows - rows.mean(axis=1, keepdims=True))[varies] / spread[varies]).T)
            names += [name] * int(varies.sum())
    return np.hstack(columns), names


def wave(phase: Array, *harmonics: int) -> Array:
    angles = 2 * np.pi * np.outer(phase, harmonics)
    return np.hstack([np.cos(angles), np.sin(angles)])


def _product(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _bends(position: Array, count: int) -> Array:
    """The slowest cosines on [0, 1], after the one that a straight line stands for."""
    return np.cos(np.pi * np.outer(position, np.arange(2, count + 2)))


def _groups(
    axis: Axis, parts: Sequence[str], usable: int
) -> Iterator[tuple[str, Callable[[], Array]]]:
    """Groups of terms, the most needed first."""
    times, step = axis.times, axis.step
    position = np.linspace(0, 1, len(times))
    if "trend" in parts:
        yield "trend", lambda: position[:, None]
    if times.calendar is None:
        return
    size = step.size * _YEAR / 12 if step.monthly else step.size
    span = np.ptp(times.ticks) + size
    yearly = min(6, int(_YEAR / size / 2 + 0.01)) if "year" in parts and span > 0.9 * _YEAR else 0
    yearly = yearly if step.monthly or span > 3 * _YEAR else min(yearly, 4)
    daily = min(12, int(DAY / size / 2 + 0.01)) if "day" in parts and span >= 3 * DAY else 0
    weekly = "week" in parts and size <= DAY and span >= 21 * DAY and times.calendar == GREGORIAN
    season, clock = year_phase(times, step.monthly), times.ticks % DAY / DAY
    # The sun keeps standard time, but people follow the wall clock across daylight saving.
    wall = times.wall_clock if size < DAY else times.ticks
    weekday, habit = (wall - MONDAY) // DAY % 7, wall % DAY / DAY
    clock_changes = np.ptp(wall - times.ticks) > 0
    # Less than a year of seasons is a bending trend.
    bends = min(5, usable // 100, int(span / _YEAR / 3 if span > 0.9 * _YEAR else 6 * span / _YEAR))

    for harmonic in range(1, 13):
        if harmonic <= daily:
            yield "daily cycle", partial(wave, clock, harmonic)
        if harmonic <= daily and clock_changes:
            yield "daily cycle by the wall clock", partial(wave, habit, harmonic)
        if harmonic <= yearly:
            yield "yearly cycle", partial(wave, season, harmonic)
        if harmonic == 2 and weekly:
            yield "weekday", lambda: 1.0 * (weekday[:, None] == np.unique(weekday)[1:])
        if harmonic == 3 and bends and "trend" in parts:
            yield "trend", partial(_bends, position, bends)
    for harmonic in range(1, min(daily, 6) + 1):
        if yearly and harmonic <= 3:
            seasonal = partial(_product, wave(clock, harmonic), wave(season, 1))
            yield "daily cycle by season", seasonal
        if weekly:
            weekend = 1.0 * (weekday[:, None] >= 5)
            yield "daily cycle at weekends", partial(_product, wave(habit, harmonic), weekend)
            if clock_changes and size > HOUR:  # summer's steps fall on other hours than winter's
                yield "daily cycle at weekends", partial(_product, wave(clock, harmonic), weekend)


def year_phase(times: Times, monthly: bool) -> Array:
    if monthly:
        return times.months % 12 / 12
    january = times.months // 12 * 12
    start, end = (month_starts(january + later, str(times.calendar)) for later in (0, 12))
    return (times.ticks - start) / (end - start)


def selection(axis: Axis, settings: Settings) -> Mask:
    """The steps that the estimate is about."""
    times = axis.times
    selected = np.ones(len(times), bool)
    if settings.start is not None:
        selected &= times.ticks >= _period(settings.start, "start", times)[0]
    if settings.end is not None:
        selected &= times.ticks <= _period(settings.end, "end", times)[1]
    if settings.months:
        selected &= np.isin(axis.months_of_year("dataset.months") + 1, settings.months)
    if settings.hours:
        require(
            times.calendar and not axis.step.monthly and axis.step.size < DAY,
            f"dataset.hours needs times of day, which {times.source} lacks; check dataset.time",
        )
        selected &= np.isin(times.ticks % DAY // HOUR, settings.hours)
    require(
        selected.any(),
        f"no step from {times.label(0)} to {times.label(-1)} is selected; "
        "check dataset.start, dataset.end, dataset.months and dataset.hours",
    )
    return selected


def _period(text: str, key: str, times: Times) -> tuple[float, float]:
    """The first and last tick of a year, month, day or minute."""
    if times.calendar is None:
        require(
            re.fullmatch(r"-?\d*\.?\d+", text),
            f"dataset.{key}={text} must be a number, as the times of {times.source} are",
        )
        return float(text), float(text)
    match = _BOUND.fullmatch(text)
    given = [int(part) for part in match.groups() if part] if match else []
    year, month, day, hour, minute = given + [0, 1, 1, 0, 0][len(given) :]
    valid = from_parts(*np.array([[year], [month], [day]]))[1][0] and hour < 24 and minute < 60
    require(
        given and valid, f"dataset.{key}={text} must be a date such as 2001, 2001-06 or 2001-06-30"
    )
    index = 12 * year + month - 1
    starts = month_starts(index + np.array([0, 12 if len(given) == 1 else 1]), times.calendar)
    first = starts[0] + (day - 1) * DAY + hour * HOUR + minute * 60 * SECOND
    after = starts[1] if len(given) < 3 else first + (DAY if len(given) == 3 else 60 * SECOND)
    return first, after - 1
