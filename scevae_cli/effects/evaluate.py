"""From a fit and an intervention to everything that a run reports."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import xarray as xr

from scevae_cli.data.series import Array, Loaded, Series, Variable
from scevae_cli.effects import sizes
from scevae_cli.effects.result import (
    FORMAT_VERSION,
    Effect,
    Metrics,
    PlaceboFinding,
    ProxyFinding,
    Result,
    label,
)
from scevae_cli.effects.scores import scores
from scevae_cli.effects.sizes import Band, number
from scevae_cli.interventions.base import Intervention
from scevae_cli.models.base import Fit, Placebo

# A path with the cause's own distribution passes its range at a step or two by chance.
TOLERATED_OUTSIDE = 0.01


def evaluate(
    loaded: Loaded, fit: Fit, intervention: Intervention, model_name: str, horizon: int
) -> Result:
    series, findings = loaded.series, fit.findings
    horizon = sizes.usable_horizon(series, horizon)
    response = fit.impulse_response(horizon)
    factual, altered = fit.outcome(np.stack([series.filled_cause, intervention.path]))
    truth = loaded.truth(intervention.path) if loaded.truth else None
    effect = partial(sizes.effect_sizes, response, findings.bounded)
    cause_sd, effect_sd = (np.nanstd(v[series.selected]) for v in (series.cause, series.effect))
    logged = series.effect_variable.log
    outside = _share_outside(series, intervention.path)

    def beside(regression: Callable[[Series, int | None], Fit]) -> Effect:
        return sizes.effect_sizes(
            regression(series, findings.longest_lag).impulse_response(horizon)
        )

    metrics = {
        "format_version": FORMAT_VERSION,
        "model": model_name,
        "cause": label(series.cause_variable),
        "outcome": label(series.effect_variable),
        "controls": [variable.name for variable in series.control_variables],
        "steps": len(series),
        "horizon": horizon,
        "effect": effect(),
        "effect_unit": sizes.unit(series),
        "effect_percent": effect(partial(sizes.in_percent, series)) if logged else None,
        "effect_percent_unit": sizes.unit(series, percent=True) if logged else None,
        "effect_standardised": effect(lambda slope: slope * cause_sd / effect_sd),
        "unadjusted": beside(sizes.unadjusted_fit),
        "adjusted": beside(sizes.adjusted_fit),
        "verdict": findings.verdict,
        "verdict_reason": findings.reason,
        "converged": findings.converged,
        "misfit_share": sizes.misfit_share(fit, response),
        "placebos": [_placebo(placebo) for placebo in findings.placebos],
        "checks": [],
        "latent_dims": findings.confounder.shape[1],
        "proxies": _proxy_findings(fit),
        "intervention": intervention.description,
        "intervention_quality": {key: number(v) for key, v in intervention.quality.items()},
        "outside_range": outside,
        "extrapolates": outside > max(TOLERATED_OUTSIDE, 3 / series.selected.sum()),
        **scores(series, factual[0], altered[0], findings.forecast, truth),
        "details": {key: number(value) for key, value in findings.details.items()},
        "notes": [*loaded.notes, *findings.notes, *intervention.notes],
        "fit_reused": False,
    }
    # Undoing a logarithm may overflow in a wild draw, whose bound is then unknown.
    with np.errstate(over="ignore", invalid="ignore"):
        paths = _paths(fit, intervention.path, factual, altered, truth)
        arrays = xr.merge([paths, _responses(fit, response)])
    return Result(cast(Metrics, metrics), arrays)


def _share_outside(series: Series, path: Array) -> float:
    outside = (path < np.nanmin(series.cause)) | (path > np.nanmax(series.cause))
    return float(outside[series.selected].mean())


def _proxy_findings(fit: Fit) -> list[ProxyFinding]:
    lags, strengths = fit.findings.proxy_lags, fit.findings.proxy_strengths
    return [
        {
            "name": variable.name,
            "lag": int(lags[index]) if len(lags) else None,
            "strength": number(strengths[index]) if len(strengths) else None,
        }
        for index, variable in enumerate(fit.series.proxy_variables)
    ]


def _placebo(placebo: Placebo) -> PlaceboFinding:
    estimate, margin = placebo.estimate, 1.96 * placebo.error
    return {
        "proxy": placebo.proxy,
        "target": placebo.target,
        "effect": Band(*np.array([estimate, estimate - margin, estimate + margin])).interval(),
        "acts": placebo.acts,
    }


def _variable(axes: Any, values: Any, meaning: str, units: str = "") -> tuple[Any, Any, dict]:
    return axes, values, {"long_name": meaning, **({"units": units} if units else {})}


def _with_bounds(name: str, axis: str, band: Band, meaning: str, units: str) -> dict[str, Any]:
    return {
        name: _variable(axis, band.estimate, meaning, units),
        f"{name}_lower": _variable(axis, band.lower, f"lower 95% bound of {name}", units),
        f"{name}_upper": _variable(axis, band.upper, f"upper 95% bound of {name}", units),
    }


def _paths(
    fit: Fit, path: Array, factual: Array, altered: Array, truth: Array | None
) -> xr.Dataset:
    series = fit.series
    cause, effect = series.cause_variable, series.effect_variable
    # The counterfactual keeps the noise that really occurred, wherever Y was seen.
    actual = np.where(np.isfinite(series.effect), series.effect, factual[0])
    counterfactual = effect.to_user(actual - (factual - altered))
    ite = Band.of(effect.to_user(actual) - counterfactual, fit.findings.bounded)
    period = np.digitize(np.arange(len(series)), [series.validation_start, series.test_start])

    def of(variable: Variable, values: Array, meaning: str) -> tuple[Any, Any, dict]:
        return _variable("time", variable.to_user(values), meaning, variable.units)

    variables = {
        "cause": of(cause, series.cause, cause.name),
        "intervention": of(cause, path, f"{cause.name} under the intervention"),
        "effect": of(effect, series.effect, effect.name),
        "counterfactual": _variable(
            "time", counterfactual[0], f"{effect.name} under the intervention", effect.units
        ),
        "fitted": of(effect, factual[0], f"expected {effect.name}"),
        "fitted_counterfactual": of(
            effect, altered[0], f"expected {effect.name} under the intervention"
        ),
        **_with_bounds("ite", "time", ite, "observed minus counterfactual outcome", effect.units),
        "confounder": _variable(("time", "latent"), fit.findings.confounder, "inferred confounder"),
        "selected": _variable("time", series.selected, "whether the estimate is about this step"),
        "period": _variable("time", period.astype("int8"), "0 training, 1 validation, 2 test"),
    }
    if truth is not None:
        variables["counterfactual_true"] = of(effect, truth, "the simulator's counterfactual")
    return xr.Dataset(variables, {"time": series.time})


def _responses(fit: Fit, response: Array) -> xr.Dataset:
    series, history = fit.series, fit.findings.history
    doses, curve = sizes.dose_response(fit)
    impulse = Band.of(response, fit.findings.bounded)
    variables = {
        **_with_bounds("impulse_response", "lag", impulse, f"response in {sizes.unit(series)}", ""),
        **_with_bounds(
            "dose_response",
            "dose",
            curve,
            "change in the mean outcome with the cause held at the dose instead of at its mean",
            series.effect_variable.units,
        ),
    }
    coordinates = {
        "lag": _variable("lag", np.arange(response.shape[1]), "steps after the impulse"),
        "dose": _variable("dose", doses, series.cause_variable.name, series.cause_variable.units),
    }
    if history:
        coordinates["step"] = _variable("step", history["step"], "optimiser step")
        for period in ("train", "test"):
            variables[f"rmse_{period}"] = _variable("step", history[period], f"{period} RMSE of Y")
    return xr.Dataset(variables, coordinates)
