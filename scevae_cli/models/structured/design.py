"""A series as the equations take it: scaled, with its proxies on the confounder's clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from scevae_cli.data.series import Array, Mask, Series, delay, interpolate
from scevae_cli.errors import require
from scevae_cli.models import linear
from scevae_cli.models.levels import levelled
from scevae_cli.models.shapes import Shapes
from scevae_cli.models.structured import alignment, limits
from scevae_cli.models.structured.settings import Settings
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Feature, Node

OWN_LAGS = 2  # of W and Y, in each other's equations and their own
LEVEL_TERMS = 24
STEPS_PER_CONTROL_TERM = 25  # that the controls' lags and curves must leave
FEW_CONTROLS = 8  # that may have slow curves, and differ by group
FEWEST_READINGS = 15
FEW_PROXIES = 8  # beyond these, a proxy must show a tie to the cause or the outcome
STEPS_PER_CHANNEL = 8
HISTORY = 3  # steps before a selected one at which the proxies count too
UNWATCHED = 30  # steps from the nearest reading of any proxy, beyond which W and Y do not count
EXCERPT, STRETCHES = 5000, 25


class Channel(NamedTuple):
    """A proxy, or one level of a categorical proxy."""

    proxy: int
    recorded: Array  # (time,) NaN where there is no reading
    timing: alignment.Timing
    limited: bool  # see `limits`


class Aligned(NamedTuple):
    """A channel on the confounder's clock."""

    values: Array
    baseline: Array
    anomalies: Array
    unit: float


@dataclass(frozen=True)
class Design:
    """Each series is an anomaly in units of its one-step surprises, the priors' scale."""

    shapes: Shapes
    doses: Array  # (time, shape) W and its curves, interpolated over gaps
    standard_cause: Array  # (time,) W in standard deviations from its mean
    outcome: Array  # (time,)
    root_weights: Array | None  # (time,) of a working response
    missing: Mask  # (time, 2) of W and Y
    cause_is_limited: bool
    cause_unit: float  # in standard deviations of W
    outcome_unit: float  # in Y's own units
    baseline: Array  # (time, term) constant, calendar and controls
    calendar_terms: int  # the first so many, with the constant
    cosines: Array  # (order, time) the slowest over the record, for what drifts
    outbreaks: Array  # (order, time) as many again as the course of the years has, and quicker
    controls: Array  # (time, control)
    control_curves: Array  # (time, curve) the broadest of each
    contrasts: Array  # (time, group - 1)
    exogenous: bool
    unshrunk: bool
    channels: tuple[Channel, ...]  # the most relevant first
    counted: Mask  # (time,) where the equations of W and Y count
    unwatched: int  # steps that do not, for want of proxies
    learning_end: int
    readings_end: int  # later readings are unknown
    usable_steps: int  # of the whole series, so that its excerpts have the same terms
    longest_lag: int
    working: Mapping[int, limits.Working] = field(default_factory=dict)  # of limited channels

    @property
    def cause(self) -> Array:
        return self.doses[:, 0]

    @property
    def confounded(self) -> bool:
        """Whether there are proxies, and a confounder for them to show."""
        return bool(self.channels) and not self.exogenous

    @property
    def has_lone_proxy(self) -> bool:
        """What a straight line leaves of a proxy is noise of its own, which a second proxy tells
        from z. Without one it passes for z, so the proxy's shape must be modelled."""
        return len(self.channels) == 1 and not self.channels[0].limited

    @cached_property
    def rows(self) -> Mask:
        """Counted steps with both W and Y."""
        return self.counted & ~self.missing.any(axis=1)

    @cached_property
    def ratio(self) -> float:
        """The slope of one standard deviation of Y to one of W."""
        outcome = self.outcome * (1 if self.root_weights is None else self.root_weights)
        return float(outcome[self.rows].std() / self.cause[self.rows].std()) or 1.0

    @cached_property
    def watched(self) -> Mask:
        """Where the equations of z and the proxies count."""
        return np.convolve(self.counted, np.ones(HISTORY + 1))[HISTORY:] > 0

    def aligned(self, channel: Channel) -> Aligned:
        steps, lag = np.arange(len(self.counted)), channel.timing.lag
        values = delay(np.where(steps < self.readings_end, channel.recorded, np.nan), -lag)
        values[~self.watched] = np.nan
        # A late proxy may show the controls of its own time, or of the confounder's.
        baseline = self.baseline
        if lag and self.controls.size:
            baseline = np.column_stack([baseline, delay(self.controls, -lag, 0)])
        rows = np.isfinite(values) & (steps + max(lag, 0) < self.learning_end)
        anomalies = linear.residuals(values, baseline, rows)
        return Aligned(values, baseline, anomalies, _surprise_size(anomalies, rows))

    @cached_property
    def proxies(self) -> Array:
        """(time, channel), aligned, and less their least-squares fit to the baseline."""
        columns = (found.anomalies / found.unit for found in map(self.aligned, self.channels))
        return np.column_stack([self.controls[:, :0], *columns])

    @cached_property
    def filled_proxies(self) -> Array:
        """Each gap is filled from the other proxies, and next to a reading from that too."""
        rough = linear.filled(self.proxies)
        whole = rough.copy()
        for channel, seen in enumerate(np.isfinite(self.proxies).T):
            if not seen[self.watched].all():
                own = linear.residuals(rough[:, channel], np.delete(rough, channel, axis=1), seen)
                nearby = maximum_filter1d(seen, 3) * interpolate(np.where(seen, own, np.nan)) / 2
                whole[~seen, channel] += (nearby - own)[~seen]
        return whole

    @cached_property
    def own_lags(self) -> dict[tuple[Node, int], Feature]:
        """W and Y. Where one is missing, the state holds its distance from the interpolation."""
        features = {}
        both = zip((CAUSE, OUTCOME), (self.cause, self.outcome), self.missing.T, strict=True)
        for node, values, missing in both:
            for lag in range(OWN_LAGS + 1):
                gap = (delay(1.0 * missing, lag, 0), node, lag) if missing.any() else ()
                features[node, lag] = Feature(delay(values, lag, 0), *gap)
        return features

    def learning(self) -> "Design":
        """Without the test period."""
        counted = self.counted & (np.arange(len(self.counted)) < self.learning_end)
        return replace(self, counted=counted, readings_end=self.learning_end)

    def excerpt(self) -> "Design":
        """Stretches from all over a long series: enough to choose a structure by."""
        rank, count = np.cumsum(self.rows), self.rows.sum()
        if count <= 1.5 * EXCERPT:
            return self
        return replace(self, counted=self.counted & (rank * STRETCHES % count < EXCERPT))

    def aligned_as(self, other: "Design") -> "Design":
        return self if self.channels is other.channels else replace(self, channels=other.channels)

    def with_lag(self, proxy: int, lag: int) -> "Design":
        channels = (
            c._replace(timing=c.timing._replace(lag=lag)) if c.proxy == proxy else c
            for c in self.channels
        )
        return replace(self, channels=tuple(channels))


