"""A random-effects mean of estimates whose errors may be correlated, and may share a bias.

For independent errors this is Paule and Mandel's estimator, with Student's t for the interval.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, stdtrit

from scevae_cli.data.series import Array
from scevae_cli.effects.sizes import Band


class Estimates(NamedTuple):
    """(..., place) each."""

    values: Array
    errors: Array  # standard deviations of the sampling error
    below: Array  # what a bias adds to the 95% interval on either side
    above: Array


@dataclass(frozen=True)
class Pool:
    weights: Array  # (place,) with a sum of 1
    patterns: Array  # (place, n) unit vectors, whose products are the errors' correlations

    @classmethod
    def of(cls, estimates: Estimates, patterns: Array) -> "Pool":
        """With the weights that suit these estimates of one quantity."""
        values, errors, below, above = estimates
        own = errors**2 + ((below + above) / 3.92) ** 2

        def at(between: float) -> Pool:
            weights = 1 / (own + between)
            return cls(weights / weights.sum(), patterns)

        def unexplained(between: float) -> float:
            return float(at(between).between(estimates)) - between

        if unexplained(0) == 0:
            return at(0)
        widest = np.ptp(values) ** 2
        return at(brentq(unexplained, 0, widest, xtol=1e-12 * widest))

    def _sampling_variance(self, errors: Array) -> Array:
        """Of the weighted mean."""
        return np.square((self.weights * errors) @ self.patterns).sum(axis=-1)

    def _scatter(self, estimates: Estimates) -> tuple[Array, Array]:
        """About the mean: as found, and as sampling error would make it."""
        values, errors, *_ = estimates
        found = (values - (values @ self.weights)[..., None]) ** 2 @ self.weights
        return found, errors**2 @ self.weights - self._sampling_variance(errors)

    def between(self, estimates: Estimates) -> Array:
        """The variance of the true values between places, by the method of moments."""
        found, expected = self._scatter(estimates)
        return np.maximum(found - expected, 0) / (1 - self.weights @ self.weights)

    def mean(self, estimates: Estimates) -> Band:
        return self._band(estimates, 0, len(self.weights) - 1)

    def new_place(self, estimates: Estimates) -> Band:
        """The prediction interval of Higgins, Thompson and Spiegelhalter."""
        return self._band(estimates, 1, max(len(self.weights) - 2, 1))

    def _band(self, estimates: Estimates, new_places: int, freedom: int) -> Band:
        values, errors, below, above = estimates
        share = new_places + self.weights @ self.weights
        variance = self._sampling_variance(errors) + share * self.between(estimates)
        mean, margin = values @ self.weights, stdtrit(freedom, 0.975) * np.sqrt(variance)
        # A bias may be the same everywhere, so it is averaged and does not shrink.
        below, above = (np.hypot(margin, bias @ self.weights) for bias in (below, above))
        return Band(mean, mean - below, mean + above)

    def heterogeneity(self, estimates: Estimates) -> tuple[float, float, float]:
        """The standard deviation between places, I² and the p-value of Cochran's Q."""
        precisions, freedom = estimates.errors**-2.0, len(self.weights) - 1
        found, expected = Pool(precisions / precisions.sum(), self.patterns)._scatter(estimates)
        ratio = max(float(found), 1e-300) / max(float(expected), 1e-300)
        spread = float(np.sqrt(self.between(estimates)))
        return spread, max(1 - 1 / ratio, 0.0), float(chdtrc(freedom, freedom * ratio))
