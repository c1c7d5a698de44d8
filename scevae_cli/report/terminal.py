"""The short summary that a run prints."""

from scevae_cli.effects.result import Metrics
from scevae_cli.report import effect_words, words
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
    return paragraph(*lines) if checks else words.no_checks(metrics)


def run_summary(metrics: Metrics) -> str:
    scores = words.score_table(metrics)
    reuse = ["The fit was reused from the cache."] if metrics["fit_reused"] else []
    notes = paragraph(*words.other_notes(metrics), *reuse)
    papers = [
        paragraph(*words.intervention(metrics), *words.extrapolation(metrics)),
        scores.text() if scores.rows else "",
    ]
    blocks = [
        paragraph(*words.opening(metrics), *words.warnings(metrics)),
        *(table.text() for table in effect_words.tables(metrics)),
        _checks(metrics),
        # On a user's file, what was read matters more than the paper's measures.
        *([notes, *papers] if metrics["rmse_ite"] is None else [*papers, notes]),
    ]
    return "\n\n".join(filter(None, blocks))
