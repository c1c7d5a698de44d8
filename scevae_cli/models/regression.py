"""Distributed-lag regression that adjusts for proxies, controls and the calendar.

It treats the proxies as the confounder itself, so their noise leaves part of the confounding in.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Array, Mask, Series, interpolate
from scevae_cli.errors import require
from scevae_cli.models.base import Findings, Fit, Problem, Progress, Weights
from scevae_cli.seeds import stream

USES_GPU, GENERALISED = False, True
LONGEST_LAG = "longest_lag"  # the setting that a longer horizon raises
STEPS_PER_TERM, EVENTS_PER_TERM = 3, 10
STEPS_PER_LAG = 25
# The least prior scale of a late effect, in sd of Y's noise per sd of W, and the odds of a larger.
FAINT, LATE_ODDS = 0.025, 0.1
REASON = "A regression takes the proxies for the confounder itself and cannot tell if that holds."


@dataclass
class Settings:
    name: str
    cause_lags: int
    longest_lag: int
    effect_lags: int
    proxy_lags: int

    def __post_init__(self) -> None:
        for key in ("cause_lags", "effect_lags", "proxy_lags"):
            require(0 <= getattr(self, key) <= 100, f"model.{key} must be from 0 to 100")
        require(0 <= self.longest_lag <= 1000, "model.longest_lag must be from 0 to 1000")


def fit(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    return [_fit(problem, settings) for problem in problems]


def restore(series: Series, weights: Weights, settings: Settings) -> Fit:
    from scevae_cli.models.linear import group_contrasts
    from scevae_cli.models.response import LagResponse

    nothing, converged = (
        np.empty((len(series), 0)),
        bool(np.isfinite(weights["coefficients"]).all()),
    )
    return LagResponse(
        series,
        Findings("unchecked", REASON, nothing, weights["forecast"], converged=converged),
        predictor=weights["predictor"],
        curves=lambda cause: cause[:, None],
        modifiers=group_contrasts(series),
        term_shapes=weights["term_shapes"],
        kernels=weights["kernels"],
        coefficients=weights["coefficients"],
        influences=weights.get("influences"),
    )


def _fit(problem: Problem, settings: Settings) -> Weights:
    from scevae_cli.models import families, levels, linear
    from scevae_cli.models.response import DRAWS, Transfer, remember

    series, family = problem.series, families.FAMILIES[problem.series.outcome]
    continuous, contrasts = series.outcome == "continuous", linear.group_contrasts(series)
    rows = series.learning_rows & np.isfinite(series.controls).all(axis=1)
    most_lags = family.events(series.effect[rows]) // STEPS_PER_LAG // (1 + contrasts.shape[1])
    most_lags = min(max(most_lags, int(not series.groups)), series.reach // 3)
    cause_lags = min(settings.cause_lags, most_lags)
    # A past count is not on the scale of the predictor.
    effect_lags = min(settings.effect_lags, max(most_lags, 1)) * continuous
    past_effect = linear.lagged(linear.standardised(series.effect), range(1, effect_lags + 1))
    # An interpolated Y leans on the very step that it would explain.
    complete = np.isfinite(past_effect).all(axis=1)
    if (rows & complete).sum() < rows.sum() / 4:
        past_effect, complete = past_effect[:, :0], np.ones_like(complete)
    rows = rows & complete & (series.age >= cause_lags)
    events = family.events(series.effect[rows])
    longest = linear.longest_lag(settings.longest_lag, events // (1 + contrasts.shape[1]), series)
    spreads = linear.spreads(cause_lags + 1, longest)
    kernels, shapes = [*np.eye(cause_lags + 1), *spreads], _shapes(series, contrasts, rows)
    terms = [(shape, kernel) for kernel in kernels for shape in range(len(shapes))]
    direct = [linear.convolved(shapes[shape], kernel) for shape, kernel in terms]
    own = np.column_stack([*direct, np.nan_to_num(past_effect)])
    room = events // (STEPS_PER_TERM if continuous else EVENTS_PER_TERM) - own.shape[1]
    design = np.column_stack([own, _adjustment(series, settings.proxy_lags, spreads, room)])

    effect, root_weights, converged = series.effect, np.ones(len(series)), True
    if not continuous:
        (effect, root_weights, _), converged = families.generalised_fit(series, design, rows)
    effect_sd = np.nanstd(effect)  # as that of its own lags
    effect, weights, root_weights = interpolate(effect), rows * root_weights**2, root_weights[rows]
    design, target = (
        levels.levelled(part, series, weights) for part in (design, effect - effect.mean())
    )
    weighted = design[rows] * root_weights[:, None]
    inverse, rank = linear.gram_inverse(weighted)
    freedom = int(rows.sum()) - rank
    require(
        freedom >= 5,
        f"{rows.sum()} complete steps are too few for a regression with {rank} terms; "
        "use fewer controls or a longer series",
    )
    target = target / effect_sd
    estimate = inverse @ (weighted.T @ (root_weights * target[rows]))
    noise = target - design @ estimate
    projection, errors = weighted @ inverse, root_weights * noise[rows]
    # A step's own residual understates its noise by its leverage, which matters in short series.
    leverage = (projection * weighted).sum(axis=1).clip(max=0.9)
    influence = np.zeros_like(own)
    influence[rows] = projection[:, : own.shape[1]] * (errors / (1 - leverage))[:, None]
    bandwidth = linear.newey_west_bandwidth(int(rows.sum()))
    summed = influence[:, : len(terms) : len(shapes)].sum(axis=1)
    inflation, days = levels.design_effect(summed, series)
    covariance = inflation * linear.long_run_covariance(influence, bandwidth)
    if not continuous:  # where a dose has no events, the residuals vanish and the doubt must not
        covariance = linear.at_least(
            covariance, errors.var() * inverse[: own.shape[1], : own.shape[1]]
        )
    # A kernel estimate of variance is itself noisy; it has about this many degrees of freedom.
    freedom = min(freedom, int(1.5 * rows.sum() / (bandwidth + 1)), events, days)
    late, least = np.arange((cause_lags + 1) * len(shapes), len(terms)), FAINT * errors.std()
    estimate = estimate[: own.shape[1]]
    if not series.unshrunk:
        estimate, covariance = _penalised(estimate, covariance, late, least)
    spread = linear.student_draws(covariance, freedom, DRAWS, stream(problem.seed, "fit"))
    slopes, memory = np.split(estimate, [len(terms)])
    transfer = Transfer.of(terms, slopes, memory, len(series))
    draws = transfer.estimate + np.pad(spread, ((1, 0), (0, 0))) @ transfer.jacobian
    noise = levels.demeaned(noise, series, weights)
    noise, whole = noise * effect_sd, effect + families.offset_of(series)
    scale = effect_sd / series.filled_cause.std() if converged else np.nan
    return {
        "term_shapes": transfer.term_shapes,
        "kernels": transfer.kernels,
        "coefficients": draws * scale,
        **({"influences": influence @ transfer.jacobian * scale} if series.unshrunk else {}),
        "predictor": whole - remember(noise, memory),
        "forecast": np.where(complete, family.mean(whole - noise), np.nan),
    }


def _shapes(series: Series, contrasts: Array, rows: Mask) -> list[Array]:
    """The standardised cause, and its anomaly times each contrast of the groups."""
    from scevae_cli.models import levels, linear

    cause = levels.demeaned(linear.standardised(series.filled_cause), series)
    if not series.groups:
        return [cause]
    return [cause, *(contrasts.T * linear.residuals(cause, linear.calendar_of(series), rows))]


def _penalised(
    estimate: Array, covariance: Array, late: np.ndarray, least: float
) -> tuple[Array, Array]:
    """The posterior mean and covariance, if the `late` coefficients share a normal prior whose
    scale is probably the least, and otherwise any up to 1. Unpenalised, their noise would swamp
    the total of a prompt effect."""
    scales = np.geomspace(max(least, 1e-9), 1, 8)
    spreads = covariance[np.ix_(late, late)] + scales[:, None, None] ** 2 * np.eye(len(late))
    inverses, found = np.linalg.inv(spreads), estimate[late]
    evidence = -(inverses @ found @ found + np.linalg.slogdet(spreads)[1]) / 2
    chances = np.exp(evidence - evidence.max()) * np.r_[1, np.full(7, LATE_ODDS / 7)]
    chances /= chances.sum()
    gains = covariance[:, late] @ inverses
    means = estimate - gains @ found
    between = np.cov(means.T, aweights=chances, ddof=0)
    within = covariance - np.tensordot(chances, gains, 1) @ covariance[late]
    return chances @ means, within + between


def _adjustment(series: Series, proxy_lags: int, spreads: list[Array], room: int) -> Array:
    """Constant, calendar, controls and proxies, with as many lags as `room` columns allow."""
    from scevae_cli.models import levels, linear

    proxies = linear.standardised(linear.filled(series.proxy_columns))
    controls = linear.standardised(linear.filled(series.controls))
    room = max(room - 1 - series.calendar.shape[1] - controls.shape[1], 1)
    if proxies.shape[1] > room:
        proxies = linear.standardised(np.linalg.svd(proxies, full_matrices=False)[0][:, :room])
    measured, room = np.column_stack([proxies, controls]), room - proxies.shape[1]
    measured = levels.demeaned(measured, series)
    calendar = linear.calendar_of(series, room // 2)
    spare = (room + 1 + series.calendar.shape[1] - calendar.shape[1]) // max(
        3 * measured.shape[1], 1
    )
    lags = min(proxy_lags, spare, series.reach)
    # A slow effect of the cause must not stand in for one of what is adjusted for.
    spreads = spreads if spare >= lags + len(spreads) else []
    slow = [linear.convolved(column, kernel) for column in measured.T for kernel in spreads]
    return np.column_stack([calendar, linear.lagged(measured, range(lags + 1), fill=0), *slow])
