"""The smoother's CPU back end: banded Cholesky factorisation and Takahashi's selected inverse."""

import numpy as np

from scevae_cli.models.compiled import compiled


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def smooth_banded(
    precision: np.ndarray,
    shift: np.ndarray,
    width: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    log_determinant: np.ndarray,
) -> None:
    """Fill the last three arrays; see `smoother.smooth`. Row i of a band holds entries (i, i+j)."""
    batch, steps, size = shift.shape
    length = (steps - 1) * width + size
    for problem in range(batch):
        band = np.zeros((length + size, size))
        solution = np.zeros(length + size)
        for t in range(steps):
            for i in range(size):
                solution[t * width + i] += shift[problem, t, i]
                for j in range(i, size):
                    band[t * width + i, j - i] += precision[problem, t, i, j]

        # L D L' in place: column 0 keeps D, the others keep L.
        total = 0.0
        for i in range(length):
            pivot = band[i, 0]
            total += np.log(pivot)
            for j in range(1, size):
                ratio = band[i, j] / pivot
                for k in range(j, size):
                    band[i + j, k - j] -= ratio * band[i, k]
                solution[i + j] -= ratio * solution[i]
                band[i, j] = ratio
        log_determinant[problem] = total

        inverse = np.zeros((length + size, size))
        for i in range(length - 1, -1, -1):
            value, variance = solution[i] / band[i, 0], 1 / band[i, 0]
            for j in range(1, size):
                entry = 0.0
                for k in range(1, j):
                    entry -= band[i, k] * inverse[i + k, j - k]
                for k in range(j, size):
                    entry -= band[i, k] * inverse[i + j, k - j]
                inverse[i, j] = entry
                variance -= band[i, j] * entry
                value -= band[i, j] * solution[i + j]
            solution[i], inverse[i, 0] = value, variance

        for t in range(steps):
            for i in range(size):
                mean[problem, t, i] = solution[t * width + i]
                for j in range(i, size):
                    entry = inverse[t * width + i, j - i]
                    covariance[problem, t, i, j] = entry
                    covariance[problem, t, j, i] = entry
