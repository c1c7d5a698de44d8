"""A pooled effect's report as a page, and its summary for the terminal."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from scevae_cli.effects.result import Result
from scevae_cli.report import effect_figures, effect_words, place_words, words
from scevae_cli.report.plotting import Drawers, images
from scevae_cli.report.render import render
from scevae_cli.report.terminal import paragraph


def pooled_summary(result: Result) -> str:
    metrics = result.metrics
    tables = [*effect_words.tables(metrics), place_words.left_out_table(metrics)]
    reuse = ["Every place was reused from an earlier run."] * metrics["fit_reused"]
    blocks = [
        paragraph(*words.opening(metrics), *words.warnings(metrics)),
        *(table.text() for table in tables if table.rows),
        paragraph(words.no_checks(metrics), *words.other_notes(metrics), *reuse),
    ]
    return "\n\n".join(blocks)


def pooled_figures(result: Result) -> Drawers:
    drawers = (effect_figures.places, effect_figures.comparison, effect_figures.responses)
    return {draw.__name__: partial(draw, result) for draw in drawers}


def pooled_page(result: Result, provenance: Mapping[str, Any]) -> str:
    return render(
        "pooled.html",
        metrics=result.metrics,
        provenance=provenance,
        words=words,
        effects=effect_words,
        places=place_words,
        images=images(pooled_figures(result)),
        max_places=effect_figures.MAX_PLACES,
    )
