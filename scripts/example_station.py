"""Write a simulated weather station's export, for docs/tutorial.md.

Four years of days. Each 10 µg/m³ of fine dust (PM2.5) takes 4 W/m² of sunlight on the same day, and
none later. Stagnant high-pressure weather hides that, as it both traps dust and clears the sky. The
station cannot measure stagnation itself, only three noisy signs of it.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

EFFECT = -0.4  # W/m² for each µg/m³


def station(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    days = pd.date_range("2021-01-01", "2024-12-31", name="date")
    summer = np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 180) / 365.25)

    def noise(size: float, memory: float = 0.0) -> np.ndarray:
        shocks = rng.normal(0, size * np.sqrt(1 - memory**2), len(days))
        return lfilter([1], [1, -memory], shocks)

    stagnation = noise(1, memory=0.8)
    traffic = 3 * (days.day_of_week < 5)
    dust = 32 - 4 * summer + traffic + 5 * stagnation + noise(4, memory=0.3)
    table = pd.DataFrame(
        {
            "pm25 (µg/m³)": dust,
            "sunlight (W/m²)": 170 + 80 * summer + 12 * stagnation + EFFECT * dust + noise(6),
            "pressure (hPa)": 1015 + 5 * stagnation + noise(5),
            "wind (m/s)": 6 - 0.9 * stagnation + noise(1),
            "humidity (%)": 68 - 6 * summer - 4 * stagnation + noise(5),
        },
        index=days,
    )
    return table.mask(rng.random(table.shape) < 0.02)  # sensors fail now and then


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the CSV file to write")
    station().to_csv(parser.parse_args().path, float_format="%.1f", na_rep="-9999")
