"""The record of one multivariate time series, as every model sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

MIN_STEPS = 30  # with both cause and effect observed
MAX_STEPS = 2_000_000
MAX_PROXIES = 200
MAX_REACH = 100
BENDS_PER_YEAR, STEPS_PER_BEND, MAX_BENDS = 7, 30, 200
MAX_BEND_VALUES = 20_000_000  # steps times bends


@dataclass(frozen=True)
class Variable:
    name: str
    units: str = ""
    # Binary and categorical values are stored as the codes 0, 1, ... of their `levels`.
    kind: Literal["continuous", "binary", "categorical"] = "continuous"
    levels: tuple[str, ...] = ()
    log: bool = False  # the stored values are natural logarithms of the user's

    def to_user(self, values: Array) -> Array:
        return np.exp(values) if self.log else values

    def from_user(self, values: Array) -> Array:
        return np.log(values) if self.log else values


@dataclass(frozen=True)
class Groups:
    by: str
    names: tuple[str, ...]
    codes: np.ndarray  # (time,) positions in `names`; -1 where a step has no group

    @property
    def members(self) -> Mask:
        """(time, group)"""
        return self.codes[:, None] == np.arange(len(self.names))


@dataclass(frozen=True)
class Places:
    """Series that lie end to end, with empty steps before each so that no lag joins two."""

    names: tuple[str, ...]
    codes: np.ndarray  # (time,) positions in `names`; -1 at the empty steps
    days: np.ndarray  # (time,) each step's position in `dates`; likewise
    dates: np.ndarray  # the time axis that the places share
    calendar: Array  # (time, term) each place's own trend and cycles; zeros where it has fewer

    @property
    def lengths(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def part(self, steps: slice) -> "Places":
        timed = ("codes", "days", "calendar")
        return replace(self, **{name: getattr(self, name)[steps] for name in timed})


@dataclass(frozen=True)
class Series:
    """Evenly spaced steps, oldest first, unscaled. NaN marks a missing value or an absent step."""

    time: np.ndarray  # (time,) numbers, datetime64 or cftime dates
    cause: Array  # (time,)
    effect: Array  # (time,)
    proxies: Array  # (time, proxy)
    controls: Array  # (time, control): measured confounders; a category is 0/1 columns
    calendar: Array  # (time, term): trend and cycles of the time axis; finite, no constant
    selected: Mask  # (time,) the steps that the estimate is about; the rest is only history
    cause_variable: Variable
    effect_variable: Variable
    proxy_variables: tuple[Variable, ...]
    control_variables: tuple[Variable, ...] = ()  # one for each column of `controls`
    hold_out: bool = False  # whether models must learn without the test period
    outcome: str = "continuous"  # or "count" or "binary"
    offset: Array | None = None  # (time,) finite: the logarithm of what a count is a rate of
    groups: Groups | None = None
    further_causes: int = 0  # the last so many controls
    exogenous: bool = False  # whether the user declares that nothing hidden drives the cause
    seasons_differ: bool = False  # whether each year may have a course of its own
    places: Places | None = None  # if it is a stack of several
    unshrunk: bool = False  # if its fit will be pooled, where a prior's pull would add up

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def age(self) -> np.ndarray:
        """(time,) the steps since the start of the series, or of the place; -1 between places."""
        steps = np.arange(len(self))
        if not self.places:
            return steps
        return steps - np.maximum.accumulate(np.where(self.places.codes < 0, steps, -1)) - 1

    @property
    def reach(self) -> int:
        """The longest lag that cannot lead from one place into the next."""
        return reach_of(self.places.lengths) if self.places else len(self)

    @property
    def steps_per_year(self) -> float:
        """Infinite if the times are not dates."""
        return steps_per_year(self.places.dates if self.places else self.time)

    @property
    def seasonal_bends(self) -> int:
        """The degrees of freedom that the course of the years takes, beside `calendar`."""
        if self.places or not self.seasons_differ:
            return 0
        most = min(int(self.learning_rows.sum()) // STEPS_PER_BEND, MAX_BEND_VALUES // len(self))
        return bends_of(self.time, most)

    @property
    def test_start(self) -> int:
        """The paper's split: the last tenth is the test period."""
        return len(self) - len(self) // 10

    @property
    def validation_start(self) -> int:
        """The last tenth of the rest is for validation, and what precedes it for training."""
        return self.test_start - self.test_start // 10

    @property
    def learning_end(self) -> int:
        return self.test_start if self.hold_out else len(self)

    @property
    def learning_rows(self) -> Mask:
        """The selected steps that a model may learn from and that have both cause and effect."""
        seen = np.isfinite(self.cause) & np.isfinite(self.effect)
        return seen & self.selected & (np.arange(len(self)) < self.learning_end)

    @property
    def proxy_columns(self) -> Array:
        """The proxies as numbers: a categorical one becomes 0/1 columns for its later levels."""
        columns = [np.empty((len(self), 0))]
        for values, variable in zip(self.proxies.T, self.proxy_variables, strict=True):
            column = values[:, None]
            if variable.kind == "categorical":
                levels = np.arange(1, len(variable.levels))
                column = np.where(np.isnan(column), np.nan, column == levels)
            columns.append(column)
        return np.column_stack(columns)

    @property
    def filled_cause(self) -> Array:
        """The factual path of the cause: a counterfactual needs a value at every step."""
        return interpolate(self.cause)

    def part(self, steps: slice) -> "Series":
        """A stretch of the series, all of which may be learned from."""
        timed = ("time", "cause", "effect", "proxies", "controls", "calendar", "selected")
        return replace(
            self,
            hold_out=False,
            offset=None if self.offset is None else self.offset[steps],
            groups=self.groups and replace(self.groups, codes=self.groups.codes[steps]),
            places=self.places and self.places.part(steps),
            **{name: getattr(self, name)[steps] for name in timed},
        )

    def of_further_causes(self) -> list["Series"]:
        """For each, the series in which it is the cause and the other causes are controls."""
        swapped = []
        for column in range(self.controls.shape[1] - self.further_causes, self.controls.shape[1]):
            controls, variables = self.controls.copy(), list(self.control_variables)
            controls[:, column], variables[column] = self.cause, self.cause_variable
            swapped.append(
                replace(
                    self,
                    cause=self.controls[:, column],
                    cause_variable=self.control_variables[column],
                    controls=controls,
                    control_variables=tuple(variables),
                )
            )
        return swapped

    def without_proxy(self, proxy: int) -> "Series":
        kept = self.proxy_variables[:proxy] + self.proxy_variables[proxy + 1 :]
        return replace(self, proxies=np.delete(self.proxies, proxy, axis=1), proxy_variables=kept)

    def scale(self, values: Array) -> tuple[Array, Array]:
        """Mean and standard deviation of each column, from the training period alone."""
        training = np.ma.masked_invalid(values[: self.validation_start])
        spread = np.ma.filled(training.std(axis=0), 1.0)
        return np.ma.filled(training.mean(axis=0), 0.0), np.where(spread > 0, spread, 1.0)


