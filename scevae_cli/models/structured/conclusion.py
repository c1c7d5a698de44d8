"""From the chosen fit and its rivals to the arrays that are stored."""

from dataclasses import asdict

import numpy as np

from scevae_cli.data.series import Array, Series, interpolate
from scevae_cli.models.base import Weights
from scevae_cli.models.response import free_run, stable
from scevae_cli.models.structured import identification, prediction
from scevae_cli.models.structured.layout import Values
from scevae_cli.models.structured.observations import OWN_LAGS
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.terms import EFFECT
from scevae_cli.models.structured.uncertainty import Approximation

CLOSE = 10.0  # in log evidence; generous, since that is approximate
RIVAL_SHARE = 0.1  # of the draws, which is enough for the interval to hold a rival's estimate


def weights_of(
    series: Series,
    best: Solution,
    approximation: Approximation,
    others: list[Solution],
    capped: bool,
) -> Weights:
    observed = best.layout.observed
    fault = identification.fault(series, best, approximation.inflation, capped)
    # Once a fit is in doubt, its evidence no longer rules the others out.
    rivals = [other for other in others if fault or other.evidence > best.evidence - CLOSE]
    draws, disputed = _with_rivals(approximation.draws, rivals)
    ruling = fault or ("rivals" if disputed else "sound")
    memory = stable(np.hstack([draws[EFFECT, f"own {lag}"] for lag in range(1, OWN_LAGS + 1)]))
    whole = prediction.over_whole_series(best, len(series))
    strengths = identification.strengths(best)
    proxies = range(len(series.proxy_variables))
    return {
        **asdict(observed.shapes),
        **_cause_terms(best, draws),
        **{"/".join(key): values for key, values in best.values.items()},
        "memory": memory,
        "confounder": whole.confounder[0] / np.array(best.layout.form.spreads),
        "fitted": free_run(interpolate(series.effect), prediction.effect_noise(whole), memory[0]),
        "forecast": series.effect - prediction.forecast_errors(whole, series.test_start),
        "proxy_lags": np.array([observed.timings[p].lag if p in strengths else 0 for p in proxies]),
        "proxy_strengths": np.array([strengths.get(proxy, 0.0) for proxy in proxies]),
        "ruling": np.array([list(identification.RULINGS).index(ruling)]),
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


def _with_rivals(draws: Values, rivals: list[Solution]) -> tuple[Values, bool]:
    """Centre a share of the draws on each rival, and say whether any lies outside the interval."""
    draws = {key: values.copy() for key, values in draws.items()}
    # A modifier multiplies one fit's own z, and means nothing to another.
    shared = [key for key in draws if not key[1].startswith("modifier")]
    summed = [key for key in shared if key[1].startswith("cause")]
    lower, upper = np.quantile(sum(draws[key] for key in summed), [0.005, 0.995])
    stride = max(round(1 / RIVAL_SHARE), len(rivals) + 1)
    for number, rival in enumerate(rivals, start=1):
        for key in shared:
            draws[key][number::stride] += rival.values[key] - draws[key][0]
    sums = [sum(rival.values[key].item() for key in summed) for rival in rivals]
    return draws, any(not lower <= value <= upper for value in sums)
