"""Smooth departures from a straight line, for the cause and the controls."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Array

# Gaussian-process priors of broad bends and of detail: (length in standard deviations, curves).
BROAD, FINE = (3.0, 3), (0.8, 4)
LANDMARKS = 24


def _kernels(values: Array, landmarks: Array) -> Array:
    squared = (values[:, None] - landmarks) ** 2
    return np.hstack([np.exp(-squared / (2 * length**2)) for length, _ in (BROAD, FINE)])


@dataclass(frozen=True)
class Shapes:
    """Column 0 is the standardised value. The others are the priors' principal curves, the broad
    ones first, each in its prior size and with no part of those before it over the data."""

    standard: Array  # mean and standard deviation
    landmarks: Array
    mixing: Array  # (2 + kernel, shape), applied to [1, value, kernels]

    @classmethod
    def of(cls, observed: Array, curves: int = BROAD[1] + FINE[1]) -> "Shapes":
        standard = np.array([observed.mean(), observed.std() or 1.0])
        scaled = np.sort(observed - standard[0]) / standard[1]
        sample = scaled[np.linspace(0, len(scaled) - 1, min(len(scaled), 1000)).astype(int)]
        even = np.linspace(sample[0], sample[-1], LANDMARKS // 2)
        landmarks = np.unique(np.r_[even, np.quantile(sample, np.linspace(0, 1, LANDMARKS // 2))])
        basis = np.column_stack([np.ones_like(sample), sample, _kernels(sample, landmarks)])
        mixing = np.eye(basis.shape[1], 2)
        curves = min(curves, len(np.unique(sample)) - 2)
        blocks = np.hsplit(np.eye(basis.shape[1])[:, 2:], 2)
        grams = np.hsplit(_kernels(landmarks, landmarks), 2)
        for (_, most), block, gram in zip((BROAD, FINE), blocks, grams, strict=True):
            values, vectors = np.linalg.eigh(gram)
            kept = values > 1e-10 * values[-1]
            prior = block @ vectors[:, kept] / np.sqrt(values[kept])
            prior -= mixing @ np.linalg.lstsq(basis @ mixing, basis @ prior)[0]
            _, sizes, directions = np.linalg.svd(basis @ prior, full_matrices=False)
            count = max(min(most, curves + 2 - mixing.shape[1]), 0)
            principal = directions[:count].T * np.sqrt(len(sample)) / max(sizes[0], 1e-6)
            mixing = np.column_stack([mixing, prior @ principal])
        return cls(standard, landmarks, mixing[:, 1:])

    def __call__(self, values: Array) -> Array:
        scaled = (values - self.standard[0]) / self.standard[1]
        # Beyond the data the curves stay level, so that only the straight part extrapolates.
        inside = scaled.clip(self.landmarks[0], self.landmarks[-1])
        basis = np.column_stack([np.ones_like(inside), inside, _kernels(inside, self.landmarks)])
        return np.column_stack([scaled, basis @ self.mixing[:, 1:]])
