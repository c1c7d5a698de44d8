"""The settings of `model=paper`."""

import math
from dataclasses import dataclass

from scevae_cli.errors import require
from scevae_cli.models.neural.limits import require_counts


@dataclass
class Settings:
    name: str
    latent_dim: int
    steps: int
    window: int
    hidden: int
    layers: int
    learning_rate: float
    weight_decay: float
    kl_weight: float
    latent_draws: int

    def __post_init__(self) -> None:
        require_counts(
            self, latent_dim=100, steps=10**7, window=1000, hidden=128, layers=4, latent_draws=1000
        )
        for key in ("learning_rate", "weight_decay", "kl_weight"):
            value = getattr(self, key)
            require(0 <= value < math.inf, f"model.{key}={value} must be a number, 0 or more")
