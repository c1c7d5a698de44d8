"""A fit whose effect is a distributed lag with memory, as the regression's and the structured is.

y_t = sum_i memory_i y_{t-i} + sum_j coefficient_j sum_k kernel_jk shape_j(w)_{t-k} + the rest,
where the rest (confounder, controls, noise) is the same under every path of the cause.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from scevae_cli.data.series import Array, Series
from scevae_cli.models.base import Findings, Fit

DRAWS = 2000
PATH_BUDGET = 5_000_000  # draws times steps of one call of `outcome` on one path
MAX_ROOT = 0.9995


@dataclass
class LagResponse(Fit):
    series: Series
    findings: Findings
    fitted: Array  # (time,) E[Y] under the factual cause
    shapes: Callable[[Array], Array]  # a path of the cause -> (time, shape)
    term_shapes: np.ndarray  # (term,) which shape each term uses
    kernels: Array  # (term, lag)
    coefficients: Array  # (draw, term)
    memory: Array  # (draw, lag - 1)

    def outcome(self, causes: Array) -> Array:
        draws = int(np.clip(PATH_BUDGET // len(self.series), 50, 400)) + 1
        factual = self.shapes(self.series.filled_cause)
        outcomes = []
        for cause in causes:
            change = self.shapes(cause) - factual
            terms = [
                np.convolve(change[:, shape], kernel)[: len(cause)]
                for shape, kernel in zip(self.term_shapes, self.kernels, strict=True)
            ]
            outcomes.append(self.fitted + remember(self.coefficients[:draws] @ terms, self.memory))
        return np.stack(outcomes)

    def impulse_response(self, horizon: int) -> Array:
        cause = self.series.filled_cause
        size = 0.01 * cause.std()
        slopes = (self.shapes(cause + size) - self.shapes(cause - size)) / (2 * size)
        slope = slopes[self.series.selected].mean(axis=0)[self.term_shapes]
        direct = np.pad(self.coefficients * slope @ self.kernels, ((0, 0), (0, horizon)))
        response = direct[:, : horizon + 1]
        for lag in range(1, horizon + 1):
            earlier = response[:, :lag][:, ::-1][:, : self.memory.shape[1]]
            response[:, lag] += (earlier * self.memory[:, : earlier.shape[1]]).sum(axis=1)
        return response


def remember(drive: Array, memory: Array) -> Array:
    """Pass each draw's (time,) drive through that draw's autoregression."""
    return np.stack([lfilter([1], [1, *-memory[draw]], row) for draw, row in enumerate(drive)])


def stable(memory: Array) -> Array:
    """Pull each draw's roots inside the unit circle, so that no counterfactual diverges."""
    order = memory.shape[1]
    if order == 0:
        return memory
    companion = np.tile(np.eye(order, k=-1), (len(memory), 1, 1))
    companion[:, 0] = memory
    radius = np.abs(np.linalg.eigvals(companion)).max(axis=1, keepdims=True)
    return memory * (MAX_ROOT / np.maximum(radius, MAX_ROOT)) ** np.arange(1, order + 1)


def free_run(effect: Array, noise: Array, memory: Array) -> Array:
    """What the equation gives without its noise: E[Y] from the cause, confounder and controls."""
    return effect - remember(noise[None], memory[None])[0]
