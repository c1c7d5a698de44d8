"""Laplace's approximation of the parameters' posterior, with the confounder integrated out."""

from dataclasses import dataclass

import numpy as np
import torch

from scevae_cli.data.series import Array
from scevae_cli.models import linear
from scevae_cli.models.structured import elbo, prediction, shrinkage
from scevae_cli.models.structured.layout import Key
from scevae_cli.models.structured.smoother import Posterior, Sites, smooth
from scevae_cli.models.structured.solution import Solution, carried_to, host
from scevae_cli.models.structured.terms import CAUSE, EFFECT, acts_on_effect

NUDGE = 1e-4  # of a parameter, in its standard errors if z were seen
FOLLOWING_STEPS = (1.0, 0.9)  # of the posterior, after a nudge
# Beyond this much curved confounding, the evidence for curves of the cause is divided by so much.
NOTABLY_CURVED, CURVED_DOUBT = 0.03, 3.0
FURTHEST_LEAP = 1.0
VARIED_PROXIES = 8  # beyond the strongest, a proxy's parameters hardly bear on the effect


@dataclass(frozen=True)
class Laplace:
    at: dict[Key, np.ndarray]  # where each term stands in the arrays
    fitted: Array  # (parameter,) the values around which it was taken
    mean: Array
    covariance: Array


def laplace(solution: Solution) -> Laplace:
    keys = _varied_terms(solution)
    parts = _positions(solution, keys)
    index = np.concatenate(parts)
    ends = np.cumsum([len(part) for part in parts])
    at = {
        key: np.arange(end - len(part), end)
        for key, part, end in zip(keys, parts, ends, strict=True)
    }

    parameters, prior_mean, prior, gradient = (
        host(tensor).ravel()[index]
        for tensor in (
            solution.point.parameters,
            solution.data.prior_mean,
            solution.data.prior_precision,
            solution.point.gradient,
        )
    )
    information = _information(solution, keys)
    score = gradient + prior * (parameters - prior_mean)
    doubt = _leverage_doubt(solution, at, len(index))
    information, score = information / np.sqrt(np.outer(doubt, doubt)), score / doubt
    # The approximation is local: no dropped term may leap far on the strength of its slope alone.
    information += np.diag(np.abs(score) / FURTHEST_LEAP)
    shift = information @ parameters + score
    covariance = np.linalg.inv(information + np.diag(prior))
    trust = 1 / _overdispersion(solution, index, information, covariance, at)
    covariance = np.linalg.inv(trust * information + np.diag(prior))
    mean = covariance @ (trust * shift + prior * prior_mean)
    return Laplace(at, parameters, mean, covariance)


def confounding(solution: Solution) -> tuple[float, float]:
    """The slope of Y on W that z makes through its straight terms, and through its curves."""
    loadings = [solution.loadings(name)[0] for name in (CAUSE, EFFECT)]
    bends = [solution.bends(name) for name in (CAUSE, EFFECT)]
    straight, curved = (
        float(abs(cause @ effect) / (cause @ cause + solution.noise[0]))
        for cause, effect in (loadings, bends)
    )
    return straight, curved


def _positions(solution: Solution, keys: list[Key]) -> list[np.ndarray]:
    """Where each term stands among the flattened parameters."""
    layout = solution.layout
    flat = np.arange(np.prod(layout.shape)).reshape(layout.shape)
    return [flat[layout.places[key].row, layout.places[key].columns] for key in keys]


def _varied_terms(solution: Solution) -> list[Key]:
    """Terms in use, and those dropped ones whose absence the effect may be sensitive to."""
    layout = solution.layout
    strongest = list(layout.observed.timings)[: max(VARIED_PROXIES, 2 * layout.form.dims)]
    keys = []
    for key, place in layout.places.items():
        equation = layout.equations[place.row]
        in_use = solution.scales.get(key) != shrinkage.OFF
        doubtful = (
            key[1].startswith(("echo", "own", "z ", "feedback")) and equation.kind != "latent"
        )
        if equation.proxy in (None, *strongest) and (in_use or doubtful or acts_on_effect(key)):
            keys.append(key)
    return keys


