"""The outcome of a map: what its `metrics.json` and `results.nc` hold."""

from typing import TypedDict, get_args

import xarray as xr

from scevae_cli.effects.result import Effect, Label
from scevae_cli.models.base import Verdict

# Each has the maps NAME, NAME_lower, NAME_upper, NAME_p_value and `flag_of(NAME)`.
ESTIMATES = {
    "effect_total": "total effect",
    "effect_immediate": "immediate effect",
    "unadjusted_total": "total association",
    "unadjusted_immediate": "immediate association",
}
# A cell's verdict, or why it has none. Its place here is its `verdict_code`.
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
STATES = (*VERDICTS, "failed", "no_data", "pending", "outside")
SCORES = ("rmse_ite", "rmse_ite_zero", "rmse_y", "rmse_y_counterfactual", "ate_train", "ate_test")


class Reason(TypedDict):
    verdict: str
    reason: str
    cells: int


class MapMetrics(TypedDict):
    """A map has no single effect and no scores, so a run's keys for those are all None."""

    format_version: int
    space: str  # "cells"
    model: str
    cause: Label
    outcome: Label
    steps: int
    horizon: int
    effect: Effect
    effect_unit: str
    verdict: Verdict | None  # the commonest; None where no cell has an estimate
    verdict_reason: str
    fdr: float
    tile: int | None  # of `tiles`; None for a whole or joined map
    tiles: int
    cells: dict[str, int]  # in each of STATES
    cells_estimated: int
    cells_bounded: int  # with an interval, and so a p-value
    cells_to_retry: int  # failed through no fault of their data
    significant: dict[str, int]  # cells, for each of ESTIMATES
    reasons: list[Reason]  # the commonest
    notes: list[str]
    fit_reused: bool


def flag_of(estimate: str) -> str:
    return "significant" if estimate == "effect_total" else f"{estimate}_significant"


def is_in(maps: xr.Dataset, *states: str) -> xr.DataArray:
    return maps["verdict_code"].isin([STATES.index(state) for state in states])
