"""First guesses at the confounder. The bound has several modes, so a search tries more than one."""

import numpy as np
from scipy.ndimage import convolve1d

from scevae_cli.data.series import Array
from scevae_cli.models import linear
from scevae_cli.models.structured import elbo
from scevae_cli.models.structured.observations import Observations
from scevae_cli.models.structured.screening import SPREAD
from scevae_cli.models.structured.solution import Solution, host


def _proxies(observed: Observations) -> Array:
    end = observed.learning_end
    columns = [observed.aligned(r, r.values - r.adjusted, end) for r in observed.readings]
    return np.nan_to_num(linear.standardised(np.column_stack(columns)))


def _leading(columns: Array, count: int) -> Array:
    return columns @ np.linalg.eigh(columns.T @ columns)[1][:, ::-1][:, :count]


def _whitened(guess: Array) -> Array:
    """The same directions, scaled so that their one-step surprises have covariance I."""
    guess = guess - guess.mean(axis=0)
    surprises = linear.residuals(guess, linear.lagged(guess, [1], 0), np.ones(len(guess), bool))
    values, vectors = np.linalg.eigh(surprises.T @ surprises / len(guess))
    return guess @ (vectors / np.sqrt(values.clip(min=1e-4 * values.max())) @ vectors.T)


def none(observed: Observations) -> Array:
    return np.empty((observed.learning_end, 0))


def from_proxies(observed: Observations, dims: int) -> Array:
    """What the proxies share."""
    return _whitened(_leading(_proxies(observed), dims))


def from_everything(observed: Observations) -> Array:
    """What the proxies share with the surprises in cause and effect, with some memory."""
    proxies, surprises = _proxies(observed), observed.surprises[: observed.learning_end]
    explained = surprises - linear.residuals(surprises, proxies, np.ones(len(proxies), bool))
    seen = linear.standardised(_leading(explained, 1))
    ties = (surprises.T @ seen) / len(seen)
    shared = seen + linear.standardised(surprises @ ties)
    return _whitened(shared + convolve1d(shared, SPREAD / SPREAD.sum(), axis=0))


def from_unseen(solution: Solution) -> Array:
    """A fit's confounder, and one more dimension with memory that only cause and effect share."""
    observed, known = solution.layout.observed, solution.confounder[0]
    # Only part of their memory is taken out, since the rest may be the new dimension's.
    own = np.column_stack(
        [lags[:, 0] - 0.5 * lags[:, 1] for lags in (observed.cause, observed.effect)]
    )
    left = linear.residuals(own[: len(known)], known, np.ones(len(known), bool))
    shared = convolve1d(_leading(linear.standardised(left), 1), SPREAD[2:-2], axis=0)
    return np.column_stack([known, _whitened(shared)])


def from_residuals(solution: Solution) -> Array:
    """A fit's confounder, and one more dimension for what its residuals still share."""
    data = solution.data
    residuals = host(elbo.residuals(data, solution.point.parameters, solution.posterior())[0])
    sign = host(data.sign)
    binary = slice(residuals.shape[1] - sign.shape[1], None)
    residuals[:, binary] = np.tanh(residuals[:, binary] / 2) - sign
    observed = [equation.kind != "latent" for equation in solution.layout.equations]
    left = linear.standardised((residuals * host(data.counted))[:, observed])
    left = left + convolve1d(left, SPREAD / SPREAD.sum(), axis=0)
    return _whitened(np.column_stack([solution.confounder[0], _leading(left, 1)]))
