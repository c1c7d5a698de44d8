"""Expected log densities of the noise, for a residual with a Gaussian posterior."""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

LOG_TWO_PI = math.log(2 * math.pi)
NODES = 6  # of the quadrature; even, so that none stays on a peak while the variance grows


@cache
def _quadrature(device: torch.device) -> tuple[Tensor, Tensor]:
    """Gauss-Hermite nodes (node, 1, 1, 1), and the weights (2, node) for E[f] and E[node f]."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    moments = np.stack([weights, weights * nodes]) / weights.sum()
    return torch.tensor(nodes, device=device).view(-1, 1, 1, 1), torch.tensor(
        moments, device=device
    )


class _MeanLogOnePlusSquare(torch.autograd.Function):
    """E[log(1 + e^2)] for Gaussian e. Autograd would pass over the nodes three times as often."""

    @staticmethod
    def forward(context: Any, mean: Tensor, spread: Tensor) -> Tensor:
        nodes, weights = _quadrature(mean.device)
        errors = torch.addcmul(mean, spread, nodes)
        raised = torch.addcmul(nodes.new_ones(()), errors, errors)
        context.save_for_backward(torch.tensordot(2 * weights, errors.div_(raised), 1))
        return torch.tensordot(weights[0], raised.log_(), 1)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return (upstream * context.saved_tensors[0]).unbind()


def gaussian(mean: Tensor, variance: Tensor, noise: Tensor) -> Tensor:
    return -0.5 * (torch.addcmul(variance, mean, mean) / noise + (LOG_TWO_PI + noise.log()))


def student(mean: Tensor, variance: Tensor, noise: Tensor, freedom: Tensor) -> Tensor:
    """By quadrature: the usual bound, with a weight independent of z, leaves confounding in."""
    peak = ((freedom + 1) / 2).lgamma() - (freedom / 2).lgamma()
    peak = peak - 0.5 * (math.pi * freedom * noise).log()
    unit = (freedom * noise).rsqrt()
    fall = _MeanLogOnePlusSquare.apply(mean * unit, (variance + 1e-8).sqrt() * unit)
    return torch.addcmul(peak, -(freedom + 1) / 2, fall)


def bernoulli(mean: Tensor, variance: Tensor) -> Tensor:
    """The logit has this mean and variance, and its sign is that of the outcome seen."""
    nodes, weights = _quadrature(mean.device)
    logits = torch.addcmul(mean, (variance + 1e-8).sqrt(), nodes)
    return torch.tensordot(weights[0], logsigmoid(logits), 1)
