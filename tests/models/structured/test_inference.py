"""The compiled likelihood against a dense calculation that shares none of its code."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import toeplitz
from scipy.stats import multivariate_normal

from scevae_cli.models.structured.inference import kernels
from scevae_cli.models.structured.inference.optimiser import Mode, Posterior, descend, polish
from scevae_cli.models.structured.inference.system import System
from scevae_cli.models.structured.terms import (
    OUTCOME,
    Equation,
    Feature,
    Key,
    Kind,
    Node,
    Role,
    Term,
)

Z, PROXY = Node(Kind.CONFOUNDER), Node(Kind.PROXY)
MEMORY = Key(Z, Role.LOADING, Z, 1)


def error_terms(node):
    lags = [Term(Key(node, Role.AUTOREGRESSION, lag=lag), [], 1.0) for lag in (1, 2)]
    return [Term(Key(node, Role.NOISE), [], np.inf), *lags]


def system_of(x, y, cause, gain):
    """z_t = a z_{t-1} + e; x_t = b gain_t z_t + u; y_t = c z_t + d z_{t-1} + f cause_t + v."""
    ones, always = np.ones(len(x)), np.ones(len(x), bool)
    now, before = Feature(None, ones, Z), Feature(None, ones, Z, 1)
    shown = [Term(Key(PROXY, Role.LOADING, Z), [Feature(None, gain, Z)], 1.0)]
    driven = [
        Term(Key(OUTCOME, Role.LOADING, Z), [now, before], 1.0),
        Term(Key(OUTCOME, Role.SLOPE), [Feature(cause)], 1.0),
    ]
    outcome = Feature(np.nan_to_num(y))
    if np.isnan(y).any():
        outcome = Feature(np.nan_to_num(y), 1.0 * np.isnan(y), OUTCOME)
    return System(
        [
            Equation(Z, now, [Term(MEMORY, [before], 1.0)], always),
            Equation(PROXY, Feature(np.nan_to_num(x)), error_terms(PROXY) + shown, np.isfinite(x)),
            Equation(OUTCOME, outcome, error_terms(OUTCOME) + driven, always),
        ]
    )


def stationary_covariance(values, node, steps):
    """Of an AR(2) error, by Yule and Walker."""
    first, second = (np.tanh(values[Key(node, Role.AUTOREGRESSION, lag=k)][0]) for k in (1, 2))
    correlations = [1, first]
    while len(correlations) < steps:
        correlations.append(first * (1 - second) * correlations[-1] + second * correlations[-2])
    variance = np.exp(2 * values[Key(node, Role.NOISE)][0]) / (1 - first**2) / (1 - second**2)
    return variance * toeplitz(correlations)


def dense(values, x, y, cause, gain):
    """Minus the log likelihood, and the posterior mean of z."""
    steps = len(x)
    lag = np.subtract.outer(np.arange(steps + 1), np.arange(steps + 1))
    spread = np.where(lag >= 0, values[MEMORY][0] ** np.abs(lag), 0) * np.sqrt([5, *[1] * steps])
    now, before = spread[1:], spread[:-1]
    loadings = values[Key(OUTCOME, Role.LOADING, Z)]
    signal = np.vstack(
        [
            values[Key(PROXY, Role.LOADING, Z)] * gain[:, None] * now,
            loadings[0] * now + loadings[1] * before,
        ]
    )
    covariance = signal @ signal.T
    stretch = np.cumsum(np.isnan(x))  # a proxy's error starts afresh after a gap
    covariance[:steps, :steps] += stationary_covariance(values, PROXY, steps) * (
        stretch[:, None] == stretch
    )
    covariance[steps:, steps:] += stationary_covariance(values, OUTCOME, steps)
    left = np.r_[x, y - values[Key(OUTCOME, Role.SLOPE)] * cause]
    seen = np.isfinite(left)
    covariance = covariance[np.ix_(seen, seen)]
    mean = now @ signal[seen].T @ np.linalg.solve(covariance, left[seen])
    return -multivariate_normal(cov=covariance).logpdf(left[seen]), mean


def example(seed, steps=30, missing=0.0):
    rng = np.random.default_rng(seed)
    x, y, cause, gain = rng.normal(size=(4, steps))
    x[rng.random(steps) < missing] = y[rng.random(steps) < missing] = np.nan
    system = system_of(x, y, cause, gain)
    return system, (x, y, cause, gain), rng.uniform(-0.7, 0.7, (2, system.count))


@settings(max_examples=20, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0.0, 0.3]))
def test_likelihood_and_state_are_exact(seed, missing):
    system, data, points = example(seed, missing=missing)
    (first, mean), (second, _) = (dense(system.unpack(point), *data) for point in points)
    ours = [system.smooth(point) for point in points]
    assert ours[0].loss - ours[1].loss == pytest.approx(first - second, abs=1e-3)
    np.testing.assert_allclose(system.spread_out(ours[0].mean, 30)[0], mean, atol=1e-3)
    filtered = [system.filter(point)[0].sum() for point in points]
    assert filtered[0] - filtered[1] == pytest.approx(first - second, abs=1e-3)


@pytest.mark.parametrize("steps", [30, 2 * kernels.CHUNK + 7])
def test_the_gradient_is_that_of_the_likelihood(steps):
    system, _, (point, _) = example(1, steps, missing=0.2)
    moves = 1e-5 * np.eye(system.count)
    expected = [(system.filter(point + m)[0] - system.filter(point - m)[0]).sum() for m in moves]
    np.testing.assert_allclose(
        system.smooth(point).gradient, np.divide(expected, 2e-5), rtol=1e-3, atol=1e-2
    )


def test_a_saddle_is_no_mode_and_is_left():
    z, *noise = np.random.default_rng(0).normal(size=(4, 300))
    system = system_of(z + noise[0], z + noise[1], noise[2], np.ones(300))
    # With every loading at zero the gradient in them is zero too, by symmetry.
    saddle = descend(Mode(Posterior(system, {}), np.zeros(system.count)))
    assert np.abs(saddle.smoothed.gradient).max() < 1 and not saddle.converged
    mode = polish(saddle)
    assert mode.converged and mode.smoothed.loss < saddle.smoothed.loss - 20
