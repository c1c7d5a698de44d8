"""Choosing the structure: the proxies' lags, the dimensions of z, and proxies that act directly.

Real records reward every further dimension, though it leaves their effect no better known and
their misfit unmeasured. So one is taken only if it makes the placebos fall silent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from scevae_cli.data.series import Array
from scevae_cli.models import linear
from scevae_cli.models.structured.design import Design
from scevae_cli.models.structured.equations import MOST_CHANNELS, Equations, Structure
from scevae_cli.models.structured.inference.optimiser import descend
from scevae_cli.models.structured.misfit import HALFWAY, Misfit
from scevae_cli.models.structured.placebos import Placebos, doubts_of
from scevae_cli.models.structured.shrinkage import SURE, Doubts
from scevae_cli.models.structured.solution import (
    ROUGH,
    WORTH_A_SWAP,
    Solution,
    first_fit,
    first_scales,
    mode_of,
    refined,
    with_best_memory,
    with_proxy_shape,
)
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Key, Kind, Node, Role
from scevae_cli.models.structured.verdict import Ruling, ruling_on, shows_every_dimension

# The prior chance that a record is loose, and the same once the simplest structure has failed.
LOOSE_AT_FIRST, LOOSE_AFTER_FAILURE = 0.3, 0.8
SILENT = HALFWAY / 2  # a scale of misfit
STEPS_PER_DIMENSION, FEW = 40, 3
LINEARISATIONS = 3  # of limited proxies
MOST_LAG_TRIALS = 8
WORTH_A_LAG = 4.0  # in log posterior, against no lag at all


@dataclass(frozen=True)
class Candidate:
    solution: Solution
    chance_of_loose: float

    @cached_property
    def placebos(self) -> Placebos:
        return Placebos.of(self.solution)

    @cached_property
    def misfit(self) -> Misfit:
        return Misfit.of(self.placebos, self.chance_of_loose)


def latent_model(design: Design, most_dims: int) -> Candidate:
    """The simplest structure whose placebos are silent, or else the simplest of all."""
    first, completed = _one_dimension(design)
    simplest = Candidate(completed, LOOSE_AT_FIRST)
    if simplest.misfit.scale < SILENT:
        return simplest
    for rough in _richer(first, simplest.solution.design, simplest.placebos, most_dims):
        if Candidate(rough, LOOSE_AFTER_FAILURE).misfit.scale < HALFWAY:
            richer = Candidate(_completed(with_best_memory(rough)), LOOSE_AFTER_FAILURE)
            if _is_identified(richer.solution) and richer.misfit.scale < SILENT:
                return richer
    return simplest


def _one_dimension(design: Design) -> tuple[Solution, Solution]:
    """Its first fit, and the completed one."""
    start = with_proxy_shape(_from_proxies(design, 1))
    first = _with_best_lags(with_best_memory(start))
    completed = _completed(first)
    # Until a lone proxy's shape is settled, what is wrong in it passes for memory in the noises.
    if design.has_lone_proxy and first.structure.noisy_memory:
        own_first = _with_best_lags(start)
        own = _completed(own_first)
        if own.mode.converged and completed.log_evidence < own.log_evidence + WORTH_A_SWAP:
            return own_first, own
    return first, completed


def _is_identified(solution: Solution) -> bool:
    return (
        solution.mode.converged
        and shows_every_dimension(solution)
        and ruling_on(solution) is Ruling.SOUND
    )


def regression_model(design: Design, doubts: Doubts) -> Solution:
    """The same equations without z, in which the proxies are the confounders themselves."""
    first = first_fit(design, Structure(), np.empty((len(design.counted), 0)))
    return refined(replace(first if design.confounded else with_best_memory(first), doubts=doubts))


def has_feedback(solution: Solution) -> bool:
    shrunk = solution.shrunk.items()
    return any(key.role is Role.FEEDBACK and term.chance > SURE for key, term in shrunk)


def without_feedback(solution: Solution) -> Solution:
    """With a confounder that has memory and no proxy instead. That too makes Y foretell W."""
    mode, unseen = solution.mode, Node(Kind.CONFOUNDER, len(solution.structure.markers))
    sign = np.sign(sum(mode.value(key) for key in mode.values if key.role is Role.FEEDBACK))
    # Such a confounder passes for memory in the noises, so the memories are chosen afresh.
    structure = replace(solution.structure, unseen=True, noisy_memory=frozenset())
    start = {
        key: v
        for key, v in mode.values.items()
        if key.equation not in (CAUSE, OUTCOME) or not key.lag
    }
    start[Key(unseen, Role.LOADING, unseen, 1)] = np.array(0.7)
    for node, direction in ((CAUSE, sign), (OUTCOME, 1)):
        start[Key(node, Role.LOADING, unseen)] = np.array(0.4 * mode.noise(node) * direction)
        start[Key(node, Role.OWN_LAG, lag=1)] = np.array(0.3)
    equations = list(Equations(solution.design, structure))
    rough = descend(mode_of(equations, first_scales(equations), start), tolerance=ROUGH)
    first = with_best_memory(Solution(solution.design, structure, equations, rough))
    return refined(replace(first, doubts=solution.doubts).carried_to(solution.design))


def _completed(rough: Solution) -> Solution:
    piloted = rough.carried_to(rough.linearised(rough.design))
    for _ in range(LINEARISATIONS - 1 if piloted.design.working else 0):
        rough = replace(piloted, mode=descend(piloted.mode, tolerance=ROUGH))
        piloted = rough.carried_to(rough.linearised(rough.design))
    return refined(replace(piloted, doubts=doubts_of(piloted)))


def _richer(
    first: Solution, design: Design, placebos: Placebos, most_dims: int
) -> Iterator[Solution]:
    """First fits of other structures, the simplest first."""
    estimates, errors = placebos.each()
    linked = [(abs(z), key) for z, key in zip(estimates / errors, placebos.keys, strict=True)]
    acting = [(z, key) for z, key in linked if key.equation.kind is not Kind.PROXY and not key.lag]
    source = max(acting, key=lambda pair: pair[0])[1].source
    assert source
    if len(design.channels) > 2:
        direct = frozenset({(CAUSE, source), (OUTCOME, source)})
        yield _refitted(first, design, replace(first.structure, direct=direct))
    # A dimension needs two proxies to be tested by, unless they are few and its timing can serve.
    count = min(len(design.channels), MOST_CHANNELS)
    room = count if count <= FEW else count // 2, int(design.rows.sum()) // STEPS_PER_DIMENSION
    for dims in range(2, min(most_dims, *room) + 1):
        yield _from_proxies(design, dims)


def _refitted(first: Solution, design: Design, structure: Structure) -> Solution:
    equations = list(Equations(design, structure, first.pilot))
    scales = {**first_scales(equations), **first.mode.posterior.scales}
    start = mode_of(equations, scales, first.mode.values)
    return Solution(design, structure, equations, descend(start, tolerance=ROUGH), first.pilot)


def _from_proxies(design: Design, dims: int) -> Solution:
    """Start z as the leading components of the proxies' surprises."""
    rows = design.watched

    def surprises(values: Array) -> Array:
        return linear.residuals(values, linear.lagged(values, [1], 0), rows)[rows]

    proxies = linear.standardised(np.nan_to_num(design.proxies[:, :MOST_CHANNELS]))
    # W and Y join in, so that unrelated proxies do not lead.
    both = linear.standardised(surprises(np.column_stack([proxies, design.cause, design.outcome])))
    guess = proxies @ np.linalg.eigh(both.T @ both)[1][:-2, ::-1][:, :dims]
    left = surprises(guess)
    values, vectors = np.linalg.eigh(left.T @ left / len(left))
    guess = guess @ vectors / np.sqrt(values.clip(min=1e-6))
    rotation, _, markers = qr(np.linalg.lstsq(guess[rows], proxies[rows])[0], pivoting=True)
    return first_fit(design, Structure(tuple(markers[:dims].tolist())), guess @ rotation)


def _with_best_lags(best: Solution) -> Solution:
    """Let the fit choose where the cross-correlations left a proxy's lag in doubt."""

    def merit(solution: Solution) -> float:
        # A lag moves readings out of the record, and each reading adds about a half to the loss.
        return np.isfinite(solution.design.proxies).sum() / 2 - solution.mode.smoothed.loss

    timings = {channel.proxy: channel.timing for channel in best.design.channels}
    trials = [(proxy, lag) for proxy, timing in timings.items() for lag in timing.rivals]
    for proxy, lag in trials[:MOST_LAG_TRIALS]:
        moved = _refitted(best, best.design.with_lag(proxy, lag), best.structure)
        if merit(moved) > merit(best) + (0 if timings[proxy].lag else WORTH_A_LAG):
            best = moved
    return best
