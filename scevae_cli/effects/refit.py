"""The counterfactual score as the paper takes it for the Time Series Deconfounder.

The model is trained afresh on the world in which the intervention happened, and scored on that
world's test period. So it measures prediction of an observed outcome, and no causal effect.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from scevae_cli.data.series import Loaded, Series
from scevae_cli.effects.result import Result
from scevae_cli.errors import UserError
from scevae_cli.interventions.base import Intervention
from scevae_cli.models.base import Fit

WITHOUT_REFIT = "rmse_y_counterfactual_without_refit"


def score_by_refit(
    result: Result,
    loaded: Loaded,
    intervention: Intervention,
    refit: Callable[[Sequence[Series]], list[Fit]],
) -> Result:
    """Replace `rmse_y_counterfactual`; the factual fit's score moves into `details`."""
    if loaded.truth is None:
        raise UserError("refit needs a simulator's counterfactual; use synthetic data or refit=[]")
    series, path = loaded.series, intervention.path
    world = replace(series, cause=path, effect=loaded.truth(path))
    (fit,) = refit([world])
    errors = (fit.outcome(path[None])[0, 0] - world.effect)[series.test_start :]
    metrics = result.metrics.copy()
    metrics["details"] = metrics["details"] | {WITHOUT_REFIT: metrics["rmse_y_counterfactual"]}
    spread = series.scale(series.effect)[1]
    metrics["rmse_y_counterfactual"] = float(np.sqrt(np.mean(errors**2)) / spread)
    metrics["notes"] = [
        *metrics["notes"],
        "The counterfactual score is that of a refit on the intervened cause and the true "
        "counterfactual outcome, so it measures prediction, not a causal effect.",
    ]
    return replace(result, metrics=metrics)
