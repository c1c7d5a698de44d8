"""How strongly to shrink each optional term, judged in a Gaussian approximation of the posterior.

A term's prior is a mixture of Gaussians over `SCALES`, the first of which removes it. Changing one
term's scale is a low-rank update (Bayesian model reduction), so no choice needs a refit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scevae_cli.data.series import Array

SCALES = np.array([0.001, 0.03, 0.1, 0.3, 1.0, 3.0])
LOG_CHANCES = np.log([0.86, 0.02, 0.04, 0.04, 0.03, 0.01])
OFF = float(SCALES[0])


def log_chances(rarity: float) -> Array:
    """Of each scale, against the term's absence."""
    return LOG_CHANCES - LOG_CHANCES[0] - rarity * (SCALES > OFF)


def log_chance(scale: float, rarity: float) -> float:
    return float(log_chances(rarity)[np.searchsorted(SCALES, scale)])


@dataclass
class Chains:
    """Gaussian posteriors, one for each chain, that differ in the scales of their terms."""

    mean: Array  # (chain, parameter)
    covariance: np.ndarray  # (chain, parameter, parameter)
    terms: list[tuple[np.ndarray, Array, float]]  # parameters, prior sizes and rarity of each
    scales: Array  # (chain, term)

    def sweep(self, rng: np.random.Generator | None = None) -> None:
        """Give each term in turn a scale drawn from its posterior or, without `rng`, its best."""
        for term, (index, sizes, rarity) in enumerate(self.terms):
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
            evidence = 0.5 * (variance * shift**2 / widened - np.log(widened)).sum(-1)
            evidence += log_chances(rarity)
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
