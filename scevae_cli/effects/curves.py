"""The response by dose and by lag, against a reference dose."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scevae_cli.data.series import Array, Mask, Series
from scevae_cli.effects.result import DoseEffect, Interval
from scevae_cli.effects.sizes import Band, number, ratio, ratio_name
from scevae_cli.errors import require
from scevae_cli.models.base import Fit
from scevae_cli.models.families import FAMILIES
from scevae_cli.models.response import LEVELS

RANGE, CORE = (0.001, 0.999), (0.01, 0.99)  # quantiles of the cause: drawn, and searched
MATERIAL_BEND = 0.25  # a curve's distance from its best line, as a share of its own spread
PERCENTILES = (1, 10, 90, 99)  # that the summary states


def observed_doses(series: Series) -> Array:
    return series.cause[series.selected & np.isfinite(series.cause)]


def check_reference(series: Series, doses: Array, reference: str | float) -> None:
    low, high = series.cause_variable.to_user(np.array([doses.min(), doses.max()]))
    require(
        isinstance(reference, str) or low - 1e-9 * abs(low) <= reference <= high + 1e-9 * abs(high),
        f"reference={reference} is not a value that {series.cause_variable.name} takes; "
        f"use one from {low:.6g} to {high:.6g}, or mean, or minimum",
    )


def dose_grid(observed: Array, count: int) -> Array:
    """The values that occur if they are few, or else round ones, about `count` of them."""
    doses = np.unique(observed)
    if len(doses) <= count:
        return doses
    low, high = np.quantile(observed, RANGE)
    low, high = (low, high) if low < high else doses[[0, -1]]
    steps = 10 ** np.floor(np.log10((high - low) / count)) * np.array([1, 2, 5, 10])
    step = steps[np.abs(np.log(steps * count / (high - low))).argmin()]
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return np.array([float(f"{dose:.12g}") for dose in multiples * step])


def core_of(doses: Array, observed: Array) -> Mask:
    low, high = np.quantile(observed, CORE)
    core = (doses >= low) & (doses <= high)
    return core if core.sum() > 1 else np.ones_like(core)


def is_bent(doses: Array, curve: Array, observed: Array) -> bool:
    """Whether the curve is materially far from its best line, over the observed doses."""
    nearest = np.searchsorted((doses[1:] + doses[:-1]) / 2, observed)
    (spread, shared), (_, own) = np.cov(
        doses, curve, fweights=np.bincount(nearest, minlength=len(doses))
    )
    return bool(shared**2 < (1 - MATERIAL_BEND**2) * spread * own)


def at_percentiles(
    series: Series,
    doses: Array,
    observed: Array,
    total: Band,
    in_outcome_units: Callable[[Array], Array] | None,
) -> list[DoseEffect]:
    core = np.where(core_of(doses, observed), doses, np.inf)
    nearest = np.abs(core - np.percentile(observed, PERCENTILES)[:, None]).argmin(axis=1)
    return [
        {
            "dose": float(series.cause_variable.to_user(doses[index])),
            "percentile": percentile,
            "response": total[index].map(in_outcome_units).interval() if in_outcome_units else None,
            "ratio": total[index].map(ratio).interval() if ratio_name(series) else None,
        }
        for index, percentile in dict(zip(nearest, PERCENTILES, strict=True)).items()
    ]


@dataclass(frozen=True)
class Curves:
    """Doses are on the model's scale, and changes on the predictor's."""

    fit: Fit
    horizon: int
    asked: str | float  # the setting `reference`

    @cached_property
    def observed(self) -> Array:
        return observed_doses(self.fit.series)

    @cached_property
    def doses(self) -> Array:
        return dose_grid(self.observed, self.fit.doses)

    @cached_property
    def _totals(self) -> Array:
        """(draw, dose), up to a constant."""
        return np.column_stack([self.fit.dose_response(dose, self.horizon) for dose in self.doses])

    @cached_property
    def _least(self) -> Array:
        """(draw,) the dose with the lowest outcome, away from the tails, where little is known."""
        core = core_of(self.doses, self.observed)
        return self.doses[core][self._totals[:, core].argmin(axis=1)]

    @cached_property
    def reference(self) -> float:
        if not isinstance(self.asked, str):
            return float(self.fit.series.cause_variable.from_user(np.array(self.asked)))
        return float(self._least[0] if self.asked == "minimum" else self.observed.mean())

    @property
    def stated_reference(self) -> float | None:
        """In the user's units, and to the digit if they gave it."""
        if not isinstance(self.asked, str):
            return float(self.asked)
        return number(self.fit.series.cause_variable.to_user(np.array(self.reference)))

    @property
    def least_risk(self) -> Interval:
        """In the user's units."""
        doses = self.fit.series.cause_variable.to_user(self._least)
        known = np.isfinite(self._totals[0]).all()
        return Band.of(doses if known else doses * np.nan, self.fit.findings.bounded).interval()

    @cached_property
    def total(self) -> Band:
        """(dose,) summed over the horizon."""
        base = self.fit.dose_response(self.reference, self.horizon)[:, None]
        return Band.of(self._totals - base, self.fit.findings.bounded)

    @cached_property
    def by_lag(self) -> Band | None:
        """(dose, lag) after one step at that dose."""
        base = self.fit.dose_lag_response(self.reference, self.horizon)
        if base is None:
            return None
        responses = (self.fit.dose_lag_response(dose, self.horizon) for dose in self.doses)
        bounded = self.fit.findings.bounded
        bands = [Band.of(each - base, bounded) for each in responses if each is not None]
        return Band(*np.stack([(b.estimate, b.lower, b.upper) for b in bands], axis=1))

    @property
    def curved(self) -> bool | None:
        """Whether a line misdescribes the total's curve or the same step's, over the observed
        doses. None if the fit cannot tell."""
        if self.fit.findings.bends is None or not self.fit.findings.bounded:
            return None
        immediate = np.array([self.fit.dose_response(dose, 0)[0] for dose in self.doses])
        bent = (is_bent(self.doses, curve, self.observed) for curve in (self._totals[0], immediate))
        return self.fit.findings.bends and any(bent)

    def in_outcome_units(self, change: Array) -> Array:
        """The change of Y's mean over the selected steps, from where the reference would put it."""
        series = self.fit.series
        if series.outcome == "continuous" and not series.effect_variable.log:
            return change
        parts = [share * (self._mean(at + change) - self._mean(at)) for at, share in self._levels]
        return np.sum(parts, axis=0)

    def _mean(self, predictor: Array) -> Array:
        series = self.fit.series
        return series.effect_variable.to_user(FAMILIES[series.outcome].mean(predictor))

    @cached_property
    def _levels(self) -> list[tuple[Array, float]]:
        """Values of the predictor at the reference dose, each with its share of the steps."""
        series = self.fit.series
        variable, family = series.effect_variable, FAMILIES[series.outcome]
        means = self.fit.outcome(np.full((1, len(series)), self.reference))[0, 0, series.selected]
        bins = np.array_split(np.sort(variable.to_user(means)), min(LEVELS, len(means)))
        levels = family.link(variable.from_user(np.array([part.mean() for part in bins])))
        return [(level, len(part) / len(means)) for level, part in zip(levels, bins, strict=True)]
