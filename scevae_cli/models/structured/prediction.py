"""A fitted model's view of the whole series, the steps that it did not learn from included."""

from dataclasses import replace

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.models.response import remember
from scevae_cli.models.structured import elbo
from scevae_cli.models.structured.optimise import settled
from scevae_cli.models.structured.smoother import smooth
from scevae_cli.models.structured.solution import Solution, host
from scevae_cli.models.structured.terms import ECHO, EFFECT

EFFECT_ROW = 1
HISTORY = 12  # steps that a forecast looks back
FORECASTS_AT_ONCE = 250


def effect_surprises(solution: Solution) -> Array:
    """(time,) the residuals of the effect's equation, and zero where it does not count."""
    residuals = elbo.residuals(solution.data, solution.point.parameters, solution.posterior())[0]
    return -host(residuals * solution.data.counted)[:, EFFECT_ROW]


def effect_noise(solution: Solution) -> Array:
    """(time,) the effect's own noise, in the series' units."""
    noise = remember(effect_surprises(solution)[None], solution.values[EFFECT, ECHO][None])[0]
    return noise * solution.layout.observed.effect_unit


def forecast_errors(solution: Solution, start: int) -> Array:
    """(time,) from `start`: Y less its forecast, which sees no Y from that step and nothing later.

    Each forecast is a short problem of its own, in which the last step's Y does not count.
    """
    layout, data = solution.layout, solution.data
    timings = layout.observed.timings
    lags = [0 if e.proxy is None else timings[e.proxy].lag for e in layout.equations]
    history = max(HISTORY, layout.observed.window + 4)
    known = np.arange(history)[::-1, None] >= np.array(lags)
    known[-1, EFFECT_ROW] = False
    errors = np.full(layout.end, np.nan)
    for first in range(max(start, history), layout.end, FORECASTS_AT_ONCE):
        steps = np.arange(first, min(first + FORECASTS_AT_ONCE, layout.end))
        windows = data.at(layout.tensor(steps[:, None] + np.arange(1 - history, 1))[0])
        windows = replace(windows, **{name: getattr(windows, name)[0] for name in elbo.TIMED})
        anchored = windows.anchored.clone()
        anchored[:, 0, : -layout.width] = 0.01
        anchored[:, -1, layout.slot(0, layout.form.dims) :] += 1e-6
        windows = replace(
            windows, counted=windows.counted * layout.tensor(known), anchored=anchored
        )
        parameters = solution.point.parameters.expand(len(steps), -1, -1)
        posterior = smooth(settled(windows, parameters), layout.width)
        residuals = elbo.residuals(windows, parameters, posterior)[0]
        errors[steps] = -residuals[:, -1, EFFECT_ROW].cpu().numpy()
    return np.where(layout.observed.counted, errors, np.nan) * layout.observed.effect_unit
