"""Coverage and cost of one effect from many places.

python -m scripts.benchmark_places [--seeds 40] [--first-seed 1000]
"""

import argparse
import os
import time
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from scevae_cli import Estimate, estimate
from scripts.place_systems import PROXIES, TOTAL, places

# The way of combining, and the arguments of `places`.
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "pooled": ("pooled", {"count": 16, "steps": 600, "spread": 0.15}),
    "pooled, correlated": ("pooled", {"count": 16, "steps": 600, "spread": 0.15, "shared": 0.6}),
    "pooled, correlated and alike": ("pooled", {"count": 16, "steps": 600, "shared": 0.6}),
    "stacked": ("stacked", {"count": 80, "steps": 25}),
    "stacked, correlated": ("stacked", {"count": 80, "steps": 25, "shared": 0.6}),
    "one series": ("mean", {"count": 1, "steps": 2000}),
}


def fitted(space: str, seed: int, **system: Any) -> Estimate:
    table = places(seed=seed, **system)
    return estimate(table, "w", "y", PROXIES, space=space, intervention="shift", checks="none")


def score(space: str, system: dict[str, Any], seed: int) -> dict[str, float]:
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # the seeds have the cores
    middle, lower, upper = fitted(space, seed, **system).effect["total"].values()
    return {"bias": middle - TOTAL, "width": upper - lower, "covered": lower < TOTAL < upper}


def seconds(space: str, count: int, steps: int) -> float:
    start = time.perf_counter()
    fitted(space, 0, count=count, steps=steps)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", default="", help="the cases whose names start so, or time")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for name, case in CASES.items():
        if name.startswith(arguments.only):
            rows = pd.DataFrame(Parallel(-1)(delayed(score)(*case, seed) for seed in seeds))
            means = ", ".join(f"{key} {value:.3f}" for key, value in rows.mean().items())
            print(f"{name}: {means}", flush=True)
    if "time".startswith(arguments.only):
        seconds("stacked", 8, 25)  # loads the compiled code
        for space, count, steps in (("cells", 16, 600), ("pooled", 16, 600), ("stacked", 80, 25)):
            few, many = (seconds(space, size, steps) for size in (count, 10 * count))
            print(f"{space}: {count} places take {few:.1f} s, and {10 * count} take {many:.1f} s")


if __name__ == "__main__":
    main()
