"""One cell's result. Workers run this, so it imports no reader and no plotting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from scevae_cli.data.series import Series
from scevae_cli.effects import sizes
from scevae_cli.effects.field import ESTIMATES
from scevae_cli.maps.significance import p_value
from scevae_cli.models.base import Fit, Problem, Progress
from scevae_cli.runs.cache import fit_once
from scevae_cli.runs.failure import Failure, in_halves
from scevae_cli.settings import CacheSettings, RunSettings, implementation

PARTS = ("", "_lower", "_upper", "_p_value")
RATIOS = tuple(
    f"effect_ratio_{span}{part}" for span in ("immediate", "total") for part in PARTS[:3]
)
NUMBERS = (*(name + part for name in ESTIMATES for part in PARTS), *RATIOS, "steps_used")
_NO_CACHE = CacheSettings(enabled=False, dir="")  # a fit is far larger than its cell's result


class Cell(NamedTuple):
    state: str  # one of field.STATES
    reason: str
    numbers: Sequence[float] = (np.nan,)  # one stands for all


class Summary(Protocol):
    """What is kept of each fit."""

    @property
    def size(self) -> int: ...

    def __call__(self, fit: Fit) -> Sequence[float]: ...


@dataclass(frozen=True)
class MapSummary:
    """The `NUMBERS` that a run on the cell's series alone would report."""

    horizon: int | None
    per: float
    size = len(NUMBERS)

    def __call__(self, fit: Fit) -> list[float]:
        series = fit.series
        horizon = sizes.usable_horizon(series, self.horizon)
        numbers = {"steps_used": float(series.learning_rows.sum())}
        unadjusted = sizes.unadjusted_fit(series, fit.findings.longest_lag)
        for source, fitted in (("effect", fit), ("unadjusted", unadjusted)):
            bounded = fitted.findings.bounded
            for span, draws in sizes.effect_draws(fitted.impulse_response(horizon)).items():
                band = sizes.Band.of(draws, bounded)
                chance = p_value(draws) if bounded else np.nan
                values = np.r_[band.estimate, band.lower, band.upper, chance]
                for part, value in zip(PARTS, values, strict=True):
                    numbers[f"{source}_{span}{part}"] = float(value)
        if ratios := sizes.effect_ratio(fit, horizon, self.per):
            ends = [*ratios["immediate"].values(), *ratios["total"].values()]
            numbers |= zip(RATIOS, np.array(ends, dtype=float).tolist(), strict=True)
        return [numbers.get(name, np.nan) for name in NUMBERS]


def estimate_cells(
    batch: Sequence[Series],
    settings: RunSettings,
    device: str,
    summary: Summary,
    progress: Progress,
) -> list[Cell | Failure]:
    model = settings.model

    def estimate(part: Sequence[Series]) -> list[Cell]:
        problems = [Problem(series, settings.seed) for series in part]
        fits = fit_once(problems, model, device, _NO_CACHE, progress)
        restore = implementation("model", model.name).restore
        return [
            _cell(restore(series, fit.weights, model), summary)
            for series, fit in zip(part, fits, strict=True)
        ]

    return in_halves(estimate, batch)


def _cell(fit: Fit, summary: Summary) -> Cell:
    if fit.findings.converged is False:
        return Cell("failed", "the fit did not converge")
    numbers = summary(fit)
    if not np.isfinite(numbers[0]):
        return Cell("failed", "the estimate is not a finite number")
    return Cell(fit.findings.verdict, fit.findings.reason, numbers)
