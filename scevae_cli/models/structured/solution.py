"""One structure of the model, fitted: which optional terms it needs, and its parameters."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.models.structured import limits, shrinkage
from scevae_cli.models.structured.design import OWN_LAGS, Design
from scevae_cli.models.structured.effect_terms import CURVES, is_delayed
from scevae_cli.models.structured.equations import (
    MOST_CHANNELS,
    RARE,
    Equations,
    Moments,
    Pilot,
    Structure,
)
from scevae_cli.models.structured.inference.optimiser import (
    Mode,
    Posterior,
    Scales,
    Spectrum,
    descend,
    polish,
)
from scevae_cli.models.structured.inference.system import System, Values
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Equation, Key, Kind, Node, Role, Term

LONE = Node(Kind.PROXY, 0)
ROUNDS = 3  # of taking terms in, weighing them and fitting again
NEAR = 1.0  # to a mode, in log posterior: enough for its curvature to weigh the terms by
SETTLED = 2.0  # a round that gains less log posterior, and adds no likely term, is the last
NARROW = 0.05  # the scale of a term that a first fit all but leaves out
GROWTH = 4.0  # of a scale in one round: further off, the curvature is no guide
WORTH_A_SWAP = 2.0  # in log posterior
ROUGH = 0.02  # the optimiser's tolerance, where a fit is only a step on the way


@dataclass(frozen=True)
class Solution:
    design: Design
    structure: Structure
    equations: list[Equation]  # with every term that they may have
    mode: Mode
    pilot: Pilot | None = None
    doubts: shrinkage.Doubts = field(default_factory=dict)
    shrunk: Mapping[Key, shrinkage.Shrinkage] = field(default_factory=dict)  # what set the scales

    @cached_property
    def log_evidence(self) -> float:
        """Laplace's approximation, at the optional terms' scales."""
        mode, precision = self.mode, self.mode.posterior.precision
        volume = np.linalg.slogdet(mode.covariance)[1] + np.log(precision[precision > 0]).sum()
        return float(volume / 2 - mode.smoothed.loss)

    @cached_property
    def confounder(self) -> Moments:
        """z's posterior, in units of its surprises."""
        return _moments(self.mode, self.structure.shown, len(self.design.counted))

    @property
    def bends(self) -> bool:
        """Whether the effect of W is surely curved, at some lag."""
        straight = [1 - term.chance for key, term in self.shrunk.items() if key.role in CURVES]
        return self.structure.surface or bool(np.prod(straight) < 1 - shrinkage.SURE)

    def within(
        self, equations: Iterable[Equation], also: Callable[[Term], object] = lambda term: False
    ) -> Mode:
        """The same parameters in other equations, with the terms `also` at zero."""
        return mode_of(equations, self.mode.posterior.scales, self.mode.values, also)

    def carried_to(self, design: Design) -> "Solution":
        """The same parameters on other steps, with a pilot that is up to date."""
        pilot = None
        if self.structure.markers:
            steps, given = len(design.counted), list(Equations(design, self.structure))
            shown = self.structure.shown
            z = _moments(self.within(given[:-2]), shown, steps)
            spread = np.sqrt((z.mean**2 + z.variance)[design.rows].mean(axis=0))
            spread = self.pilot.spread if self.pilot else spread
            pilot = Pilot(spread, z.over(spread))
            given = list(Equations(design, self.structure, pilot))
            z = _moments(self.within(given[:-1]), shown, steps)
            pilot = pilot._replace(given_cause=z.over(spread))
            if design.has_lone_proxy:
                z = _moments(self.within(e for e in given if e.node != LONE), shown, steps)
                pilot = pilot._replace(without_proxy=z.over(spread), gain=self._gain(design))
        equations = list(Equations(design, self.structure, pilot))
        mode = self.within(equations)
        return replace(self, design=design, equations=equations, mode=mode, pilot=pilot)

    def _gain(self, design: Design) -> Array:
        key = Key(LONE, Role.GAIN, self.structure.shown[0])
        drift = self.mode.values.get(key, np.zeros(1))
        loading = self.mode.value(key._replace(role=Role.LOADING))
        gain = loading + drift @ design.cosines[: len(drift)]
        return gain / np.sqrt(np.mean(gain**2) + 1e-12)

    def linearised(self, design: Design) -> Design:
        """With the working readings of its limited proxies, as these parameters imply them."""
        channels = design.channels[:MOST_CHANNELS] if self.structure.markers else ()
        for _ in range(1 if design.working else 2):
            working, given = {}, list(Equations(design, self.structure, self.pilot))[:-1]
            for number in np.flatnonzero([channel.limited for channel in channels]).tolist():
                others = self.within(e for e in given if e.node != Node(Kind.PROXY, number))
                mean, variance = _moments(others, self.structure.shown, len(design.counted))
                values, baseline, _, unit = design.aligned(channels[number])
                rows, whole = np.isfinite(values), np.zeros((2, len(values)))
                whole[:, rows] = limits.working(
                    values[rows], baseline[rows], mean[rows], variance[rows]
                )
                working[number] = limits.Working(whole[0] / unit, whole[1])
            design = replace(design, working=working) if working else design
        return design


