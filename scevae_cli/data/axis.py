"""Even steps for a file's times, with gaps for those it lacks, and other files joined to them."""

from dataclasses import dataclass, replace

import numpy as np

from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import count
from scevae_cli.data.series import MAX_STEPS
from scevae_cli.data.times import (
    DAY,
    GREGORIAN,
    HOUR,
    MONDAY,
    SECOND,
    WEEK,
    Step,
    Times,
    chosen_step,
    month_starts,
)
from scevae_cli.errors import UserError, require

_LEAST_FILLED = 0.02  # a record emptier than this has a mistyped time
_UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60 * SECOND, "second": SECOND}
_ROUND_STEPS = np.r_[
    np.outer([SECOND, 60 * SECOND], [1, 2, 5, 10, 15, 20, 30]).ravel(),
    HOUR * np.array([1, 2, 3, 4, 6, 8, 12, 24, 7 * 24]),
]


@dataclass(frozen=True)
class Axis:
    times: Times  # one for each step
    step: Step
    off_step: int  # how many of the file's times were moved to the nearest step
    weekdays_only: bool = False

    def part(self, steps: slice) -> "Axis":
        return replace(self, times=self.times.at(self.times.ticks[steps]))

    def months_of_year(self, setting: str) -> np.ndarray:
        """From 0 for January, for a setting that needs them."""
        require(
            self.times.calendar and not (self.step.monthly and self.step.size >= 12),
            f"{setting} needs dates within the year, which {self.times.source} lacks; "
            "check dataset.time",
        )
        return self.times.months % 12

    def notes(self, absent: int) -> list[str]:
        times = self.times
        spacing = "1 business day" if self.weekdays_only else _describe(self.step, times)
        calendar = f", {times.calendar} calendar" * (times.calendar not in (None, GREGORIAN))
        note = (
            f"Time: {len(times):,} steps of {spacing} from {times.label(0)} to {times.label(-1)} "
            f"({times.source}{calendar})"
            + (f"; absent steps are gaps ({absent:,})." if absent else ".")
        )
        if not times.calendar and not (times.are_years and times.ticks[0] >= 1000):
            note += " Without dates, no season or cycle is accounted for."
        uneven = f"Uneven spacings, rounded to whole steps: {self.off_step:,}."
        return [note, uneven] if self.off_step else [note]


def _describe(step: Step, times: Times) -> str:
    if times.calendar is None:
        return f"{step.size:g}"
    for unit, size in ({"year": 12, "month": 1} if step.monthly else _UNITS).items():
        if step.size >= size and abs(step.size / size - round(step.size / size)) < 1e-3:
            return count(round(step.size / size), unit)
    return f"{step.size / SECOND:g} seconds"


def _usual(gaps: np.ndarray) -> float:
    """The shortest spacing that is common, so that neither gaps nor a stray stamp set the step."""
    short = np.quantile(gaps, 0.05, method="higher")
    return float(np.quantile(gaps[(gaps > short / 2) & (gaps < 1.5 * short)], 0.5, method="lower"))


def find_step(times: Times, settings: Settings) -> Step:
    require(len(times) > 1, f"{times.source} has only one time; check dataset.time")
    if chosen := chosen_step(times, settings):
        return chosen
    gaps = np.diff(times.ticks)
    size = _usual(gaps)
    if times.calendar and size >= 27 * DAY and (months := np.diff(times.months)).all():
        # A fixed step of 30 days in time skips a month, and one of 6 weeks fits no month.
        fixed = (gaps % size == 0).all() and (months % _usual(months)).any()
        skips = (gaps == size).all() and np.ptp(months) > 0
        if not (skips or (fixed and size % WEEK == 0)):
            return Step(_usual(months), monthly=True)
    if times.calendar and (gaps % size).any():  # the stamps jitter around a round step
        closest = _ROUND_STEPS[np.argmin(np.abs(_ROUND_STEPS / size - 1))]
        size = float(closest) if abs(closest / size - 1) < 0.05 else size
    return Step(size)


