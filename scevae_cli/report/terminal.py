"""The short summary that a run prints."""

from scevae_cli.effects.result import Metrics
from scevae_cli.report import words
from scevae_cli.report.table import printable


def paragraph(*lines: str) -> str:
    return "\n".join(map(printable, lines))


def _checks(metrics: Metrics) -> str:
    """Passed checks by name alone, and every other with its message."""
    checks = metrics["checks"]
    lines = [
        f"Check {check['outcome']}, {check['name']}: {check['message']}"
        for outcome in ("failed", "noted", "skipped")
        for check in checks
        if check["outcome"] == outcome
    ]
    if passed := [check["name"] for check in checks if check["outcome"] == "passed"]:
        lines.append(f"Checks passed: {', '.join(passed)}.")
    return paragraph(*lines)


def run_summary(metrics: Metrics) -> str:
    opening = [words.verdict(metrics), words.answer(metrics)]
    if metrics["verdict"] == "identified":
        opening.reverse()
    scores = words.score_table(metrics)
    reuse = ["The fit was reused from the cache."] if metrics["fit_reused"] else []
    blocks = [
        paragraph(*opening, *words.misfit(metrics), *words.warnings(metrics)),
        words.effect_table(metrics).text(),
        _checks(metrics),
        paragraph(*words.intervention(metrics), *words.extrapolation(metrics)),
        scores.text() if scores.rows else "",
        paragraph(*words.other_notes(metrics), *reuse),
    ]
    return "\n\n".join(filter(None, blocks))
