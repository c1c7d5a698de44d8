"""The observed cause plus a constant."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Loaded
from scevae_cli.errors import require
from scevae_cli.interventions.base import Intervention


@dataclass
class Settings:
    name: str
    by: float

    def __post_init__(self) -> None:
        require(np.isfinite(self.by), f"intervention.by={self.by} must be a finite number")


def intervene(loaded: Loaded, settings: Settings, rng: np.random.Generator) -> Intervention:
    variable = loaded.series.cause_variable
    observed = variable.to_user(loaded.series.filled_cause)
    require(
        not variable.log or observed.min() + settings.by > 0,
        f"intervention.by={settings.by:g} takes {variable.name} to zero or below, where it has no "
        f"logarithm; use a shift above {-observed.min():g}",
    )
    direction = "lowered" if settings.by < 0 else "raised"
    description = f"{variable.name} {direction} by {abs(settings.by):g} {variable.units}"
    return Intervention(variable.from_user(observed + settings.by), description.rstrip())
