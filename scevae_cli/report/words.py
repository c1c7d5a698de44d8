"""A run's sentences and tables, shared by the terminal and the page."""

from typing import Any

from scevae_cli.effects.result import Effect, Interval, Metrics
from scevae_cli.report.numbers import estimate_and_bounds, number
from scevae_cli.report.table import Table

NO_INTERVAL = "no interval"
# Key in the metrics, its name, and the trivial answer that its "_zero" twin scores.
SCORES = (
    ("rmse_ite", "RMSE ITE", 'answering "no effect"'),
    ("rmse_y_counterfactual", "RMSE counterfactual Y", 'answering "no effect" with the observed Y'),
    ("rmse_y", "RMSE Y", "answering the training mean"),
    ("rmse_forecast", "One-step forecast error", "answering the previous Y"),
)
# Key of a knockoff's quality, its name, and what a good knockoff shows.
QUALITIES = (
    ("correlation_with_cause", "Correlation with the cause", "low; at 1 it changes nothing"),
    ("s_w", "Separation s_w", "near 1; at 0 it is a copy"),
    ("spread_ratio", "Standard deviation over the cause's", "near 1"),
    ("distribution_gap", "Kolmogorov-Smirnov distance from the cause", "near 0"),
    ("proxy_correlation_gap", "Largest change in a correlation with a proxy", "near 0"),
    ("autocorrelation", "Lag-1 autocorrelation", "the cause's, for temporal_knockoff"),
    ("cause_autocorrelation", "Lag-1 autocorrelation of the cause", ""),
    ("components", "Components of the mixture", ""),
)


def _without_bounds(metrics: Metrics) -> str:
    """Missing bounds are a finding from a model that gives verdicts, and a limit of any other."""
    return NO_INTERVAL if metrics["verdict"] == "unchecked" else "unbounded"


def _score_unit(metrics: Metrics) -> str:
    outcome = metrics["outcome"]
    return f"standard deviations of {'log ' * outcome['log']}{outcome['name']}"


def verdict(metrics: Metrics) -> str:
    reason = metrics["verdict_reason"]
    failed = [check["name"] for check in metrics["checks"] if check["outcome"] == "failed"]
    # A failure that did not lower the verdict must still be seen before the number.
    if any(name not in reason for name in failed):
        reason += f" Failed checks: {', '.join(failed)}."
    return f"Verdict: {metrics['verdict'].replace('_', ' ')}. {reason[:1].upper()}{reason[1:]}"


def answer(metrics: Metrics) -> str:
    """The total effect in a sentence, in percent where the outcome is on a log scale."""
    percent = metrics["effect_percent"]
    total = (percent or metrics["effect"])["total"]
    unit = metrics["effect_percent_unit"] if percent else metrics["effect_unit"]
    subject = f"total effect of {metrics['cause']['name']} on {metrics['outcome']['name']}"
    if total["estimate"] is None:
        return f"The {subject} could not be estimated."
    estimate, bounds = estimate_and_bounds(total, _without_bounds(metrics))
    bounds = "this model gives no interval" if bounds == NO_INTERVAL else f"95% interval {bounds}"
    if metrics["verdict"] == "not_identified":
        return (
            f"These data do not identify the {subject}, so do not quote the model's guess of "
            f"{estimate} {unit} ({bounds})."
        )
    lower, upper = total["lower"], total["upper"]
    includes_zero = lower is not None and upper is not None and lower <= 0 <= upper
    ending = "; the data are also consistent with no effect" if includes_zero else ""
    return f"The {subject} is {estimate} {unit} ({bounds}){ending}."


def misfit(metrics: Metrics) -> list[str]:
    """How much of the interval is the record's own misfit, and which proxy stands out."""
    share, sentences = metrics.get("misfit_share"), []
    if share is not None:
        sentences.append(
            f"Misfit makes up {share:.0%} of the interval's width, and sampling error the rest."
        )
    if acting := [placebo for placebo in metrics.get("placebos", []) if placebo["acts"]]:
        targets = " and ".join(metrics[placebo["target"]]["name"] for placebo in acting)
        sentences.append(
            f"The proxy {acting[0]['proxy']} seems to act on {targets} directly. If it can, and "
            "neither cause nor outcome changes it, make it a control."
        )
    return sentences


