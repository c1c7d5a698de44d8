"""The Gaussian heads of both published models."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss, softplus

# Keeps the likelihood of a constant series finite. A tensor is quicker to add than a number.
_MIN_VARIANCE = torch.tensor(1e-6)


def to_variance(raw: Tensor) -> Tensor:
    return softplus(raw) + _MIN_VARIANCE


def deviance(target: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """-2 log N(target; mean, variance) - log(2 pi)."""
    return mse_loss(mean, target, reduction="none") / variance + variance.log()
