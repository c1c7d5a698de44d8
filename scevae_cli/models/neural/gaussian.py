"""The Gaussian heads of both published models."""

import math

from torch import Tensor
from torch.nn.functional import softplus

MIN_VARIANCE = 1e-6  # keeps the likelihood of a constant series finite


def to_variance(raw: Tensor) -> Tensor:
    return softplus(raw) + MIN_VARIANCE


def gaussian_loss(target: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """-log N(target; mean, variance)."""
    return 0.5 * ((target - mean).square() / variance + variance.log() + math.log(2 * math.pi))