def _moments(mode: Mode, dims: list[Node], steps: int) -> Moments:
    rows = [mode.system.states.index(dim) for dim in dims]
    return Moments(*(mode.system.spread_out(part[rows], steps).T for part in mode.smoothed[2:]))


def mode_of(
    equations: Iterable[Equation],
    scales: Scales,
    values: Values,
    also: Callable[[Term], object] = lambda term: False,
) -> Mode:
    def kept(terms: list[Term]) -> list[Term]:
        return [term for term in terms if term.odds is None or term.key in scales or also(term)]

    system = System([replace(equation, terms=kept(equation.terms)) for equation in equations])
    return Mode(Posterior(system, scales), system.pack(values))


def _first_scale(key: Key, present: set[Key]) -> float | None:
    """The optional terms that a first fit has: the short memories, and the first lags."""
    if key.role is Role.AUTOREGRESSION:
        return NARROW if Key(key.equation, Role.OWN_LAG, lag=1) in present else 1.0
    if (key.role, key.lag) == (Role.OWN_LAG, 1):
        return 1.0
    if key.role is Role.LOADING and key.equation.kind is not Kind.PROXY:
        return NARROW if key.lag == 1 and key.equation in (CAUSE, OUTCOME) else 0.3
    if key.role is Role.DIRECT or (key.role is Role.SLOPE and key.lag <= OWN_LAGS):
        return 0.2
    return 0.1 if key.role in (Role.OWN_LAG, Role.FEEDBACK, Role.SPREAD) else None


def first_scales(equations: list[Equation]) -> dict[Key, float]:
    terms = (term for equation in equations for term in equation.terms)
    optional = {
        t.key for t in terms if t.odds and (t.odds > RARE or t.key.role is not Role.OWN_LAG)
    }
    return {key: scale for key in optional if (scale := _first_scale(key, optional))}


def first_fit(design: Design, structure: Structure, guess: Array) -> Solution:
    """A linear fit, from a (time, dim) guess at z whose surprises are about standard."""
    equations = list(Equations(design, structure))
    start = _regressed_on(guess, mode_of(equations, first_scales(equations), {}))
    return Solution(design, structure, equations, descend(start, tolerance=ROUGH))


def _regressed_on(guess: Array, mode: Mode) -> Mode:
    """Each equation by penalised least squares, as if z were the guess."""
    system, parameters = mode.system, mode.parameters.copy()
    state = np.zeros_like(system.layout.anchor)
    for row, node in enumerate(system.states):
        if node.kind is Kind.CONFOUNDER:
            state[row] = guess[system.steps, node.number]
    for number, equation in enumerate(system.equations):
        at, columns, target = system.regression(parameters, state, number)
        noise = system.at.get(Key(equation.node, Role.NOISE))
        if noise is not None:
            at, columns = at[:-2], columns[:, :-2]  # the error's memory starts at none
        gram = columns.T @ columns + np.diag(mode.posterior.precision[at])
        parameters[at] = np.linalg.solve(gram, columns.T @ target)
        if noise is not None:
            # The guess is made of the proxies, so none must start out as exact.
            parameters[noise] = np.log(np.var(target - columns @ parameters[at]) + 0.1) / 2
    return replace(mode, parameters=parameters)


def with_proxy_shape(first: Solution) -> Solution:
    """A lone proxy that drifts or saturates would mislead the choice of memories and lags."""
    for role in (Role.GAIN, Role.BEND) if first.design.has_lone_proxy else ():
        first = _with_term(first, Key(LONE, role, first.structure.shown[0]))
    return first


