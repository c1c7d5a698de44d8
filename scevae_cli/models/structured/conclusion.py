"""From the chosen fit and its rivals to the arrays that are stored."""

from dataclasses import asdict, dataclass

import numpy as np

from scevae_cli.data.series import Array, Series, interpolate
from scevae_cli.models.base import Weights
from scevae_cli.models.response import free_run, stable
from scevae_cli.models.structured import identification, prediction
from scevae_cli.models.structured.layout import Values
from scevae_cli.models.structured.observations import OWN_LAGS
from scevae_cli.models.structured.solution import Solution, carried_to
from scevae_cli.models.structured.terms import EFFECT, acts_on_effect
from scevae_cli.models.structured.uncertainty import Approximation

FORECASTS = 2000  # at least, for the check of their errors
DISAGREEMENT = 3.5  # standard errors
RIVAL_REACH = (1.0, 0.5, 1.5, 0.75, 1.75)  # of its offset, since a rival is uncertain too
RIVAL_SHARE = 0.1  # of the draws, which is enough for the interval to hold a rival's estimate


@dataclass(frozen=True)
class Rival:
    offsets: Values  # of the effect's coefficients from those of the chosen fit
    close: bool  # whether it explains the data about as well
    ruling: str  # if it disagrees

    @classmethod
    def of(cls, other: Solution, chosen: Solution, close: bool, ruling: str = "rivals") -> "Rival":
        # A modifier multiplies one fit's own z, and means nothing to another.
        keys = [k for k in chosen.values if acts_on_effect(k) and not k[1].startswith("modifier")]
        return cls({key: other.values[key] - chosen.values[key] for key in keys}, close, ruling)


def weights_of(
    series: Series, best: Solution, approximation: Approximation, rivals: list[Rival], capped: bool
) -> Weights:
    observed = best.layout.observed
    fault = identification.fault(series, best, approximation.inflation, capped)
    # Once a fit is in doubt, its evidence no longer rules the others out.
    rivals = [rival for rival in rivals if fault not in (None, "measured") or rival.close]
    disputes = [rival.ruling for rival in rivals if _disagrees(rival, approximation.draws)]
    ruling = fault or (disputes[-1] if disputes else "sound")
    # An unseen confounder can always mimic feedback, so it counts only where it changes the answer.
    rivals = [rival for rival in rivals if rival.ruling != "unseen" or "unseen" in disputes]
    draws = _spanning(approximation.draws, rivals)
    memory = stable(np.hstack([draws[EFFECT, f"own {lag}"] for lag in range(1, OWN_LAGS + 1)]))
    whole = best if best.layout.end == len(series) else carried_to(best, observed, len(series))
    strengths = identification.strengths(best)
    proxies = range(len(series.proxy_variables))
    return {
        **asdict(observed.shapes),
        **_cause_terms(best, draws),
        **{"/".join(key): values for key, values in best.values.items()},
        "memory": memory,
        "confounder": whole.confounder[0] / np.array(best.layout.form.spreads),
        "fitted": free_run(interpolate(series.effect), prediction.effect_noise(whole), memory[0]),
        "forecast": series.effect
        - prediction.forecast_errors(whole, min(series.test_start, len(series) - FORECASTS)),
        "proxy_lags": np.array(
            [_lag(best, p) if strengths.get(p, 0) > identification.FAINT else 0 for p in proxies]
        ),
        "proxy_strengths": np.array([strengths.get(proxy, 0.0) for proxy in proxies]),
        "ruling": np.array([list(identification.RULINGS).index(ruling)]),
        "unseen_rival": np.array(["unseen" in (*disputes, fault)]),
        "evidence": np.array([best.evidence]),
    }


def _cause_terms(solution: Solution, draws: Values) -> Weights:
    """The effect's terms as `LagResponse` takes them, in the series' own units."""
    observed = solution.layout.observed
    terms: list[tuple[int, Array, Array]] = []
    for term in observed.cause_terms:
        for shape, column in zip(term.shapes, draws[EFFECT, term.name].T, strict=True):
            terms.append((shape, term.kernel, column / (observed.cause_unit if shape == 0 else 1)))
    now = observed.cause_terms[0].kernel
    for dim in range(solution.layout.form.dims):
        shape = observed.shapes.mixing.shape[1] + dim
        if (EFFECT, f"modifier {dim}") in draws:
            terms.append((shape, now, draws[EFFECT, f"modifier {dim}"][:, 0]))
    shapes, kernels, coefficients = (np.array(part) for part in zip(*terms, strict=True))
    return {
        "term_shapes": shapes,
        "kernels": kernels,
        "coefficients": np.ascontiguousarray(coefficients.T) * observed.effect_unit,
    }


def _slopes(values: Values) -> Array:
    """(2, draw): the straight part of the immediate and of the long-run effect."""
    cause, memory = (
        np.sum([values[key] for key in values if key[1].startswith(name)], axis=0)[:, 0]
        for name in ("cause", "own")
    )
    return np.stack([values[EFFECT, "cause 0"][:, 0], cause / np.maximum(1 - memory, 0.05)])


def _disagrees(rival: Rival, draws: Values) -> bool:
    moved = {key: draws[key][:1] + offset for key, offset in rival.offsets.items()}
    own = _slopes(draws)
    return bool((np.abs(_slopes(moved)[:, 0] - own[:, 0]) > DISAGREEMENT * own.std(axis=1)).any())


def _spanning(draws: Values, rivals: list[Rival]) -> Values:
    """The draws, with a share of them spread around each rival."""
    draws = {key: values.copy() for key, values in draws.items()}
    stride = max(round(1 / RIVAL_SHARE), len(rivals) + 1)
    for number, rival in enumerate(rivals, start=1):
        for key, offset in rival.offsets.items():
            share = draws[key][number::stride]
            share += np.outer(np.resize(RIVAL_REACH, len(share)), offset)
    return draws


def _lag(solution: Solution, proxy: int) -> int:
    """The step at which a proxy shows z most clearly."""
    name = next(e.name for e in solution.layout.equations if e.proxy == proxy)
    step = np.square(solution.loadings(name)).sum(axis=1).argmax()
    return solution.layout.observed.timings[proxy].lag + int(step)
