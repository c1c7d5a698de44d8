"""A fit whose effect is a distributed lag, as the regression's and the structured model's is.

y_t = sum_j coefficient_j sum_k kernel_jk shape_j(w)_{t-k} + the rest,
where the rest (confounder, controls, noise) is the same under every path of the cause.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from scevae_cli.data.series import Array, Series
from scevae_cli.models import linear
from scevae_cli.models.base import Findings, Fit

DRAWS = 2000
PATH_BUDGET = 5_000_000  # draws times steps of one call of `outcome` on one path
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
    fitted: Array  # (time,) E[Y] under the factual cause
    shapes: Callable[[Array], Array]  # a path of the cause -> (time, shape)
    term_shapes: np.ndarray  # (term,) which shape each term uses
    kernels: Array  # (term, lag)
    coefficients: Array  # (draw, term)
    without_misfit: Array | None = None  # the same, with sampling error alone

    def outcome(self, causes: Array) -> Array:
        draws = int(np.clip(PATH_BUDGET // len(self.series), 50, 400)) + 1
        factual = self.shapes(self.series.filled_cause)
        outcomes = []
        for cause in causes:
            change = self.shapes(cause) - factual
            terms = [
                linear.convolved(change[:, shape], kernel)
                for shape, kernel in zip(self.term_shapes, self.kernels, strict=True)
            ]
            outcomes.append(self.fitted + self.coefficients[:draws] @ terms)
        return np.stack(outcomes)

    def impulse_response(self, horizon: int) -> Array:
        return self.coefficients @ self._term_responses(horizon)

    def sampling_response(self, horizon: int) -> Array | None:
        draws = self.without_misfit
        return None if draws is None else draws @ self._term_responses(horizon)

    def _term_responses(self, horizon: int) -> Array:
        slopes = mean_slopes(self.shapes, self.series)[self.term_shapes]
        return slopes[:, None] * padded(self.kernels, horizon + 1)


def mean_slopes(shapes: Callable[[Array], Array], series: Series) -> Array:
    """(shape,) each one's slope in the cause, averaged over the selected steps."""
    cause = series.filled_cause
    size = 0.01 * cause.std()
    return (shapes(cause + size) - shapes(cause - size))[series.selected].mean(axis=0) / (2 * size)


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
