"""Choosing the model: the proxies' lags, the confounder's dimensions and the terms, by evidence."""

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.errors import require
from scevae_cli.models.base import Problem, Weights
from scevae_cli.models.structured import Settings, guesses
from scevae_cli.models.structured.batching import Steps
from scevae_cli.models.structured.conclusion import weights_of
from scevae_cli.models.structured.identification import clarity, structural_fault
from scevae_cli.models.structured.layout import Key, Layout
from scevae_cli.models.structured.shrinkage import OFF
from scevae_cli.models.structured.observations import Observations, observe
from scevae_cli.models.structured.solution import Solution, resolve, solve, start_from
from scevae_cli.models.structured.terms import CAUSE, ECHO, EFFECT, Form
from scevae_cli.models.structured.uncertainty import approximate
from scevae_cli.seeds import stream

FIRST_ROUNDS, MOST_ROUNDS = 24, 48
LAG_TRIALS = 8
STEPS_PER_DIMENSION = 40
# In log evidence.
WORTH_A_DIMENSION, WORTH_A_LAG, HOPELESS = 3.0, 4.0, 15.0
SPARSE_SCALE = 0.03
MEMORY_TERMS = (ECHO, "own 2", "z 1", "cause 1", "feedback 1")
SEEN_ENOUGH = 0.1
COSTLY_TERMS = ("bend", "level", "gain")


def search(problem: Problem, settings: Settings, device: str) -> Steps[Weights]:
    observed = observe(problem.series, settings)
    most = min(
        settings.latent_dim, len(observed.readings) + 1, observed.freedom // STEPS_PER_DIMENSION
    )
    starts = [np.empty((observed.learning_end, 0))]
    if observed.readings:
        starts = [guesses.from_proxies(observed, 1), guesses.from_everything(observed)]
    straight = yield from _straight(observed, starts, device)
    fits = [(yield from _flexible(straight))]
    if (settled := (yield from _settle_lags(fits[0]))) is not observed:
        straight = yield from _straight(settled, [guesses.from_everything(settled)], device)
        fits = [(yield from _flexible(straight))]
    for _ in range(1, int(most)):
        wider = yield from _widened(straight)
        if wider is None or wider.evidence < straight.evidence - HOPELESS:
            break
        fits.append((yield from _flexible(wider)))
        if wider.evidence < straight.evidence or fits[-1].evidence < fits[-2].evidence - HOPELESS:
            break
        straight = wider

    best = max(fits, key=_merit)
    require(
        np.isfinite(best.evidence),
        "the structured model's bound is not finite; check the series for extreme values",
    )
    others = [fit for fit in fits if fit is not best]
    rng = stream(problem.seed, "fit")
    approximation = approximate(best, rng)
    if approximation.moved:
        best = yield from resolve(best, approximation.scales, MOST_ROUNDS)
        approximation = approximate(best, rng)
    capped = best.layout.form.dims == settings.latent_dim < len(observed.readings)
    return weights_of(problem.series, best, approximation, others, capped)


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


def _merit(fit: Solution) -> float:
    doubtful = fit.layout.form.dims > 1 and structural_fault(fit) in ("unseen", "swallowed")
    return fit.evidence - WORTH_A_DIMENSION * (fit.layout.form.dims + 2 * doubtful)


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
    return (
        rough if rough.evidence < solution.evidence - 2 * HOPELESS else (yield from _pruned(rough))
    )


def _widened(narrow: Solution) -> Steps[Solution | None]:
    """The best linear fit with one more dimension."""
    observed, dims = narrow.layout.observed, narrow.layout.form.dims + 1
    device, fits = narrow.layout.device, []
    if dims <= len(observed.readings):
        starts = [guesses.from_residuals(narrow), guesses.from_proxies(observed, dims)]
        fits.append((yield from _straight(observed, starts, device, narrow.evidence)))
    # A confounder that no proxy shows passes itself off as feedback and further lags.
    gained = any(fit.evidence > narrow.evidence + HOPELESS for fit in fits)
    if not gained and len(_lags_in_use(narrow, CAUSE, EFFECT)) >= 2:
        layout = Layout(observed, Form(dims), observed.learning_end, device)
        sparse = {key: SPARSE_SCALE for key in narrow.scales if key[0] in (CAUSE, EFFECT)}
        start = start_from(layout, guesses.from_unseen(narrow), sparse)
        fits.append((yield from _pruned((yield from solve(layout, sparse, *start, FIRST_ROUNDS)))))
    return _best(*fits) if fits else None


def _pruned(solution: Solution) -> Steps[Solution]:
    return resolve(solution, solution.pruned_scales(), MOST_ROUNDS)


def _settle_lags(first: Solution) -> Steps[Observations]:
    """Let the evidence choose where the cross-correlations left a proxy's lag in doubt."""
    observed = first.layout.observed
    trials = [(proxy, lag) for proxy, timing in observed.timings.items() for lag in timing.rivals]
    if not trials:
        return observed
    best = yield from _evidence_for_lags(first, observed)
    for proxy, lag in trials[:LAG_TRIALS]:
        moved = observed.with_lag(proxy, lag)
        evidence = yield from _evidence_for_lags(first, moved)
        if evidence > best + (0 if observed.timings[proxy].lag else WORTH_A_LAG):
            best, observed = evidence, moved
    return observed


def _evidence_for_lags(first: Solution, observed: Observations) -> Steps[float]:
    """With and without lags of z, which would otherwise make up for a proxy's wrong lag."""
    layout = Layout(observed, first.layout.form, first.layout.end, first.layout.device)
    lagged = [
        key for key in first.scales if key[1][:3] in ("z 1", "z 2") and "latent" not in key[0]
    ]
    scales = {**first.scales, **dict.fromkeys(lagged, OFF)}
    bare = yield from solve(layout, scales, first.values, first.point.sites, MOST_ROUNDS)
    wanted = bare.pruned_scales()
    if all(wanted[key] == OFF for key in lagged):
        return bare.evidence
    scales = {**scales, **{key: wanted[key] for key in lagged}}
    return max(bare.evidence, (yield from resolve(bare, scales, MOST_ROUNDS)).evidence)


def _flexible(straight: Solution) -> Steps[Solution]:
    """Add curves, drift and heavy tails, and drop again what the data do not want."""
    mean, covariance = straight.confounder
    spreads = tuple(np.sqrt(mean.var(axis=0) + covariance.diagonal()).tolist())
    old = straight.layout
    # Curves of a dimension that no proxy shows would only bend the noise into an instrument.
    unseen = np.flatnonzero(clarity(straight).diagonal() < SEEN_ENOUGH)
    kinds = ("bend", "gain", "modifier")
    barred = {(e.name, f"{kind} {dim}") for e in old.equations for kind in kinds for dim in unseen}
    layout = Layout(
        old.observed, Form(old.form.dims, spreads, frozenset(barred)), old.end, old.device
    )
    scales = {
        key: straight.scales.get(key, 0.1) for key, place in layout.places.items() if place.optional
    }
    rough = yield from solve(layout, scales, straight.values, straight.point.sites, FIRST_ROUNDS)
    scales = rough.pruned_scales()
    # Curves and drift cost the most time, so those that are not wanted leave the model.
    dropped = {k for k, scale in scales.items() if scale == OFF and k[1].startswith(COSTLY_TERMS)}
    lean = Layout(
        old.observed, Form(old.form.dims, spreads, frozenset(barred | dropped)), old.end, old.device
    )
    return (yield from solve(lean, scales, rough.values, rough.point.sites, MOST_ROUNDS))
