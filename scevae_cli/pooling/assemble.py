"""From the places' own results to the pooled one."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import xarray as xr

from scevae_cli.data.series import Array, Mask, Series
from scevae_cli.effects import arrays, sizes
from scevae_cli.effects.curves import at_percentiles
from scevae_cli.effects.field import SCORES, STATES
from scevae_cli.effects.result import Effect, Metrics, PlaceEffect, Result
from scevae_cli.effects.sizes import Band, number
from scevae_cli.errors import require
from scevae_cli.maps.survey import Survey
from scevae_cli.pooling.curve import PooledCurve
from scevae_cli.pooling.plan import REGRESSIONS, Plan
from scevae_cli.pooling.random_effects import Estimates, Pool
from scevae_cli.settings import RunSettings

OWN, PREDICTOR = 0, 1  # scales
POOLED = ("identified", "weak", "unchecked")  # the verdicts of the places that count


def _effect(band: Band) -> Effect:
    """From a band whose first entry is the immediate effect and whose last is the total."""
    return {"immediate": band[0].interval(), "total": band[-1].interval()}


@dataclass(frozen=True)
class Pooling:
    found: Survey
    plan: Plan
    outline: Series  # one of the places, for what they all share
    observed: Array  # a sample of the cause
    settings: RunSettings

    @cached_property
    def _listed(self) -> np.ndarray:
        return np.flatnonzero(self.found.grid.inside)

    @cached_property
    def _states(self) -> np.ndarray:
        return np.array(STATES)[self.found.codes[self._listed]]

    @cached_property
    def _used(self) -> Mask:
        return np.isin(self._states, POOLED)

    @cached_property
    def _parts(self) -> dict[str, Array]:
        return self.plan.unpack(self.found.numbers[:, self._listed[self._used]])

    def _estimates(self, source: str, scale: int) -> Estimates:
        return Estimates(*self._parts[source][:, scale])

    @cached_property
    def _total(self) -> Estimates:
        return Estimates(*self._parts["effect"][:, PREDICTOR, -1])

    @cached_property
    def _pool(self) -> Pool:
        """One set of weights serves every quantity, so that the lags sum to the total."""
        return Pool.of(self._total, self._parts["pattern"].T)

    def _both(self, key: str, own: Band, predictor: Band) -> dict[str, Effect | None]:
        """An effect, and the same as a ratio."""
        ratio = _effect(sizes.as_ratio(self.outline, self.settings.per, predictor))
        return {
            key: _effect(own),
            f"{key}_ratio": ratio if sizes.ratio_name(self.outline) else None,
        }

    def _means(self, source: str) -> list[Band]:
        return [self._pool.mean(self._estimates(source, scale)) for scale in (OWN, PREDICTOR)]

    def _effects(self) -> dict[str, Any]:
        series, pool, (own, predictor) = self.outline, self._pool, self._means("effect")
        percent = _effect(own.map(partial(sizes.in_percent, series)))
        standardised = Estimates(*self._parts["effect"][:, OWN] * self._parts["standardising"])
        new = [pool.new_place(self._estimates("effect", scale)) for scale in (OWN, PREDICTOR)]
        effects = {
            **self._both("effect", own, predictor),
            "effect_percent": percent if series.effect_variable.log else None,
            "effect_standardised": _effect(pool.mean(standardised)),
            **self._both("prediction", *new),
        }
        for source in REGRESSIONS:
            effects |= self._both(source, *self._means(source))
        return effects

    def _misfit_share(self) -> float | None:
        none = np.zeros_like(self._total.above)
        whole, part = map(
            self._pool.mean, (self._total, self._total._replace(below=none, above=none))
        )
        share = 1 - (part.upper - part.lower) / (whole.upper - whole.lower)
        return number(share) if self._total.above.any() else None

    def _curve(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its metrics and its variables."""
        series, asked, doses = self.outline, self.settings.reference, self.plan.doses
        cause, parts = series.cause_variable, self._parts
        own = parts["curve"], parts["curve_covariance"], parts["reach"]
        curve = PooledCurve(self._pool, doses, self.observed, *own, self._total)
        named = {"mean": self.observed.mean(), "minimum": curve.least.estimate}
        reference = named[asked] if asked in named else cause.from_user(np.array(asked))
        total = curve.against(float(reference))
        # Ratios are pooled as such, since the places differ in what they are ratios of.
        own_units = None if sizes.ratio_name(series) else np.asarray
        metrics = {
            "reference": float(cause.to_user(np.array(reference)) if asked in named else asked),
            "least_risk": curve.least.map(cause.to_user).interval(),
            "doses": at_percentiles(series, doses, self.observed, total, own_units),
            "curved": None if "unchecked" in self._states else curve.curved,
        }
        return metrics, arrays.by_dose(series, "dose", total, own_units)

    def _verdict(self) -> tuple[str, str]:
        """That of the places which hold most of the weight, with their commonest reason."""
        states, weights = self._states[self._used], self._pool.weights
        verdict = max(POOLED, key=lambda state: weights[states == state].sum())
        reasons = self.found.reasons[self._listed[self._states == verdict]]
        reason, count = Counter(reasons).most_common(1)[0]
        at = "all" if count == len(states) else f"{count:,} of the"
        return verdict, f"At {at} {len(states):,} pooled places: {reason[:1].lower()}{reason[1:]}"

    def _places(self) -> list[PlaceEffect]:
        parts, weights = (
            self.plan.unpack(self.found.numbers[:, self._listed]),
            np.zeros(len(self._used)),
        )
        weights[self._used] = self._pool.weights
        places = []
        for at, index in enumerate(self._listed):
            own, predictor = (Band(*parts["totals"][:, scale, :, at]) for scale in (OWN, PREDICTOR))
            place = {
                "name": self.found.grid.name(index),
                **self._both("effect", own, predictor),
                "verdict": str(self._states[at]),
                "reason": self.found.reasons[index],
                "steps": int(np.nan_to_num(parts["steps"][at])),
                "weight": float(weights[at]),
            }
            places.append(cast(PlaceEffect, place))
        return places

    def result(self) -> Result:
        left_out = Counter(self.found.reasons[self._listed[~self._used]]).most_common(1)
        require(
            self._used.sum() >= 2,
            f"pooling needs two places with an interval, and {self._used.sum()} of "
            f"{len(self._used):,} have one"
            + "".join(f"; the commonest reason is: {r}" for r, _ in left_out),
        )
        series, per, horizon = self.outline, self.settings.per, self.plan.horizon
        (verdict, reason), (curve, by_dose) = self._verdict(), self._curve()
        heterogeneity = self._pool.heterogeneity(self._total)
        metrics = {
            **sizes.described(series, self.settings.model.name, horizon, per),
            "space": "pooled",
            "place_count": int(self._used.sum()),
            "steps": len(self.plan.time),
            **self._effects(),
            "heterogeneity": dict(zip(("sd", "i2", "p_value"), heterogeneity, strict=True)),
            **curve,
            "verdict": verdict,
            "verdict_reason": reason,
            "converged": True,
            "misfit_share": self._misfit_share(),
            **dict.fromkeys(SCORES),
            "checks": [],
            "no_checks_reason": "they are made on one series, and these are many",
            "places": self._places(),
            "cells_to_retry": self.found.to_retry,
            "notes": list(self.found.grid.notes),
            "fit_reused": self.found.fitted == 0,
        }
        own, predictor = self._means("effect")
        variables = arrays.by_lag(series, own[:-1], predictor[:-1], per) | by_dose
        axes = arrays.axes(series, horizon, self.plan.doses)
        return Result(cast(Metrics, metrics), xr.Dataset(variables, axes))