def regular(times: Times, settings: Settings) -> tuple[Axis, np.ndarray]:
    """The axis, and the step on which each of the distinct, sorted times falls."""
    step = find_step(times, settings)
    coordinate = times.months if step.monthly else times.ticks
    ratios = np.diff(coordinate) / step.size
    jumps = np.round(ratios)
    uneven = (np.abs(ratios - jumps) > 0.25) | (jumps < 1)
    if (jumps < 1).any() or uneven.mean() > 0.05:
        at = int(np.argmax(jumps < 1 if (jumps < 1).any() else uneven))
        raise UserError(
            f"{times.source}: {times.label(at + 1)} follows {times.label(at)}, off the usual step "
            f"of {_describe(step, times)}; correct it, or set dataset.step (such as "
            f"{'1h, 1D or 1M' if times.calendar else '1'}) to average over even steps"
        )
    length, widest = jumps.sum() + 1, int(np.argmax(jumps))
    gap = f"nothing lies between {times.label(widest)} and {times.label(widest + 1)}"
    stray = jumps[widest] > length / 2 and min(widest, len(jumps) - 1 - widest) < 2
    require(
        len(times) >= _LEAST_FILLED * length and not stray,
        f"{times.source} fills only {len(times):,} of its {length:,.0f} steps, and {gap}; "
        "correct or delete a mistyped time, or set a longer dataset.step",
    )
    require(
        length <= MAX_STEPS,
        f"{times.source} spans {length:,.0f} steps, past the limit of {MAX_STEPS:,}; "
        "average over longer steps with dataset.step, or use part of the record",
    )
    positions = np.r_[0, np.cumsum(jumps)].astype(np.int64)
    filled = np.interp(np.arange(length), positions, coordinate - coordinate[0])
    if times.calendar:
        filled = np.round(filled).astype(np.int64)
    ticks = filled + coordinate[0]
    if times.calendar and step.monthly:
        into_month = times.ticks[0] - month_starts(times.months[:1], times.calendar)
        ticks = month_starts(ticks, times.calendar) + np.minimum(into_month, 27 * DAY)
    ticks[positions] = times.ticks
    return _without_weekends(Axis(times.at(ticks), step, int(uneven.sum())), positions)


def _without_weekends(axis: Axis, positions: np.ndarray) -> tuple[Axis, np.ndarray]:
    """Monday follows Friday in a daily series that never has a weekend."""
    if axis.times.calendar != GREGORIAN or axis.step != Step(DAY):
        return axis, positions
    weekday = (axis.times.ticks - MONDAY) // DAY % 7
    present = np.unique(weekday[positions])
    if len(present) not in (5, 6):
        return axis, positions
    kept = np.isin(weekday, present)
    business = replace(axis, times=axis.times.at(axis.times.ticks[kept]), weekdays_only=True)
    return business, (np.cumsum(kept) - 1)[positions]


def join(times: Times, axis: Axis, settings: Settings) -> tuple[np.ndarray, str]:
    """The step of `axis` for each of another file's times (-1 for none), and a note on it."""
    ours, theirs = _comparable(axis.times, times)
    step = find_step(ours, replace(settings, step=None)) if ours is not axis.times else axis.step
    other = find_step(theirs, settings)
    require(
        other.monthly == step.monthly and abs(other.size / step.size - 1) < 0.05,
        f"{ours.source} has steps of {_describe(step, ours)}, but {theirs.source} of "
        f"{_describe(other, theirs)}; set dataset.step to the longer one to average over it",
    )
    require(
        step.monthly or ours.calendar == theirs.calendar,
        f"{ours.source} and {theirs.source} have different calendars ({ours.calendar}, "
        f"{theirs.calendar}); set dataset.step=1M to join their monthly means",
    )
    target, source = (t.months if step.monthly else t.ticks for t in (ours, theirs))
    moved = source + _shift(ours, theirs, step, settings.join)
    after = np.clip(np.searchsorted(target, moved), 1, len(target) - 1)
    positions = after - (moved - target[after - 1] <= target[after] - moved)
    positions[np.abs(target[positions] - moved) > step.size / 2] = -1
    paired = np.flatnonzero(positions >= 0)
    require(
        len(paired),
        f"{ours.source} ({ours.label(0)} to {ours.label(-1)}) and {theirs.source} "
        f"({theirs.label(0)} to {theirs.label(-1)}) have no time in common; check dataset.path",
    )
    require(
        np.diff(positions[paired]).all(),
        f"{theirs.source} has two times in one step of {ours.source}; set dataset.step",
    )
    own, theirs_label = axis.times.label(int(positions[paired[-1]])), times.label(int(paired[-1]))
    example = f"; its {theirs_label} goes with {own}" if own != theirs_label else ""
    return (
        positions,
        f"Joined {len(paired):,} of the {len(times):,} times in {times.source}{example}.",
    )


