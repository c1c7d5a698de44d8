"""Real records in which the effect is known. docs/benchmarks.md says where the files come from.

In a network of instruments no reading changes another, so any effect is the one that we add:

    recorded   cause, outcome and proxies are the instruments as they were read
    rebuilt    one instrument is z, and others, from other years, are the noises; so the model's
               assumptions hold, and only the shapes are real

Below a confluence, a river's flow adds to that of the other branch, so its effect is 1.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

STEPS = 1000
EFFECTS = (0.0, 0.2, -0.3, 0.6)  # standard deviations of Y per standard deviation of W
CITIES = ("BASEL", "DE_BILT", "DRESDEN", "DUSSELDORF", "HEATHROW", "KASSEL", "MUENCHEN", "TOURS")
RIVERS = ["Iller11", "Lech22", "Isar19", "Naab24", "Regen27", "Saalach29", "Salzach31"]
# Gauges: the branch, the one below the junction, and the proxies of the other branch.
CONFLUENCES = (
    ["Inn13", "Donau1", "Donau5", "Isar15", "Naab23", "Regen25"],
    ["Donau2", "Donau1", "Saalach28", "Salzach30", "Salzach31"],
)


class Case(NamedTuple):
    table: pd.DataFrame  # w, y, x1, x2, ... on dates
    total: float


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, index_col=0, parse_dates=True).rename_axis("date")


def networks(folder: Path) -> dict[str, pd.DataFrame]:
    weather = _read(folder / "europe_weather/weather_prediction_dataset.csv")

    def across_cities(variable: str) -> pd.DataFrame:
        return weather.filter([f"{city}_{variable}" for city in CITIES])

    return {
        "Irish wind": _read(folder / "irish_wind/wind.csv"),
        "European temperature": across_cities("temp_max"),
        "European rain": across_cities("precipitation"),
        "Bavarian rivers": np.log(_read(folder / "danube/discharge.csv")[RIVERS]),
    }


def _window(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    first = rng.integers(len(table) - STEPS)
    names = ["w", "y", *(f"x{number}" for number in range(1, table.shape[1] - 1))]
    return table[first : first + STEPS].set_axis(names, axis=1)


def _with_effect(table: pd.DataFrame, rng: np.random.Generator) -> Case:
    total = rng.choice(EFFECTS) * table["y"].std() / table["w"].std()
    spread = table["w"].rolling(rng.integers(1, 4), min_periods=1).mean()
    return Case(table.assign(y=table["y"] + total * spread), total)


def recorded(network: pd.DataFrame, rng: np.random.Generator) -> Case:
    chosen = network.sample(rng.integers(6, min(network.shape[1], 9) + 1), axis=1, random_state=rng)
    return _with_effect(_window(chosen, rng), rng)


def rebuilt(network: pd.DataFrame, rng: np.random.Generator) -> Case:
    sources = network.sample(7, axis=1, random_state=rng)
    sources = ((sources - sources.mean()) / sources.std()).to_numpy().T
    z, *noises = (np.roll(values, k * len(values) // 7) for k, values in enumerate(sources))
    mixed = np.outer(z, [0.9, 0.9, 1.0, -0.7, 0.8, 0.6]) + 0.7 * np.transpose(noises)
    return _with_effect(_window(pd.DataFrame(mixed, network.index), rng), rng)


def makers(folder: Path) -> dict[tuple[str, str], Callable[[np.random.Generator], Case]]:
    """By kind and record."""
    found = {
        (kind.__name__, name): lambda rng, kind=kind, network=network: kind(network, rng)
        for kind in (rebuilt, recorded)
        for name, network in networks(folder).items()
    }
    flows = _read(folder / "danube/discharge.csv")
    for gauges in CONFLUENCES:
        table = flows[gauges]
        found["confluence", gauges[0]] = lambda rng, table=table: Case(_window(table, rng), 1.0)
    return found
