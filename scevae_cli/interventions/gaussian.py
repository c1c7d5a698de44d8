"""The paper's Gaussian intervention: noise that is independent of everything."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Loaded
from scevae_cli.errors import require
from scevae_cli.interventions.base import Intervention
from scevae_cli.interventions.rows import is_binary


@dataclass
class Settings:
    name: str
    variance: float

    def __post_init__(self) -> None:
        require(
            0 <= self.variance < np.inf,
            f"intervention.variance={self.variance} must be a finite number, 0 or more",
        )


def intervene(loaded: Loaded, settings: Settings, rng: np.random.Generator) -> Intervention:
    series = loaded.series
    name = series.cause_variable.name
    if is_binary(series.cause):
        path = rng.choice(series.cause[np.isfinite(series.cause)], len(series))
        note = f"{name} has only two values, so the noise is drawn from them, not from a Gaussian."
        return Intervention(path, f"random noise in place of {name}", notes=(note,))
    mean, spread = series.scale(series.cause)
    path = rng.normal(mean, spread * np.sqrt(settings.variance), len(series))
    return Intervention(path, f"Gaussian noise in place of {name}")
