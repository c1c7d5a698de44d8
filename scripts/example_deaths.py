"""Write a simulated city's daily deaths, for docs/effects.md.

Ten years. Heat above 20 °C kills within three days, and cold below it over three weeks. Each
10 µg/m³ of PM10 raises that day's rate by 0.5%. Every winter has an epidemic of its own size.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from scevae_cli.data.series import Array, delay

LAGS = np.arange(22)


def log_ratio(temperature: Array | float) -> Array:
    """(..., lag) of the rate after one day at this temperature, against 20 °C."""
    above = np.expand_dims(temperature, -1) - 20.0
    prompt, late = 0.4**LAGS, LAGS * 0.75**LAGS
    heat, cold = 0.002 * above.clip(min=0) ** 2, 0.0003 * above.clip(max=0) ** 2
    return heat * prompt / prompt.sum() + cold * late / late.sum()


def deaths(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    days = pd.date_range("2011-01-01", "2020-12-31", name="date")
    summer = np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 200) / 365.25)
    weather, smog = lfilter([0.7], [1, -0.7], rng.normal(size=(2, len(days))))
    temperature = 11 + 12 * summer + 4.5 * weather
    pm10 = 30 * np.exp(0.15 * weather + 0.4 * smog)
    epidemics = (
        summer.clip(max=0) ** 4 * rng.exponential(0.06, 11)[days.year - 2011 + (days.month > 7)]
    )
    by_lag = log_ratio(temperature)
    from_weather = sum(delay(by_lag[:, lag], lag, 0) for lag in LAGS)
    rate = 120 * np.exp(from_weather + np.log(1.005) / 10 * pm10 + epidemics - 0.03 * summer)
    columns = {"deaths": rng.poisson(rate), "temperature (°C)": temperature, "pm10 (µg/m³)": pm10}
    return pd.DataFrame(columns, index=days).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the CSV file to write")
    deaths().to_csv(parser.parse_args().path)
