"""The recurrent marginal structural network (Lim et al. 2018): weights, then a weighted fit."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from scevae_cli.models.neural import cpu
from scevae_cli.models.neural.gaussian import deviance, to_variance
from scevae_cli.models.neural.networks import Networks
from scevae_cli.models.tsdeconf.learning import Learning


def single_network(inputs: int, outputs: int, hidden: int) -> Networks:
    return Networks(np.ones((1, inputs), dtype=bool), np.zeros(outputs, dtype=int), hidden, 1)


def _density_loss(outputs: Tensor, target: Tensor) -> Tensor:
    """The negative log-density, up to a constant."""
    return deviance(target, outputs[:, 0], to_variance(outputs[:, 1])) / 2


def _squared_error(outputs: Tensor, target: Tensor) -> Tensor:
    return (outputs[:, 0] - target).square()


def _fit_network(
    learning: Learning,
    name: str,
    network: Networks,
    loss: Callable[[Tensor, Tensor], Tensor],
    table: np.ndarray,
    weights: np.ndarray,
    max_gradient_norm: float,
) -> list[np.ndarray]:
    """The cells and heads of a network that predicts the last row of `table` from the others."""
    cells, heads = (
        torch.tensor(array[None], requires_grad=True)
        for array in network.initial_weights(learning.rng)
    )

    def losses(windows: Tensor, training: bool) -> Tensor:
        # Dropping an input, a state or an output for a whole pass is dropping its weights.
        rate = learning.settings.dropout * training
        rows = learning.dropout_mask(rate, cells.shape[2], 1)
        columns = learning.dropout_mask(rate, heads.shape[2])
        rows[len(table) - 1 : len(table) + 1] = columns[-1] = 1  # the biases stay
        outputs = cpu.run(network, windows[None, :, :-1], cells * rows, heads * columns)
        return loss(outputs[0], windows[:, -1])

    learning.minimise(name, losses, [cells, heads], table, weights, max_gradient_norm)
    return [cells.detach().numpy()[0], heads.detach().numpy()[0]]


def clipped_weights(log_ratios: np.ndarray, training: np.ndarray) -> np.ndarray:
    """exp(log_ratios), clipped to the 1st and 99th percentiles of `training`, there of mean 1."""
    low, high = np.percentile(log_ratios[training], [1, 99])
    ratios = np.exp(np.clip(log_ratios, low, high) - high)
    return ratios / ratios[training].mean()


def propensity_log_ratios(
    learning: Learning, cause: np.ndarray, covariates: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """(time,) log p(w_t | earlier w) - log p(w_t | earlier w, covariates up to t)."""
    earlier = np.pad(cause[:, :-1], [(0, 0), (1, 0)])

    def log_density(name: str, inputs: np.ndarray, max_gradient_norm: float) -> np.ndarray:
        network = single_network(len(inputs), 2, learning.settings.hidden)
        table = np.concatenate([inputs, cause])
        fitted = _fit_network(
            learning, name, network, _density_loss, table, seen, max_gradient_norm
        )
        outputs = torch.from_numpy(cpu.Predictor(network, 0, *fitted)(inputs)[None])
        return -_density_loss(outputs, torch.from_numpy(cause))[0].double().numpy()

    numerator = log_density("weights' numerator", earlier, 2.0)
    return numerator - log_density("weights' denominator", np.r_[earlier, covariates], 1.0)


def fit_outcome(
    learning: Learning, inputs: np.ndarray, effect: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    network = single_network(len(inputs), 1, learning.settings.hidden)
    table = np.concatenate([inputs, np.nan_to_num(effect)])
    return _fit_network(learning, "outcome network", network, _squared_error, table, weights, 0.5)
