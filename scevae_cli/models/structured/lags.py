"""Letting the evidence choose where the cross-correlations left a proxy's lag in doubt."""

from scevae_cli.models.structured.batching import Steps
from scevae_cli.models.structured.layout import Layout
from scevae_cli.models.structured.observations import Observations
from scevae_cli.models.structured.shrinkage import OFF
from scevae_cli.models.structured.solution import Solution, resolve, solve

MOST_TRIALS = 8
WORTH_A_LAG = 4.0  # in log evidence, against no lag at all


def settle_lags(first: Solution) -> Steps[Observations]:
    observed = first.layout.observed
    trials = [(proxy, lag) for proxy, timing in observed.timings.items() for lag in timing.rivals]
    if not trials:
        return observed
    best = yield from _evidence(first, observed)
    for proxy, lag in trials[:MOST_TRIALS]:
        moved = observed.with_lag(proxy, lag)
        evidence = yield from _evidence(first, moved)
        if evidence > best + (0 if observed.timings[proxy].lag else WORTH_A_LAG):
            best, observed = evidence, moved
    return observed


def _evidence(first: Solution, observed: Observations) -> Steps[float]:
    """Lags of z start switched off, since they would make up for a proxy's wrong lag."""
    layout = Layout(observed, first.layout.form, first.layout.end, first.layout.device)
    lagged = [
        (equation, term)
        for equation, term in layout.places
        if term in ("z 1", "z 2") and not equation.startswith("latent")
    ]
    scales = {**first.scales, **dict.fromkeys(lagged, OFF)}
    bare = yield from solve(layout, scales, first.values, first.point.sites)
    wanted = bare.pruned_scales()
    if all(wanted[key] == OFF for key in lagged):
        return bare.evidence
    fuller = yield from resolve(bare, {**scales, **{key: wanted[key] for key in lagged}})
    return max(bare.evidence, fuller.evidence)
