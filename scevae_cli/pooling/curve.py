"""The pooled dose response."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.effects.curves import core_of, is_bent
from scevae_cli.effects.sizes import Band
from scevae_cli.pooling.random_effects import Estimates, Pool

CLEAR_BEND = 1.25  # margins of its 95% interval, since two bends are tried


@dataclass(frozen=True)
class PooledCurve:
    """Doses are on the model's scale, and values on the predictor's."""

    pool: Pool
    doses: Array
    observed: Array  # a sample of the cause, from all places
    values: Array  # (dose, place), up to a constant for each place
    covariance: Array  # (dose, dose, place) of their sampling errors
    reach: Array  # (stretch, place) how well a place has the doses between two neighbours
    slope: Estimates  # the total effect, whose bias tilts the curve

    @cached_property
    def _weights(self) -> Array:
        """(stretch, place). Each stretch of the curve rises as in the places that have it."""
        weights = (self.reach + 1e-9) * self.pool.weights
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def _mean(self) -> Array:
        return np.r_[0, (self._weights * np.diff(self.values, axis=0)).sum(axis=1).cumsum()]

    def _contrast(self, weights: Array) -> Band:
        """Of each row of (contrast, dose), which sums to zero."""
        of_stretches, steps = (
            -weights.cumsum(axis=1)[:, :-1],
            np.diff(np.eye(len(self.doses)), axis=0),
        )
        # Each place's influence on the contrast takes the place of its own estimate.
        shares, apart = (
            self._weights / self.pool.weights,
            steps @ (self.values - self._mean[:, None]),
        )
        values = (weights @ self._mean)[:, None] + of_stretches @ (shares * apart)
        covariance = np.einsum("ia,abp,jb->ijp", steps, self.covariance, steps, optimize=True)
        covariance *= shares * shares[:, None]
        variance = np.einsum("ci,ijp,cj->cp", of_stretches, covariance, of_stretches, optimize=True)
        rise = (weights @ self.doses)[:, None]
        below, above = np.abs(rise) * self.slope.below, np.abs(rise) * self.slope.above
        sides = np.where(rise > 0, below, above), np.where(rise > 0, above, below)
        return self.pool.mean(Estimates(values, np.sqrt(variance.clip(0)), *sides))

    def against(self, reference: float) -> Band:
        each = np.eye(len(self.doses))
        return self._contrast(each - [np.interp(reference, self.doses, row) for row in each])

    @cached_property
    def least(self) -> Band:
        """The dose with the lowest outcome, and the range of those that are not clearly worse."""
        core = core_of(self.doses, self.observed)
        dose = self.doses[core][self._mean[core].argmin()]
        rivals = np.flatnonzero(core & (self.against(dose).lower <= 0))
        # The true minimum may lie between two doses, so each stands for half a step either way.
        half = 0.5 * (len(self.doses) > 2)
        ends = [rivals[0] - half, rivals[-1] + half]
        return Band(dose, *np.interp(ends, np.flatnonzero(core), self.doses[core]))

    @property
    def curved(self) -> bool:
        if len(self.doses) < 4:
            return False
        powers = np.linalg.qr(np.vander(self.doses - self.doses.mean(), 4, increasing=True))[0]
        bends = self._contrast(powers[:, 2:].T)
        clear = np.abs(bends.estimate) > CLEAR_BEND * (bends.upper - bends.lower) / 2
        return bool(clear.any()) and is_bent(self.doses, self._mean, self.observed)
