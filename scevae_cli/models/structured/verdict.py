"""Whether the proxies can tell confounding from effect, and why."""

from enum import Enum

import numpy as np
from scipy.special import chdtrc

from scevae_cli.data.series import Array
from scevae_cli.models import linear
from scevae_cli.models.base import Verdict
from scevae_cli.models.structured import alignment
from scevae_cli.models.structured.design import FEW_PROXIES
from scevae_cli.models.structured.posterior import IMMEDIATE
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Key, Kind, Role

FAINT = 0.03  # a share of variance below which a tie does not count, however long the series
CHANCE = 12.0  # nor below this many over the number of steps
# Shares of the confounder's variance that its last steps predict. Noisy proxies need the larger.
SOME_MEMORY, AMPLE_MEMORY = 0.1, 0.22
NEARLY_EXACT = 0.85  # a proxy's strength
MOST_INFLATION = 5.0  # of the immediate effect's standard error, by the uncertainty about z


class Ruling(Enum):
    SOUND = (
        "identified",
        "The proxies pin down the confounder well enough to tell its part from the effect.",
    )
    EXOGENOUS = (
        "identified",
        "The cause is declared exogenous, so the estimate holds if nothing hidden drives it.",
    )
    NO_MODE = (
        "not_identified",
        "The fit did not converge, so it has no estimate; look for extreme values, or for a "
        "variable that the others determine.",
    )
    NO_PROXIES = (
        "not_identified",
        "There are no proxies, so nothing separates the effect from a hidden confounder.",
    )
    CONTROLS_ONLY = (
        "weak",
        "There are no proxies, so the estimate and its interval hold only if the controls "
        "include every confounder.",
    )
    USELESS_PROXIES = (
        "not_identified",
        "No proxy is detectably related to the cause or the effect, beyond the calendar and their "
        "own past, so none shows a confounder.",
    )
    FAINT_PROXIES = (
        "not_identified",
        "The proxies show next to nothing of what the cause and the effect have in common.",
    )
    TOO_FEW_WITNESSES = (
        "not_identified",
        "The confounder has no memory and too few proxies, so a proxy's noise cannot be told from "
        "the effect; add a proxy or, if one is an exact measurement, make it a control.",
    )
    MISFIT = (
        "weak",
        "The proxies do not behave as noisy signs of one hidden system, so the estimate leans on "
        "adjusting for them as if they were measured without error, and its interval is widened.",
    )
    UNSEEN = (
        "weak",
        "Something that no proxy shows may drive both cause and effect, and only its timing "
        "tells it from the effect; the interval spans both readings.",
    )
    UNTESTED = (
        "weak",
        "No proxy is to spare, so nothing tests whether its noise has passed for the confounder, "
        "as real noise often does; add a proxy or, if it is exact, make it a control.",
    )
    LITTLE_MEMORY = (
        "weak",
        "The confounder has few proxies and little memory, so a proxy's noise is hard to tell "
        "from the effect.",
    )
    VAGUE = (
        "weak",
        "The proxies show the confounder so faintly that its part and the effect nearly trade "
        "places.",
    )

    @property
    def verdict(self) -> Verdict:
        return self.value[0]

    @property
    def reason(self) -> str:
        return self.value[1]

    @property
    def bounded(self) -> bool:
        return self.verdict != "not_identified"


def strengths(solution: Solution) -> dict[int, float]:
    """The share of each proxy's variance that the confounder explains."""
    design, mode, shares = solution.design, solution.mode, []
    for number, equation in enumerate(mode.system.equations):
        if equation.node.kind is Kind.PROXY:
            noise = mode.noise(equation.node) ** 2
            for lag in (1, 2):
                noise *= np.cosh(mode.value(Key(equation.node, Role.AUTOREGRESSION, lag=lag))) ** 2
            # With z at zero, the error holds z's part too.
            both = mode.system.errors(mode.parameters, 0 * mode.smoothed.mean, number)[0]
            shares.append(1 - noise / np.mean(both[mode.system.layout.order[number] > 0] ** 2))
    for values in design.proxies.T[len(shares) :]:  # those without an equation
        seen = np.isfinite(values)
        left = linear.residuals(values, solution.confounder.mean, seen)
        shares.append(1 - np.mean(left[seen] ** 2) / np.mean(values[seen] ** 2))
    found = dict[int, float]()
    for channel, share in zip(design.channels, shares, strict=True):
        found[channel.proxy] = max(found.get(channel.proxy, 0.0), float(share))
    return found


