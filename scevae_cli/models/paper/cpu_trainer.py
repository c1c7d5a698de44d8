"""Training steps on a CPU: the terms of `objective.py` with their derivatives written out.

On arrays this small, autograd's bookkeeping would take nearly as long as the six LSTMs.
"""

from itertools import accumulate, pairwise

import numpy as np
import torch
from scipy.special import expit, log_softmax

from scevae_cli.models.neural.cpu import Pass
from scevae_cli.models.neural.gaussian import MIN_VARIANCE
from scevae_cli.models.neural.training import Adam
from scevae_cli.models.paper.architecture import Architecture

Rows = np.ndarray  # (channel, time)


def _slices(*sizes: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _softplus(raw: Rows) -> Rows:
    return np.maximum(raw, 0) + np.log1p(np.exp(-np.abs(raw)))  # np.logaddexp is slower


def _variance(raw: Rows) -> tuple[Rows, Rows]:
    """The variance, and its slope in `raw`."""
    soft = _softplus(raw)
    return soft + MIN_VARIANCE, -np.expm1(-soft)


def _deviance(target: Rows, mean: Rows, raw: Rows, weight: Rows) -> tuple[Rows, Rows, Rows]:
    """`gaussian.deviance`, and the weighted one's slopes in `mean` and `raw`."""
    variance, raw_slope = _variance(raw)
    error, precision = mean - target, weight / variance
    square = error * error / variance
    return square + np.log(variance), 2 * precision * error, precision * (1 - square) * raw_slope


class CpuTrainer:
    """`Trainer(Objective(model, parameters), optimiser)`, for one fit and one window a step."""

    def __init__(self, model: Architecture, optimiser: Adam, window: int) -> None:
        self._model, self._optimiser = model, optimiser
        weights = [parameter.detach().numpy() for parameter in optimiser.parameters]
        self._encoders = Pass(model.encoders, (1, 1, -1, window), *weights[:2])
        self._decoders = Pass(model.decoders, (1, 1, -1, window), *weights[2:])
        self._gradients = [
            torch.from_numpy(slopes)
            for group in (self._encoders, self._decoders)
            for slopes in (group.cell_slopes, group.head_slopes)
        ]
        latent, gaussians, discrete = model.latent, 4 + model.continuous, model.discrete
        inputs, terms = model.encoders.reads.shape[1], latent + gaussians + discrete
        self._batch = _slices(inputs, gaussians, discrete, terms, latent)
        self._terms = _slices(latent, gaussians, discrete)
        self._encoded = _slices(latent, latent, 2, 2)
        self._decoded = _slices(gaussians - 2, gaussians - 2, discrete)
        self._logits = _slices(model.binary, *model.level_counts)

    def epoch(self, batches: np.ndarray) -> torch.Tensor:
        """Take a step for each batch, and stack their losses, summed over time."""
        with np.errstate(all="ignore"):  # the caller names a loss that is not finite
            losses = np.stack([self._step(batch[0, 0]) for batch in batches])
        return torch.from_numpy(losses[:, None, None])

    def _step(self, batch: Rows) -> np.ndarray:
        observed, targets, levels, weights, noise = (batch[rows] for rows in self._batch)
        kl_weight, gaussian_weight, discrete_weight = (weights[rows] for rows in self._terms)

        encoded = self._encoders.forward(observed[None, None])[0, 0]
        z_mean, z_raw, aux_means, aux_raws = (encoded[rows] for rows in self._encoded)
        z_variance, z_raw_slope = _variance(z_raw)
        deviation = np.sqrt(z_variance) * noise
        given = np.concatenate([z_mean + deviation, observed[1 : 2 + self._model.controls]])
        decoded = self._decoders.forward(given[None, None])[0, 0]
        means, raws, logits = (decoded[rows] for rows in self._decoded)

        means, raws = np.concatenate([aux_means, means]), np.concatenate([aux_raws, raws])
        deviances, mean_slopes, raw_slopes = _deviance(targets, means, raws, gaussian_weight)
        losses = [z_variance - np.log(z_variance) + z_mean * z_mean, deviances]
        slopes = [mean_slopes[2:], raw_slopes[2:]]
        if self._model.discrete:
            surprises, logit_slopes = self._discrete(levels, logits, discrete_weight)
            losses += surprises
            slopes += logit_slopes

        z_slope = self._decoders.backward(np.concatenate(slopes)[None, None], len(noise))[0, 0]
        variance_slope = kl_weight + (0.5 * z_slope * deviation - kl_weight) / z_variance
        slopes = [z_slope + 2 * kl_weight * z_mean, variance_slope * z_raw_slope]
        slopes += [mean_slopes[:2], raw_slopes[:2]]
        self._encoders.backward(np.concatenate(slopes)[None, None])
        self._optimiser.step(self._gradients)
        return (np.concatenate(losses) * weights).sum(axis=1)

    def _discrete(self, levels: Rows, logits: Rows, weight: Rows) -> tuple[list[Rows], list[Rows]]:
        """The cross entropies, and the weighted ones' slopes in the logits."""
        bits, *one_hots = self._logits
        losses = [_softplus(logits[bits]) - levels[bits] * logits[bits]]
        slopes = [weight[bits] * (expit(logits[bits]) - levels[bits])]
        for rows in one_hots:
            logs, counted = log_softmax(logits[rows], axis=0), weight[rows] * levels[rows]
            losses.append(-levels[rows] * logs)
            slopes.append(counted.sum(axis=0) * np.exp(logs) - counted)
        return losses, slopes
