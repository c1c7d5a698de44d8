"""The settings of `model=paper`."""

from dataclasses import dataclass

from scevae_cli.models.neural.limits import require_amounts, require_counts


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
        require_amounts(self, "learning_rate", "weight_decay", "kl_weight")
