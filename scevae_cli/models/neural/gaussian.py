"""The Gaussian heads of both published models."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss, softplus

MIN_VARIANCE = 1e-6  # keeps the likelihood of a constant series finite
_MIN_VARIANCE = torch.tensor(MIN_VARIANCE)  # a tensor is quicker to add than a number


def to_variance(raw: Tensor) -> Tensor:
    return softplus(raw) + _MIN_VARIANCE


def deviance(target: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """-2 log N(target; mean, variance) - log(2 pi)."""
    return mse_loss(mean, target, reduction="none") / variance + variance.log()
