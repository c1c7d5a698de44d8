"""Effects that the model says are zero: of a proxy on W, on Y or on another, and of W on a proxy.

What is found of them shows how large an effect the record's own departures from the model make.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from scevae_cli.data.series import Array
from scevae_cli.models.structured.design import OWN_LAGS
from scevae_cli.models.structured.effect_terms import effect_terms
from scevae_cli.models.structured.equations import MOST_PAIRED
from scevae_cli.models.structured.shrinkage import Doubts
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.terms import OUTCOME, Key, Kind, Role

# A term of the effect is doubted by as much as its twins in the proxies' equations exceed chance.
CHANCE, DOUBT, MOST_DOUBT_OF_SPREAD = 0.1, 8.0, 10.0
LEAST_SEEN = 0.2  # of the usual information on a link


class Placebos(NamedTuple):
    """The log likelihood score' r - r' information r / 2 of the links r, as partial correlations,
    with the model's own parameters free."""

    keys: list[Key]
    score: Array
    information: Array

    @classmethod
    def of(cls, solution: Solution) -> "Placebos":
        mode = solution.mode
        wider = solution.within(solution.equations, lambda term: term.key.role is Role.PLACEBO)
        keys = [key for key in wider.system.terms if key.role is Role.PLACEBO]
        links = np.array([wider.system.at[key][0] for key in keys])
        own = np.concatenate([wider.system.at[key] for key in mode.system.terms])
        rows = wider.curvature_along(links)
        absorbed = rows[:, own] @ mode.covariance
        information = rows[:, links] - absorbed @ rows[:, own].T
        score = absorbed @ mode.smoothed.gradient - wider.smoothed.gradient[links]
        unit = np.array(
            [mode.noise(key.equation) / mode.noise(key.source) for key in keys if key.source]
        )
        # Restless noise makes a score vary more than the likelihood has it, so it counts for less.
        unit_of_spread = unit / np.sqrt(wider.excess_variance[links])
        information = (information + information.T) / 2 * np.outer(unit_of_spread, unit_of_spread)
        return cls(keys, score * unit / wider.excess_variance[links], information)

    def each(self) -> tuple[Array, Array]:
        """Each link's estimate and standard error, if it were the only one.

        Along a link that the model nearly absorbs, the likelihood is flat or even convex, and
        Newton's step would have no end. It is damped.
        """
        information = self.information.diagonal()
        information = information.clip(min=least_information(information))
        return self.score / information, information**-0.5


def least_information(information: Array) -> float:
    return max(LEAST_SEEN * float(np.median(np.abs(information))), 1)


def doubts_of(solution: Solution) -> Doubts:
    """Far lags and curves of W that seem to act on the proxies are no evidence of acting on Y.

    Skewed noise, for one, bends the tie between W and z.
    """
    tested = [
        term
        for term in effect_terms(solution.design)
        if term.key.role not in (Role.GROUP_SLOPE, Role.GROUP_SPREAD)
        and (term.key.role is not Role.SLOPE or term.key.lag > OWN_LAGS)
    ]
    if not tested:
        return {}
    mode = solution.within(solution.equations[:-1])  # a true term of Y must not leak in through z
    system = mode.system
    columns = np.array([feature.known for term in tested for feature in term.features])
    columns, firsts = columns[:, system.steps], np.cumsum([0, *(t.count for t in tested[:-1])])
    ratios = []
    for number, equation in enumerate(system.equations):
        if equation.node.kind is Kind.PROXY and equation.node.number < MOST_PAIRED:
            white = system.whitened(mode.parameters, columns, number)
            white -= white.mean(axis=1, keepdims=True)
            left = mode.regressions[number].innovations
            found, expected = (white @ left) ** 2, (white**2).sum(axis=1) * left.var() + 1e-300
            ratios.append(np.add.reduceat(found, firsts) / np.add.reduceat(expected, firsts))
    usual = chdtri(len(ratios), CHANCE) / len(ratios)
    excess = 1 + DOUBT * (np.mean(ratios, axis=0) - usual).clip(min=0)
    doubts = dict(zip([term.key for term in tested], excess, strict=True))
    for key in doubts:
        if (
            key.role is Role.SPREAD
        ):  # or the total of a slow W would rest on its quick changes alone
            doubts[key] = min(doubts[key], MOST_DOUBT_OF_SPREAD)
    # These stand in for one another.
    curves = [Key(OUTCOME, role, lag=lag) for role in (Role.CURVE, Role.DETAIL) for lag in (0, 1)]
    alike = curves + [Key(OUTCOME, Role.MODIFIER, dim) for dim in solution.structure.shown]
    return doubts | dict.fromkeys(alike, max(doubts.get(key, 1.0) for key in curves[:2]))
