"""The paths and curves of `results.nc`, each with its meaning and units."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from scevae_cli.data.series import Array, Variable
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


def responses(fit: Fit, response: Array, curves: Curves, per: float) -> xr.Dataset:
    series, history, bounded = fit.series, fit.findings.history, fit.findings.bounded
    cause, effect, ratio = series.cause_variable, series.effect_variable, sizes.ratio_name(series)
    meaning, units = f"response in {sizes.unit(series)}", _slope_units(cause, effect)
    variables = _with_bounds("impulse_response", "lag", Band.of(response, bounded), meaning, units)
    scales: dict[str, tuple[str, str, Callable[[Array], Array]]] = {
        "response": (f"change in mean {effect.name}", effect.units, curves.in_outcome_units)
    }
    if ratio:
        scales["ratio"] = (f"{ratio} of {effect.name}", "", sizes.ratio)
        rise = sizes.rise(series, per)
        slopes = Band.of(rise["size"] * fit.predictor_response(curves.horizon), bounded)
        meaning = f"{ratio} of {effect.name} per {rise['words']}"
        variables |= _with_bounds("impulse_ratio", "lag", slopes.map(sizes.ratio), meaning, "")
    spans = {
        "dose": (("dose",), "held at the dose", Band.of(curves.total, bounded)),
        "dose_lag": (("dose", "lag"), "at the dose for one step", curves.by_lag),
    }
    for span, (axes, how, band) in spans.items():
        if band is None:
            continue
        for scale, (what, units, convert) in scales.items():
            meaning = f"{what} with {cause.name} {how} instead of at the reference"
            variables |= _with_bounds(f"{span}_{scale}", axes, band.map(convert), meaning, units)
    coordinates = {
        "lag": _variable("lag", np.arange(response.shape[1]), "steps after the impulse"),
        "dose": _variable("dose", cause.to_user(curves.doses), cause.name, cause.units),
    }
    if history:
        coordinates["step"] = _variable("step", history["step"], "optimiser step")
        for period in ("train", "test"):
            variables[f"rmse_{period}"] = _variable("step", history[period], f"{period} RMSE of Y")
    return xr.Dataset(variables, coordinates)


def _slope_units(cause: Variable, effect: Variable) -> str:
    above, below = ("" if variable.log else variable.units for variable in (effect, cause))
    return f"({above or 1})/({below})" if below else above
