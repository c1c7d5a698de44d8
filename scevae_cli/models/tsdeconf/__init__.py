"""The Time Series Deconfounder (Bica et al. 2020), the paper's baseline, for a continuous cause."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scevae_cli.data.series import Series
from scevae_cli.errors import require
from scevae_cli.models.base import Fit, Problem, Progress, Weights
from scevae_cli.models.neural.limits import require_counts

USES_GPU = False  # a fit is a few hundred small steps, each checked on the host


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
        require(
            0 <= self.learning_rate < math.inf,
            f"model.learning_rate={self.learning_rate} must be a number, 0 or more",
        )
        for key in ("factor_dropout", "dropout"):
            value = getattr(self, key)
            require(0 <= value < 1, f"model.{key}={value} must be at least 0 and under 1")


def fit(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    from scevae_cli.models.tsdeconf.deconfounder import train

    return train(problems, settings, progress)


def restore(series: Series, weights: Weights, settings: Settings) -> Fit:
    from scevae_cli.models.tsdeconf.deconfounder import DeconfounderFit

    return DeconfounderFit(series, weights, settings)