def _with_term(solution: Solution, key: Key) -> Solution:
    """If a score test favours it."""
    piloted, present = solution.carried_to(solution.design), solution.mode.posterior.scales
    wider = piloted.within(piloted.equations, lambda term: term.key == key)
    if not (added := shrinkage.wanted(wider, present, {})):
        return solution
    start = mode_of(piloted.equations, {**present, **added}, solution.mode.values)
    return replace(piloted, mode=descend(start, tolerance=ROUGH))


def with_best_memory(best: Solution) -> Solution:
    """A variable's memory and its noise's can stand in for each other, so each is a mode."""
    start = best
    owners = [node for node in (CAUSE, OUTCOME) if _own_lag(node) in start.mode.values]
    for nodes in [*combinations(owners, 1), *combinations(owners, 2)]:
        structure = replace(start.structure, noisy_memory=frozenset(nodes))
        equations = list(Equations(start.design, structure, start.pilot))
        values = {
            key: v
            for key, v in start.mode.values.items()
            if key.equation not in nodes or not key.lag
        }
        for node in nodes:
            memory = start.mode.values[_own_lag(node)].clip(-0.9, 0.9)
            values[Key(node, Role.AUTOREGRESSION, lag=1)] = np.arctanh(memory)
        scales = start.mode.posterior.scales.items()
        kept = {key: scale for key, scale in scales if key.role in (Role.GAIN, Role.BEND)}
        mode = mode_of(equations, first_scales(equations) | kept, values)
        mode = descend(mode, tolerance=ROUGH)
        if mode.smoothed.loss < min(
            best.mode.smoothed.loss, start.mode.smoothed.loss - WORTH_A_SWAP
        ):
            best = replace(start, structure=structure, equations=equations, mode=mode)
    return best


def _own_lag(node: Node) -> Key:
    return Key(node, Role.OWN_LAG, lag=1)


def refined(solution: Solution) -> Solution:
    """Take in the optional terms that the data want, drop the others, and find the mode."""
    solution = _reweighed(solution)
    sure = [key for key, shrunk in solution.shrunk.items() if shrunk.chance > shrinkage.SURE]
    if solution.bends and any(map(is_delayed, sure)):
        surface = replace(solution, structure=replace(solution.structure, surface=True))
        solution = _reweighed(surface.carried_to(solution.design))
    return replace(solution, mode=polish(solution.mode))


def _reweighed(solution: Solution) -> Solution:
    for _ in range(ROUNDS):
        if any(key.role is Role.BEND and key.equation != OUTCOME for key in solution.mode.values):
            solution = solution.carried_to(solution.design)
        mode, equations, present = solution.mode, solution.equations, solution.mode.posterior.scales
        widest = solution.within(equations, lambda term: term.odds)
        if added := shrinkage.wanted(widest, present, solution.doubts):
            mode = descend(mode_of(equations, {**present, **added}, mode.values), tolerance=ROUGH)
        mode = polish(mode, NEAR)
        weighed = shrinkage.reweighed(mode, solution.doubts)
        scales = {
            key: min(shrunk.scale, GROWTH * (mode.posterior.scales[key] + NARROW))
            for key, shrunk in weighed.items()
            if shrunk.weight > shrinkage.NEGLIGIBLE
            or key.role in (Role.AUTOREGRESSION, Role.OWN_LAG, Role.SPREAD)
        }
        start = mode_of(equations, scales, mode.values)
        shrunk = {key: weighed[key] for key in scales}
        solution = replace(solution, mode=descend(start, _metric(mode, start)), shrunk=shrunk)
        gain = start.smoothed.loss - solution.mode.smoothed.loss
        if gain < SETTLED and all(weighed[key].chance < 0.5 for key in added):
            break
    return solution


def _metric(known: Mode, start: Mode) -> Array:
    """For steps from `start`, which has some of `known`'s terms, with other priors."""
    kept = np.concatenate([known.system.at[key] for key in start.system.terms])
    change = np.diag(start.posterior.precision - known.posterior.precision[kept])
    block = np.ix_(kept, kept)
    return Spectrum.of(known.curvature[block] + change, known.known_state_curvature[block]).root
