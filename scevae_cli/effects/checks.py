"""Attempts to refute a fit. A failed one lowers the verdict from identified to weak.

Each raises a false alarm on about 0.3% of sound systems by design, so that all five that can fail
stay under 5% together even where their intervals are somewhat too narrow.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.stats import chi2

from scevae_cli.data.series import MIN_STEPS, Array, Series, delay
from scevae_cli.effects.result import Check, Result
from scevae_cli.effects.sizes import Band, effect_draws
from scevae_cli.errors import UserError
from scevae_cli.models.base import Fit
from scevae_cli.seeds import stream

Refit = Callable[[Sequence[Series]], list[Fit]]
Finding = tuple[Literal["passed", "failed", "skipped", "noted"], str]

ALARM = 3.0  # standard errors
FALSE_ALARM = 0.003
# A long series shows up every flaw, so a flaw must also be large enough to matter.
MATERIAL_CHANGE = 0.25  # of the estimate
MATERIAL_AUTOCORRELATION = 0.1
UNINFORMATIVE = 10  # times the whole record's standard error
RESIDUAL_LAGS = 30
MOST_LEFT_OUT = 8
QUICK_STEPS = 3000
TOO_SLOW = "On a series this long its refits would double the wait; checks=all runs it."


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # a standard error, from the width of the 95% interval

    @classmethod
    def of(cls, fit: Fit, horizon: int, which: str) -> "Estimate":
        """On the predictor's scale: a constant rate ratio is no constant number of cases."""
        return cls.of_draws(effect_draws(fit.predictor_response(horizon))[which])

    @classmethod
    def of_draws(cls, draws: Array) -> "Estimate":
        return cls(float(draws[0]), float(np.ptp(np.quantile(draws[1:], [0.025, 0.975])) / 3.92))

    def __str__(self) -> str:
        return f"{self.value:.3g} ± {1.96 * self.error:.2g}"


@dataclass(frozen=True)
class Trial:
    fit: Fit
    refit: Refit
    horizon: int
    seed: int

    def estimate(self, fit: Fit | None = None, which: str = "total") -> Estimate:
        return Estimate.of(fit or self.fit, self.horizon, which)

    def alarming(self, change: float, error: float, which: str = "total") -> bool:
        size = abs(self.estimate(which=which).value)
        return abs(change) > max(ALARM * error, MATERIAL_CHANGE * size)


