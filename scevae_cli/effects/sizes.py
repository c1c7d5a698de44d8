"""Effect sizes that a scientist can quote, with 95% intervals from a fit's draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.effects.result import Effect, Interval
from scevae_cli.models import regression
from scevae_cli.models.base import Fit, Problem
from scevae_cli.settings import option

DOSES = 13


@dataclass(frozen=True)
class Band:
    """An estimate and its 95% bounds, which are NaN where unknown or unbounded."""

    estimate: Array
    lower: Array
    upper: Array

    @classmethod
    def of(cls, draws: Array, bounded: bool = True) -> "Band":
        """From (draw, ...), whose first entry is the estimate."""
        if len(draws) == 1 or not bounded:
            unknown = np.full_like(draws[0], np.nan)
            return cls(draws[0], unknown, unknown)
        lower, upper = np.quantile(draws[1:], [0.025, 0.975], axis=0, method="hazen")
        return cls(draws[0], np.minimum(lower, draws[0]), np.maximum(upper, draws[0]))

    def interval(self) -> Interval:
        return {
            "estimate": number(self.estimate),
            "lower": number(self.lower),
            "upper": number(self.upper),
        }


def number(value: Array | float) -> float | None:
    """A value for strict JSON."""
    return float(value) if np.isfinite(value) else None


def usable_horizon(series: Series, horizon: int) -> int:
    return min(horizon, len(series) - 1)


def effect_draws(response: Array) -> dict[str, Array]:
    """Draws of the immediate and the total effect, from those of the impulse response."""
    return {"immediate": response[:, 0], "total": response.sum(axis=1)}


def effect_sizes(
    response: Array, bounded: bool = True, convert: Callable[[Array], Array] = np.asarray
) -> Effect:
    immediate, total = (
        Band.of(convert(draws), bounded).interval() for draws in effect_draws(response).values()
    )
    return {"immediate": immediate, "total": total}


def dose_response(fit: Fit) -> tuple[Array, Band]:
    """Mean Y with the cause held at each dose, less that with the cause held at its mean."""
    series = fit.series
    observed = series.cause[series.selected & np.isfinite(series.cause)]
    doses = np.unique(observed)
    if len(doses) > DOSES:
        lowest, highest = np.quantile(observed, [0.005, 0.995])
        doses = np.unique(np.linspace(lowest, highest, DOSES))
    # Y takes some steps to settle at a new dose.
    settled = series.selected & (np.cumsum(series.selected) > min(50, series.selected.sum() // 3))

    def mean_outcome(dose: float) -> Array:
        outcome = fit.outcome(np.full((1, len(series)), dose))[0]
        return series.effect_variable.to_user(outcome) @ settled / settled.sum()

    curve = np.column_stack([mean_outcome(dose) for dose in doses])
    change = curve - mean_outcome(observed.mean())[:, None]
    return series.cause_variable.to_user(doses), Band.of(change, fit.findings.bounded)


def adjusted_fit(series: Series, longest_lag: int | None = None) -> Fit:
    """`model=regression` with its default settings, or over the lags of the fit beside it."""
    settings = option("model", "regression")
    if longest_lag is not None:
        cause_lags = min(settings.cause_lags, longest_lag)
        settings = replace(settings, cause_lags=cause_lags, longest_lag=longest_lag)
    (weights,) = regression.fit([Problem(series, seed=0)], settings, "cpu", lambda _: None)
    return regression.restore(series, weights, settings)


def unadjusted_fit(series: Series, longest_lag: int | None = None) -> Fit:
    """The same regression with no proxies, controls or calendar."""
    nothing = np.empty((len(series), 0))
    bare = replace(series, proxies=nothing, controls=nothing, calendar=nothing)
    return adjusted_fit(replace(bare, proxy_variables=(), control_variables=()), longest_lag)


def misfit_share(fit: Fit, response: Array) -> float | None:
    """How much of the total effect's interval is misfit, and not sampling error."""
    sampled = fit.sampling_response(response.shape[1] - 1)
    if sampled is None:
        return None
    whole, part = (Band.of(effect_draws(draws)["total"]) for draws in (response, sampled))
    return number(np.maximum(1 - (part.upper - part.lower) / (whole.upper - whole.lower), 0))


def unit(series: Series, percent: bool = False) -> str:
    """The unit of a slope, in words."""
    cause, effect = series.cause_variable, series.effect_variable
    per = f"{cause.units or 'unit'} of {cause.name}"
    if cause.levels:
        per = f"change of {cause.name} from {cause.levels[0]} to {cause.levels[1]}"
    if percent:
        return f"% of {effect.name} per " + (f"1% of {cause.name}" if cause.log else per)
    of = f"log {effect.name}" if effect.log else f"{effect.units or 'units'} of {effect.name}"
    return f"{of} per " + (f"unit of log {cause.name}" if cause.log else per)


def in_percent(series: Series, slope: Array) -> Array:
    """A slope of log Y as the percent change of Y, per unit of the cause or per 1% if logged."""
    step = np.log(1.01) if series.cause_variable.log else 1.0
    with np.errstate(over="ignore"):
        return 100 * np.expm1(slope * step)
