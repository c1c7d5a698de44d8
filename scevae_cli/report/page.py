"""A run's report: one page that needs no network, and the part of it that a notebook shows."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from scevae_cli.effects.result import Result
from scevae_cli.report import effect_figures, effect_words, figures, words
from scevae_cli.report.numbers import number
from scevae_cli.report.plotting import MAX_POINTS, Drawers, images
from scevae_cli.report.render import render


def run_figures(result: Result) -> Drawers:
    """What draws each figure that this result has."""
    arrays, metrics = result.arrays, result.metrics
    by_lag = arrays.get("dose_lag_response")
    has_surface = by_lag is not None and metrics["horizon"] and by_lag.notnull().all()
    offered = {
        "comparison": (effect_figures.comparison, True),
        "responses": (effect_figures.responses, True),
        "surface": (effect_figures.surface, has_surface),
        "groups": (effect_figures.groups, metrics.get("groups")),
        "placebos": (effect_figures.placebos, words.placebos(metrics)),
        "outcomes": (figures.outcomes, True),
        "record": (figures.record, True),
        "confounder": (figures.confounder, "confounder" in arrays and arrays["confounder"].size),
        "training": (figures.training, "rmse_train" in arrays),
    }
    return {name: partial(draw, result) for name, (draw, has) in offered.items() if has}


def run_page(result: Result, provenance: Mapping[str, Any]) -> str:
    return render(
        "run.html",
        metrics=result.metrics,
        provenance=provenance,
        words=words,
        effects=effect_words,
        number=number,
        images=images(run_figures(result)),
        thinned=result.arrays.sizes["time"] > MAX_POINTS,
        close_up=figures.close_up(result.arrays).sizes["time"],
        simulated="counterfactual_true" in result.arrays,
        max_placebos=effect_figures.MAX_PLACEBOS,
        max_latents=figures.MAX_LATENTS,
    )


def run_fragment(result: Result) -> str:
    """It has no style of its own, which would leak into the notebook's."""
    [image] = images({"responses": partial(effect_figures.responses, result)}).values()
    return render(
        "notebook.html", metrics=result.metrics, words=words, effects=effect_words, image=image
    )
