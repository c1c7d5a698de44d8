"""A simulated grid with a known effect in its eastern half, and confounding in every cell.

Each cell has a confounder and noises of its own; every e is a new standard normal draw.

    z_t = 0.85 z_t-1 + 0.53 e                    hidden, with variance 1
    x_t = (0.9, 0.7, -0.8) z_t + 0.7 e           the proxies x1, x2, x3
    w_t = 0.5 w_t-1 + 0.8 z_t + 0.8 e
    y_t = 0.4 y_t-1 + 1.2 z_t + b w_t + 0.7 e    b is 0.5 in the east and 0 in the west

So the total effect, stored as `true_total`, is b / 0.6.
As a script: python scripts/confounded_grid.py PATH [ROWS COLUMNS STEPS]
"""

import sys

import numpy as np
import xarray as xr
from scipy.signal import lfilter

SETTLING_STEPS = 200
CONFOUNDER_MEMORY, CAUSE_MEMORY, EFFECT_MEMORY = 0.85, 0.5, 0.4
PROXY_GAINS = {"x1": 0.9, "x2": 0.7, "x3": -0.8}


def confounded_grid(
    rows: int = 10, columns: int = 10, steps: int = 1000, seed: int = 0
) -> xr.Dataset:
    rng = np.random.default_rng(seed)

    def noise(size: float) -> np.ndarray:
        return rng.normal(0, size, (SETTLING_STEPS + steps, rows, columns))

    def remembering(memory: float, drive: np.ndarray) -> np.ndarray:
        return lfilter([1], [1, -memory], drive, axis=0)

    slope = np.tile(0.5 * (np.arange(columns) >= columns / 2), (rows, 1))
    z = remembering(CONFOUNDER_MEMORY, noise(np.sqrt(1 - CONFOUNDER_MEMORY**2)))
    w = remembering(CAUSE_MEMORY, 0.8 * z + noise(0.8))
    y = remembering(EFFECT_MEMORY, 1.2 * z + slope * w + noise(0.7))
    fields = {"w": w, "y": y} | {name: gain * z + noise(0.7) for name, gain in PROXY_GAINS.items()}
    grid = xr.Dataset(
        {name: (("time", "lat", "lon"), data[SETTLING_STEPS:]) for name, data in fields.items()},
        {"time": np.arange(steps), "lat": np.arange(rows) + 0.5, "lon": np.arange(columns) + 0.5},
    )
    return grid.assign(true_total=(("lat", "lon"), slope / (1 - EFFECT_MEMORY)))


if __name__ == "__main__":
    confounded_grid(*map(int, sys.argv[2:])).to_netcdf(sys.argv[1])
