"""The wall clock behind stamps that do not show it, such as those in UTC.

Rush hours move by an hour in spring, and weekends begin at local midnight. Calendar terms that
miss either leave a cycle in both cause and effect, which passes for an effect.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from scevae_cli.data.axis import Axis
from scevae_cli.data.series import Array, Mask
from scevae_cli.data.times import DAY, GREGORIAN, HOUR, MONDAY, WEEK

# A zone for each rule of daylight saving, and the hour in UTC by which its clocks have changed.
_RULES = {
    "Europe": ("Europe/London", 1),
    "North America": ("America/New_York", 7),
    "Australia": ("Australia/Sydney", 16),
    "New Zealand": ("Pacific/Auckland", 14),
}
_HOURS = np.arange(7 * 24)
_OFFSETS = range(-11, 14)
# What a clock must gain: twice the log-likelihood, in all and for each value of the record.
_CLEAR, _WORTHWHILE = 50, 0.01
_LONGEST_STEP = 6 * HOUR
# Changing the clocks so much too early or late loses 40% of what a sudden change explains, and 13%
# of what a smooth season does.
_NEAR_MISS, _SUDDEN = 3 * WEEK, 0.3


class Clock(NamedTuple):
    rule: str | None = None
    hours: int = 0  # ahead of the stamps, in winter

    @property
    def notes(self) -> list[str]:
        found = [f"daylight saving as in {self.rule}"] * bool(self.rule)
        # Quiet nights leave the hour itself in doubt, so it is not stated.
        found += ["weekends in another time zone than the stamps"] * bool(self.hours)
        note = f"The data show {' and '.join(found)}, which the calendar terms follow."
        return [note] * bool(found)


class Clocks:
    def __init__(self, axis: Axis) -> None:
        self.axis, times, size = axis, axis.times, axis.step.size
        hidden = times.calendar == GREGORIAN and times.clock_changes is None
        even = not axis.step.monthly and size <= _LONGEST_STEP and not (HOUR % size and size % HOUR)
        self.hourly = slice(None, None, max(int(HOUR // size), 1)) if hidden and even else slice(0)

    @cached_property
    def _changes(self) -> dict[str | None, tuple[np.ndarray, np.ndarray]]:
        """As `Times.clock_changes`, for each rule that changes the clocks within the record."""
        times = self.axis.times
        first, last = np.clip(times.ticks[[0, -1]] // DAY, 0, 130 * 365)  # 1970 to 2100
        found: dict[str | None, tuple[np.ndarray, np.ndarray]] = {
            None: (times.ticks[:1], np.zeros(1, np.int64))
        }
        for rule, (zone, hour) in _RULES.items():
            ticks = np.arange(first - 1, last + 1) * DAY + hour * HOUR
            with suppress(KeyError):  # a system without the zones' database
                local = pd.to_datetime(ticks, unit="us", utc=True).tz_convert(zone)
                ahead = local.tz_localize(None).as_unit("us").to_numpy().astype(np.int64) - ticks
                if np.ptp(ahead):
                    found[rule] = ticks + (times.utc_offset or 0), ahead - ahead.min()
        return found

    def on(self, clock: Clock) -> Axis:
        if clock == Clock():
            return self.axis
        since, ahead = self._changes[clock.rule]
        changes = since, ahead + clock.hours * HOUR
        return replace(self.axis, times=replace(self.axis.times, clock_changes=changes))

    def best(self, columns: Sequence[Array]) -> Clock:
        """The one by which working days and weekends repeat best, if that is beyond doubt."""
        rises = [np.diff(data[self.hourly], prepend=np.nan) for data in columns]
        if len(rises[0]) < len(_HOURS):
            return Clock()
        plain, price = self._left(rises, None), max(_CLEAR, _WORTHWHILE * len(rises[0]))
        counts, costs = np.isfinite(rises).sum(axis=1), {}
        for rule in self._changes:
            left = self._left(rises, rule) if rule else plain
            if rule and self.axis.step.size > HOUR:
                left = np.where(self._sudden(rises, rule, plain, left)[:, None], left, plain)
            # One variable may follow people and the other the sun: the terms serve both.
            misfits = counts @ np.log(np.minimum(left, plain))
            for hours, misfit in zip(_OFFSETS, misfits, strict=True):
                costs[Clock(rule, hours)] = misfit + price * (bool(rule) + bool(hours))
        return min(costs, key=costs.__getitem__)

    def _sudden(self, rises: Sequence[Array], rule: str, plain: Array, left: Array) -> Mask:
        """(variable,) Steps of several hours show that summer differs, as it does for the sun too.
        Only a clock fits far worse if it is changed a little earlier or later."""
        miss = min(_NEAR_MISS, int(np.ptp(self.axis.times.ticks)) // 8)
        missed = np.min([self._left(rises, rule, late) for late in (-miss, miss)], axis=(0, 2))
        least = left.min(axis=1)
        return missed - least > _SUDDEN * (plain.min(axis=1) - least)

    def _left(self, rises: Sequence[Array], rule: str | None, late: int = 0) -> Array:
        """(variable, offset) with the clocks changed `late` ticks after the rule says."""
        (since, ahead), times = self._changes[rule], self.axis.times
        times = replace(times, ticks=times.ticks[self.hourly], clock_changes=(since + late, ahead))
        hours_of_week = (times.wall_clock - MONDAY) // HOUR % len(_HOURS)
        return np.array([_squares_left(rise, hours_of_week) for rise in rises])


def _squares_left(rises: Array, hours_of_week: np.ndarray) -> Array:
    """(offset,) by a mean for each hour of working days and of weekends; above zero."""
    seen = np.isfinite(rises)
    rises, hours, size = rises[seen], hours_of_week[seen], len(_HOURS)
    counts, sums = np.bincount(hours, minlength=size), np.bincount(hours, rises, size)
    total, left = rises @ rises, []
    for offset in _OFFSETS:
        kinds = _HOURS % 24 + 24 * ((_HOURS + offset) % size >= 5 * 24)
        explained = np.bincount(kinds, sums) ** 2 / np.bincount(kinds, counts).clip(1)
        left.append(total - explained.sum())
    return np.maximum(left, 1e-9 * total + 1e-300)
