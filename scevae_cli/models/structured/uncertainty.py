"""Draws of the effect's coefficients, averaged over which optional terms the model has."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.models import linear
from scevae_cli.models.response import DRAWS
from scevae_cli.models.structured import shrinkage
from scevae_cli.models.structured.curvature import confounding, laplace
from scevae_cli.models.structured.layout import Key, Values
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.terms import EFFECT, acts_on_effect

CHAINS, BURN_IN, SWEEPS = 50, 3, 4
FURTHEST_CHAIN = 3.0  # from the median, in coefficients whose usual size is below 1
# Shares of the confounding that the approximations may miss. A Gaussian posterior cannot skew, as
# the true one does where z acts through a curve.
MISFIT, CURVED_MISFIT = 0.03, 0.12


@dataclass(frozen=True)
class Approximation:
    draws: Values  # (draw, coefficient) of each term of the effect; draw 0 is the mean
    scales: dict[Key, float]  # each optional term's median scale
    # The immediate effect's standard error, over what it would be if the confounder were seen.
    inflation: float
    moved: bool  # whether the mean is too far from the fit for the approximation to be trusted


def approximate(solution: Solution, rng: np.random.Generator) -> Approximation:
    layout, posterior = solution.layout, laplace(solution)
    optional = [key for key in posterior.at if layout.places[key].optional]
    drawn = [key for key in posterior.at if acts_on_effect(key)]
    kept = np.unique(np.concatenate([posterior.at[key] for key in optional + drawn]))
    at = {key: np.searchsorted(kept, posterior.at[key]) for key in optional + drawn}
    chains = shrinkage.Chains(
        np.tile(posterior.mean[kept], (CHAINS, 1)),
        np.tile(posterior.covariance[np.ix_(kept, kept)], (CHAINS, 1, 1)),
        [(at[key], layout.places[key].sizes, layout.places[key].rarity) for key in optional],
        np.tile([solution.scales[key] for key in optional], (CHAINS, 1)),
    )
    wanted = np.concatenate([at[key] for key in drawn])
    freedom = max(layout.observed.freedom - 4, 3)
    draws, scales = _sample(chains, wanted, freedom, rng)
    draws = _with_allowance(draws, solution, list(wanted).index(at[EFFECT, "cause 0"][0]), rng)
    split = np.cumsum([len(at[key]) for key in drawn])[:-1]
    by_term = dict(zip(drawn, np.split(draws, split, axis=1), strict=True))
    return Approximation(
        by_term,
        {**solution.scales, **dict(zip(optional, scales.tolist(), strict=True))},
        float(by_term[EFFECT, "cause 0"].std() / solution.known_state_error),
        moved=bool(
            (np.abs(draws[0] - posterior.fitted[kept][wanted]) > 1.5 * draws.std(axis=0)).any()
        ),
    )


def _sample(
    chains: shrinkage.Chains, wanted: np.ndarray, freedom: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """(1 + draw, wanted) by Gibbs sampling over the scales, and each term's median scale."""
    means, draws, scales = [], [], []
    for sweep in range(BURN_IN + SWEEPS):
        chains.sweep(rng)
        if sweep >= BURN_IN:
            # On an ill-conditioned fit, rounding can send a chain off to absurd values.
            strays = np.abs(chains.mean - np.median(chains.mean, axis=0)).max(axis=1)
            sound = strays <= max(FURTHEST_CHAIN, np.median(strays))
            for mean, covariance in zip(chains.mean[sound], chains.covariance[sound], strict=True):
                block = covariance[np.ix_(wanted, wanted)]
                spread = linear.student_draws(block, freedom, DRAWS // (CHAINS * SWEEPS), rng)
                draws.append(mean[wanted] + spread)
            means.append(chains.mean[sound][:, wanted].mean(axis=0))
            scales.append(chains.scales[sound])
    return (
        np.vstack([np.mean(means, axis=0), rng.permutation(np.vstack(draws))]),
        np.quantile(np.vstack(scales), 0.5, axis=0, method="lower"),
    )


def _with_allowance(
    draws: Array, solution: Solution, immediate: int, rng: np.random.Generator
) -> Array:
    """Add an error that does not shrink with length: no model removes all of the confounding."""
    straight, curved = confounding(solution)
    error = np.hypot(MISFIT * straight, CURVED_MISFIT * curved)
    spread = draws[1:] - draws[0]
    ridge = spread.T @ spread[:, immediate] / np.square(spread[:, immediate]).sum()
    shifts = np.r_[0, rng.normal(0, error, len(spread))]
    return draws + np.outer(shifts, ridge)
