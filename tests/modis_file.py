"""A made-up file with the MODIS file's columns and a planted effect. It is not the real data.

A hidden confounder, shared by all cells, drives the aerosols, the clouds and the meteorological
columns. Within a day `cod` rises by `effect` for each unit of `tot_aod`, and by nothing later.
As a script: python tests/modis_file.py PATH DAYS LATITUDES LONGITUDES
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

EFFECT = 10.0
FIRST_DAY = 1_072_915_200  # 2004-01-01 in Unix seconds


def modis_table(days=400, shape=(2, 2), effect=EFFECT, seed=0, absent=0.05):
    """`effect` is a number or an array of `shape`; `absent` is the share of rows left out."""
    rng = np.random.default_rng(seed)
    size = (days, *shape)
    z = lfilter([0.6], [1, -0.8], rng.standard_normal((days, 1, 1)), axis=0)

    def noise():
        """Half of it is the same in every cell, so that it outlasts the daily mean."""
        return (rng.standard_normal((days, 1, 1)) + rng.standard_normal(size)) / np.sqrt(2)

    aod = 0.4 + 0.04 * z + 0.06 * noise()
    day, row, column = np.indices(size)
    table = {
        "tot_aod": aod,
        "tot_ai": 0.8 * aod + 0.02 * noise(),
        "RH700": 30 + 6 * z + 5 * noise(),
        "RH850": 55 + 7 * z + 5 * noise(),
        "RH900": 75 + 4 * z + 4 * noise(),
        "EIS": 5 - 1.5 * z + noise(),
        "LTS": 18 - z + noise(),
        "whoi_sst": 293 + 1.5 * z + noise(),
        "l_re": 14 + noise(),
        "w500": 0.02 - 0.02 * z + 0.02 * noise(),
        "cwp": 90 + 10 * noise(),
        "cod": 8 + effect * aod + z + 0.5 * noise(),
        "liq_pc": rng.uniform(size=size),
        "precip": rng.uniform(0, 0.52, size),
        "lats": row - 39.5,
        "lons": column - 114.5,
        "timestamp": FIRST_DAY + 86_400 * day,
    }
    frame = pd.DataFrame({name: values.ravel() for name, values in table.items()})
    return frame[rng.uniform(size=len(frame)) >= absent]


def write_modis_file(path, **options):
    modis_table(**options).to_csv(path)
    return path


if __name__ == "__main__":
    days, *shape = map(int, sys.argv[2:])
    write_modis_file(sys.argv[1], days=days, shape=shape)