@dataclass(frozen=True)
class Loaded:
    """A series and what belongs with it but is kept from the models."""

    series: Series
    checksum: str  # SHA-256 of the input
    notes: tuple[str, ...] = ()  # sentences: what was read, used and dropped
    # A simulator's Y under another path of the cause, with the same noise.
    truth: Callable[[Array], Array] | None = None
    # Further columns that were asked for, on the series' steps and in the user's units.
    columns: Mapping[str, Array] = field(default_factory=dict)
    averaged: int = 1  # the places that the series is the mean of


def steps_per_year(time: np.ndarray) -> float:
    if time.dtype.kind not in "MO" or len(time) < 2:
        return np.inf
    days = np.timedelta64(time[-1] - time[0]) / np.timedelta64(1, "D")
    return float(365.25 * (len(time) - 1) / days)


def bends_of(time: np.ndarray, most: int) -> int:
    return min(round(BENDS_PER_YEAR * len(time) / steps_per_year(time)), most, MAX_BENDS)


def reach_of(lengths: np.ndarray) -> int:
    """The longest lag that places of these lengths can show."""
    return int(min(np.median(lengths[lengths > 0]) // 4, MAX_REACH))


def interpolate(values: Array) -> Array:
    """Fill the gaps of a (time,) array with straight lines, and its ends with the nearest value."""
    seen = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), seen, values[seen])


def delay(values: Array, steps: int, fill: float = np.nan) -> Array:
    """The values `steps` steps earlier (later, if negative), along the first axis."""
    shifted = np.roll(values, steps, axis=0)
    shifted[slice(steps) if steps >= 0 else slice(steps, None)] = fill
    return shifted
