"""A fit whose effect is a distributed lag, as the regression's and the structured model's is.

predictor_t = sum_j coefficient_j sum_k kernel_jk shape_j(w)_{t-k} + the rest,
where the rest (confounder, controls, noise) is the same under every path of the cause.
The predictor is Y itself, or its log rate or log odds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from scevae_cli.data.series import Array, Mask, Series, delay
from scevae_cli.models import linear
from scevae_cli.models.base import Findings, Fit
from scevae_cli.models.families import FAMILIES, Family

DRAWS = 2000
PATH_BUDGET = 5_000_000  # draws times steps of one call of `outcome` on one path
LEVELS = 16  # of the predictor, that stand for all the steps
MAX_ROOT = 0.9995
FADED = 1e-7  # of a memory, where its kernels end


class Transfer(NamedTuple):
    """The response as a sum of terms, each linear in the fit's parameters."""

    term_shapes: np.ndarray  # (term,) which shape of the cause each term uses
    kernels: Array  # (term, lag)
    estimate: Array  # (term,) the coefficients
    jacobian: Array  # (parameter, term) how they move with the parameters

    @classmethod
    def of(
        cls, direct: Sequence[tuple[int, Array]], weights: Array, memory: Array, steps: int
    ) -> "Transfer":
        """For y_t = sum_i memory_i y_{t-i} + the `direct` (shape, kernel) terms times `weights`.

        The parameters are `weights` and then `memory`, in which the response is linearised.
        """
        fading = np.log(FADED) / np.log(np.clip(_radius(memory), 0.01, MAX_ROOT))
        length = min(max(len(kernel) for _, kernel in direct) + int(fading), steps)
        shapes = np.array([shape for shape, _ in direct])
        kernels = np.zeros((len(direct), length))
        for row, (_, kernel) in zip(kernels, direct, strict=True):
            row[: len(kernel)] = kernel[:length]
        kernels = remember(kernels, memory)
        used, lags = np.unique(shapes), range(1, len(memory) + 1)
        echoes = remember((weights * (shapes == used[:, None])) @ kernels, memory)
        slopes = [np.pad(echoes, ((0, 0), (lag, 0)))[:, :length] for lag in lags]
        owners = np.r_[: len(direct), np.repeat(len(direct) + np.arange(len(memory)), len(used))]
        return cls(
            np.r_[shapes, np.tile(used, len(memory))],
            np.vstack([kernels, *slopes]),
            np.pad(weights, (0, len(used) * len(memory))),
            1.0 * (np.arange(len(direct) + len(memory))[:, None] == owners),
        )


