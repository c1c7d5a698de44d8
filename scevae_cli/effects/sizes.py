"""Effect sizes that a scientist can quote, with 95% intervals from a fit's draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.effects.result import FORMAT_VERSION, Effect, Interval, Rise, label
from scevae_cli.models import regression
from scevae_cli.models.base import Fit, Problem
from scevae_cli.settings import option

HORIZON, SHORTEST_HORIZON, STEPS_PER_HORIZON = 30, 5, 4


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

    def __getitem__(self, index: Any) -> "Band":
        return Band(self.estimate[index], self.lower[index], self.upper[index])

    def map(self, rising: Callable[[Array], Array]) -> "Band":
        return Band(rising(self.estimate), rising(self.lower), rising(self.upper))

    def interval(self) -> Interval:
        return {
            "estimate": number(self.estimate),
            "lower": number(self.lower),
            "upper": number(self.upper),
        }


def number(value: Array | float) -> float | None:
    """A value for strict JSON."""
    return float(value) if np.isfinite(value) else None


def usable_horizon(series: Series, horizon: int | None) -> int:
    """By default 30 steps, or a year if that is fewer, and at most a quarter of the series."""
    if horizon is None:
        year = round(np.clip(series.steps_per_year, SHORTEST_HORIZON, HORIZON))
        return min(year, len(series) // STEPS_PER_HORIZON, 2 * series.reach)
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


@cache
def _regression_defaults() -> regression.Settings:
    return option("model", "regression")


def adjusted_fit(series: Series, longest_lag: int | None = None) -> Fit:
    """`model=regression` with its default settings, or over the lags of the fit beside it."""
    settings = _regression_defaults()
    if longest_lag is not None:
        cause_lags = min(settings.cause_lags, longest_lag)
        settings = replace(settings, cause_lags=cause_lags, longest_lag=longest_lag)
    series = replace(series, groups=None)
    (weights,) = regression.fit([Problem(series, seed=0)], settings, "cpu", lambda _: None)
    return regression.restore(series, weights, settings)


def unadjusted_fit(series: Series, longest_lag: int | None = None) -> Fit:
    """The same regression with no proxies, controls or calendar. The other categories of the
    cause stay in, or they would count as the first."""
    cause, nothing = series.cause_variable, np.empty((len(series), 0))
    stem = cause.name.removesuffix(cause.levels[-1]) if cause.levels else None
    first = len(series.control_variables) - series.further_causes
    kept = [
        at
        for at, other in enumerate(series.control_variables[first:], first)
        if other.levels and other.name == f"{stem}{other.levels[-1]}"
    ]
    bare = replace(
        series,
        proxies=nothing,
        proxy_variables=(),
        controls=series.controls[:, kept],
        control_variables=tuple(series.control_variables[at] for at in kept),
        further_causes=len(kept),
        calendar=nothing,
        seasons_differ=False,
        places=series.places and replace(series.places, calendar=nothing),
    )
    return adjusted_fit(bare, longest_lag)


def misfit_share(fit: Fit, response: Array) -> float | None:
    """How much of the total effect's interval is misfit, and not sampling error."""
    if not (sound := fit.sampling_only()):
        return None
    sampled = sound.impulse_response(response.shape[1] - 1)
    whole, part = (Band.of(effect_draws(draws)["total"]) for draws in (response, sampled))
    return number(np.maximum(1 - (part.upper - part.lower) / (whole.upper - whole.lower), 0))


def rise(series: Series, per: float) -> Rise:
    """A logged cause rises by `per` percent, and one with two levels by its one step."""
    cause = series.cause_variable
    if cause.levels:
        name = cause.name.removesuffix(f"={cause.levels[1]}")
        size, words = 1.0, f"change of {name} from {cause.levels[0]} to {cause.levels[1]}"
    elif per != 1 and np.array_equal(np.unique(series.cause[np.isfinite(series.cause)]), [0, 1]):
        size, words = 1.0, f"change of {cause.name} from 0 to 1"
    elif cause.log:
        size, words = float(np.log1p(per / 100)), f"{per:,.12g}% of {cause.name}"
    else:
        amount = cause.units or "unit" if per == 1 else f"{per:,.12g} {cause.units or 'units'}"
        size, words = per, f"{amount} of {cause.name}"
    return {"size": size, "words": words, "unit": f"{_outcome_unit(series)} per {words}"}


def ratio_name(series: Series) -> str | None:
    """What the exponential of a change of the predictor is, if anything."""
    logged = "ratio" if series.effect_variable.log else None
    return {"count": "rate ratio", "binary": "odds ratio"}.get(series.outcome, logged)


def ratio(change: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.exp(change)


def as_ratio(series: Series, per: float, slopes: Band) -> Band:
    """From slopes of the predictor."""
    return slopes.map(lambda slope: ratio(rise(series, per)["size"] * slope))


def effect_ratio(fit: Fit, horizon: int, per: float) -> Effect | None:
    if not ratio_name(fit.series):
        return None
    size = rise(fit.series, per)["size"]
    return effect_sizes(size * fit.predictor_response(horizon), fit.findings.bounded, ratio)


def unit(series: Series, percent: bool = False) -> str:
    """The unit of a slope, in words."""
    if percent:
        return f"% of {series.effect_variable.name} per {rise(series, 1)['words']}"
    if series.cause_variable.log:
        return f"{_outcome_unit(series)} per unit of log {series.cause_variable.name}"
    return rise(series, 1)["unit"]


def _outcome_unit(series: Series) -> str:
    effect = series.effect_variable
    if series.outcome == "binary":
        return f"probability of {effect.name}" + "".join(f" being {x}" for x in effect.levels[1:])
    return f"log {effect.name}" if effect.log else f"{effect.units or 'units'} of {effect.name}"


def described(series: Series, model_name: str, horizon: int, per: float) -> dict[str, Any]:
    """The metrics that say what was analysed, and in which units."""
    controls = series.control_variables[: series.controls.shape[1] - series.further_causes]
    return {
        "format_version": FORMAT_VERSION,
        "model": model_name,
        "cause": label(series.cause_variable),
        "outcome": label(series.effect_variable),
        "controls": [variable.name for variable in controls],
        "steps": int((series.age >= 0).sum()),
        "horizon": horizon,
        "effect_unit": unit(series),
        "effect_percent_unit": unit(series, percent=True) if series.effect_variable.log else None,
        "event": series.effect_variable.levels[-1] if series.effect_variable.levels else None,
        "per": per,
        "rise": rise(series, per),
        "ratio_name": ratio_name(series),
    }


def standardising(series: Series) -> float:
    """The factor from a slope to standard deviations of Y per standard deviation of the cause."""
    return float(_spread(series.cause, series) / _spread(series.effect, series))


def _spread(values: Array, series: Series) -> np.float64:
    """The standard deviation within a place, with its trend and seasons left in."""
    codes = series.places.codes if series.places else np.zeros(len(series), int)
    seen = series.selected & np.isfinite(values) & (codes >= 0)
    values, codes = values[seen], codes[seen]
    means = np.bincount(codes, values) / np.bincount(codes).clip(min=1)
    return (values - means[codes]).std()


def in_percent(series: Series, slope: Array) -> Array:
    """A slope of log Y as the percent change of Y, per unit of the cause or per 1% if logged."""
    step = rise(series, 1)["size"]
    with np.errstate(over="ignore"):
        return 100 * np.expm1(slope * step)
