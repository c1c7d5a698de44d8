"""Choosing the model by evidence: the proxies' lags and the confounder's dimensions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scevae_cli.errors import require
from scevae_cli.models.base import Problem, Weights
from scevae_cli.models.structured import Settings, fits, guesses
from scevae_cli.models.structured.batching import Steps
from scevae_cli.models.structured.conclusion import Rival, weights_of
from scevae_cli.models.structured.identification import structural_fault
from scevae_cli.models.structured.lags import settle_lags
from scevae_cli.models.structured.observations import Observations, observe
from scevae_cli.models.structured.solution import Solution, carried_to, resolve
from scevae_cli.models.structured.uncertainty import approximate
from scevae_cli.seeds import stream

STEPS_PER_DIMENSION = 40
MANY_PROXIES = 12
MOST_MEASURED = 30  # proxies that are tried as the confounders themselves
# In log evidence, which is approximate, so that a rival need not be very close.
WORTH_A_DIMENSION, CLOSE, FAR_BEHIND = 3.0, 10.0, 15.0
CLOSE_BOUND = 2.0  # between two explanations with about as many parameters


class Candidate(NamedTuple):
    linear: Solution
    flexible: Solution


def search(problem: Problem, settings: Settings, device: str) -> Steps[Weights]:
    whole = observe(problem.series, settings)
    excerpt = whole.excerpt()
    candidates = yield from _candidates(excerpt, settings.latent_dim, device)
    chosen = max(candidates, key=_merit)
    best = chosen.flexible
    require(
        np.isfinite(best.evidence),
        "the structured model's bound is not finite; check the series for extreme values",
    )
    rivals = [
        Rival.of(other, best, close=other.evidence > best.evidence - CLOSE)
        for _, other in candidates
        if other is not best
    ]
    unseen = yield from fits.without_feedback(best)
    if unseen and unseen.point.value > best.point.value - CLOSE_BOUND:
        rivals.append(Rival.of(unseen, best, close=True, ruling="unseen"))

    if excerpt is not whole:
        whole = replace(whole, timings=best.layout.observed.timings)
        best = yield from _on_whole_series(chosen, whole)
    rng = stream(problem.seed, "fit")
    approximation = approximate(best, rng)
    if approximation.moved:
        best = yield from resolve(best, approximation.scales)
        approximation = approximate(best, rng)
    capped = best.layout.form.dims == settings.latent_dim < len(whole.readings)
    return weights_of(problem.series, best, approximation, rivals, capped)


def _on_whole_series(chosen: Candidate, whole: Observations) -> Steps[Solution]:
    """With few proxies, a flexible fit can settle badly on new steps, so it is grown again from
    the linear one. Many proxies pin z down, and would make that take too much memory."""
    if len(whole.readings) > MANY_PROXIES:
        return fits.pruned(carried_to(chosen.flexible, whole, whole.learning_end))
    return fits.flexible(carried_to(chosen.linear, whole, whole.learning_end))


def _candidates(observed: Observations, latent_dim: int, device: str) -> Steps[list[Candidate]]:
    """One more dimension at a time, while the evidence rises."""
    found = [(yield from _first(observed, device))]
    if (settled := (yield from settle_lags(found[0].flexible))) is not observed:
        observed, found = settled, [(yield from _first(settled, device))]
    proxies = len(observed.readings)
    # A second dimension beside a single proxy can hold the errors with which W or Y was measured.
    most = min(latent_dim, proxies + (proxies == 1), int(observed.freedom) // STEPS_PER_DIMENSION)
    for dims in range(2, most + 1):
        last = found[-1]
        starts = [guesses.from_residuals(last.linear)]
        if dims <= proxies:
            starts.append(guesses.from_proxies(observed, dims))
        linear = yield from fits.straight(observed, starts, device, last.linear.evidence)
        gain = linear.evidence - last.linear.evidence
        if gain < -FAR_BEHIND:
            break
        found.append(Candidate(linear, (yield from fits.flexible(linear))))
        if gain < 0 or found[-1].flexible.evidence < last.flexible.evidence - FAR_BEHIND:
            break
    if 2 <= proxies <= MOST_MEASURED:
        found += yield from _exact_proxies(observed, found, most, device)
    return found


def _exact_proxies(
    observed: Observations, found: list[Candidate], most: int, device: str
) -> Steps[list[Candidate]]:
    """Proxies that are the confounders share no factor, so one more dimension may gain nothing."""
    bar = max(candidate.linear.evidence for candidate in found) + CLOSE
    linear = yield from fits.straight(observed, [guesses.none(observed)], device, bar, True)
    if linear.evidence < bar:
        return []
    proxies, added = len(observed.readings), []
    if found[-1].linear.layout.form.dims < proxies <= most:
        starts = [guesses.from_proxies(observed, proxies)]
        latent = yield from fits.straight(observed, starts, device)
        added.append(Candidate(latent, (yield from fits.flexible(latent))))
    # With a dimension for each proxy, the data may be able to say how much noise each has.
    if proxies > most or structural_fault((found + added)[-1].flexible):
        added.append(Candidate(linear, (yield from fits.flexible(linear))))
    return added


def _first(observed: Observations, device: str) -> Steps[Candidate]:
    starts = [guesses.none(observed)]
    if observed.readings:
        starts = [guesses.from_proxies(observed, 1), guesses.from_everything(observed)]
    linear = yield from fits.straight(observed, starts, device)
    return Candidate(linear, (yield from fits.flexible(linear)))


def _merit(candidate: Candidate) -> float:
    fit, dims = candidate.flexible, candidate.flexible.layout.form.dims
    doubtful = dims > 1 and structural_fault(fit) in ("unseen", "swallowed")
    return fit.evidence - WORTH_A_DIMENSION * (dims + 2 * doubtful)
