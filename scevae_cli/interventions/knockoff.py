"""The paper's knockoff: each step's cause is redrawn from that step's cause and proxies."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Loaded
from scevae_cli.interventions.base import Intervention
from scevae_cli.interventions.quality import assessed
from scevae_cli.interventions.rows import condense, is_binary, proxy_columns
from scevae_cli.interventions.sampler import binary_knockoff, check_components, mixture_knockoff


@dataclass
class Settings:
    name: str
    max_components: int

    def __post_init__(self) -> None:
        check_components(self.max_components)


def intervene(loaded: Loaded, settings: Settings, rng: np.random.Generator) -> Intervention:
    series = loaded.series
    proxies = proxy_columns(series)
    columns, seen = condense(proxies, series.cause), np.isfinite(series.cause)
    if is_binary(series.cause):
        draw = binary_knockoff(series.filled_cause, columns, seen, rng, memory=False)
    else:
        draw = mixture_knockoff(series.filled_cause, columns, seen, settings.max_components, rng)
    return assessed(draw, series, proxies, f"a knockoff of {series.cause_variable.name}")
