"""What is kept of each place's fit. Workers run this, so it imports no reader and no plotting."""

from dataclasses import dataclass
from math import prod

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.effects import sizes
from scevae_cli.effects.curves import observed_doses
from scevae_cli.models.base import Fit

BLOCKS, SHORTEST_BLOCK = 100, 3  # of steps, over which the places' errors are compared
WELL_SEEN = 0.05  # of a place's steps lie beyond a dose at which it counts in full
REGRESSIONS = {"adjusted": sizes.adjusted_fit, "unadjusted": sizes.unadjusted_fit}


@dataclass(frozen=True)
class Plan:
    """The axes that all places share."""

    horizon: int
    doses: Array  # on the model's scale
    time: np.ndarray

    @property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """A first axis of 4 holds the parts of `Estimates`. One of 2 after it is the scale, Y's own
        or the predictor's, and the last is the lags and then their total, or the first and it."""
        return {
            "effect": (4, 2, self.horizon + 2),
            **dict.fromkeys(REGRESSIONS, (4, 2, 2)),
            "totals": (3, 2, 2),  # the place's own estimate and bounds
            "curve": (len(self.doses),),
            "curve_covariance": (len(self.doses),) * 2,
            "reach": (len(self.doses) - 1,),  # how well the place has each stretch between two
            "pattern": (min(BLOCKS, len(self.time) // SHORTEST_BLOCK),),
            "standardising": (),
            "steps": (),
        }

    @property
    def size(self) -> int:
        return sum(map(prod, self._shapes.values()))

    def unpack(self, numbers: Array) -> dict[str, Array]:
        """From (number, place), each part with the places on its last axis."""
        parts = np.split(numbers, np.cumsum([*map(prod, self._shapes.values())])[:-1])
        shapes = zip(self._shapes.items(), parts, strict=True)
        return {name: part.reshape(*shape, -1) for (name, shape), part in shapes}

    def __call__(self, fit: Fit) -> list[float]:
        series, sampled = fit.series, fit.sampling_only() or fit
        whole, ends = self._draws(fit), [0, -1]
        curve = np.column_stack([sampled.dose_response(dose, self.horizon) for dose in self.doses])
        own = sizes.Band.of(whole[..., ends], fit.findings.bounded)
        observed = np.sort(observed_doses(series))
        below = np.searchsorted(observed, (self.doses[1:] + self.doses[:-1]) / 2) / len(observed)
        parts = {
            "effect": _estimates(whole, whole if sampled is fit else self._draws(sampled)),
            "totals": [own.estimate, own.lower, own.upper],
            "curve": curve[0],
            "curve_covariance": np.cov(curve[1:].T),
            "reach": np.minimum(np.minimum(below, 1 - below) / WELL_SEEN, 1),
            "pattern": self._pattern(fit),
            "standardising": sizes.standardising(series),
            "steps": series.learning_rows.sum(),
        }
        for name, regression in REGRESSIONS.items():
            draws = self._draws(regression(series, fit.findings.longest_lag))[..., ends]
            parts[name] = _estimates(draws, draws)
        return np.concatenate(
            [np.broadcast_to(parts[name], shape).ravel() for name, shape in self._shapes.items()]
        ).tolist()

    def _draws(self, fit: Fit) -> Array:
        """(draw, scale, lags and total). A continuous outcome has one scale."""
        scales = [fit.impulse_response(self.horizon)]
        if fit.series.outcome != "continuous":
            scales.append(fit.predictor_response(self.horizon))
        both = np.stack(scales, axis=1)
        return np.concatenate([both, both.sum(axis=2, keepdims=True)], axis=2)

    def _pattern(self, fit: Fit) -> Array:
        """When the total's error arose. Places that err at the same times are correlated."""
        (count,), steps = self._shapes["pattern"], np.searchsorted(self.time, fit.series.time)
        sums = np.bincount(steps * count // len(self.time), fit.influence(self.horizon), count)
        return sums / np.linalg.norm(sums)


def _estimates(whole: Array, sampled: Array) -> Array:
    """From draws with and without misfit. The misfit is what widens the interval."""
    wide = sizes.Band.of(whole)
    narrow = wide if sampled is whole else sizes.Band.of(sampled)
    margin = (narrow.upper - narrow.lower) / 2
    sides = wide.estimate - wide.lower, wide.upper - wide.estimate
    bias = [np.sqrt(np.maximum(side**2 - margin**2, 0)) * (whole is not sampled) for side in sides]
    return np.stack([wide.estimate, margin / 1.96, *bias])
