"""What a run says beside its effects, shared by the terminal and the page."""

from typing import Any

from scevae_cli.effects.result import Metrics, PlaceboFinding
from scevae_cli.report import place_words
from scevae_cli.report.effect_words import answer
from scevae_cli.report.numbers import number
from scevae_cli.report.table import Table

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


def opening(metrics: Metrics) -> list[str]:
    """The verdict comes first, unless there is nothing to warn of."""
    sentences = [verdict(metrics), answer(metrics)]
    more = [*place_words.sentences(metrics), *misfit(metrics)]
    return (sentences[::-1] if metrics["verdict"] == "identified" else sentences) + more


def placebos(metrics: Metrics) -> list[PlaceboFinding]:
    """Those that could be measured."""
    return [p for p in metrics.get("placebos", []) if p["effect"]["estimate"] is not None]


def misfit(metrics: Metrics) -> list[str]:
    """How much of the interval is the record's own misfit, and which proxy stands out."""
    share, sentences = metrics.get("misfit_share"), []
    if share is not None:
        sentences.append(
            f"Misfit makes up {share:.0%} of the interval's width, and sampling error the rest."
        )
    if acting := [placebo for placebo in placebos(metrics) if placebo["acts"]]:
        targets = " and ".join(metrics[placebo["target"]]["name"] for placebo in acting)
        sentences.append(
            f"The proxy {acting[0]['proxy']} seems to act on {targets} directly. If it can, and "
            "neither cause nor outcome changes it, make it a control."
        )
    return sentences


def no_checks(metrics: Metrics) -> str:
    reason = metrics.get("no_checks_reason")
    return f"No checks were run: {reason}." if reason else "No checks were run."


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
    of = " of the places end to end" * (metrics.get("space") == "stacked")
    caption = f"Errors on the last tenth{of}, in {_score_unit(metrics)}"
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