def estimates(metrics: Metrics) -> list[tuple[str, Effect]]:
    """This run's effect and the two regressions, all in one unit."""
    return [
        (f"This run ({metrics['model']})", metrics["effect"]),
        ("Adjusted regression", metrics["adjusted"]),
        ("Unadjusted regression", metrics["unadjusted"]),
    ]


def _cell(interval: Interval, without_bounds: str) -> str:
    estimate, bounds = estimate_and_bounds(interval, without_bounds)
    return estimate if interval["estimate"] is None else f"{estimate} ({bounds})"


def effect_table(metrics: Metrics) -> Table:
    ours, *regressions = estimates(metrics)
    rescaled = [("This run, standardised", metrics["effect_standardised"])]
    if metrics["effect_percent"]:
        rescaled.insert(
            0, (f"This run, {metrics['effect_percent_unit']}", metrics["effect_percent"])
        )

    def row(name: str, effect: Effect, without_bounds: str) -> list[str]:
        return [name, *(_cell(effect[part], without_bounds) for part in ("immediate", "total"))]

    rows = [
        row(*ours, _without_bounds(metrics)),
        *(row(*regression, NO_INTERVAL) for regression in regressions),
        *(row(*other, _without_bounds(metrics)) for other in rescaled),
    ]
    header = ["", "Immediate (same step)", f"Total (lags 0 to {metrics['horizon']})"]
    return Table(f"Effect in {metrics['effect_unit']}, with 95% intervals", header, rows)


def score_table(metrics: Metrics) -> Table:
    values: Any = metrics
    rows = []
    for key, name, trivial in SCORES:
        score, zero = values[key], values[f"{key}_zero"]
        if score is not None:
            # The observed Y shares its noise with the counterfactual, so even the truth's
            # expectation may lose to it.
            beaten = zero is not None and zero <= score and key != "rmse_y_counterfactual"
            remark = ", which is no worse" if beaten else ""
            rows.append([name, number(score), f"{number(zero)} by {trivial}{remark}"])
    caption = f"Errors on the last tenth, in {_score_unit(metrics)}"
    return Table(caption, ["", "This run", "For comparison"], rows)


def intervention(metrics: Metrics) -> list[str]:
    periods = ((metrics["ate_train"], "training"), (metrics["ate_test"], "the test period"))
    means = [f"{number(mean)} in {period}" for mean, period in periods if mean is not None]
    sentences = [
        f"Intervention: {metrics['intervention']}. The mean ITE (observed minus intervened) is "
        f"{' and '.join(means) or 'unknown'}, in {_score_unit(metrics)}."
    ]
    if metrics["intervention_quality"]:
        sentences.append(
            "A knockoff keeps the cause's mean, so this mean is not an effect size. "
            "To ask what a change would do, use intervention=shift."
        )
    return sentences


def extrapolation(metrics: Metrics) -> list[str]:
    warning = (
        f"Extrapolation: the intervention lies outside the observed range of "
        f"{metrics['cause']['name']} at {metrics['outside_range']:.1%} of the steps, where the ITE "
        "rests on the model's shape and not on data."
    )
    return [warning] if metrics["extrapolates"] else []


def warnings(metrics: Metrics) -> list[str]:
    return [note for note in metrics["notes"] if note.startswith("Warning:")]


def other_notes(metrics: Metrics) -> list[str]:
    return [note for note in metrics["notes"] if note not in warnings(metrics)]


def proxy_table(metrics: Metrics) -> Table:
    rows = [
        [
            proxy["name"],
            "n/a" if proxy["lag"] is None else str(proxy["lag"]),
            "n/a" if proxy["strength"] is None else f"{proxy['strength']:.0%}",
        ]
        for proxy in metrics["proxies"]
        if proxy["lag"] is not None or proxy["strength"] is not None
    ]
    header = ["Proxy", "Lag behind the confounder, in steps", "Share of its variance explained"]
    return Table("What each proxy shows of the confounder", header, rows)


def quality_table(metrics: Metrics) -> Table:
    quality = metrics["intervention_quality"]
    rows = [
        [name, "n/a" if quality[key] is None else f"{round(quality[key] or 0, 2):zg}", good]
        for key, name, good in QUALITIES
        if key in quality
    ]
    return Table("Quality of the knockoff", ["Measure", "Value", "A good knockoff"], rows)
