"""The structured SCEVAE: the paper's graph as a state-space model. docs/method.md declares it.

design       the series, scaled and aligned (`readings`, `alignment`, `limits`)
working      a count or a 0/1 outcome, made linear in the model's terms
equations    every term that the model may have, as `terms`
inference/   the exact likelihood, its mode and its curvature
solution     one structure, fitted, with the optional terms that `shrinkage` keeps
selection    the proxies' lags, the dimensions of z, and proxies that act directly
misfit       how far the record departs from the model, by its `placebos`
posterior    the response of Y to W, with its uncertainty
verdict      whether the proxies can tell confounding from effect
analysis     all of these in their order
stored       what is kept of all this, and the fit that it describes
"""

from collections.abc import Sequence

from scevae_cli.data.series import Series
from scevae_cli.models.base import Fit, Problem, Progress, Weights
from scevae_cli.models.structured.settings import Settings

__all__ = ["GENERALISED", "LONGEST_LAG", "USES_GPU", "Settings", "fit", "restore"]

USES_GPU, GENERALISED = False, True
LONGEST_LAG = "effect_lag"  # the setting that a longer horizon raises


def fit(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    from scevae_cli.models.structured.stored import weights_of

    def share_of(number: int) -> Progress:
        return lambda share: progress((number + share) / len(problems))

    return [weights_of(problem, settings, share_of(n)) for n, problem in enumerate(problems)]


def restore(series: Series, weights: Weights, settings: Settings) -> Fit:
    from scevae_cli.models.structured.stored import restore_fit

    return restore_fit(series, weights, settings)
