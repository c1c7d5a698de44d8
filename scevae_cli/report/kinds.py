"""How each kind of result is shown: a run, a map or a pooled effect."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from scevae_cli.effects.result import Result
from scevae_cli.report.map_page import map_drawers, map_page, map_summary
from scevae_cli.report.page import run_figures, run_page
from scevae_cli.report.plotting import Drawers
from scevae_cli.report.pooled_page import pooled_figures, pooled_page, pooled_summary
from scevae_cli.report.terminal import run_summary


class Kind(NamedTuple):
    summary: Callable[[Result], str]
    page: Callable[[Result, Mapping[str, Any]], str]
    figures: Callable[[Result], Drawers]


def kind_of(result: Result) -> Kind:
    space = result.metrics.get("space")
    if space == "cells":
        return Kind(map_summary, map_page, map_drawers)
    if space == "pooled":
        return Kind(pooled_summary, pooled_page, pooled_figures)
    return Kind(lambda run: run_summary(run.metrics), run_page, run_figures)
