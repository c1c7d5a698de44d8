"""Whether the proxies can tell confounding from effect, and why."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import sqrtm

from scevae_cli.data.series import Array, Series
from scevae_cli.models.base import Verdict
from scevae_cli.models.structured import elbo, screening
from scevae_cli.models.structured.solution import Solution, host
from scevae_cli.models.structured.terms import CAUSE, ECHO, EFFECT

FAINT = 0.03  # a share of variance below which a tie does not count, however long the series
CHANCE = 12.0  # nor below this many over the number of steps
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
        "No proxy is related to the cause or the effect, so they show nothing of a confounder.",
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
    layout = solution.layout
    mean, covariance = solution.confounder
    shares: dict[int, list[float]] = {}
    for row, equation in enumerate(layout.equations):
        if equation.proxy is None or equation.name.endswith("gap"):
            continue
        loading = _loadings(solution, equation.name)[0]
        # x = g(z) + noise that has the proxy's own memory; a logit's noise has variance pi^2 / 3.
        memory = solution.values.get((equation.name, ECHO), np.zeros(1)).item() ** 2
        noise = host(elbo.noise_variance(solution.data, solution.point.parameters))[row]
        noise = np.pi**2 / 3 if equation.kind == "binary" else noise / max(1 - memory, 0.01)
        bends = [
            v
            for (name, term), v in solution.values.items()
            if name == equation.name and term.startswith("bend")
        ]
        signal = (mean @ loading).var() + loading @ covariance @ loading + np.square(bends).sum()
        shares.setdefault(equation.proxy, []).append(signal / (signal + noise))
    return {proxy: max(values) for proxy, values in shares.items()}


def _loadings(solution: Solution, name: str) -> Array:
    """(lag, dim) of one equation."""
    values, dims = solution.values, range(solution.layout.form.dims)
    lags = range(1, solution.layout.observed.window)
    now = [values[name, f"z 0 {dim}"].item() for dim in dims]
    return np.array(
        [now, *(values[name, f"z {lag}"] for lag in lags if (name, f"z {lag}") in values)]
    )


def rule(series: Series, solution: Solution, inflation: float, disputed: bool, capped: bool) -> str:
    observed = solution.layout.observed
    if not series.proxy_variables:
        return "controls only" if series.control_variables else "no proxies"
    bar = screening.chi_squared_bar(max(len(observed.timings), 1))
    if not any(timing.relevance > bar for timing in observed.timings.values()):
        return "useless proxies"
    structure = _structural_fault(solution)
    faults = {"rivals": disputed, "capped": capped, "vague": inflation > MOST_INFLATION}
    return structure or next((fault for fault, found in faults.items() if found), "sound")


def _structural_fault(solution: Solution) -> str | None:
    layout = solution.layout
    mean, covariance = solution.confounder
    noticeable = max(FAINT, CHANCE / layout.observed.freedom)
    # In these coordinates z has covariance I, and a squared loading is a signal-to-noise ratio.
    root = sqrtm(np.atleast_2d(np.cov(mean.T)) + covariance).real
    noise = host(elbo.noise_variance(solution.data, solution.point.parameters))
    loadings = {
        equation.name: _loadings(solution, equation.name) @ root / np.sqrt(noise[row])
        for row, equation in enumerate(layout.equations)
        if equation.kind != "latent"
    }
    views = [loadings[e.name] for e in layout.equations if e.proxy is not None]
    clarity, directions = np.linalg.eigh(sum(view.T @ view for view in views))

    def confounds(subspace: Array) -> bool:
        return all(
            np.square(loadings[name] @ subspace).sum() > noticeable for name in (CAUSE, EFFECT)
        )

    # z's surprises have covariance I, so what remains of its variance is memory.
    surprise, axes = np.linalg.eigh(np.linalg.inv(root @ root))
    white = axes[:, 1 - surprise < 2 * noticeable]
    witnesses = sum(share > noticeable for share in strengths(solution).values())
    seen = int((clarity > noticeable).sum())
    if confounds(white) and witnesses < seen + white.shape[1]:
        return "too few witnesses"
    return "unseen" if confounds(directions[:, clarity <= noticeable]) else None
