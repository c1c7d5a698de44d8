"""Choosing the model: the proxies' lags, the confounder's dimensions and the terms, by evidence."""

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.errors import require
from scevae_cli.models.base import Problem, Weights
from scevae_cli.models.structured import Settings, guesses
from scevae_cli.models.structured.batching import Steps
from scevae_cli.models.structured.conclusion import weights_of
from scevae_cli.models.structured.layout import FIRST_SCALE, Layout
from scevae_cli.models.structured.observations import Observations, observe
from scevae_cli.models.structured.solution import Solution, resolve, solve, start_from
from scevae_cli.models.structured.terms import CAUSE, EFFECT, Form
from scevae_cli.models.structured.uncertainty import approximate
from scevae_cli.seeds import stream

FIRST_ROUNDS, MOST_ROUNDS = 24, 100
LAG_TRIALS = 6
STEPS_PER_DIMENSION = 40
WORTH_A_DIMENSION = 3.0  # in log evidence


def search(problem: Problem, settings: Settings, device: str) -> Steps[Weights]:
    observed = observe(problem.series, settings)
    most = min(
        settings.latent_dim, len(observed.readings) + 1, observed.freedom // STEPS_PER_DIMENSION
    )
    if observed.readings:
        starts = [guesses.from_proxies(observed, 1), guesses.from_everything(observed)]
    else:
        most, starts = 0, [np.empty((observed.learning_end, 0))]
    tried = yield from _linear_fits(observed, starts, device)
    straight = yield from _settle_lags(tried[0])
    observed = straight.layout.observed
    best = yield from _flexible(straight)
    others: list[Solution] = []

    for dims in range(2, int(most) + 1):
        starts = [guesses.from_residuals(straight)]
        if dims <= len(observed.readings):
            starts.append(guesses.from_proxies(observed, dims))
        wider = (yield from _linear_fits(observed, starts, device))[0]
        if wider.evidence < straight.evidence:
            break
        straight, candidate = wider, (yield from _flexible(wider))
        if candidate.evidence < best.evidence + WORTH_A_DIMENSION:
            others.append(candidate)
            break
        others.append(best)
        best = candidate

    require(
        np.isfinite(best.evidence),
        "the structured model's bound is not finite; check the series for extreme values",
    )
    rng = stream(problem.seed, "fit")
    best = yield from resolve(best, approximate(best, rng).scales, MOST_ROUNDS)
    capped = best.layout.form.dims == settings.latent_dim < len(observed.readings)
    return weights_of(problem.series, best, approximate(best, rng), others, capped)


def _linear_fits(observed: Observations, starts: list[Array], device: str) -> Steps[list[Solution]]:
    """A fit from each guess at the confounder, best first."""
    layout = Layout(observed, Form(starts[0].shape[1]), observed.learning_end, device)
    fits = []
    for guess in starts:
        rough = yield from solve(layout, {}, *start_from(layout, guess), FIRST_ROUNDS)
        fits.append((yield from _pruned(rough)))
    return sorted(fits, key=lambda fit: -fit.evidence)


def _pruned(solution: Solution) -> Steps[Solution]:
    return resolve(solution, solution.pruned_scales(), MOST_ROUNDS)


def _settle_lags(best: Solution) -> Steps[Solution]:
    """Let the evidence choose where the cross-correlations left a proxy's lag in doubt."""
    timings = best.layout.observed.timings
    trials = [(proxy, lag) for proxy, timing in timings.items() for lag in timing.rivals]
    for proxy, lag in trials[:LAG_TRIALS]:
        layout = best.layout
        moved = Layout(layout.observed.with_lag(proxy, lag), layout.form, layout.end, layout.device)
        rough = yield from solve(moved, {}, best.values, best.point.sites, FIRST_ROUNDS)
        candidate = yield from _pruned(rough)
        if candidate.evidence > best.evidence + (0.5 if lag else -2):
            best = candidate
    return best


def _flexible(straight: Solution) -> Steps[Solution]:
    """Add curves, drift and heavy tails, and drop again what the data do not want."""
    mean, covariance = straight.confounder
    spreads = tuple(np.sqrt(mean.var(axis=0) + covariance.diagonal()).tolist())
    old = straight.layout
    layout = Layout(old.observed, Form(old.form.dims, spreads), old.end, old.device)
    scales = {
        key: max(straight.scales.get(key, 0.1), 0.1 if key[0] in (CAUSE, EFFECT) else 0.03)
        for key, place in layout.places.items()
        if place.optional
    }
    rough = yield from solve(layout, scales, straight.values, straight.point.sites, FIRST_ROUNDS)
    return (yield from _pruned(rough))