def _comparable(ours: Times, theirs: Times) -> tuple[Times, Times]:
    """Both as dates in one time zone, or both as numbers."""
    if ours.utc_offset is not None and theirs.utc_offset is not None:
        within_day = np.diff(ours.ticks).min() < DAY / 2
        return ours, theirs.at(theirs.ticks + within_day * (ours.utc_offset - theirs.utc_offset))
    if bool(ours.calendar) == bool(theirs.calendar):
        return ours, theirs
    numeric, dated = (theirs, ours) if ours.calendar else (ours, theirs)
    require(
        numeric.are_years,
        f"{numeric.source} holds plain numbers, but {dated.source} holds dates; "
        "name a column of dates or years in dataset.time",
    )
    ticks = month_starts(12 * numeric.ticks.astype(np.int64), GREGORIAN)
    years = replace(numeric, ticks=ticks, calendar=GREGORIAN)
    return (ours, years) if ours.calendar else (years, theirs)


def _phase(times: Times, step: Step) -> float:
    """How far into its calendar day, week, quarter or year the usual stamp lies."""
    phases = (times.months if step.monthly else times.ticks - MONDAY) % int(step.size)
    straddles = phases.min() < step.size / 4 and phases.max() >= 3 * step.size / 4
    return 0 if straddles else int(np.median(phases))


def _shift(ours: Times, theirs: Times, step: Step, rule: str) -> float:
    """What moves their stamps onto ours."""
    if not ours.calendar:  # the year 1950 goes with 1950.5
        return float(np.median(ours.ticks % 1) - np.median(theirs.ticks % 1)) * (step.size == 1)
    if not (step.monthly or DAY % step.size == 0 or step.size == WEEK):
        return 0
    shift = _phase(ours, step) - _phase(theirs, step)
    if abs(shift) <= step.size / 2:
        return shift
    # The stamp in the same calendar period is not the nearest one, as with December and January.
    if rule == "auto" and step.monthly:
        rule = _rule(*((theirs, ours) if shift > 0 else (ours, theirs)), step)
    return shift - np.sign(shift) * int(step.size) if rule == "nearest" else shift


def _rule(early: Times, late: Times, step: Step) -> str:
    """Whether stamps late in a year (or quarter) go with early ones in it, or in the next."""

    def crosses(times: Times) -> bool | None:
        if times.period_months is None:
            return None
        first, last = times.period_months
        return bool(np.median(last // step.size - first // step.size) > 0)

    def beside_boundary(times: Times, days: int) -> bool:
        neighbours = times.at(times.ticks + days * DAY)
        return bool((neighbours.months // step.size != times.months // step.size).all())

    if (late_crosses := crosses(late)) is not None:
        return "nearest" if late_crosses else "calendar"
    opens, closes = beside_boundary(early, -1) and not crosses(early), beside_boundary(late, 1)
    months_left = step.size - _phase(late, step)
    if months_left > 2 or (opens and closes):
        return "calendar"
    if not opens and not closes and months_left + _phase(early, step) <= step.size / 3:
        return "nearest"
    raise UserError(
        f"{late.label(0)} in {late.source} could go with the time before or after it in "
        f"{early.source}; set dataset.join=calendar to pair times in one calendar year or quarter, "
        "or dataset.join=nearest to pair December with the January after it"
    )
