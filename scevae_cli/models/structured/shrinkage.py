"""How strongly to shrink each optional term, judged in a Gaussian approximation of the posterior.

A term's prior is a mixture of Gaussians over `SCALES`, the first of which removes it. Changing one
term's scale is a low-rank update (Bayesian model reduction), so no choice needs a refit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scevae_cli.data.series import Array

SCALES = np.array([0.001, 0.03, 0.1, 0.3, 1.0, 3.0])
LOG_CHANCES = np.log([0.76, 0.06, 0.06, 0.06, 0.045, 0.015])
OFF = float(SCALES[0])


def log_chance(scale: float) -> float:
    return float(LOG_CHANCES[np.abs(np.log(SCALES / scale)).argmin()] - LOG_CHANCES[0])


@dataclass
class Chains:
    """Gaussian posteriors, one for each chain, that differ in the scales of their terms."""

    mean: Array  # (chain, parameter)
    covariance: Array  # (chain, parameter, parameter)
    terms: list[tuple[np.ndarray, Array]]  # each optional term's parameters and prior sizes
    scales: Array  # (chain, term)

    def sweep(self, rng: np.random.Generator | None = None) -> None:
        """Give each term in turn a scale drawn from its posterior or, without `rng`, its best."""
        for term, (index, sizes) in enumerate(self.terms):
            identity = np.eye(len(index))
            columns = self.covariance[:, :, index] / sizes
            own = columns[:, index] / sizes[:, None]
            centre = (self.mean[:, index] / sizes)[..., None]
            old = self.scales[:, term, None] ** -2.0
            values, vectors = np.linalg.eigh(own)
            # What the data and the other terms say of this one, without its own prior.
            precision = (1 / values - old).clip(min=0)[:, None]
            shift = ((vectors.mT @ centre)[..., 0] / values)[:, None]
            variance = SCALES[:, None] ** 2
            widened = 1 + variance * precision
            evidence = 0.5 * (variance * shift**2 / widened - np.log(widened)).sum(-1) + LOG_CHANCES
            if rng is None:
                chosen = evidence.argmax(axis=1)
            else:
                passed = softmax(evidence, axis=1).cumsum(axis=1) < rng.random((len(own), 1))
                chosen = passed[:, :-1].sum(axis=1)
            self.scales[:, term] = SCALES[chosen]
            change = (self.scales[:, term, None] ** -2.0 - old)[..., None]
            moved = np.flatnonzero(change)
            gain = columns[moved] @ np.linalg.inv(own[moved] + identity / change[moved])
            self.mean[moved] -= (gain @ centre[moved])[..., 0]
            self.covariance[moved] -= gain @ columns[moved].mT
