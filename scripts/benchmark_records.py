"""The total effect on real records in which it is known, beside other methods.

    pip install tigramite    # under the GPL, so for this benchmark only
    python -m scripts.benchmark_records FOLDER [--seeds 10] [--first-seed 1000] [--proxies N]

Figures are in standard deviations of Y per standard deviation of W. The interval score is the
width plus 40 times any distance by which the interval misses (Gneiting and Raftery 2007).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from scevae_cli import estimate
from scevae_cli.data.file import from_memory
from scevae_cli.effects.result import Interval
from scevae_cli.models.linear import residuals
from scevae_cli.settings import option
from scripts.benchmark_accuracy import tigramite_response
from scripts.records import Case, makers

UNBOUNDED = 3.0  # the width that an interval without bounds is charged


def judged(interval: Interval, truth: float, unit: float) -> dict[str, float]:
    lower, upper, width, beyond = interval["lower"], interval["upper"], UNBOUNDED, 0.0
    if lower is not None and upper is not None:
        width, beyond = (upper - lower) / unit, max(lower - truth, truth - upper, 0) / unit
    miss = abs((interval["estimate"] or 0) - truth) / unit
    return {"miss": miss, "covered": beyond == 0, "score": width + 40 * beyond}


def score(case: Case, most_proxies: int) -> dict[tuple[str, str], float]:
    table = case.table.iloc[:, : 2 + most_proxies]
    unit = table["y"].std() / table["w"].std()
    proxies = list(table.filter(regex="^x"))
    metrics = estimate(table, "w", "y", proxies, intervention="gaussian", checks="none").metrics
    found = {
        (model, name): value
        for model, key in (("structured", "effect"), ("regression", "adjusted"))
        for name, value in judged(metrics[key]["total"], case.total, unit).items()
    }
    # Tigramite knows no calendar, so it gets anomalies from the one that we use.
    calendar = from_memory(table, option("dataset", "file", cause="w", effect="y")).series.calendar
    design = np.column_stack([np.ones(len(table)), calendar])
    anomalies = residuals(table.to_numpy(float), design, np.ones(len(table), bool))
    total = tigramite_response(pd.DataFrame(anomalies, columns=table.columns)).sum()
    return found | {("tigramite", "miss"): abs(total - case.total) / unit}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds the records")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--proxies", type=int, default=99, help="use at most so many")
    arguments = parser.parse_args()
    cases = {
        (*name, seed): make(np.random.default_rng([seed, number]))
        for number, (name, make) in enumerate(makers(arguments.folder).items())
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    }
    scores = Parallel(-1)(delayed(score)(case, arguments.proxies) for case in cases.values())
    rows = pd.DataFrame(dict(zip(cases, scores, strict=True))).T.astype(float)
    for level in ([0, 1], 0):
        print(rows.groupby(level=level, sort=False).mean().round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
