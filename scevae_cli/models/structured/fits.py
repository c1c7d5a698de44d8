"""Fitting one number of dimensions: first linear and Gaussian, then with all the flexible terms."""

from dataclasses import replace

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.models.structured import guesses
from scevae_cli.models.structured.batching import Steps
from scevae_cli.models.structured.identification import clarity
from scevae_cli.models.structured.layout import Key, Layout
from scevae_cli.models.structured.observations import Observations
from scevae_cli.models.structured.shrinkage import OFF
from scevae_cli.models.structured.solution import Solution, resolve, solve, start_from
from scevae_cli.models.structured.terms import CAUSE, ECHO, EFFECT, Form

FIRST_ROUNDS = 24  # before terms are pruned
FAINT_SCALE, OPEN_SCALE = 0.03, 0.1
HOPELESS = 40.0  # a deficit in log evidence that pruning or another mode does not make up
MEMORY_TERMS = (ECHO, "own 2", "z 1", "cause 1", "feedback 1")
COSTLY_TERMS = ("bend", "level", "gain")
SEEN_ENOUGH, SLIGHT_BEND = 0.1, 0.1


def best_of(*fits: Solution) -> Solution:
    return max(fits, key=lambda fit: fit.evidence)


def pruned(rough: Solution) -> Steps[Solution]:
    return resolve(rough, rough.pruned_scales())


def straight(
    observed: Observations,
    starts: list[Array],
    device: str,
    to_beat: float = -np.inf,
    measured: bool = False,
) -> Steps[Solution]:
    """The best linear Gaussian fit from these guesses at the confounder."""
    layout = Layout(
        observed, Form(starts[0].shape[1], measured=measured), observed.learning_end, device
    )
    rough = []
    for guess in starts:
        rough.append((yield from solve(layout, {}, *start_from(layout, guess, {}), FIRST_ROUNDS)))
    best = yield from pruned(best_of(*rough))
    for equation in (EFFECT, CAUSE):
        if _memory_terms(best, equation) and best.evidence > to_beat - HOPELESS:
            best = best_of(best, (yield from _swapped(best, equation)))
    return best


def _memory_terms(solution: Solution, equation: str) -> list[Key]:
    keys = [(equation, term) for term in MEMORY_TERMS]
    return [key for key in keys if solution.scales.get(key, OFF) > FAINT_SCALE]


def _swapped(solution: Solution, equation: str) -> Steps[Solution]:
    """A series' memory and its noise's can stand in for each other, at the price of more lags."""
    values, lags = dict(solution.values), _memory_terms(solution, equation)
    own, second, echo = (values[equation, term].item() for term in ("own 1", "own 2", ECHO))
    roots = np.roots([1, -own - echo, own * echo - second]).real.astype(float)
    roots = roots[np.abs(roots - own).argsort()]
    values.update({key: 0 * values[key] for key in lags})
    values[equation, ECHO], values[equation, "own 1"] = roots[:1], roots[1:]
    scales = {**solution.scales, **dict.fromkeys(lags, FAINT_SCALE), (equation, ECHO): 1.0}
    rough = yield from solve(solution.layout, scales, values, solution.point.sites, FIRST_ROUNDS)
    return rough if rough.evidence < solution.evidence - HOPELESS else (yield from pruned(rough))


def flexible(linear: Solution) -> Steps[Solution]:
    """Add curves, drift and heavy tails, and drop again what the data do not want.

    Through a curve, z can mimic skewed or 0/1 noise in W or Y, at the price of the effect. So a
    series with ties gets none. And a curve in only one of the two cannot confound: if it moves the
    estimate, it is doing that.
    """
    layout, names = linear.layout, (CAUSE, EFFECT)
    unseen = np.flatnonzero(clarity(linear).diagonal() < SEEN_ENOUGH).tolist()
    barred, dims = _curves_of(layout, unseen), list(range(layout.form.dims))
    curves = {name: {key for key in _curves_of(layout, dims) if key[0] == name} for name in names}
    for name, tied in zip(names, layout.observed.tied, strict=True):
        barred |= curves[name] if tied else set()
    fit = yield from _flexible_without(linear, barred)
    bent = [name for name in names if np.linalg.norm(fit.bends(name)) > SLIGHT_BEND]
    moved = abs(fit.values[EFFECT, "cause 0"] - linear.values[EFFECT, "cause 0"]).item()
    if len(bent) == 1 and moved > 3 * linear.known_state_error:
        return (yield from _flexible_without(linear, barred | curves[bent[0]]))
    return fit


def _flexible_without(linear: Solution, barred: set[Key]) -> Steps[Solution]:
    old, spreads = linear.layout, tuple(np.sqrt(linear.spread.diagonal()).tolist())

    def layout_without(dropped: set[Key]) -> Layout:
        form = replace(old.form, spreads=spreads, dropped=frozenset(dropped))
        return Layout(old.observed, form, old.end, old.device)

    layout = layout_without(barred)
    optional = [key for key, place in layout.places.items() if place.optional]
    scales = {key: linear.scales.get(key, OPEN_SCALE) for key in optional}
    rough = yield from solve(layout, scales, linear.values, linear.point.sites, FIRST_ROUNDS)
    scales = rough.pruned_scales()
    # Curves and drift cost the most time, so those that are not wanted leave the model.
    unwanted = {key for key in optional if scales[key] == OFF and key[1].startswith(COSTLY_TERMS)}
    lean = layout_without(barred | unwanted)
    return (yield from solve(lean, scales, rough.values, rough.point.sites))


def without_feedback(fit: Solution) -> Steps[Solution | None]:
    """Where a fit has feedback: one that has instead a confounder with memory that no proxy shows.

    Both make Y foretell W, and they may mean different effects.
    """
    old, new = fit.layout, fit.layout.form.dims
    feedback = [key for key in fit.scales if key[1].startswith("feedback")]
    if all(fit.scales[key] <= FAINT_SCALE for key in feedback):
        return None
    dropped = old.form.dropped | _curves_of(old, [new])
    form = Form(new + 1, (*(old.form.spreads or ()), 1.0), dropped, old.form.measured)
    layout = Layout(old.observed, form, old.end, old.device)
    scales = {key: OFF for key, place in layout.places.items() if place.optional}
    scales.update({key: 1.0 for key in fit.values if key[1].startswith("z 0")})
    scales.update(fit.scales)
    for equation in (CAUSE, EFFECT):
        scales.update(dict.fromkeys(_memory_terms(fit, equation), FAINT_SCALE))
    scales.update(dict.fromkeys(feedback, OFF))
    values, sites = start_from(layout, guesses.from_unseen(fit), scales)
    values.update({key: tail for key, tail in fit.values.items() if key[1] == "tail"})
    return (yield from solve(layout, scales, values, sites))


def _curves_of(layout: Layout, dims: list[int]) -> set[Key]:
    """Curves of a dimension that no proxy shows would only bend the noise into an instrument."""
    terms = [f"{term} {dim}" for term in ("bend", "gain", "modifier") for dim in dims]
    return {(equation.name, term) for equation in layout.equations for term in terms}
