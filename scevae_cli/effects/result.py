"""The outcome of one experiment: what `metrics.json` and `results.nc` hold."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

import xarray as xr

from scevae_cli.data.series import Variable
from scevae_cli.models.base import Verdict

FORMAT_VERSION = 1


class Interval(TypedDict):
    """An estimate with its 95% bounds; None where unknown or unbounded."""

    estimate: float | None
    lower: float | None
    upper: float | None


class Effect(TypedDict):
    immediate: Interval
    total: Interval


class Label(TypedDict):
    name: str
    units: str
    log: bool


def label(variable: Variable) -> Label:
    return {"name": variable.name, "units": variable.units, "log": variable.log}


class ProxyFinding(TypedDict):
    name: str
    lag: int | None
    strength: float | None


class PlaceboFinding(TypedDict):
    """A proxy's effect, which should be none, on the scale of the standardised immediate effect."""

    proxy: str
    target: Literal["cause", "outcome"]
    effect: Interval
    acts: bool


class Check(TypedDict):
    name: str
    outcome: Literal["passed", "failed", "skipped", "noted"]
    message: str


class Rise(TypedDict):
    """The rise of the cause that ratios and the summary are stated for."""

    size: float  # on the scale that `effect` is per unit of
    words: str  # such as "10 ug/m3 of pm10"
    unit: str  # of `effect` times `size`


class DoseEffect(TypedDict):
    """The total over the horizon, against the reference."""

    dose: float
    percentile: int  # of the cause, that the dose is next to
    response: Interval | None  # in Y's own units; None where ratios are pooled
    ratio: Interval | None


class GroupEffect(TypedDict):
    name: str
    steps: int
    effect: Effect
    effect_ratio: Effect | None


class CauseEffect(TypedDict):
    name: str
    effect: Effect
    effect_ratio: Effect | None
    effect_unit: str
    rise: Rise
    verdict: Verdict
    verdict_reason: str
    curved: bool | None


class PlaceEffect(TypedDict):
    name: str
    effect: Effect
    effect_ratio: Effect | None
    verdict: str  # or why it has none
    reason: str
    steps: int
    weight: float  # zero if it is left out


class Heterogeneity(TypedDict):
    sd: float  # of the total effect, or of its log ratio, per unit of the cause
    i2: float
    p_value: float


class Metrics(TypedDict):
    format_version: int
    model: str
    cause: Label
    outcome: Label
    controls: list[str]
    steps: int
    horizon: int
    effect: Effect  # per unit of the cause, on the logarithm of whichever variable has `log`
    effect_unit: str  # such as "deaths per ug/m3 of pm10"
    effect_percent: Effect | None  # where Y has `log`: percent change of Y
    effect_percent_unit: str | None
    effect_standardised: Effect  # standard deviations of Y per standard deviation of the cause
    unadjusted: Effect  # a regression on the cause alone, as `effect`
    adjusted: Effect  # `model=regression`, as `effect`
    verdict: Verdict
    verdict_reason: str
    # The first release's folders lack those that are not required.
    event: NotRequired[str | None]  # the category of Y that counts as 1
    per: NotRequired[float]
    rise: NotRequired[Rise]
    ratio_name: NotRequired[str | None]  # such as "rate ratio"; None where Y has no ratios
    effect_ratio: NotRequired[Effect | None]  # for that rise
    unadjusted_ratio: NotRequired[Effect | None]
    adjusted_ratio: NotRequired[Effect | None]
    reference: NotRequired[float | None]  # the dose that curves are relative to
    least_risk: NotRequired[Interval]  # the dose with the lowest outcome
    doses: NotRequired[list[DoseEffect]]
    curved: NotRequired[bool | None]
    by: NotRequired[str | None]
    groups: NotRequired[list[GroupEffect]]
    groups_p_value: NotRequired[float | None]
    causes: NotRequired[list[CauseEffect]]  # empty with one cause
    no_checks_reason: NotRequired[str | None]
    # Data with several places. A pooled result has no paths, intervention, scores or proxies.
    space: NotRequired[str | None]  # "mean", "stacked" or "pooled"
    place_count: NotRequired[int]
    places: NotRequired[list[PlaceEffect]]
    heterogeneity: NotRequired[Heterogeneity]
    prediction: NotRequired[Effect]  # for a new place
    prediction_ratio: NotRequired[Effect | None]
    converged: NotRequired[bool | None]
    separated: NotRequired[bool]  # whether Y never varies at one of the cause's two values
    misfit_share: NotRequired[float | None]  # of the total effect's interval
    placebos: NotRequired[list[PlaceboFinding]]
    checks: list[Check]
    latent_dims: int
    proxies: list[ProxyFinding]
    intervention: str  # a noun phrase
    intervention_quality: dict[str, float | None]
    outside_range: float  # share of the intervention's steps beyond the observed cause
    extrapolates: bool
    # Scores: the test period, in standard deviations of Y. None without a known truth.
    rmse_ite: float | None
    rmse_ite_zero: float | None
    rmse_y: float | None
    rmse_y_zero: float | None  # of answering with the training mean
    rmse_y_counterfactual: float | None
    rmse_y_counterfactual_zero: float | None  # of answering with the observed Y
    rmse_forecast: float | None
    rmse_forecast_zero: float | None  # of answering with the previous Y
    ate_train: float | None
    ate_test: float | None
    details: dict[str, float | None]
    notes: list[str]
    fit_reused: bool


@dataclass(frozen=True)
class Result:
    """`arrays` is in the user's units, with NaN for an unknown or unbounded bound.
    docs/results.md lists its variables."""

    metrics: Metrics
    arrays: xr.Dataset
