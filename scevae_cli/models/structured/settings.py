"""The settings of `model=structured`."""

from dataclasses import dataclass

from scevae_cli.errors import require


@dataclass
class Settings:
    name: str
    latent_dim: int
    effect_lag: int
    proxy_lag: int

    def __post_init__(self) -> None:
        require(1 <= self.latent_dim <= 100, "model.latent_dim must be from 1 to 100")
        require(0 <= self.effect_lag <= 1000, "model.effect_lag must be from 0 to 1000")
        require(self.proxy_lag >= 0, "model.proxy_lag must be 0 or more")