def _noticeable(solution: Solution) -> float:
    return max(FAINT, min(CHANCE / solution.design.rows.sum(), 0.3))


def _witnesses(solution: Solution) -> list[float]:
    """The strengths of the proxies that show the confounder."""
    return [share for share in strengths(solution).values() if share > _noticeable(solution)]


def spare_proxies(solution: Solution) -> int:
    acting = {source for _, source in solution.structure.direct}
    return len(_witnesses(solution)) - len(solution.structure.dims) - len(acting)


def shows_every_dimension(solution: Solution) -> bool:
    """A direction of z that no proxy shows is noise that W and Y share: it can feign any effect."""
    mode, dims = solution.mode, solution.structure.shown
    nodes = [equation.node for equation in mode.system.equations]
    gains = [
        [mode.value(Key(node, Role.LOADING, dim, lag)) / mode.noise(node) for dim in dims]
        for node in nodes
        if node.kind is Kind.PROXY
        for lag in (0, 1)
    ]
    return bool(np.linalg.svd(gains, compute_uv=False).min() ** 2 > _noticeable(solution))


def _are_related(solution: Solution) -> bool:
    """Whether any proxy is tied to W or Y by more than chance."""
    ties = list({c.proxy: c.timing.relevance for c in solution.design.channels}.values())
    together = len(ties) <= FEW_PROXIES and chdtrc(2 * len(ties), sum(ties)) < alignment.FALSE_ALARM
    return together or max(ties) > alignment.chi_squared_bar(len(ties))


def ruling_on(solution: Solution) -> Ruling:
    """From a latent model's picture of the confounder, taken at its word."""
    mode, rows = solution.mode, solution.design.rows
    noticeable, shares = _noticeable(solution), _witnesses(solution)
    if not _are_related(solution):
        return Ruling.USELESS_PROXIES
    if not shares:
        return Ruling.FAINT_PROXIES
    mean, variance = (part[rows] for part in solution.confounder)
    sizes, axes = np.linalg.eigh(mean.T @ mean / len(mean) + np.diag(variance.mean(axis=0)))

    def confounds(directions: Array) -> bool:
        for node in (CAUSE, OUTCOME):
            loadings = [mode.value(Key(node, Role.LOADING, d)) for d in solution.structure.dims]
            if np.square(loadings @ directions).sum() < noticeable * mode.noise(node) ** 2:
                return False
        return True

    def lacks_witnesses(least_memory: float) -> bool:
        """A dimension needs one proxy if its past can stand in for a second, and otherwise two."""
        # z's surprises have covariance I, so what remains of its variance is memory.
        white = (axes * np.sqrt(sizes))[:, 1 - 1 / sizes < least_memory]
        return confounds(white) and len(shares) < len(sizes) + white.shape[1]

    if lacks_witnesses(2 * noticeable):
        return Ruling.TOO_FEW_WITNESSES
    if lacks_witnesses(AMPLE_MEMORY if min(shares) < NEARLY_EXACT else SOME_MEMORY):
        return Ruling.LITTLE_MEMORY
    (at,) = mode.system.at[IMMEDIATE]
    inflation = mode.covariance[at, at] / np.linalg.inv(mode.known_state_curvature)[at, at]
    return Ruling.VAGUE if inflation > MOST_INFLATION**2 else Ruling.SOUND
