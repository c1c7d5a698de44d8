"""A run's report: one page that needs no network."""

from collections.abc import Mapping
from typing import Any

from scevae_cli.effects.result import Result
from scevae_cli.report import figures, words
from scevae_cli.report.numbers import number
from scevae_cli.report.plotting import MAX_POINTS, embedded, style
from scevae_cli.report.render import render


def _images(result: Result) -> dict[str, str]:
    arrays = result.arrays
    with style():
        drawn = {
            "comparison": figures.comparison(result.metrics),
            "responses": figures.responses(result),
            "outcomes": figures.outcomes(result),
            "record": figures.record(result),
        }
        if result.metrics.get("placebos"):
            drawn["placebos"] = figures.placebos(result.metrics)
        if "confounder" in arrays and arrays["confounder"].size:
            drawn["confounder"] = figures.confounder(arrays)
        if "rmse_train" in arrays:
            drawn["training"] = figures.training(arrays)
        return {name: embedded(figure) for name, figure in drawn.items()}


def run_page(result: Result, provenance: Mapping[str, Any]) -> str:
    return render(
        "run.html",
        metrics=result.metrics,
        provenance=provenance,
        words=words,
        number=number,
        images=_images(result),
        thinned=result.arrays.sizes["time"] > MAX_POINTS,
        close_up=figures.close_up(result.arrays).sizes["time"],
        simulated="counterfactual_true" in result.arrays,
        max_placebos=figures.MAX_PLACEBOS,
        max_latents=figures.MAX_LATENTS,
    )
