"""Choosing the model: the proxies' lags, the confounder's dimensions and the terms, by evidence."""

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.errors import require
from scevae_cli.models.base import Problem, Weights
from scevae_cli.models.structured import Settings, guesses
from scevae_cli.models.structured.batching import Steps
from scevae_cli.models.structured.conclusion import weights_of
from scevae_cli.models.structured.layout import Key, Layout
from scevae_cli.models.structured.shrinkage import OFF
from scevae_cli.models.structured.observations import Observations, observe
from scevae_cli.models.structured.solution import Solution, resolve, solve, start_from
from scevae_cli.models.structured.terms import CAUSE, ECHO, EFFECT, Form
from scevae_cli.models.structured.uncertainty import approximate
from scevae_cli.seeds import stream

FIRST_ROUNDS, MOST_ROUNDS = 24, 100
LAG_TRIALS = 8
STEPS_PER_DIMENSION = 40
# In log evidence.
WORTH_A_DIMENSION, WORTH_A_LAG, HOPELESS = 3.0, 4.0, 15.0
CLOSE = 10.0  # generous, since the evidence is approximate
SPARSE_SCALE = 0.03
MEMORY_TERMS = (ECHO, "own 2", "z 1", "cause 1", "feedback 1")
COSTLY_TERMS = ("bend", "level", "gain")


def search(problem: Problem, settings: Settings, device: str) -> Steps[Weights]:
    observed = observe(problem.series, settings)
    most = min(
        settings.latent_dim, len(observed.readings) + 1, observed.freedom // STEPS_PER_DIMENSION
    )
    starts = [np.empty((observed.learning_end, 0))]
    if observed.readings:
        starts = [guesses.from_proxies(observed, 1), guesses.from_everything(observed)]
    straight = yield from _settle_lags((yield from _straight(observed, starts, device)))
    fits = [(yield from _flexible(straight))]
    for _ in range(1, int(most)):
        wider = yield from _widened(straight)
        if wider.evidence < straight.evidence - HOPELESS:
            break
        fits.append((yield from _flexible(wider)))
        if wider.evidence < straight.evidence or fits[-1].evidence < fits[-2].evidence - HOPELESS:
            break
        straight = wider

    best = max(fits, key=lambda fit: fit.evidence - WORTH_A_DIMENSION * fit.layout.form.dims)
    require(
        np.isfinite(best.evidence),
        "the structured model's bound is not finite; check the series for extreme values",
    )
    rivals = [fit for fit in fits if fit is not best and fit.evidence > best.evidence - CLOSE]
    rng = stream(problem.seed, "fit")
    approximation = approximate(best, rng)
    if approximation.moved:
        best = yield from resolve(best, approximation.scales, MOST_ROUNDS)
        approximation = approximate(best, rng)
    capped = best.layout.form.dims == settings.latent_dim < len(observed.readings)
    return weights_of(problem.series, best, approximation, rivals, capped)


def _straight(
    observed: Observations, starts: list[Array], device: str, to_beat: float = -np.inf
) -> Steps[Solution]:
    """The best linear Gaussian fit from these guesses at the confounder."""
    layout = Layout(observed, Form(starts[0].shape[1]), observed.learning_end, device)
    rough = []
    for guess in starts:
        rough.append((yield from solve(layout, {}, *start_from(layout, guess, {}), FIRST_ROUNDS)))
    best = yield from _pruned(_best(*rough))
    for equation in (EFFECT, CAUSE):
        if _lags_in_use(best, equation) and best.evidence > to_beat - 3 * HOPELESS:
            best = _best(best, (yield from _swapped(best, equation)))
    return best


def _best(*fits: Solution) -> Solution:
    return max(fits, key=lambda fit: fit.evidence)


def _lags_in_use(solution: Solution, *equations: str) -> list[Key]:
    return [
        key
        for key, scale in solution.scales.items()
        if key[0] in equations and key[1] in MEMORY_TERMS and scale > SPARSE_SCALE
    ]


def _swapped(solution: Solution, equation: str) -> Steps[Solution]:
    """A series' memory and its noise's can stand in for each other, at the price of more lags."""
    values = {**solution.values}
    own, echo = (equation, "own 1"), (equation, ECHO)
    lags = _lags_in_use(solution, equation)
    second = values[equation, "own 2"].item() - (values[own] * values[echo]).item()
    roots = np.roots([1, -(values[own] + values[echo]).item(), -second]).real
    roots = sorted(roots, key=lambda root: abs(root - values[own].item()))
    values.update({key: 0 * values[key] for key in lags})
    values[echo], values[own] = np.array(roots[:1]), np.array(roots[1:])
    scales = {**solution.scales, **dict.fromkeys(lags, SPARSE_SCALE), echo: 1.0}
    rough = yield from solve(solution.layout, scales, values, solution.point.sites, FIRST_ROUNDS)
    return rough if rough.evidence < solution.evidence - 2 * HOPELESS else (yield from _pruned(rough))


def _widened(narrow: Solution) -> Steps[Solution]:
    """The best linear fit with one more dimension."""
    observed, dims = narrow.layout.observed, narrow.layout.form.dims + 1
    starts = [guesses.from_residuals(narrow)]
    if dims <= len(observed.readings):
        starts.append(guesses.from_proxies(observed, dims))
    best = yield from _straight(observed, starts, narrow.layout.device, narrow.evidence)
    # A confounder that no proxy shows passes itself off as feedback and further lags.
    lags = [key for key in narrow.scales if key[0] in (CAUSE, EFFECT)]
    if best.evidence > narrow.evidence + HOPELESS or len(_lags_in_use(narrow, CAUSE, EFFECT)) < 2:
        return best
    sparse = dict.fromkeys(lags, SPARSE_SCALE)
    start = start_from(best.layout, guesses.from_unseen(narrow), sparse)
    unseen = yield from _pruned((yield from solve(best.layout, sparse, *start, MOST_ROUNDS)))
    return _best(best, unseen)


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
        if candidate.evidence > best.evidence + (0 if timings[proxy].lag else WORTH_A_LAG):
            best = candidate
    return best


def _flexible(straight: Solution) -> Steps[Solution]:
    """Add curves, drift and heavy tails, and drop again what the data do not want."""
    mean, covariance = straight.confounder
    spreads = tuple(np.sqrt(mean.var(axis=0) + covariance.diagonal()).tolist())
    old = straight.layout
    layout = Layout(old.observed, Form(old.form.dims, spreads), old.end, old.device)
    scales = {
        key: straight.scales.get(key, 0.1)
        for key, place in layout.places.items()
        if place.optional
    }
    rough = yield from solve(layout, scales, straight.values, straight.point.sites, FIRST_ROUNDS)
    scales = rough.pruned_scales()
    # Curves and drift cost the most time, so those that are not wanted leave the model.
    dropped = {k for k, scale in scales.items() if scale == OFF and k[1].startswith(COSTLY_TERMS)}
    lean = Layout(old.observed, Form(old.form.dims, spreads, frozenset(dropped)), old.end, old.device)
    return (yield from solve(lean, scales, rough.values, rough.point.sites, MOST_ROUNDS))