def design_of(series: Series, settings: Settings, root_weights: Array | None = None) -> Design:
    counted = series.selected & np.isfinite(series.controls).all(axis=1)
    rows, end = counted & series.learning_rows, series.learning_end
    calendar = linear.calendar_of(series)

    def anomaly(values: Array, weights: Array | None = None) -> Array:
        seen = np.isfinite(values[:, 0]) & (np.arange(len(series)) < end)
        return linear.filled(linear.residuals(levelled(values, series, weights), calendar, seen))

    shapes, weights = (
        Shapes.of(series.cause[rows]),
        None if root_weights is None else root_weights**2,
    )
    doses, outcome = anomaly(shapes(series.cause)), anomaly(series.effect[:, None], weights)[:, 0]
    steady = outcome if root_weights is None else outcome * root_weights
    cause_unit, outcome_unit = _surprise_size(doses[:, 0], rows), _surprise_size(steady, rows)
    doses[:, 0] /= cause_unit
    outcome, steady = outcome / outcome_unit, steady / outcome_unit
    controls = linear.standardised(linear.filled(series.controls))
    curves = [Shapes.of(column[rows], 3)(column)[:, 1:] for column in controls.T]
    curves = [levelled(linear.standardised(columns), series) for columns in curves]
    controls = levelled(controls, series)
    baseline = np.column_stack([calendar, _control_terms(controls, curves, rows)])

    past = np.column_stack([baseline, linear.lagged(np.c_[doses[:, 0], steady], [1, 2, 3], 0)])
    surprises = np.column_stack(
        [
            alignment.innovations(doses[:, 0], past, rows),
            alignment.innovations(steady, np.c_[past, doses[:, 0]], rows),
        ]
    )
    furthest = min(settings.proxy_lag, series.reach)
    channels = _channels(series, baseline, calendar, rows, surprises, furthest)
    if channels:
        read = [np.isfinite(c.recorded) for c in channels]
        read += [delay(seen, -c.timing.lag, False) for seen, c in zip(read, channels, strict=True)]
        counted = counted & maximum_filter1d(np.any(read, axis=0), 2 * UNWATCHED + 1)
    unwatched = int((rows & ~counted).sum())
    counted &= series.age >= (2 if rows.sum() > 200 and not series.places else 1)  # with a past
    varying = all(np.unique(v[rows & counted]).size > 1 for v in (series.cause, series.effect))
    require(varying, "the cause or the effect is constant at the steps with proxies and controls")
    return Design(
        shapes=shapes,
        doses=doses,
        standard_cause=shapes(series.filled_cause)[:, 0],
        outcome=outcome,
        root_weights=root_weights,
        missing=np.isnan(np.column_stack([series.cause, series.effect]))
        & (series.age >= 0)[:, None],
        cause_is_limited=limits.side_of_limit(series.cause[rows]) != 0,
        cause_unit=cause_unit,
        outcome_unit=outcome_unit,
        baseline=baseline,
        calendar_terms=calendar.shape[1],
        cosines=linear.cosines(rows, LEVEL_TERMS),
        outbreaks=linear.cosines(rows, 2 * series.seasonal_bends)[series.seasonal_bends :],
        controls=controls,
        control_curves=np.column_stack(
            [controls[:, :0], *(c[:, :2] for c in curves[:FEW_CONTROLS])]
        ),
        contrasts=linear.group_contrasts(series),
        exogenous=series.exogenous,
        unshrunk=series.unshrunk,
        channels=channels,
        counted=counted,
        unwatched=unwatched,
        learning_end=end,
        readings_end=len(series),
        usable_steps=int(rows.sum()),
        longest_lag=linear.longest_lag(settings.effect_lag, int(rows.sum()), series),
    )


