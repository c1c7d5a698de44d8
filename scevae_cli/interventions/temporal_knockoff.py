"""A knockoff that keeps the time structure.

Fit a vector autoregression to the cause and the proxies, make row-wise knockoffs of its
innovations, and run the cause's equation forward on them, with the proxies as observed.
"""

from dataclasses import dataclass, replace

import numpy as np

from scevae_cli.data.series import Array, Loaded, Series, delay
from scevae_cli.errors import require
from scevae_cli.interventions.base import Intervention
from scevae_cli.interventions.quality import assessed
from scevae_cli.interventions.rows import condense, is_binary, proxy_columns, standardise
from scevae_cli.interventions.sampler import (
    Draw,
    binary_knockoff,
    check_components,
    mixture_knockoff,
    unless_copy,
)

STEPS_PER_TERM = 10
MAX_ROOT = 0.995


@dataclass
class Settings:
    name: str
    lags: int
    max_components: int

    def __post_init__(self) -> None:
        require(1 <= self.lags <= 50, f"intervention.lags={self.lags} must be from 1 to 50")
        check_components(self.max_components)


def _stable(memory: Array) -> Array:
    """Autoregressive coefficients, damped where they would make the path explode."""
    root = np.abs(np.roots(np.append(1, -memory))).max(initial=MAX_ROOT)
    return memory * (MAX_ROOT / root) ** np.arange(1, len(memory) + 1)


def _from_innovations(
    series: Series, columns: Array, settings: Settings, rng: np.random.Generator
) -> Draw:
    from scipy.signal import lfilter

    cause, seen = series.filled_cause, np.isfinite(series.cause)
    rows = standardise(np.column_stack([cause, columns]))
    width = rows.shape[1]
    lags = int(np.clip(seen.sum() // (STEPS_PER_TERM * width), 1, settings.lags))
    past = [delay(rows, lag, fill=0.0) for lag in range(1, lags + 1)]
    design = np.column_stack([*past, series.calendar, np.ones(len(series))])
    # An interpolated value holds part of the next one, so it would pass for memory.
    complete = np.isfinite(np.sum([delay(series.cause, lag) for lag in range(lags + 1)], axis=0))
    usable = complete if complete.sum() >= 3 * design.shape[1] else seen
    coefficients = np.linalg.lstsq(design[usable], rows[usable])[0]
    innovations = rows - design @ coefficients
    draw = mixture_knockoff(
        innovations[:, 0], innovations[:, 1:], usable, settings.max_components, rng
    )
    memory = _stable(coefficients[: lags * width : width, 0])
    change = lfilter([1], np.append(1, -memory), draw.values - innovations[:, 0])
    return unless_copy(replace(draw, values=cause + cause.std() * change), cause, seen, rng)


def intervene(loaded: Loaded, settings: Settings, rng: np.random.Generator) -> Intervention:
    series = loaded.series
    proxies = proxy_columns(series)
    columns = condense(proxies, series.cause)
    if is_binary(series.cause):
        predictors = np.column_stack([columns, delay(columns, 1, fill=0.0), series.calendar])
        seen = np.isfinite(series.cause)
        draw = binary_knockoff(series.filled_cause, predictors, seen, rng, memory=True)
    else:
        draw = _from_innovations(series, columns, settings, rng)
    return assessed(draw, series, proxies, f"a temporal knockoff of {series.cause_variable.name}")