def residual_autocorrelation(trial: Trial) -> Finding:
    series = trial.fit.series
    errors = np.where(series.selected, series.effect - trial.fit.findings.forecast, np.nan)
    count = int(np.isfinite(errors).sum())
    if count < MIN_STEPS:
        return "skipped", "There are too few one-step forecasts."
    # Clipped, or one disaster of a few steps would stand for the whole record.
    errors = errors.clip(*np.nanquantile(errors, [0.01, 0.99]))
    errors = np.nan_to_num(errors - np.nanmean(errors))
    lags = range(1, min(RESIDUAL_LAGS, count // 5) + 1)
    products = (errors[lag:] * errors[:-lag] for lag in lags)
    sums, squares = np.array([(part.sum(), np.square(part).sum()) for part in products]).T
    correlations = sums / max(np.square(errors).sum(), 1e-300)
    # Box and Pierce's test, with each lag's own variance, so that restless spells raise no alarm.
    chance = chi2.sf((sums**2 / np.maximum(squares, 1e-300)).sum(), len(lags))
    worst = int(np.abs(correlations).argmax())
    largest = f"the largest is {correlations[worst]:.2f}, at lag {lags[worst]}"
    if chance < FALSE_ALARM and abs(correlations[worst]) > MATERIAL_AUTOCORRELATION:
        return (
            "failed",
            f"The forecast errors keep an autocorrelation that the model misses: {largest}.",
        )
    return "passed", f"The forecast errors have no notable autocorrelation: {largest}."


def halves(trial: Trial) -> Finding:
    series = trial.fit.series
    usable = np.flatnonzero(series.learning_rows)
    if len(usable) < 4 * MIN_STEPS:
        return "skipped", "The series is too short to halve."
    middle = usable[len(usable) // 2]
    parts = [series.part(slice(middle)), series.part(slice(middle, series.learning_end))]
    fits = trial.refit(parts)
    first, second = map(trial.estimate, fits)
    vague = max(first.error, second.error) > UNINFORMATIVE * trial.estimate().error
    if vague or not all(fit.findings.bounded for fit in fits):
        return "skipped", "Half of the series is not enough to identify the effect."
    subject = "total effect"
    if trial.fit.findings.bends:  # its mean slope would follow the doses that each half has
        low, high = np.quantile(series.cause[usable], [0.25, 0.75])
        rises = (
            f.dose_response(high, trial.horizon) - f.dose_response(low, trial.horizon) for f in fits
        )
        first, second = (Estimate.of_draws(rise / (high - low or 1)) for rise in rises)
        subject = "slope between the cause's quartiles"
    found = f"The {subject} is {first} in the first half and {second} in the second"
    if trial.alarming(first.value - second.value, np.hypot(first.error, second.error)):
        return "failed", f"{found}: the system changes, or the estimate is unstable."
    return "passed", f"{found}."


def placebo(trial: Trial) -> Finding:
    series = trial.fit.series
    shift = int(len(series) * stream(trial.seed, "placebo").uniform(0.35, 0.65))
    (fit,) = trial.refit([replace(series, cause=np.roll(series.cause, shift))])
    if fit.findings.converged is False:
        return "skipped", "Its refit did not converge."
    effect = trial.estimate(fit)
    found = f"Shifted in a circle by {shift:,} steps, the cause has a total effect of {effect}"
    if trial.alarming(effect.value, effect.error):
        return "failed", f"{found}, where it should have none: a shared cycle or trend is left in."
    return "passed", f"{found}."


def future_cause(trial: Trial) -> Finding:
    """A model with feedback has weighed this in its own fit; any other needs a refit."""
    series, details = trial.fit.series, trial.fit.findings.details
    if details.get("feedback_may_be_confounding"):
        return "failed", (
            "The outcome foretells the cause, and an unseen confounder explains that as well as "
            "feedback does, with another effect."
        )
    if "feedback" in details:
        if not details["feedback"]:
            return "passed", "The outcome does not foretell the cause."
        if details["regression_weight"] < 0.5:
            return "passed", "The outcome foretells the cause, which feedback explains."
        return "noted", "The outcome foretells the cause. That is feedback or confounding."
    (fit,) = trial.refit([replace(series, cause=delay(series.cause, -1)).part(slice(-1))])
    effect = trial.estimate(fit, "immediate")
    found = f"The next step's cause has an effect of {effect} on this step's outcome"
    if trial.alarming(effect.value, effect.error, "immediate"):
        return "failed", f"{found}, where it should have none: confounding or feedback is left in."
    return "passed", f"{found}."


def each_proxy(trial: Trial) -> Finding:
    series, findings = trial.fit.series, trial.fit.findings
    count = len(series.proxy_variables)
    strengths = np.array(findings.proxy_strengths or np.ones(count))
    if (strengths > 0.05).sum() <= max(findings.confounder.shape[1], 1):
        return "skipped", "No proxy can be spared."
    left_out = np.argsort(-strengths, kind="stable")[:MOST_LEFT_OUT]
    fits = trial.refit([series.without_proxy(proxy) for proxy in left_out])
    full = trial.estimate()
    others = {
        series.proxy_variables[proxy].name: trial.estimate(fit)
        for proxy, fit in zip(left_out, fits, strict=True)
        if fit.findings.bounded
    }
    if not others:
        return "skipped", "No proxy can be spared."
    name, other = max(others.items(), key=lambda e: abs(e[1].value - full.value) / e[1].error)
    found = f"The total effect moves most without {name}, from {full} to {other}"
    # The refit's error bounds that of the move. The full fit's also has the misfit that a bad proxy
    # makes, which would excuse it.
    if trial.alarming(other.value - full.value, other.error):
        return "failed", f"{found}: it may be caused by the cause or the outcome, or stand alone."
    return "passed", f"{found}."


def unseen_confounder(trial: Trial) -> Finding:
    """The robustness value of Cinelli and Hazlett (2020), from the total effect's t statistic."""
    draws = effect_draws(trial.fit.predictor_response(trial.horizon))["total"]
    effect, stated = Estimate.of_draws(draws), Band.of(draws)
    if stated.lower <= 0 <= stated.upper:
        return "skipped", "The total effect's interval already allows for no effect."
    strength = (effect.value / effect.error) ** 2 / trial.fit.series.learning_rows.sum()
    share = (np.sqrt(strength**2 + 4 * strength) - strength) / 2
    return "noted", (
        "To erase the total effect, a confounder that is not accounted for would have to explain "
        f"about {share:.0%} of the remaining variance of both cause and outcome."
    )


QUICK = {
    "residual autocorrelation": residual_autocorrelation,
    "halves of the record": halves,
    "unseen confounder": unseen_confounder,
}
ALL = {**QUICK, "placebo cause": placebo, "future cause": future_cause, "each proxy": each_proxy}


def _reason_for_none(result: Result, level: str) -> str | None:
    """Without an interval there is no claim to refute."""
    total = result.metrics["effect"]["total"]
    if total["estimate"] is None:
        return "there is no estimate to check"
    if total["lower"] is None and result.metrics["verdict"] == "unchecked":
        return "this model gives no interval to hold them against"
    if total["lower"] is None:
        return "the effect is not identified, so there is no claim to refute"
    return "checks=none was set" if level == "none" else None


def run_checks(result: Result, fit: Fit, refit: Refit, level: str, seed: int) -> Result:
    metrics = result.metrics
    if reason := _reason_for_none(result, level):
        return replace(result, metrics={**metrics, "no_checks_reason": reason})
    trial = Trial(fit, refit, metrics["horizon"], seed)
    checks: list[Check] = []
    chosen = dict(ALL if level == "all" else QUICK)
    if level == "quick" and fit.series.learning_rows.sum() > QUICK_STEPS:
        chosen["halves of the record"] = lambda trial: ("skipped", TOO_SLOW)
    for name, check in chosen.items():
        try:
            outcome, message = check(trial)
        except UserError as error:
            outcome, message = "skipped", f"Its refit was not possible: {error}."
        if "±" in message and fit.series.outcome != "continuous":
            message += " These are logarithms of the ratio for one unit."
        checks.append({"name": name, "outcome": outcome, "message": message})
    metrics = {**metrics, "checks": checks, "no_checks_reason": None}
    failed = [check["name"] for check in checks if check["outcome"] == "failed"]
    if failed and metrics["verdict"] == "identified":
        metrics["verdict"] = "weak"
        sound = "The proxies pin down the confounder"
        sound = "The cause is declared exogenous" if fit.series.exogenous else sound
        metrics["verdict_reason"] = f"{sound}, but a check failed: {', '.join(failed)}."
    return replace(result, metrics=metrics)
