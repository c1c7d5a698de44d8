"""What every model offers. Effects, scores and plots derive from this alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from scevae_cli.data.series import Array, Mask, Series

Weights = dict[str, np.ndarray]  # plain arrays, so that a stored fit loads without running code
Progress = Callable[[float], None]  # called with the finished share of the work, from 0 to 1
Verdict = Literal["identified", "weak", "not_identified", "unchecked"]


@dataclass(frozen=True)
class Problem:
    series: Series
    seed: int


class Placebo(NamedTuple):
    """What is found of a proxy's effect, which should be none, as a standardised effect of W."""

    proxy: str
    target: Literal["cause", "outcome"]
    estimate: float
    error: float
    acts: bool  # whether it stands out so far that the proxy seems to act there


@dataclass(frozen=True)
class Findings:
    """What a fit says beside the effect."""

    verdict: Verdict
    reason: str  # one sentence
    confounder: Array  # (time, latent); no columns where the model has none
    forecast: Array  # (time,) Y given the past and this step's cause and proxies, never its own Y
    proxy_lags: Sequence[int] = ()
    proxy_strengths: Sequence[float] = ()  # share of each proxy's variance that z explains
    # RMSE of Y during training, in its standard deviations (Figure 5): "step", "train", "test".
    history: dict[str, Array] = field(default_factory=dict)
    details: dict[str, float] = field(default_factory=dict)  # figures that only this model has
    bounded: bool = True  # False where the data fit effects of any size, whatever the draws say
    converged: bool | None = None  # whether the fit reached a mode; None if the model cannot tell
    bends: bool | None = None  # whether the data ask for a curve; None if the model cannot tell
    placebos: Sequence[Placebo] = ()
    notes: Sequence[str] = ()  # sentences: what the model left out
    longest_lag: int | None = None  # of the direct effect, for the regressions beside it to match


class Fit(ABC):
    """A fitted model. Inputs and outputs are on the scale of the series' own arrays."""

    series: Series
    findings: Findings
    doses = 13  # about so many points of the dose response; each costs a call of `outcome`

    @abstractmethod
    def outcome(self, causes: Array) -> Array:
        """E[Y] under each path of the cause, with the confounder as inferred from the facts.

        (path, time) -> (path, draw, time). Draw 0 is the estimate. Further draws, where the model
        has uncertainty about its parameters, are the same for every path and every call.
        """

    @property
    def modelled(self) -> Mask:
        """(time,) the steps at which `outcome` is the model's expectation of Y. At any other, only
        its differences between paths mean something."""
        return np.ones(len(self.series), bool)

    def impulse_response(self, horizon: int) -> Array:
        """(draw, lag): mean slope of Y at a selected step in the cause 0..horizon steps earlier."""
        series, lags = self.series, horizon + 1
        size = 0.05 * float(np.nanstd(series.cause))
        # Impulses share a path, far enough apart for the response to the last one to have faded.
        spacing = min(2 * lags, len(series))
        path_count = int(np.clip(1000 * spacing // len(series), 1, spacing))
        steps = np.arange(len(series))
        totals, counts = 0.0, np.zeros(lags)
        for offset in np.linspace(0, spacing, path_count, endpoint=False).astype(int):
            lag = (steps - offset) % spacing
            impulses = size * ((lag == 0) & (steps >= offset))
            raised, lowered = self.outcome(series.filled_cause + np.stack([impulses, -impulses]))
            counted = series.selected & (steps >= offset)
            at_lag = (lag[:, None] == np.arange(lags)) & counted[:, None]
            totals += (raised - lowered) / (2 * size) @ at_lag
            counts += at_lag.sum(axis=0)
        return totals / np.maximum(counts, 1)

    def predictor_response(self, horizon: int) -> Array:
        """The impulse response of the log rate or the log odds, or of a continuous Y itself."""
        return self.impulse_response(horizon)

    def dose_response(self, dose: float, horizon: int) -> Array:
        """(draw,) the mean predictor with the cause held at `dose`, up to a constant."""
        selected = self.series.selected
        # Y takes some steps to settle at a new dose.
        settled = selected & (np.cumsum(selected) > min(50, int(selected.sum()) // 3))
        return self.outcome(np.full((1, len(selected)), dose))[0] @ settled / settled.sum()

    def dose_lag_response(self, dose: float, horizon: int) -> Array | None:
        """(draw, lag) the predictor after one step at `dose`, up to a constant for each lag.
        None unless the lags add up, as in a distributed lag."""
        return None

    def of_steps(self, steps: Mask) -> "Fit":
        """The fit as it holds for a change of the cause at these of the selected steps."""
        raise NotImplementedError

    def sampling_only(self) -> "Fit | None":
        """The fit with sampling error alone, if its draws hold misfit too."""
        return None

    def influence(self, horizon: int) -> Array:
        """(time,) each step's part in the error of the total effect, for an unshrunk series."""
        raise NotImplementedError


class Model(Protocol):
    """A module. With `GENERALISED = True` it also takes counts, 0/1 outcomes, groups and places."""

    def fit(
        self, problems: Sequence[Problem], settings: Any, device: str, progress: Progress
    ) -> list[Weights]:
        """Fit independent problems, of any shapes, on "cpu" or "cuda:N".

        A problem's result does not depend on what else is in the batch.
        """

    def restore(self, series: Series, weights: Weights, settings: Any) -> Fit:
        """The fit that `weights` describe, on the CPU. Fresh and cached fits both come this way."""
