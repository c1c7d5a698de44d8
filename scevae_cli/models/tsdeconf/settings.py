"""The settings of `model=tsdeconf`."""

from dataclasses import dataclass

from scevae_cli.errors import require
from scevae_cli.models.neural.limits import require_amounts, require_counts


@dataclass
class Settings:
    name: str
    substitute: bool
    latent_dim: int
    steps: int
    batch: int
    window: int
    hidden: int
    learning_rate: float
    factor_dropout: float
    dropout: float
    passes: int

    def __post_init__(self) -> None:
        require_counts(
            self, latent_dim=100, steps=10**6, batch=256, window=1000, hidden=128, passes=200
        )
        require_amounts(self, "learning_rate")
        for key in ("factor_dropout", "dropout"):
            value = getattr(self, key)
            require(0 <= value < 1, f"model.{key}={value} must be at least 0 and under 1")
