"""From a fit and an intervention to everything that a run reports."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import xarray as xr

from scevae_cli.data.series import Array, Loaded, Series
from scevae_cli.effects import contrasts, separation, sizes
from scevae_cli.effects.arrays import paths, responses
from scevae_cli.effects.curves import Curves, at_percentiles
from scevae_cli.effects.result import (
    Effect,
    Metrics,
    PlaceboFinding,
    ProxyFinding,
    Result,
)
from scevae_cli.effects.scores import scores
from scevae_cli.effects.sizes import Band, number
from scevae_cli.interventions.base import Intervention
from scevae_cli.models.base import Fit, Placebo

# A path with the cause's own distribution passes its range at a step or two by chance.
TOLERATED_OUTSIDE = 0.01


def evaluate(
    loaded: Loaded,
    fit: Fit,
    intervention: Intervention,
    model_name: str,
    horizon: int | None,
    per: float = 1.0,
    reference: str | float = "mean",
    further: Sequence[Fit] = (),
) -> Result:
    """`further` are the fits for the other causes."""
    series, findings = loaded.series, fit.findings
    horizon = sizes.usable_horizon(series, horizon)
    response = fit.impulse_response(horizon)
    factual, altered = fit.outcome(np.stack([series.filled_cause, intervention.path]))
    truth = loaded.truth(intervention.path) if loaded.truth else None
    effect = partial(sizes.effect_sizes, response, findings.bounded)
    logged = series.effect_variable.log
    outside = _share_outside(series, intervention.path)

    curves = Curves(fit, horizon, reference)
    groups, groups_p_value = contrasts.by_group(fit, horizon, per)
    separations = [separation.warning(each.series) for each in (fit, *further)]
    beside: dict[str, Effect | None] = {}
    for key, regression in (("unadjusted", sizes.unadjusted_fit), ("adjusted", sizes.adjusted_fit)):
        other = regression(series, findings.longest_lag)
        beside[key] = sizes.effect_sizes(other.impulse_response(horizon))
        beside[f"{key}_ratio"] = sizes.effect_ratio(other, horizon, per)
    metrics = {
        **sizes.described(series, model_name, horizon, per),
        **_places(loaded),
        "effect": effect(),
        "effect_percent": effect(partial(sizes.in_percent, series)) if logged else None,
        "effect_standardised": effect(lambda slope: slope * sizes.standardising(series)),
        "effect_ratio": sizes.effect_ratio(fit, horizon, per),
        **beside,
        "reference": curves.stated_reference,
        "least_risk": curves.least_risk,
        "doses": at_percentiles(
            series, curves.doses, curves.observed, curves.total, curves.in_outcome_units
        ),
        "curved": curves.curved,
        "by": series.groups and series.groups.by,
        "groups": groups,
        "groups_p_value": groups_p_value,
        "causes": [contrasts.of_cause(each, horizon, per) for each in [fit, *further] if further],
        "verdict": findings.verdict,
        "verdict_reason": findings.reason,
        "converged": findings.converged,
        "separated": separations[0] is not None,
        "misfit_share": sizes.misfit_share(fit, response),
        "placebos": [_placebo(placebo) for placebo in findings.placebos],
        "checks": [],
        "latent_dims": findings.confounder.shape[1],
        "proxies": _proxy_findings(fit),
        "intervention": intervention.description,
        "intervention_quality": {key: number(v) for key, v in intervention.quality.items()},
        "outside_range": outside,
        "extrapolates": outside > max(TOLERATED_OUTSIDE, 3 / series.selected.sum()),
        **scores(fit, factual[0], altered[0], truth),
        "details": {key: number(value) for key, value in findings.details.items()},
        "notes": [*loaded.notes, *findings.notes, *filter(None, separations), *intervention.notes],
        "fit_reused": False,
    }
    # Undoing a logarithm may overflow in a wild draw, whose bound is then unknown.
    with np.errstate(over="ignore", invalid="ignore"):
        on_time = paths(fit, intervention.path, factual, altered, truth)
        arrays = xr.merge([on_time, responses(fit, response, curves, per)])
    return Result(cast(Metrics, metrics), arrays)


def _places(loaded: Loaded) -> dict[str, Any]:
    if places := loaded.series.places:
        return {"space": "stacked", "place_count": len(places.names)}
    return {"space": "mean", "place_count": loaded.averaged} if loaded.averaged > 1 else {}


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
