"""A fitted model's view of the whole series, the steps that it did not learn from included."""

from dataclasses import replace

import numpy as np
import torch

from scevae_cli.data.series import Array
from scevae_cli.models.structured import elbo
from scevae_cli.models.structured.layout import Layout
from scevae_cli.models.structured.optimise import choose, visit
from scevae_cli.models.structured.smoother import Posterior, Sites
from scevae_cli.models.structured.solution import Solution, host
from scevae_cli.models.structured.terms import ECHO, EFFECT
from scevae_cli.models.response import remember

EFFECT_ROW = 1
HISTORY = 16  # steps that a forecast looks back
FORECASTS_AT_ONCE = 500


def _settled(data: elbo.Tensors, parameters: torch.Tensor) -> tuple[Sites, Posterior]:
    """The posterior, from no knowledge of the state."""
    mean = torch.zeros_like(data.anchored)
    sites = Sites((mean + 1).diag_embed(), mean)
    posterior = Posterior(mean, sites.precision, mean[:, 0, 0])
    # The first updates leave the curves out, whose gradients mislead far from the answer.
    plain = replace(
        data,
        wave_constants=data.wave_constants
        * data.wave_constants.new_tensor([1, 1, 0, 0, 0])[:, None],
    )
    for model, step in [(plain, 1.0), (plain, 0.8), *[(data, 0.5)] * 6]:
        moved = elbo.update(model, parameters, sites, posterior, step)
        valid = moved[1].log_determinant.isfinite()
        sites, posterior = (
            type(old)(*(choose(valid, a, b) for a, b in zip(new, old, strict=True)))
            for new, old in zip(moved, (sites, posterior), strict=True)
        )
    return sites, posterior


def over_whole_series(solution: Solution, steps: int) -> Solution:
    """The same parameters, with the confounder inferred at every step."""
    old = solution.layout
    if old.end == steps:
        return solution
    layout = Layout(old.observed, old.form, steps, old.device)
    data, parameters = layout.tensors(solution.scales), layout.tensor(layout.pack(solution.values))
    sites, _ = _settled(data, parameters)
    return Solution(
        layout, solution.scales, visit(data, parameters, sites, solution.point.damping, 0)
    )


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
    known = np.arange(HISTORY)[::-1, None] >= np.array(lags)
    known[-1, EFFECT_ROW] = False
    errors = np.full(layout.end, np.nan)
    for first in range(max(start, HISTORY), layout.end, FORECASTS_AT_ONCE):
        steps = np.arange(first, min(first + FORECASTS_AT_ONCE, layout.end))
        windows = data.at(layout.tensor(steps[:, None] + np.arange(1 - HISTORY, 1))[0])
        windows = replace(windows, **{name: getattr(windows, name)[0] for name in elbo.TIMED})
        anchored = windows.anchored.clone()
        anchored[:, 0, : -layout.width] = 0.01
        anchored[:, -1, layout.slot(0, layout.form.dims) :] += 1e-6
        windows = replace(
            windows, counted=windows.counted * layout.tensor(known), anchored=anchored
        )
        parameters = solution.point.parameters.expand(len(steps), -1, -1)
        residuals = elbo.residuals(windows, parameters, _settled(windows, parameters)[1])[0]
        errors[steps] = -residuals[:, -1, EFFECT_ROW].cpu().numpy()
    return np.where(layout.observed.counted, errors, np.nan) * layout.observed.effect_unit
