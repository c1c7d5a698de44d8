"""The negative of the paper's objective (Eqs. 12 and 13), term by term, without its constants.

On tensors this small an operation costs the same whatever it does, so every factor that can be is
in a term's weight.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from scevae_cli.models.neural.gaussian import deviance, to_variance
from scevae_cli.models.neural.inputs import Inputs
from scevae_cli.models.neural.training import back_end
from scevae_cli.models.paper.architecture import Architecture, encoder_inputs

_CHANNEL = 2  # tensors are (fit, sequence, channel, time)


def term_names(model: Architecture) -> list[str]:
    proxies = ["p(x|z)"] * (model.continuous + model.discrete)
    return ["KL"] * model.latent + ["q(w|x)", "q(y|x,w)", "p(w|z)", "p(y|w,z)", *proxies]


def training_table(
    inputs: Inputs, selected: np.ndarray, latent: int, kl_weight: float
) -> np.ndarray:
    """(channel, time): the encoders' inputs, each likelihood's target, and each term's weight."""
    pair = np.concatenate([inputs.cause, inputs.effect])
    targets = np.nan_to_num(np.concatenate([pair, pair, inputs.proxies]))
    pair_seen = np.stack([inputs.cause_seen, inputs.pair_seen])
    weights = [
        np.full((latent, len(selected)), kl_weight / 2),
        pair_seen / 2,
        pair_seen / 2,
        (np.isfinite(inputs.continuous) & selected) / 2,
        np.isfinite(inputs.discrete) & selected,
    ]
    return np.concatenate([encoder_inputs(inputs), targets, *weights], dtype=np.float32)


class Objective:
    def __init__(self, model: Architecture, parameters: list[Tensor]) -> None:
        self._model, self._parameters = model, parameters
        self._encode = back_end(model.encoders, parameters[0].device)
        self._decode = back_end(model.decoders, parameters[0].device)

    def __call__(self, batch: Tensor) -> Tensor:
        """Windows of `training_table`, then of standard normal noise -> a channel for each term."""
        model, latent = self._model, self._model.latent
        gaussians = 4 + model.continuous
        terms = latent + gaussians + model.discrete
        sizes = [model.encoders.reads.shape[1], gaussians, model.discrete, terms, latent]
        observed, targets, levels, weights, noise = batch.split_with_sizes(sizes, _CHANNEL)

        encoded = self._encode(observed, *self._parameters[:2])
        z_mean, z_raw, aux_means, aux_raws = encoded.split_with_sizes(
            [latent] * 2 + [2] * 2, _CHANNEL
        )
        z_variance = to_variance(z_raw)
        z = torch.addcmul(z_mean, z_variance.sqrt(), noise)

        given = observed[:, :, 1 : 2 + model.controls]
        decoded = self._decode(torch.cat([z, given], _CHANNEL), *self._parameters[2:])
        sizes = [gaussians - 2, gaussians - 2, model.binary, *model.level_counts]
        means, raws, binary, *categorical = decoded.split_with_sizes(sizes, _CHANNEL)

        losses = [
            _divergence(z_mean, z_variance),
            deviance(
                targets,
                torch.cat([aux_means, means], _CHANNEL),
                to_variance(torch.cat([aux_raws, raws], _CHANNEL)),
            ),
        ]
        if model.discrete:
            bits, *one_hots = levels.split_with_sizes(sizes[2:], _CHANNEL)
            losses.append(binary_cross_entropy_with_logits(binary, bits, reduction="none"))
            for logits, one_hot in zip(categorical, one_hots, strict=True):
                losses.append(-one_hot * logits.log_softmax(_CHANNEL))
        return torch.cat(losses, _CHANNEL) * weights


def _divergence(mean: Tensor, variance: Tensor) -> Tensor:
    """1 + 2 KL(N(mean, variance) || N(0, 1)). KL is the mean of log q(z) - log p(z) in Eq. 12."""
    return torch.addcmul(variance - variance.log(), mean, mean)
