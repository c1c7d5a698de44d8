"""Smooth departures from a straight line, for the cause and the controls."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Array

# A Gaussian-process prior that is mostly broad bends: (length, variance), in standard deviations.
KERNELS = ((3.0, 16.0), (1.2, 0.3), (0.5, 0.01))
LANDMARKS = 25


def _kernel(values: Array, landmarks: Array) -> Array:
    squared = (values[:, None] - landmarks) ** 2
    return np.sum([var * np.exp(-squared / (2 * length**2)) for length, var in KERNELS], axis=0)


@dataclass(frozen=True)
class Shapes:
    """Column 0 is the standardised value. The others are the prior's principal curves, in their
    prior sizes, with no constant or linear part over the data."""

    standard: Array  # mean and standard deviation
    landmarks: Array
    mixing: Array  # (2 + landmark, shape), applied to [1, value, kernels]

    @classmethod
    def of(cls, observed: Array, curves: int) -> "Shapes":
        standard = np.array([observed.mean(), observed.std() or 1.0])
        sample = np.quantile((observed - standard[0]) / standard[1], np.linspace(0, 1, 500))
        even = np.linspace(sample[0], sample[-1], LANDMARKS // 2)
        landmarks = np.unique(np.r_[even, np.quantile(sample, np.linspace(0, 1, LANDMARKS // 2))])
        values, vectors = np.linalg.eigh(_kernel(landmarks, landmarks))
        kept = values > 1e-9 * values[-1]
        whitening = vectors[:, kept] / np.sqrt(values[kept])
        features = _kernel(sample, landmarks) @ whitening
        line = np.column_stack([np.ones_like(sample), sample])
        straight = np.linalg.lstsq(line, features)[0]
        _, sizes, directions = np.linalg.svd(features - line @ straight, full_matrices=False)
        count = min(curves, max(len(np.unique(observed)) - 2, 0), len(sizes))
        principal = directions[:count].T * np.sqrt(len(sample)) / max(sizes[0], 1e-6)
        mixing = np.vstack([-straight, whitening]) @ principal
        return cls(standard, landmarks, np.column_stack([np.eye(len(mixing))[1], mixing]))

    def __call__(self, values: Array) -> Array:
        scaled = (values - self.standard[0]) / self.standard[1]
        # Beyond the data the curves stay level, so that only the straight part extrapolates.
        inside = scaled.clip(self.landmarks[0], self.landmarks[-1])
        basis = np.column_stack([np.ones_like(inside), inside, _kernel(inside, self.landmarks)])
        return np.column_stack([scaled, basis @ self.mixing[:, 1:]])