def _surprise_size(values: Array, rows: Mask) -> float:
    """The spread of what a series' own past leaves unexplained."""
    spread = float(values[rows].std())
    past = linear.lagged(np.nan_to_num(values) / (spread or 1), [1, 2], fill=0)
    return max(float(linear.residuals(values, past, rows)[rows].std()), 0.01 * spread) or 1.0


def _control_terms(controls: Array, curves: list[Array], rows: Mask) -> Array:
    """The controls, with as many of their lags and curves as the series bears."""
    bends = np.column_stack([controls[:, :0], *curves])
    extras = [(controls, [1]), (bends, [0]), (bends, [1]), (controls, [2, 3])]
    room = rows.sum() / STEPS_PER_CONTROL_TERM - controls.shape[1]
    fitting = np.cumsum([columns.shape[1] * len(lags) for columns, lags in extras]) <= room
    kept = [linear.lagged(columns, lags, fill=0) for columns, lags in extras[: fitting.sum()]]
    return np.column_stack([controls, *kept])


def _channels(
    series: Series, baseline: Array, calendar: Array, rows: Mask, surprises: Array, furthest: int
) -> tuple[Channel, ...]:
    end, channels = series.learning_end, []
    levels = [len(v.levels) - 1 if v.kind == "categorical" else 1 for v in series.proxy_variables]
    readings = np.where(series.age[:, None] < 0, np.nan, levelled(series.proxy_columns, series))
    for proxy, columns in enumerate(np.split(readings, np.cumsum(levels), axis=1)[:-1]):
        seen = np.isfinite(columns[:, 0]) & rows
        if seen.sum() < FEWEST_READINGS + baseline.shape[1]:
            continue
        left = linear.residuals(columns, baseline, seen)[seen].std(axis=0)
        columns = columns[:, left > 1e-6 * np.abs(columns[seen] - columns[seen][0]).max(axis=0)]
        if columns.size:
            anomalies = linear.residuals(columns, calendar, seen)[:end]
            timing = alignment.proxy_timing(anomalies, surprises[:end], min(furthest, end // 4))
            limited = columns.shape[1] == 1 and limits.side_of_limit(columns[seen, 0]) != 0
            channels += [Channel(proxy, column, timing, limited) for column in columns.T]
    channels.sort(key=lambda channel: -channel.timing.relevance)
    tied = sum(channel.timing.relevance > alignment.chi_squared_bar(1) for channel in channels)
    return tuple(channels[: min(max(tied, FEW_PROXIES), int(rows.sum()) // STEPS_PER_CHANNEL)])
