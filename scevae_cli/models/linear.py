"""Least squares and autocorrelation-robust variances, shared by the models and the checks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import helmert
from scipy.signal import fftconvolve, oaconvolve

from scevae_cli.data.series import Array, Mask, Series, delay, interpolate
from scevae_cli.models.levels import levelled

STEPS_PER_LAG = 12
LEAST_NEW = 0.01  # of a cosine's variance of 0.5, that the calendar must leave


def lagged(values: Array, lags: range | list[int], fill: float = np.nan) -> Array:
    """The columns of `values` at each lag, side by side."""
    columns = [delay(values, lag, fill) for lag in lags]
    return np.column_stack([np.empty((len(values), 0)), *columns])


def lag_views(values: Array, longest: int) -> Array:
    """(column, lag, time) from (time, column), in the memory of one lag; zero before the start."""
    padded = np.pad(values.T, ((0, 0), (longest, 0)))
    return sliding_window_view(padded, len(values), axis=1)[:, ::-1]


def longest_lag(wanted: int, steps: int, series: Series) -> int:
    """How far back the cause's direct effect is sought, with so many steps to learn from."""
    return min(wanted, steps // STEPS_PER_LAG, series.reach)


def spreads(first: int, last: int) -> list[Array]:
    """Smooth weights over the lags from `first` to `last`, each with a sum of 1.

    They fade over widths that halve, and one is level, so a few span any smooth lag curve.
    """
    lags, kernels = np.arange(last + 1) - first, []
    width = float(last + 1 - first)
    while width >= 3:
        kernels.append(np.cos(np.pi / 2 * lags / width) * (lags >= 0) * (lags < width))
        width /= 2
    kernels += [1.0 * (lags >= 0)] if last >= first else []
    return [kernel / kernel.sum() for kernel in kernels]


def cosines(rows: Mask, count: int) -> Array:
    """(order, time) the slowest over the span of `rows`. Beyond it they hold their last value."""
    share = np.interp(np.arange(len(rows)), np.flatnonzero(rows)[[0, -1]], [0, 1])
    return np.cos(np.pi * np.arange(1, count + 1)[:, None] * share)


def calendar_of(series: Series, most_bends: float = np.inf) -> Array:
    """(time, term) a constant, the calendar, and what the course of each year adds to that.

    The latter is not penalised: a penalty would leave it to a lag of the cause, which follows the
    same winters with fewer parameters.
    """
    calendar = levelled(standardised(series.calendar), series)
    calendar = np.column_stack([np.ones(len(series)), calendar])
    if (count := int(min(series.seasonal_bends, most_bends))) < 1:
        return calendar
    rows = series.learning_rows
    bends = residuals(cosines(rows, count).T, calendar, rows)
    sizes, directions = np.linalg.eigh(bends[rows].T @ bends[rows] / rows.sum())
    new = sizes > LEAST_NEW
    return np.column_stack([calendar, bends @ directions[:, new] / np.sqrt(sizes[new])])


def group_contrasts(series: Series) -> Array:
    """(time, group - 1) columns that sum to zero over the groups and treat them alike."""
    if not series.groups:
        return np.empty((len(series), 0))
    return series.groups.members @ helmert(len(series.groups.names)).T


def convolved(values: Array, kernel: Array) -> Array:
    """(time,) the sum over lags of weight times earlier value; zero before the first step."""
    convolve = np.convolve if len(kernel) < 200 else oaconvolve
    return convolve(values, kernel)[: len(values)]


def filled(values: Array) -> Array:
    """(time, column) with each column's gaps interpolated; an empty column becomes zeros."""
    result = np.zeros_like(values)
    for column in np.flatnonzero(np.isfinite(values).any(axis=0)):
        result[:, column] = interpolate(values[:, column])
    return result


def standardised(values: Array) -> Array:
    """Columns with mean 0 and, unless constant, variance 1. NaN stays NaN."""
    count = np.maximum(np.isfinite(values).sum(axis=0), 1)
    centred = values - np.nansum(values, axis=0) / count
    spread = np.sqrt(np.nansum(centred**2, axis=0) / count)
    return centred / np.where(spread > 0, spread, 1.0)


def gram_inverse(design: Array) -> tuple[Array, int]:
    """The pseudo-inverse of design' design, and its rank. Columns should be of similar size."""
    values, vectors = np.linalg.eigh(design.T @ design)
    kept = values > 1e-11 * values.max(initial=0)
    return vectors[:, kept] / values[kept] @ vectors[:, kept].T, int(kept.sum())


def residuals(values: Array, design: Array, rows: Mask) -> Array:
    """`values` at every step, less their least-squares fit to `design` on `rows`."""
    used = design[rows]
    return values - design @ (gram_inverse(used)[0] @ (used.T @ values[rows]))


def long_run_covariance(scores: Array, bandwidth: int) -> Array:
    """Newey-West covariance of the sum over time of (time, score)."""
    bartlett = 1 - np.abs(np.arange(-bandwidth, bandwidth + 1)) / (bandwidth + 1)
    covariance = scores.T @ fftconvolve(scores, bartlett[:, None], mode="same", axes=0)
    return (covariance + covariance.T) / 2


def at_least(covariance: Array, floor: Array) -> Array:
    """With the variance in each of their common directions raised to the floor's."""
    values, vectors = np.linalg.eigh(floor)
    kept = values > 1e-12 * values[-1]
    root, inverse = (vectors[:, kept] * values[kept] ** power for power in (0.5, -0.5))
    ratios, axes = np.linalg.eigh(inverse.T @ covariance @ inverse)
    return covariance + root @ axes * (1 - ratios).clip(min=0) @ (root @ axes).T


def newey_west_bandwidth(steps: int) -> int:
    return int(1.3 * steps ** (1 / 3))


def student_draws(covariance: Array, freedom: float, count: int, rng: np.random.Generator) -> Array:
    """(count, parameter) multivariate-t draws, in mirrored pairs to steady the quantiles."""
    values, vectors = np.linalg.eigh(covariance)
    normal = rng.standard_normal((count // 2, len(values))) * np.sqrt(values.clip(0)) @ vectors.T
    half = normal * np.sqrt(freedom / rng.chisquare(freedom, (count // 2, 1)))
    return np.stack([half, -half], axis=1).reshape(count, -1)
