"""The Time Series Deconfounder (Bica et al. 2020), the paper's baseline, for a continuous cause."""

from collections.abc import Sequence

from scevae_cli.data.series import Series
from scevae_cli.models.base import Fit, Problem, Progress, Weights
from scevae_cli.models.tsdeconf.settings import Settings

USES_GPU = False  # a fit is a few hundred small steps, each checked on the host


def fit(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    from scevae_cli.models.tsdeconf.deconfounder import train

    return train(problems, settings, progress)


def restore(series: Series, weights: Weights, settings: Settings) -> Fit:
    from scevae_cli.models.tsdeconf.deconfounder import DeconfounderFit

    return DeconfounderFit(series, weights, settings)
