"""A series made ready for the model: adjusted, scaled, with its proxies aligned in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from scevae_cli.data.series import Array, Mask, Series, delay, interpolate
from scevae_cli.models import linear
from scevae_cli.models.structured import Settings, screening
from scevae_cli.models.structured.adjustment import Adjustment
from scevae_cli.models.structured.shapes import Shapes

CURVES = 6
OWN_LAGS = 3
LAG_BINS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)  # a faint, spread-out effect is sought by bins
FEW_PROXIES = 8  # beyond these, a proxy must show a tie to the cause or the effect
EXCERPT, STRETCHES = 6000, 12
MIN_READINGS = 15


@dataclass(frozen=True)
class Reading:
    """One channel of a proxy. A categorical proxy is a chain of yes-no questions, one for each."""

    proxy: int
    part: int
    binary: bool
    values: Array  # (time,) in units of its one-step surprises, or 0/1; NaN where missing
    adjusted: Array  # (time,) a 0/1 channel's part that calendar and controls explain
    tied: bool = False  # see `_is_tied`


@dataclass(frozen=True)
class CauseTerm:
    """How the cause enters the effect's equation: some shapes, summed over lags."""

    name: str
    shapes: range
    kernel: Array  # (lag,)
    columns: Array  # (time, shape)


@dataclass(frozen=True)
class Observations:
    """W and Y are in units of their one-step surprises, and filled in where missing."""

    cause: Array  # (time, lag) for lags 0..OWN_LAGS
    effect: Array  # (time, lag)
    missing: Mask  # (time, 2): cause, effect
    tied: tuple[bool, bool]  # cause, effect
    counted: Mask  # (time,) steps whose equations count
    cause_terms: tuple[CauseTerm, ...]
    modifier: Array  # (time,) the standardised cause, whose product with z may act on Y
    readings: tuple[Reading, ...]  # as recorded; see `aligned`
    timings: Mapping[int, screening.Timing]  # of the proxies in use
    surprises: Array  # (time, 2) in W, and in Y given W
    shapes: Shapes
    cause_unit: float  # of `cause`, in standard deviations
    effect_unit: float  # of `effect`, in the series' own units
    learning_end: int
    freedom: float  # counted steps less the adjustment's terms
    steps: np.ndarray | None = None  # of an excerpt: which steps of the series it holds

    @property
    def window(self) -> int:
        """How many steps of the confounder one step's equations may see."""
        return max([3] + [timing.reach + 2 for timing in self.timings.values()])

    def aligned(self, reading: Reading, values: Array, end: int) -> Array:
        """A reading's `values` before `end`, moved to the confounder's clock."""
        lag = self.timings[reading.proxy].lag
        if self.steps is None:
            return delay(values[:end], -lag)
        return delay(values[: self.steps[-1] + 1], -lag)[self.steps]

    def excerpt(self) -> "Observations":
        """Stretches from all over a long series: enough to choose a model by, in bounded time."""
        usable = np.flatnonzero((self.counted & ~self.missing.any(axis=1))[: self.learning_end])
        if len(usable) <= 1.25 * EXCERPT:
            return self
        firsts = np.linspace(0, len(usable) - EXCERPT // STRETCHES, STRETCHES).astype(int)
        stretches = [np.r_[usable[i] : usable[i + EXCERPT // STRETCHES - 1]] for i in firsts]
        steps = np.concatenate(stretches)
        # The first steps of a stretch do not follow those before them.
        joined = np.concatenate([np.arange(len(part)) >= self.window for part in stretches])
        return replace(
            self,
            cause=self.cause[steps],
            effect=self.effect[steps],
            missing=self.missing[steps],
            counted=self.counted[steps] & joined,
            cause_terms=tuple(replace(t, columns=t.columns[steps]) for t in self.cause_terms),
            modifier=self.modifier[steps],
            surprises=self.surprises[steps],
            learning_end=len(steps),
            freedom=self.freedom * EXCERPT / len(usable),
            steps=steps,
        )

    def with_lag(self, proxy: int, lag: int) -> "Observations":
        return replace(self, timings={**self.timings, proxy: replace(self.timings[proxy], lag=lag)})


def observe(series: Series, settings: Settings) -> Observations:
    adjustment = Adjustment.of(series)
    rows = series.learning_rows & adjustment.learning
    steps = int(rows.sum())
    shapes = Shapes.of(series.cause[rows], CURVES)
    anomalies = linear.filled(adjustment.anomaly(shapes(series.cause)))
    cause, effect = anomalies[:, 0], interpolate(adjustment.anomaly(series.effect))
    cause_unit, effect_unit = _surprise_size(cause, rows), _surprise_size(effect, rows)
    anomalies[:, 0] = cause = cause / cause_unit

    def lags_of(values: Array) -> Array:
        return adjustment.residual(linear.lagged(values, range(OWN_LAGS + 1), fill=0), rows)

    causes, effects = lags_of(cause), lags_of(effect / effect_unit)
    furthest = min(settings.effect_lag, steps // 12)
    straight, curved = screening.cause_lags(
        effects[:, 0], anomalies, effects[:, 1:], rows, furthest
    )
    terms = tuple(
        CauseTerm(
            name, kept, kernel, adjustment.residual(_spread(anomalies[:, kept], kernel), rows)
        )
        for name, kept, kernel in _kernels(straight, curved, furthest, anomalies.shape[1])
    )
    past = np.column_stack([causes[:, 1:], effects[:, 1:]])
    given = np.column_stack([past, *(term.columns for term in terms if term.shapes.start == 0)])
    surprises = np.column_stack(
        [
            screening.innovations(causes[:, 0], past, rows),
            screening.innovations(effects[:, 0], given, rows),
        ]
    )
    readings = _readings(series, adjustment)
    timings = _timings(readings, surprises, series.learning_end, settings.proxy_lag)
    counted = series.selected & np.isfinite(series.controls).all(axis=1)
    counted[: 2 if steps > 200 else 1] = False  # these steps have no past
    return Observations(
        cause=causes,
        effect=effects,
        missing=np.isnan(np.column_stack([series.cause, series.effect])),
        tied=(_is_tied(series.cause[rows]), _is_tied(series.effect[rows])),
        counted=counted,
        cause_terms=terms,
        modifier=shapes(series.filled_cause)[:, 0],
        readings=tuple(reading for reading in readings if reading.proxy in timings),
        timings=timings,
        surprises=surprises,
        shapes=shapes,
        cause_unit=cause_unit,
        effect_unit=effect_unit,
        learning_end=series.learning_end,
        freedom=steps - linear.gram_inverse(adjustment.everything[rows])[1],
    )


def _surprise_size(values: Array, rows: Mask) -> float:
    """The spread of what a series' own past leaves unexplained: the scale of the priors."""
    spread = float(values[rows].std())
    left = linear.residuals(values, linear.lagged(values / (spread or 1), [1, 2], fill=0), rows)
    return max(float(left[rows].std()), 0.01 * spread) or 1.0


def _is_tied(values: Array) -> bool:
    """Whether a series often repeats its last value, as rain and classes do.

    Heavy-tailed noise would fit those steps exactly and take all the others for outliers.
    """
    return bool((np.diff(values[np.isfinite(values)]) == 0).mean() > 0.2)


def _spread(columns: Array, kernel: Array) -> Array:
    return np.column_stack([np.convolve(column, kernel)[: len(column)] for column in columns.T])


def _kernels(
    straight: list[int], curved: list[int], furthest: int, shapes: int
) -> list[tuple[str, range, Array]]:
    one_lag = np.eye(furthest + 1)
    kernels = [(f"cause {lag}", range(1), one_lag[lag]) for lag in straight]
    for start, stop in pairwise(LAG_BINS):
        if start < furthest:
            kernels.append((f"cause {start}+", range(1), one_lag[start:stop].mean(axis=0)))
    if shapes > 1:
        kernels += [(f"curve {lag}", range(1, shapes), one_lag[lag]) for lag in curved]
    return kernels


def _readings(series: Series, adjustment: Adjustment) -> list[Reading]:
    readings = []
    for proxy, variable in enumerate(series.proxy_variables):
        values = series.proxies[:, proxy]
        binary = variable.kind != "continuous"
        parts = [values]
        if binary:
            levels = np.unique(values[np.isfinite(values)])[:-1]
            parts = [np.where(values >= level, values > level, np.nan) for level in levels]
        for part, column in enumerate(parts):
            rows = np.isfinite(column) & adjustment.learning
            if rows.sum() < MIN_READINGS + adjustment.everything.shape[1]:
                continue
            left = adjustment.residual(column, rows)
            if left[rows].std() <= 1e-6 * column[rows].std() or np.ptp(column[rows]) == 0:
                continue
            if binary:
                readings.append(Reading(proxy, part, True, column, column - left))
            else:
                scaled = left / _surprise_size(interpolate(left), rows)
                readings.append(
                    Reading(proxy, part, False, scaled, np.zeros_like(left), _is_tied(column))
                )
    return readings


def _timings(
    readings: list[Reading], surprises: Array, end: int, furthest: int
) -> dict[int, screening.Timing]:
    timings = {}
    for proxy in sorted({reading.proxy for reading in readings}):
        columns = np.column_stack([r.values - r.adjusted for r in readings if r.proxy == proxy])
        timings[proxy] = screening.proxy_timing(
            columns[:end], surprises[:end], np.ones(end, dtype=bool), min(furthest, end // 4)
        )
    ranked = sorted(timings, key=lambda proxy: -timings[proxy].relevance)
    bar = screening.chi_squared_bar(1)
    return {
        proxy: timings[proxy]
        for rank, proxy in enumerate(ranked)
        if rank < FEW_PROXIES or timings[proxy].relevance > bar
    }
