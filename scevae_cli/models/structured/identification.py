"""Whether the proxies can tell confounding from effect, and why."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

from scevae_cli.data.series import Array, Series
from scevae_cli.models.base import Verdict
from scevae_cli.models.structured import screening
from scevae_cli.models.structured.observations import FEW_PROXIES
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.terms import CAUSE, ECHO, EFFECT

FAINT = 0.03  # a share of variance below which a tie does not count, however long the series
CHANCE = 12.0  # nor below this many over the number of steps
# Shares of the confounder's variance that its last steps predict. Noisy proxies need the larger.
SOME_MEMORY, AMPLE_MEMORY = 0.1, 0.22
NEARLY_EXACT = 0.85  # a proxy's strength
LEAST_OWN_NOISE = 0.1  # of the cause or the effect, beside the surprises that z brings
MOST_INFLATION = 5.0


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str

    @property
    def bounded(self) -> bool:
        return self.verdict != "not_identified"


# A stored fit holds the key's position, so new rulings go at the end.
RULINGS = {
    "sound": Ruling(
        "identified",
        "The proxies pin down the confounder well enough to tell its part from the effect.",
    ),
    "no proxies": Ruling(
        "not_identified",
        "There are no proxies, so nothing separates the effect from a hidden confounder.",
    ),
    "controls only": Ruling(
        "weak",
        "There are no proxies, so the estimate and its interval hold only if the controls "
        "include every confounder.",
    ),
    "useless proxies": Ruling(
        "not_identified",
        "No proxy is detectably related to the cause or the effect, so none shows a confounder.",
    ),
    "too few witnesses": Ruling(
        "not_identified",
        "The confounder has no memory and too few proxies, so a proxy's noise cannot be told from "
        "the effect; add a proxy or, if one is an exact measurement, make it a control.",
    ),
    "unseen": Ruling(
        "weak",
        "Something that no proxy shows seems to drive both cause and effect, and only its timing "
        "tells it from the effect.",
    ),
    "little memory": Ruling(
        "weak",
        "The confounder has few proxies and little memory, so a proxy's noise is hard to tell "
        "from the effect.",
    ),
    "swallowed": Ruling(
        "weak",
        "The inferred confounder has taken over nearly all the noise of the cause or the effect, "
        "a sign that the proxies do not pin it down.",
    ),
    "measured": Ruling(
        "weak",
        "The proxies behave as confounders in their own right, so the estimate holds only if they "
        "are measured without error.",
    ),
    "rivals": Ruling(
        "weak",
        "Models that fit about equally well disagree on the effect; the interval spans them.",
    ),
    "capped": Ruling(
        "weak",
        "The confounder uses every dimension that model.latent_dim allows, and may have more.",
    ),
    "vague": Ruling(
        "weak",
        "The proxies show the confounder so faintly that its part and the effect nearly trade "
        "places.",
    ),
}


def strengths(solution: Solution) -> dict[int, float]:
    """The share of each proxy's variance that the confounder explains."""
    if solution.layout.form.measured:
        return dict.fromkeys(solution.layout.observed.timings, 1.0)
    spread, shares = solution.spread, dict[int, float]()
    for row, equation in enumerate(solution.layout.equations):
        if equation.proxy is None:
            continue
        loading = solution.loadings(equation.name)
        loading = loading[np.abs(loading).sum(axis=1).argmax()]
        signal = loading @ spread @ loading
        signal += np.square(solution.bends(equation.name)).sum()
        memory = solution.values.get((equation.name, ECHO), np.zeros(1)).item() ** 2
        # A logit's noise has variance pi^2 / 3.
        noise = np.pi**2 / 3 if equation.kind == "binary" else solution.noise[row]
        share = signal / (signal + noise / max(1 - memory, 0.01))
        shares[equation.proxy] = max(shares.get(equation.proxy, 0.0), float(share))
    return shares


def clarity(solution: Solution) -> Array:
    """(dim, dim): the proxies' signal-to-noise ratio, for z scaled to unit variance."""
    total = np.zeros_like(spread := solution.spread)
    for row, equation in enumerate(solution.layout.equations):
        if equation.proxy is not None:
            view = solution.loadings(equation.name) * np.sqrt(spread.diagonal())
            total += view.T @ view / solution.noise[row] * equation.counted.mean()
    return total


def _noticeable(solution: Solution) -> float:
    return max(FAINT, min(CHANCE / solution.layout.observed.freedom, 0.3))


def fault(series: Series, solution: Solution, inflation: float, capped: bool) -> str | None:
    """The gravest reason, among the keys of `RULINGS`, to doubt this fit's estimate."""
    timings = solution.layout.observed.timings
    if not series.proxy_variables:
        return "controls only" if series.control_variables else "no proxies"
    bar = screening.chi_squared_bar(max(len(timings), 1))
    ties = [timing.relevance for timing in timings.values()]
    related = max(ties, default=0) > bar
    if 0 < len(series.proxy_variables) <= FEW_PROXIES:
        related |= chi2.sf(sum(ties), 2 * len(ties)) < screening.FALSE_ALARM
    if not related or max(strengths(solution).values(), default=0) < _noticeable(solution):
        return "useless proxies"
    if solution.layout.form.measured:
        return "measured"
    vague = "vague" if inflation > MOST_INFLATION else None
    return structural_fault(solution) or ("capped" if capped else vague)


def structural_fault(solution: Solution) -> str | None:
    """What, in a fit's picture of the confounder, keeps the proxies from settling the effect."""
    noticeable = _noticeable(solution)
    spread = solution.spread
    # Columns of `whitening` are directions in which z has variance 1 and no correlation.
    variances, axes = np.linalg.eigh(spread)
    whitening = axes * np.sqrt(variances)
    scaled = whitening / np.sqrt(spread.diagonal())[:, None]
    views, directions = np.linalg.eigh(scaled.T @ clarity(solution) @ scaled)

    def confounds(subspace: Array) -> bool:
        return all(
            np.square(solution.loadings(name) @ subspace).sum() > noticeable * solution.noise[row]
            for row, name in enumerate((CAUSE, EFFECT))
        )

    shares = [share for share in strengths(solution).values() if share > noticeable]
    witnesses = len(shares)

    def lacks_witnesses(least_memory: float) -> bool:
        """A dimension needs one proxy if its past can stand in for a second, and otherwise two."""
        # z's surprises have covariance I, so what remains of its variance is memory.
        white = whitening[:, 1 - 1 / variances < least_memory]
        return confounds(white) and witnesses < (views > noticeable).sum() + white.shape[1]

    swallowed = any(
        solution.noise[row] < LEAST_OWN_NOISE * np.square(solution.loadings(name)[0]).sum()
        for row, name in enumerate((CAUSE, EFFECT))
    )
    faults = {
        "too few witnesses": lacks_witnesses(2 * noticeable),
        "unseen": confounds(whitening @ directions[:, views <= noticeable]),
        "little memory": lacks_witnesses(
            AMPLE_MEMORY if min(shares, default=1) < NEARLY_EXACT else SOME_MEMORY
        ),
        "swallowed": swallowed and witnesses < 2 * len(variances),
    }
    return next((name for name, found in faults.items() if found), None)
