"""From a series to the latent model, the regression, and how much each counts."""

from dataclasses import dataclass, replace

import numpy as np

from scevae_cli.data.series import Series
from scevae_cli.models.base import Progress
from scevae_cli.models.response import DRAWS
from scevae_cli.models.structured import posterior, selection, verdict
from scevae_cli.models.structured.design import Design
from scevae_cli.models.structured.inference.optimiser import descend, polish
from scevae_cli.models.structured.misfit import Misfit, late_errors
from scevae_cli.models.structured.placebos import Placebos
from scevae_cli.models.structured.posterior import Draws, Response
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.verdict import Ruling

# The chance of misfit that no placebo shows, where one proxy at most is to spare, or the structure
# was chosen because its placebos are silent.
UNTESTED = 0.1
CLOSE = 5.0  # in log evidence: about what an unseen confounder's two further parameters cost
DISAGREEMENT = 3.0  # standard errors


@dataclass(frozen=True)
class Analysis:
    ruling: Ruling
    draws: Draws
    main: Response  # the latent model's if there is one: it gives z, the fitted Y and the forecast
    bends: bool
    placebos: Placebos | None = None
    misfit: Misfit | None = None
    feedback: bool = False
    regression_weight: float = np.nan
    noise_ratio: float = np.nan  # of the responses, weighted


def analyse(
    series: Series, design: Design, most_dims: int, rng: np.random.Generator, progress: Progress
) -> Analysis:
    learning = design.learning()
    excerpt = learning.excerpt()

    def on_all_steps(solution: Solution) -> Solution:
        if excerpt is learning:
            return solution
        carried = solution.carried_to(solution.linearised(learning.aligned_as(solution.design)))
        # A copy, so that what the descent caches of its start is freed.
        return replace(carried, mode=polish(descend(replace(carried.mode))))

    def alone(response: Response, ruling: Ruling) -> Analysis:
        draws = posterior.blend([response], np.ones((1, DRAWS + 1)), np.zeros(DRAWS + 1), rng)
        ruling = ruling if response.solution.mode.converged else Ruling.NO_MODE
        feedback = selection.has_feedback(response.solution)
        return Analysis(ruling, draws, response, response.solution.bends, feedback=feedback)

    if not design.confounded:
        ruling = Ruling.CONTROLS_ONLY if series.control_variables else Ruling.NO_PROXIES
        if series.proxy_variables and not series.control_variables:
            ruling = Ruling.USELESS_PROXIES
        adjusted = on_all_steps(selection.regression_model(excerpt, {}))
        return alone(Response(adjusted, series), Ruling.EXOGENOUS if series.exogenous else ruling)

    chosen = selection.latent_model(excerpt, most_dims)
    progress(0.4)
    adjusted = selection.regression_model(chosen.solution.design, chosen.solution.doubts)
    if excerpt is not learning:  # its placebos are then taken afresh
        chosen = replace(chosen, solution=on_all_steps(chosen.solution))
    latent, regression = Response(chosen.solution, series), Response(on_all_steps(adjusted), series)
    progress(0.7)
    if not regression.solution.mode.converged:
        return alone(regression, Ruling.NO_MODE)
    ruling = verdict.ruling_on(latent.solution)
    # A picture of the confounder that the placebos refute is no ground for a ruling.
    refuted = chosen.misfit.regression_weight > 0.5 and ruling is not Ruling.USELESS_PROXIES
    if not (ruling.bounded or refuted):
        return replace(alone(regression, ruling), main=latent)

    correction = (latent.immediate - regression.immediate) / regression.noise_ratio
    misfit = chosen.misfit.given_correction(correction)
    untested = _chance_of_untested_misfit(latent.solution)
    weight, link = posterior.departures(misfit.or_loose(untested), latent, regression, rng)
    if not latent.solution.mode.converged:
        weight[:] = 1
    elif untested:  # it widens the interval, and is no evidence against the estimate
        weight[0], link[0] = np.array(posterior.departures(misfit, latent, regression, rng))[:, 0]
    responses, weights = [latent, regression], np.stack([1 - weight, weight])
    feedback = selection.has_feedback(latent.solution)
    if refuted or weight[0] > 0.5:
        ruling = Ruling.MISFIT
    elif feedback and (rival := _rival(latent)):
        ruling, taken = Ruling.UNSEEN, np.arange(DRAWS + 1) % 2 == 1
        responses, weights = [*responses, rival], np.vstack([weights * ~taken, taken])
    elif untested > 0.5 and ruling is Ruling.SOUND:
        ruling = Ruling.UNTESTED
    draws = posterior.blend(responses, weights, link, rng)
    draws = posterior.with_late_errors(draws, late_errors(weight, rng))
    noise_ratio = weights[:, 0] @ [response.noise_ratio for response in responses]
    bends = responses[weights[:, 0].argmax()].solution.bends
    return Analysis(
        ruling, draws, latent, bends, chosen.placebos, misfit, feedback, weight[0], noise_ratio
    )


def _chance_of_untested_misfit(solution: Solution) -> float:
    if not solution.mode.converged:
        return 1.0
    spare = verdict.spare_proxies(solution)
    if spare < 1:
        # Only timing tells a proxy's noise from z. Real noise often has the memory of z and so
        # passes for it: the more exact the proxy looks, the less that is to be believed.
        return max(UNTESTED, np.clip(max(verdict.strengths(solution).values()), 0, 1) ** 2)
    searched = len(solution.structure.dims) > 1 or solution.structure.direct
    return UNTESTED * bool(spare == 1 or searched)


def _rival(latent: Response) -> Response | None:
    """An unseen confounder can always mimic feedback, so it counts only if it disagrees."""
    rival = Response(selection.without_feedback(latent.solution), latent.series)
    close = rival.solution.log_evidence > latent.solution.log_evidence - CLOSE
    differs = abs(rival.total[0] - latent.total[0]) > DISAGREEMENT * latent.total_error
    return rival if close and differs and rival.solution.mode.converged else None
