"""SCEVAE as published (Trifunov et al. 2022). docs/paper-models.md has our readings of its gaps."""

from collections.abc import Sequence

from scevae_cli.data.series import Series
from scevae_cli.models.base import Fit, Problem, Progress, Weights
from scevae_cli.models.paper.settings import Settings


def fit(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    from scevae_cli.models.paper.training import train

    return train(problems, settings, device, progress)


def restore(series: Series, weights: Weights, settings: Settings) -> Fit:
    from scevae_cli.models.paper.prediction import PaperFit

    return PaperFit(series, weights, settings)
