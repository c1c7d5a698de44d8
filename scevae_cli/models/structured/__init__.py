"""The structured SCEVAE: the paper's graph, with latent dynamics and a Gauss-Markov posterior.

`observations` prepares a series, `terms` lists the model's equations, `elbo` and `optimise`
fit them, `search` chooses among fits, `uncertainty` draws parameters, and
`identification` gives the verdict. docs/method.md describes the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from scevae_cli.data.series import Series
from scevae_cli.errors import require
from scevae_cli.models.base import Fit, Problem, Progress, Weights

GPU_BY_DEFAULT = False  # a usual fit takes about a second on one core, and is many small steps


@dataclass
class Settings:
    name: str
    latent_dim: int
    effect_lag: int
    proxy_lag: int

    def __post_init__(self) -> None:
        require(1 <= self.latent_dim <= 100, "model.latent_dim must be from 1 to 100")
        require(0 <= self.effect_lag <= 1000, "model.effect_lag must be from 0 to 1000")
        require(self.proxy_lag >= 0, "model.proxy_lag must be 0 or more")


def fit(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    from scevae_cli.models.structured.batching import run_together
    from scevae_cli.models.structured.search import search

    searches = [search(problem, settings, device) for problem in problems]
    # A CPU gains little from a batch, and alone each fit is the same to the last bit.
    return run_together(searches, 1 if device == "cpu" else max(len(problems), 1), progress)


def restore(series: Series, weights: Weights, settings: Settings) -> Fit:
    from scevae_cli.models.structured.fitted import restore_fit

    return restore_fit(series, weights)
