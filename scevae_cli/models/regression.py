"""Distributed-lag regression that adjusts for proxies, controls and the calendar.

It treats the proxies as the confounder itself, so their noise leaves part of the confounding in.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Array, Series, interpolate
from scevae_cli.errors import require
from scevae_cli.models.base import Findings, Fit, Problem, Progress, Weights
from scevae_cli.seeds import stream

USES_GPU = False
STEPS_PER_TERM = 3
STEPS_PER_LAG = 25
REASON = "A regression takes the proxies for the confounder itself and cannot tell if that holds."


@dataclass
class Settings:
    name: str
    cause_lags: int
    effect_lags: int
    proxy_lags: int

    def __post_init__(self) -> None:
        for key in ("cause_lags", "effect_lags", "proxy_lags"):
            require(0 <= getattr(self, key) <= 100, f"model.{key} must be from 0 to 100")


def fit(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    return [_fit(problem, settings) for problem in problems]


def restore(series: Series, weights: Weights, settings: Settings) -> Fit:
    from scevae_cli.models.response import LagResponse

    lags = weights["coefficients"].shape[1]
    return LagResponse(
        series,
        Findings("unchecked", REASON, np.empty((len(series), 0)), weights["forecast"]),
        fitted=weights["fitted"],
        shapes=lambda cause: cause[:, None],
        term_shapes=np.zeros(lags, dtype=int),
        kernels=np.eye(lags),
        coefficients=weights["coefficients"],
        memory=weights["memory"],
    )


def _fit(problem: Problem, settings: Settings) -> Weights:
    from scevae_cli.models import linear
    from scevae_cli.models.response import DRAWS, free_run, stable

    series = problem.series
    rows = series.learning_rows & np.isfinite(series.controls).all(axis=1)
    most_lags = max(int(rows.sum()) // STEPS_PER_LAG, 1)
    cause_lags = min(settings.cause_lags, most_lags)
    effect_lags = min(settings.effect_lags, most_lags)
    cause, effect = series.filled_cause, interpolate(series.effect)
    cause_sd, effect_sd = cause.std(), effect.std()
    past_effect = linear.lagged(linear.standardised(series.effect), range(1, effect_lags + 1))
    # An interpolated Y leans on the very step that it would explain.
    complete = np.isfinite(past_effect).all(axis=1)
    if (rows & complete).sum() < rows.sum() / 4:
        past_effect, effect_lags, complete = past_effect[:, :0], 0, np.ones_like(complete)
    rows = rows & complete & (np.arange(len(series)) >= cause_lags)
    own = np.column_stack(
        [
            linear.lagged(linear.standardised(cause), range(cause_lags + 1), fill=0),
            np.nan_to_num(past_effect),
        ]
    )
    room = int(rows.sum()) // STEPS_PER_TERM - own.shape[1]
    design = np.column_stack([own, _adjustment(series, settings.proxy_lags, room)])

    inverse, rank = linear.gram_inverse(design[rows])
    freedom = int(rows.sum()) - rank
    require(
        freedom >= 5,
        f"{rows.sum()} complete steps are too few for a regression with {rank} terms; "
        "use fewer controls or a longer series",
    )
    target = (effect - effect.mean()) / effect_sd
    estimate = inverse @ (design[rows].T @ target[rows])
    noise = target - design @ estimate
    projection = design[rows] @ inverse
    # A step's own residual understates its noise by its leverage, which matters in short series.
    leverage = (projection * design[rows]).sum(axis=1).clip(max=0.9)
    influence = np.zeros_like(own)
    influence[rows] = projection[:, : own.shape[1]] * (noise[rows] / (1 - leverage))[:, None]
    bandwidth = linear.newey_west_bandwidth(int(rows.sum()))
    covariance = linear.long_run_covariance(influence, bandwidth)
    # A kernel estimate of variance is itself noisy; it has about this many degrees of freedom.
    freedom = min(freedom, int(1.5 * rows.sum() / (bandwidth + 1)))
    spread = linear.student_draws(covariance, freedom, DRAWS, stream(problem.seed, "fit"))
    draws = estimate[: own.shape[1]] + np.vstack([np.zeros(own.shape[1]), spread])
    memory = stable(draws[:, cause_lags + 1 :])
    noise = noise * effect_sd
    return {
        "coefficients": draws[:, : cause_lags + 1] * effect_sd / cause_sd,
        "memory": memory,
        "fitted": free_run(effect, noise, memory[0]),
        "forecast": np.where(complete, effect - noise, np.nan),
    }


def _adjustment(series: Series, proxy_lags: int, room: int) -> Array:
    """Constant, calendar, controls and proxies, with as many lags as `room` columns allow."""
    from scevae_cli.models import linear

    proxies = linear.standardised(linear.filled(series.proxy_columns))
    controls = linear.standardised(linear.filled(series.controls))
    room = max(room - 1 - series.calendar.shape[1] - controls.shape[1], 1)
    if proxies.shape[1] > room:
        proxies = linear.standardised(np.linalg.svd(proxies, full_matrices=False)[0][:, :room])
    measured = np.column_stack([proxies, controls])
    lags = min(proxy_lags, (room - proxies.shape[1]) // max(3 * measured.shape[1], 1))
    calendar = linear.standardised(series.calendar)
    return np.column_stack(
        [np.ones(len(series)), calendar, linear.lagged(measured, range(lags + 1), fill=0)]
    )
