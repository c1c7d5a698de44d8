"""A map's report as a page, and its summary for the terminal."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from scevae_cli.effects.field import MapMetrics
from scevae_cli.effects.result import Result
from scevae_cli.report import map_figures, map_words
from scevae_cli.report.plotting import Drawers, images
from scevae_cli.report.render import render
from scevae_cli.report.terminal import paragraph


def map_summary(result: Result) -> str:
    metrics = cast(MapMetrics, result.metrics)
    effects = map_words.effect_table(metrics, result.arrays)
    reuse = ["Every cell was reused from an earlier run."] if metrics["fit_reused"] else []
    opening = map_words.verdict(metrics), *map_words.answer(metrics), *map_words.warnings(metrics)
    blocks = [
        paragraph(*opening),
        effects.text() if effects.rows else "",
        map_words.reason_table(metrics).text(),
        paragraph(*metrics["notes"], *reuse),
    ]
    return "\n\n".join(filter(None, blocks))


def map_drawers(result: Result) -> Drawers:
    metrics, maps = cast(MapMetrics, result.metrics), result.arrays
    if not metrics["cells_estimated"]:
        return {}
    spans = ("total", "immediate")
    effects = {span: partial(map_figures.beside_unadjusted, maps, metrics, span) for span in spans}
    return {**effects, "verdict": partial(map_figures.significance_and_verdict, maps)}


def map_page(result: Result, provenance: Mapping[str, Any]) -> str:
    values = {
        "metrics": result.metrics,
        "maps": result.arrays,
        "images": images(map_drawers(result)),
    }
    return render("map.html", words=map_words, provenance=provenance, **values)