def _information(solution: Solution, keys: list[Key]) -> Array:
    """Minus the bound's Hessian, with the posterior following each parameter (linear response).

    The decoder's own curvature would leave out that a shift of z can absorb a shift of the effect.
    """
    observed = solution.layout.observed
    if (excerpt := observed.excerpt()) is not observed:
        part = carried_to(solution, excerpt, excerpt.learning_end)
        if all(key in part.layout.places for key in keys):
            return _information(part, keys) * observed.freedom / excerpt.freedom
    index = np.concatenate(_positions(solution, keys))
    data, point, posterior = solution.data, solution.point, solution.posterior()
    known = np.sqrt(np.einsum("eii->ei", solution.information).ravel()[index] + 1)
    nudges = np.zeros((len(index) + 1, point.parameters.numel()))
    nudges[np.arange(1, len(nudges)), index] = NUDGE / known
    together = max(elbo.chunks(data, 1)[0].stop // solution.layout.end, 1)
    # Only the nudge moves the posterior, also where the fit's own had not quite come to rest.
    resting = elbo.gradients(data, point.parameters, posterior, with_parameters=False).sites
    unrest = [target - site for target, site in zip(resting, point.sites, strict=True)]
    rows = []
    for nudge in solution.layout.tensor(nudges)[0].split(together):
        parameters = point.parameters + nudge.view(-1, *solution.layout.shape)
        sites = point.sites
        following = Posterior(*(part.expand(len(nudge), *part.shape[1:]) for part in posterior))
        for step in FOLLOWING_STEPS:
            target = elbo.gradients(data, parameters, following, with_parameters=False).sites
            sites = Sites(
                *(
                    old.lerp(new - off, step)
                    for old, new, off in zip(sites, target, unrest, strict=True)
                )
            )
            following = smooth(sites, data.width)
        gradient = elbo.gradients(data, parameters, following).parameters
        rows.append((gradient + data.prior_precision * nudge.view_as(gradient)).flatten(1))
    gradients = torch.cat(rows).cpu().numpy()[:, index]
    scaled = (gradients[0] - gradients[1:]) / NUDGE / known
    values, vectors = np.linalg.eigh((scaled + scaled.T) / 2)
    return (vectors * np.abs(values)) @ vectors.T * np.outer(known, known)


def _leverage_doubt(solution: Solution, at: dict[Key, np.ndarray], count: int) -> Array:
    """(parameter,) how much noisier Y is where a curve of the cause is large, at least 1.

    The curves lean on extreme values of the cause, which often come in restless times.
    """
    noise = prediction.effect_surprises(solution) ** 2
    doubt, counted = np.ones(count), solution.layout.observed.counted[: len(noise)]
    for term in solution.layout.observed.cause_terms:
        if term.shapes.start > 0:
            weights = linear.standardised(term.columns[: len(noise)][counted]) ** 2
            ratio = noise[counted] @ weights / noise[counted].sum()
            doubt[at[EFFECT, term.name]] = max(1.0, ratio.mean())
    if confounding(solution)[1] > NOTABLY_CURVED:
        for (equation, name), positions in at.items():
            if equation == EFFECT and name.startswith(("curve", "modifier")):
                doubt[positions] *= CURVED_DOUBT
    return doubt


def _overdispersion(
    solution: Solution,
    index: np.ndarray,
    information: Array,
    covariance: Array,
    at: dict[Key, np.ndarray],
) -> float:
    """The sandwich variance of the effect over the model's own, at least 1.

    It covers memory and changes of variance that the model leaves in its residuals.
    """
    data, posterior = solution.data, solution.posterior()
    summed = [at[key][0] for key in at if key[0] == EFFECT and key[1].startswith("cause")]
    ratios = []
    for direction in (covariance[at[EFFECT, "cause 0"][0]], covariance[summed].sum(axis=0)):
        direction = direction / np.sqrt(direction @ information @ direction + 1e-12)
        nudge = np.zeros(solution.point.parameters.numel())
        nudge[index] = 1e-3 * direction
        both = solution.layout.tensor(np.stack([nudge, -nudge]))[0].view(2, *solution.layout.shape)
        densities = [
            elbo.log_densities(
                data.at(chunk),
                solution.point.parameters + both,
                *(part[:, chunk].expand(2, -1, *part.shape[2:]) for part in posterior[:2]),
            )
            for chunk in elbo.chunks(data, 2)
        ]
        raised, lowered = torch.cat(densities, 1).cpu().numpy()
        scores = (raised - lowered)[:, None] / 2e-3
        bandwidth = int(np.sqrt(len(scores)))
        ratios.append(linear.long_run_covariance(scores - scores.mean(), bandwidth).item())
    return max(1.0, *ratios)
