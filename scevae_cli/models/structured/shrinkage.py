"""The prior scale of each optional term, from what the data say of it.

A term's prior is a mixture over scales. The fit gives it the one scale that shrinks it as much as
the mixture does, given the other terms.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.models.compiled import compiled
from scevae_cli.models.structured.inference.optimiser import Mode, Scales, Spectrum
from scevae_cli.models.structured.terms import Key, Term

Doubts = Mapping[Key, float]  # how much more than chance a term's placebos vary

SCALES = np.array([0.0, 0.1, 0.3, 1.0, 3.0])
SHARES = np.array([1.0, 0.3, 0.35, 0.3, 0.05])  # after the first: given that a term is needed
FAINT_ODDS = 0.7
SURE = 0.9  # the chance that a term is needed
LEAST_CURVATURE = 0.02  # beside that of the known state
NEGLIGIBLE = 0.04  # a term is left out if the data's weight in its estimate is below this
WORTH_A_LOOK = 0.1  # and taken in if a score test gives it this chance of being needed


class Shrinkage(NamedTuple):
    scale: float
    spread: float  # the scale that its posterior second moment implies
    weight: float  # of the data in its estimate
    chance: float  # that it is needed


def shrink(term: Term, information: Array, score: Array, excess: float, noise: float) -> Shrinkage:
    """From the log likelihood score' b - b' information b / 2 of the term's coefficients b.

    The score varies `excess` times as much as that likelihood has it.
    """
    assert term.odds
    values, score = information[0] * term.sizes**2, score * term.sizes
    if term.count > 1:
        values, vectors = np.linalg.eigh(information * np.outer(term.sizes, term.sizes))
        score = score @ vectors
    return Shrinkage(*_shrink(values, score, float(excess), term.odds, term.faint * noise))


@compiled()
def _at_scales(scales: Array, values: Array, score: Array) -> Array:
    """(3, scale): the log Bayes factor, the data's weight, and the posterior second moment."""
    found = np.zeros((3, len(scales)))
    for k, scale in enumerate(scales):
        for i, value in enumerate(values):
            if value > 1e-9:
                variance = scale**2 / (1 + scale**2 * value)
                found[0, k] += (variance * score[i] ** 2 - np.log1p(scale**2 * value)) / 2
                found[1, k] += variance * value
                found[2, k] += (variance + (variance * score[i]) ** 2) / len(values)
    return found


@compiled()
def _shrink(
    values: Array, score: Array, excess: float, odds: float, faint: float
) -> tuple[float, float, float, float]:
    scales, prior = np.append(SCALES, faint), np.append(SHARES, FAINT_ODDS * (faint > 0))
    prior[1:-1] *= odds
    mixed = _at_scales(scales, values / excess, score / excess)
    chances = np.exp(mixed[0] - mixed[0].max()) * prior
    chances /= chances.sum()
    # A term that is probably not needed is shrunk further, as a posterior median would be.
    leaning = chances.copy()
    leaning[1:] *= (1 - chances[0]) / chances[0] if chances[0] > 0.5 else 1.0
    target = (leaning * mixed[1]).sum() / leaning.sum()
    low, high = 1e-4, SCALES[-1]
    for _ in range(16):
        scale = np.sqrt(low * high)
        single = _at_scales(np.array([scale]), values, score)
        low, high = (scale, high) if single[1, 0] < target else (low, scale)
    spread = np.sqrt((chances * mixed[2]).sum())
    return scale, spread, (chances * mixed[1]).sum(), 1 - chances[0]


def _doubt(term: Term, excess: Array, doubts: Doubts) -> float:
    return max(1 if term.trusted else float(excess.mean()), doubts.get(term.key, 1))


def _concave(mode: Mode) -> Array:
    """The likelihood's curvature, made positive: where only a prior holds the mode in place,
    widening that prior would otherwise send the quadratic off to infinity."""
    prior = np.diag(mode.posterior.precision)
    reference = mode.known_state_curvature - prior + np.eye(len(prior))
    values, directions = Spectrum.of(mode.curvature - prior, reference)
    factor = reference @ directions
    return factor * np.maximum(np.abs(values), LEAST_CURVATURE) @ factor.T


def reweighed(mode: Mode, doubts: Doubts) -> dict[Key, Shrinkage]:
    """Each optional term in turn, under the quadratic approximation about `mode`."""
    system, precision = mode.system, mode.posterior.precision.copy()
    excess, covariance = mode.excess_variance, np.linalg.inv(_concave(mode) + np.diag(precision))
    mean, found = mode.parameters - covariance @ mode.smoothed.gradient, {}
    optional = [key for key in system.terms if key in mode.posterior.scales]
    for key in optional * 2:
        at, term = system.at[key], system.terms[key]
        inverse = np.linalg.inv(covariance[at][:, at])
        information, score = inverse - np.diag(precision[at]), inverse @ mean[at]
        doubt = _doubt(term, excess[at], doubts)
        found[key] = shrink(term, information, score, doubt, mode.noise(key.equation))
        wanted = (term.sizes * found[key].scale) ** -2.0
        block, lever = np.linalg.inv(information + np.diag(wanted)), covariance[:, at] @ inverse
        mean += lever @ (block @ score - mean[at])
        covariance += lever @ (block - covariance[at][:, at]) @ lever.T
        precision[at] = wanted
    return found


def wanted(widest: Mode, present: Scales, doubts: Doubts) -> dict[Key, float]:
    """The scales of absent terms that a score test favours. `widest` has them all, at zero."""
    system, found = widest.system, {}
    excess, score = widest.excess_variance, -widest.smoothed.gradient
    for equation, regression in zip(system.equations, widest.regressions, strict=True):
        at, columns, innovations = regression
        absent = [term for term in equation.terms if term.odds and term.key not in present]
        place = np.zeros(system.count, int)
        place[at] = np.arange(len(at))
        known = np.ones(len(at), bool)
        for term in absent:
            known[place[system.at[term.key]]] = False
        overlap = columns[:, known].T @ columns
        gram = overlap[:, known] + np.diag(widest.posterior.precision[at[known]])
        explained = np.linalg.solve(gram, overlap)
        # Part of each innovation went into the state, and that part tells nothing of a term.
        kept, noise = min(float(np.mean(innovations**2)), 1.0), widest.noise(equation.node)
        for term in absent:
            own = system.at[term.key]
            block = slice(place[own[0]], place[own[-1]] + 1)
            information = columns[:, block].T @ columns[:, block]
            information -= overlap[:, block].T @ explained[:, block]
            doubt = _doubt(term, excess[own], doubts)
            shrunk = shrink(term, kept * information, score[own], doubt, noise)
            if shrunk.chance > WORTH_A_LOOK and shrunk.weight > 2 * NEGLIGIBLE:
                found[term.key] = shrunk.scale
    return found