@dataclass
class LagResponse(Fit):
    series: Series
    findings: Findings
    predictor: Array  # (time,) under the factual cause, with the offset
    curves: Callable[[Array], Array]  # values of the cause -> (value, curve); the first is a line
    modifiers: Array  # (time, modifier) of that line's slope
    term_shapes: np.ndarray  # (term,) which shape each term uses, as `modified` orders them
    kernels: Array  # (term, lag)
    coefficients: Array  # (draw, term)
    without_misfit: Array | None = None  # the same, with sampling error alone
    attenuation: float = 1.0  # of the coefficients, beside those for a known confounder
    influences: Array | None = None  # (time, term) each step's part in the coefficients' errors
    doses = 60

    @property
    def _family(self) -> Family:
        return FAMILIES[self.series.outcome]

    def outcome(self, causes: Array) -> Array:
        draws = int(np.clip(PATH_BUDGET // len(self.series), 50, 400)) + 1
        factual = self.curves(self.series.filled_cause)
        predictors = []
        for cause in causes:
            change = modified(self.curves(cause) - factual, self.modifiers)
            terms = [
                _within_places(change[:, shape], kernel, self.series)
                for shape, kernel in zip(self.term_shapes, self.kernels, strict=True)
            ]
            predictors.append(self.predictor + self.coefficients[:draws] @ terms)
        with np.errstate(over="ignore"):
            return self._family.mean(np.stack(predictors))

    @property
    def modelled(self) -> Mask:
        """A continuous Y's predictor is Y less its errors, so without an error it is Y itself."""
        series = self.series
        spanned = np.isnan(series.effect) & (series.outcome != "continuous")
        used = series.selected & np.isfinite(series.controls).all(axis=1)
        return used & (np.isfinite(self.findings.forecast) | spanned)

    def impulse_response(self, horizon: int) -> Array:
        if self.series.outcome != "continuous" and len(self._doses) == 2:
            return self._switch_response(horizon)
        return self.coefficients @ self._by_lag(self._outcome_slopes, horizon)

    def _switch_response(self, horizon: int) -> Array:
        """A cause with two values has no small change: this is what each lag adds to the whole."""
        series, (low, high) = self.series, self._doses
        changes = (high - low) * self.attenuation * self.predictor_response(horizon).cumsum(axis=1)
        means = np.sort(self.outcome(np.full((1, len(series)), low))[0, 0, series.selected])
        # The mean that was seen stays, so a draw with a larger effect starts from less.
        moved = np.mean(series.cause[series.selected] == high) * (changes - changes[0])
        gains = np.zeros_like(changes)
        with np.errstate(over="ignore", invalid="ignore"):
            for part in np.array_split(means, min(LEVELS, len(means))):
                base = self._family.link(part.mean(keepdims=True)) - moved
                gains += len(part) * (self._family.mean(base + changes) - self._family.mean(base))
            return np.diff(gains, prepend=0) / len(means) / (high - low)

    @cached_property
    def _doses(self) -> Array:
        return np.unique(self.series.cause[np.isfinite(self.series.cause)])

    def sampling_only(self) -> "LagResponse | None":
        draws = self.without_misfit
        return None if draws is None else replace(self, coefficients=draws, without_misfit=None)

    def influence(self, horizon: int) -> Array:
        assert self.influences is not None
        return self.influences @ self._by_lag(self._outcome_slopes, horizon).sum(axis=1)

    def predictor_response(self, horizon: int) -> Array:
        """Steps count as in `impulse_response`. Where the slope varies, two different means of it
        could differ in sign."""
        gain = self._family.slope(self.predictor[self.series.selected]).mean() * self.attenuation
        return self.coefficients @ self._by_lag(self._outcome_slopes / gain, horizon)

    def dose_response(self, dose: float, horizon: int) -> Array:
        return self.coefficients @ self._by_lag(self._shapes_at(dose), horizon).sum(axis=1)

    def dose_lag_response(self, dose: float, horizon: int) -> Array:
        return self.coefficients @ self._by_lag(self._shapes_at(dose), horizon)

    def of_steps(self, steps: Mask) -> "LagResponse":
        return replace(self, series=replace(self.series, selected=self.series.selected & steps))

    @cached_property
    def _outcome_slopes(self) -> Array:
        weights = self._family.slope(self.predictor)
        return mean_slopes(self.curves, self.modifiers, self.series, weights)

    @cached_property
    def _mean_modifiers(self) -> Array:
        return self.modifiers[self.series.selected].mean(axis=0, keepdims=True)

    def _shapes_at(self, dose: float) -> Array:
        return modified(self.curves(np.array([dose])), self._mean_modifiers)[0] / self.attenuation

    def _by_lag(self, shapes: Array, horizon: int) -> Array:
        """(term, lag) from a value for each shape."""
        return shapes[self.term_shapes, None] * padded(self.kernels, horizon + 1)


def _within_places(change: Array, kernel: Array, series: Series) -> Array:
    """(time,) what a change does through a kernel, whose tail ends with the change's own place."""
    if not series.places:
        return linear.convolved(change, kernel)
    age = series.age
    total = np.zeros_like(change)
    for lag, weight in enumerate(kernel[: age.max() + 1]):
        total += weight * delay(change, lag, 0) * (age >= lag) if weight else 0
    return total


def modified(curves: Array, modifiers: Array) -> Array:
    """(time, shape): the cause's line, its other curves, and the line times each modifier."""
    return np.column_stack([curves, curves[:, :1] * modifiers])


def mean_slopes(
    curves: Callable[[Array], Array], modifiers: Array, series: Series, weights: Array | None = None
) -> Array:
    """(shape,) each one's slope in the cause, times `weights`, averaged over the selected steps."""
    cause, steps = series.filled_cause, series.selected
    size, cause = 0.01 * cause.std(), cause[steps]
    slopes = modified(curves(cause + size) - curves(cause - size), modifiers[steps]) / (2 * size)
    return slopes.mean(axis=0) if weights is None else weights[steps] @ slopes / len(slopes)


def padded(kernels: Array, lags: int) -> Array:
    """(term, lag) with exactly so many lags."""
    return np.pad(kernels[:, :lags], ((0, 0), (0, max(lags - kernels.shape[1], 0))))


def remember(drive: Array, memory: Array) -> Array:
    """Pass (..., time) through an autoregression, with its roots pulled inside the unit circle so
    that no counterfactual diverges."""
    shrunk = (MAX_ROOT / max(_radius(memory), MAX_ROOT)) ** np.arange(1, len(memory) + 1)
    return lfilter([1], [1, *-(memory * shrunk)], drive)


def _radius(memory: Array) -> float:
    return float(np.abs(np.roots([1, *-memory])).max(initial=0))
