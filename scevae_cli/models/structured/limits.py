"""Proxies with a limit: 0/1 (probit), or held at a floor or a ceiling (tobit).

Taken as they are, such proxies share a bend in z, which passes for more of z than they show. Each
is replaced by a working reading that is linear in z, with a weight, as in a generalised linear
model. It is linearised about what the other series say of z.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from scevae_cli.data.series import Array

FEWEST_AT_LIMIT = 0.05  # of the readings
ROUNDS = 12
FURTHEST = 3.5  # standard deviations from the limit, beyond which a prediction is held
MOST_FROM_Z = 0.7  # of a prediction's error variance


class Working(NamedTuple):
    values: Array  # anomalies, with the slope in z of the readings themselves
    root_weights: Array  # with a mean square of 1


def side_of_limit(values: Array) -> int:
    """1 for a floor, -1 for a ceiling, or 0 if the readings pile up at neither end."""
    low, high = np.mean(values == values.min()), np.mean(values == values.max())
    levels, counts = np.unique(values, return_counts=True)
    # Coarse readings have many ties at every value.
    usual = np.median(counts[1:-1]) / len(values) if len(levels) > 2 else 0
    return (1 if low >= high else -1) * (max(low, high) > max(FEWEST_AT_LIMIT, 3 * usual))


def working(values: Array, baseline: Array, mean: Array, variance: Array) -> Working:
    """From the readings, their (time, term) baseline, and z's (time, dim) moments without them."""
    side, scale = side_of_limit(values), values.std() or 1.0
    above = side * values / scale
    above -= above.min()
    censored, binary = above == 0, len(np.unique(values)) == 2
    design = np.column_stack([baseline, mean])
    predicted, spread = np.zeros(len(values)), 1.0
    for _ in range(ROUNDS):  # Fisher scoring, and EM for the spread
        limit = (-predicted / spread).clip(-FURTHEST, FURTHEST)
        density, below = np.exp(-(limit**2) / 2) / np.sqrt(2 * np.pi), ndtr(limit)
        if binary:
            seen, information = density / (1 - below), density**2 / (below * (1 - below))
        else:
            seen = (above - predicted) / spread
            information = 1 - below + limit * density + density**2 / below
        score = np.where(censored, -density / below, seen)
        pseudo = (
            np.where(censored | binary, -limit * spread, predicted) + spread * score / information
        )
        weighted = design.T * information
        gram = weighted @ design + 0.1 * np.eye(design.shape[1])
        coefficients = np.linalg.solve(gram, weighted @ pseudo)
        predicted = design @ coefficients
        if not binary:
            spread *= np.sqrt(np.where(censored, 1 + limit * score, score**2).mean())
    loadings = coefficients[baseline.shape[1] :]
    from_z = min((variance @ loadings**2).mean() / spread**2, MOST_FROM_Z)
    weights = 1 / (1 / information - from_z)
    anomalies = pseudo - baseline @ coefficients[: baseline.shape[1]]
    slope = (density * above.max() if binary else 1 - below).mean()
    return Working(side * scale * slope * anomalies, np.sqrt(weights / weights.mean()))
