"""Counts, 0/1 outcomes and groups, where the truth is known.

    python -m scripts.benchmark_counts [--seeds 50] [--first-seed 1000] [--chicago FILE]

With FILE, which is dlnm's chicagoNMMAPS as a CSV, a faint effect is also planted on its real pm10.
Needs statsmodels, which the extra `dev` installs.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from joblib import Parallel, delayed

from scevae_cli import estimate
from scevae_cli.effects.result import Interval
from scripts.systems import System, as_events

PROMPT = System(memory=0, effect_noise=0)  # so that a GLM's only fault is the confounding
# The outcome, its mean, and the scale of the system's y that is its predictor.
EVENTS = [("count", 0.5, 0.4), ("count", 3, 0.4), ("count", 100, 0.4), ("binary", 0.3, 1.0)]
PLANTED, PLANTED_LAGS = 1.006, 15  # a rate ratio per 10
QUICK: dict[str, Any] = {"intervention": "shift", "checks": "none"}


def judged(ratio: Interval, truth: float) -> dict[str, float]:
    middle, lower, upper = np.log(np.array([*ratio.values()], dtype=float))
    covered = lower < truth < upper
    return {"estimate": middle, "truth": truth, "width": upper - lower, "covered": covered}


def confounded(outcome: str, mean: float, scale: float, seed: int) -> dict[str, float]:
    draw = as_events(PROMPT.draw(seed), outcome, mean, scale, seed)
    found = estimate(draw.table, "w", "y", draw.proxies, outcome=outcome, **QUICK).metrics
    family = sm.families.Poisson() if outcome == "count" else sm.families.Binomial()
    glm = sm.GLM(draw.table["y"], sm.add_constant(draw.table[["w", *draw.proxies]]), family).fit()
    return judged(found["effect_ratio"]["total"], draw.total) | {"GLM": glm.params["w"]}


def planted(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """On the record's own seasons, with fresh noise."""
    slope = np.log(PLANTED) / 10
    pm10 = table["pm10"].interpolate(limit_direction="both")
    usual = table["death"].rolling(121, min_periods=1, center=True, win_type="hann").mean()
    raised = slope * (pm10.rolling(PLANTED_LAGS, min_periods=1).mean() - pm10.mean())
    table = table.assign(death=np.random.default_rng(seed).poisson(usual * np.exp(raised)))
    found = estimate(table, "pm10", "death", controls="temp", outcome="count", per=10, **QUICK)
    return judged(found.metrics["effect_ratio"]["total"], np.log(PLANTED))


def grouped(outcome: str, difference: float, seed: int) -> dict[str, float]:
    """By season. Summer's cause is noisier, and its effect is larger by `difference`."""
    draw, rng = replace(PROMPT, effect_noise=0.6).draw(seed), np.random.default_rng([seed, 2])
    days = pd.date_range("2001-01-01", periods=len(draw.table))
    summer = np.isin(days.month, [6, 7, 8])
    noise = summer * rng.normal(size=len(days))
    w = draw.table["w"] + noise
    table = draw.table.assign(date=days, w=w, y=draw.table["y"] + 0.6 * noise)
    draw = replace(draw, table=table.assign(y=table["y"] + difference * summer * w))
    draw = as_events(draw, outcome, 10, 0.2, seed) if outcome == "count" else draw
    found = estimate(draw.table, "w", "y", draw.proxies, outcome=outcome, by="season", **QUICK)
    return {"rejected": found.metrics["groups_p_value"] < 0.05}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=50, help="twice as many test the groups")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--chicago", type=Path, metavar="FILE")
    parser.add_argument("--only", default="", help="the cases whose names start so")
    arguments = parser.parse_args()
    cases: dict[str, Callable[[int], dict[str, float]]] = {
        f"{outcome}, mean {mean}": partial(confounded, outcome, mean, scale)
        for outcome, mean, scale in EVENTS
    }
    for outcome, difference in (("continuous", 0), ("count", 0), ("count", 0.4)):
        cases[f"groups, {outcome}, apart by {difference}"] = partial(grouped, outcome, difference)
    if arguments.chicago:
        table = pd.read_csv(arguments.chicago, usecols=["death", "pm10", "temp"])
        table["date"] = pd.date_range("1987-01-01", periods=len(table))
        cases["planted on Chicago"] = partial(planted, table)
    for name, case in cases.items():
        if name.startswith(arguments.only):
            seeds = arguments.first_seed + np.arange(arguments.seeds * (1 + name.endswith("by 0")))
            rows = pd.DataFrame(Parallel(-1)(delayed(case)(int(seed)) for seed in seeds))
            means = ", ".join(f"{key} {value:.4g}" for key, value in rows.mean().items())
            print(f"{name}: {means}", flush=True)


if __name__ == "__main__":
    main()
