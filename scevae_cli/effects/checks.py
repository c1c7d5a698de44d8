"""Refutation checks."""

from collections.abc import Callable, Sequence

from scevae_cli.data.series import Series
from scevae_cli.effects.result import Result
from scevae_cli.models.base import Fit

Refit = Callable[[Sequence[Series]], list[Fit]]


def run_checks(result: Result, fit: Fit, refit: Refit, level: str, seed: int) -> Result:
    return result
