"""The paths and curves of `results.nc`, each with its meaning and units."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from scevae_cli.data.series import Array, Series, Variable
from scevae_cli.effects import sizes
from scevae_cli.effects.curves import Curves
from scevae_cli.effects.sizes import Band
from scevae_cli.models.base import Fit


def _variable(axes: Any, values: Any, meaning: str, units: str = "") -> tuple[Any, Any, dict]:
    """Where the input states no units, or there are none, they are "1", as CF has it."""
    return axes, values, {"long_name": meaning, "units": units or "1"}


def _with_bounds(name: str, axis: Any, band: Band, meaning: str, units: str) -> dict[str, Any]:
    return {
        name: _variable(axis, band.estimate, meaning, units),
        f"{name}_lower": _variable(axis, band.lower, f"lower 95% bound of {name}", units),
        f"{name}_upper": _variable(axis, band.upper, f"upper 95% bound of {name}", units),
    }


def paths(fit: Fit, path: Array, factual: Array, altered: Array, truth: Array | None) -> xr.Dataset:
    series = fit.series
    cause, effect = series.cause_variable, series.effect_variable
    # The counterfactual keeps the noise that really occurred, wherever it is a term that was seen.
    additive = np.isfinite(series.effect) & (series.outcome == "continuous")
    actual = np.where(additive, series.effect, factual[0])
    counterfactual = effect.to_user(actual - (factual - altered))
    ite = Band.of(effect.to_user(actual) - counterfactual, fit.findings.bounded)
    period = np.digitize(np.arange(len(series)), [series.validation_start, series.test_start])

    def of(variable: Variable, values: Array, meaning: str) -> tuple[Any, Any, dict]:
        return _variable("time", variable.to_user(values), meaning, variable.units)

    def where_modelled(values: Array) -> Array:
        return np.where(fit.modelled, values, np.nan)

    known = np.where(additive, counterfactual[0], where_modelled(counterfactual[0]))
    variables = {
        "cause": of(cause, series.cause, cause.name),
        "intervention": of(cause, path, f"{cause.name} under the intervention"),
        "effect": of(effect, series.effect, effect.name),
        "counterfactual": _variable(
            "time", known, f"{effect.name} under the intervention", effect.units
        ),
        "fitted": of(effect, where_modelled(factual[0]), f"expected {effect.name}"),
        "fitted_counterfactual": of(
            effect, where_modelled(altered[0]), f"expected {effect.name} under the intervention"
        ),
        **_with_bounds("ite", "time", ite, "observed minus counterfactual outcome", effect.units),
        "confounder": _variable(("time", "latent"), fit.findings.confounder, "inferred confounder"),
        "selected": _variable("time", series.selected, "whether the estimate is about this step"),
        "period": _variable("time", period.astype("int8"), "0 training, 1 validation, 2 test"),
    }
    if truth is not None:
        variables["counterfactual_true"] = of(effect, truth, "the simulator's counterfactual")
    if not (places := series.places):
        return xr.Dataset(variables, {"time": series.time})
    stack = {
        "time": _variable(
            "time", np.cumsum(places.codes >= 0) - 1, "step of the places end to end"
        ),
        "place": ("time", np.array(places.names)[places.codes], {"long_name": "place"}),
        "date": ("time", places.dates[places.days], {"long_name": "time at the place"}),
    }
    return xr.Dataset(variables, stack).isel(time=places.codes >= 0)


def responses(fit: Fit, response: Array, curves: Curves, per: float) -> xr.Dataset:
    series, history, bounded = fit.series, fit.findings.history, fit.findings.bounded
    own, predictor = (
        Band.of(each, bounded) for each in (response, fit.predictor_response(curves.horizon))
    )
    variables = by_lag(series, own, predictor, per)
    variables |= by_dose(series, "dose", curves.total, curves.in_outcome_units)
    if curves.by_lag:
        variables |= by_dose(series, "dose_lag", curves.by_lag, curves.in_outcome_units)
    coordinates = axes(series, curves.horizon, curves.doses)
    if history:
        coordinates["step"] = _variable("step", history["step"], "optimiser step")
        for period in ("train", "test"):
            variables[f"rmse_{period}"] = _variable("step", history[period], f"{period} RMSE of Y")
    return xr.Dataset(variables, coordinates)


def axes(series: Series, horizon: int, doses: Array) -> dict[str, Any]:
    cause = series.cause_variable
    return {
        "lag": _variable("lag", np.arange(horizon + 1), "steps after the impulse"),
        "dose": _variable("dose", cause.to_user(doses), cause.name, cause.units),
    }


def by_lag(series: Series, own: Band, predictor: Band, per: float) -> dict[str, Any]:
    """The slopes of Y itself and of its predictor."""
    units = _slope_units(series.cause_variable, series.effect_variable)
    variables = _with_bounds(
        "impulse_response", "lag", own, f"response in {sizes.unit(series)}", units
    )
    if ratio := sizes.ratio_name(series):
        meaning = f"{ratio} of {series.effect_variable.name} per {sizes.rise(series, per)['words']}"
        variables |= _with_bounds(
            "impulse_ratio", "lag", sizes.as_ratio(series, per, predictor), meaning, ""
        )
    return variables


def by_dose(
    series: Series, span: str, change: Band, in_outcome_units: Callable[[Array], Array] | None
) -> dict[str, Any]:
    """From a change of the predictor. `span` is "dose" or "dose_lag"."""
    effect, how = (
        series.effect_variable,
        "held at the dose" if span == "dose" else "at the dose for a step",
    )
    against = f"with {series.cause_variable.name} {how} instead of at the reference"
    variables: dict[str, Any] = {}
    dims = tuple(span.split("_"))
    if in_outcome_units:
        meaning = f"change in mean {effect.name} {against}"
        variables |= _with_bounds(
            f"{span}_response", dims, change.map(in_outcome_units), meaning, effect.units
        )
    if ratio := sizes.ratio_name(series):
        meaning = f"{ratio} of {effect.name} {against}"
        variables |= _with_bounds(f"{span}_ratio", dims, change.map(sizes.ratio), meaning, "")
    return variables


def _slope_units(cause: Variable, effect: Variable) -> str:
    above, below = ("" if variable.log else variable.units for variable in (effect, cause))
    return f"({above or 1})/({below})" if below else above
