"""Simulated places with a known effect, as a long table, for the benchmark and the tests."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

EFFECT, MEMORY = 0.6, 0.3
TOTAL = EFFECT / (1 - MEMORY)  # the mean over all possible places
PROXIES = ["x1", "x2", "x3"]
WARM_UP = 50


def places(count: int, steps: int, seed: int, spread: float = 0, shared: float = 0) -> pd.DataFrame:
    """The system of `systems.System` at each place, with levels of its own.

    `spread` is the standard deviation of the total effect between places, and `shared` the
    correlation of every noise between any two.
    """
    rng, length = np.random.default_rng(seed), steps + WARM_UP

    def noise(size: float) -> np.ndarray:
        common, own = rng.normal(size=length), rng.normal(size=(count, length))
        return size * (np.sqrt(shared) * common + np.sqrt(1 - shared) * own)

    z = lfilter([0.6], [1, -0.8], noise(1))
    w = lfilter([1], [1, -0.4], 0.9 * z + noise(0.9))
    effects = EFFECT + spread * (1 - MEMORY) * rng.normal(size=(count, 1))
    y = lfilter([1], [1, -MEMORY], effects * w + 1.1 * z + noise(0.6))
    proxies = {
        name: gain * z + noise(0.7) for name, gain in zip(PROXIES, (1, -0.8, 0.6), strict=True)
    }
    level = rng.normal(size=(count, 1))  # a confounder of its own, between the places
    columns = {"w": w + level, "y": y - 2 * level, **proxies}
    index = pd.MultiIndex.from_product(
        [[f"place {number + 1}" for number in range(count)], range(steps)],
        names=["station", "time"],
    )
    return pd.DataFrame({name: v[:, WARM_UP:].ravel() for name, v in columns.items()}, index)
