"""Accuracy on simulated systems with a known effect, beside other methods.

    pip install tigramite    # under the GPL, so for this benchmark only
    python -m scripts.benchmark_accuracy [--seeds 5] [--first-seed 1000]
    python -m scripts.benchmark_accuracy --checks    how often each check fails

Errors are the RMSE of the ITE in standard deviations of Y, averaged over seeds.
"""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from scevae_cli import estimate
from scevae_cli.data.series import Array
from scevae_cli.effects.result import Result
from scevae_cli.models.linear import lagged
from scripts.systems import BROKEN, IDENTIFIABLE, UNIDENTIFIABLE

SYSTEMS = {**IDENTIFIABLE, **UNIDENTIFIABLE}
PEER_LAGS = 8  # enough for the longest delay among the systems
PEER_HORIZON = 14


def ours(table: pd.DataFrame, model: str, checks: str = "quick", classes: bool = False) -> Result:
    proxies = list(table.filter(regex="^x"))
    settings = {"intervention.column": "w_hat", "dataset.categorical": proxies if classes else []}
    return estimate(
        table,
        "w",
        "y",
        proxies,
        model=model,
        checks=checks,
        intervention="column",
        settings=settings,
    )


def tigramite_response(table: pd.DataFrame) -> Array:
    """Optimal adjustment, on a graph in which the proxies are the confounders."""
    from tigramite.causal_effects import CausalEffects
    from tigramite.data_processing import DataFrame

    values = table[["w", "y", *table.filter(regex="^x")]].to_numpy()
    count, steps = values.shape[1], PEER_HORIZON + 1
    links = [(0, 0, 1), (1, 1, 1), *((0, 1, lag) for lag in range(PEER_LAGS + 1))]
    links += product(range(2, count), (0, 1), range(3))
    # Unrolled in time, since tigramite takes minutes to unroll a stationary graph of this size.
    graph = np.full((count, count, steps, steps), "", dtype="<U3")
    for source, target, lag in links:
        for age in range(steps - lag):
            graph[source, target, age + lag, age] = "-->"
            graph[target, source, age, age + lag] = "<--"
    causes = [(0, -lag) for lag in range(steps)]
    effects = CausalEffects(graph, "tsg_dag", X=causes, Y=[(1, 0)])
    effects.fit_total_effect(DataFrame(values), LinearRegression())
    doses = np.eye(len(effects.listX) + 1, len(effects.listX))
    predicted = effects.predict_total_effect(doses).ravel()
    response = predicted[:-1] - predicted[-1]
    return response[np.argsort([-lag for _, lag in effects.listX])]


def proximal_response(table: pd.DataFrame) -> Array:
    """Two-stage least squares: half of the proxies, and all their lags, instrument the others."""
    w, y, x = table["w"].to_numpy(), table["y"].to_numpy(), table.filter(regex="^x").to_numpy()
    own = np.column_stack([lagged(w, range(PEER_LAGS + 1), 0), lagged(y, [1], 0), np.ones(len(y))])
    adjusted, others = np.hsplit(x, [max(x.shape[1] // 2, 1)])
    instruments = np.column_stack([own, others, lagged(x, [1], 0)])
    design = np.column_stack([own, instruments @ np.linalg.lstsq(instruments, adjusted)[0]])
    coefficients = np.linalg.lstsq(design[PEER_LAGS:], y[PEER_LAGS:])[0]
    impulse = np.eye(PEER_HORIZON + 1)[0]
    return lfilter(coefficients[: PEER_LAGS + 1], [1, -coefficients[PEER_LAGS + 1]], impulse)


def score(name: str, seed: int) -> dict[str, object]:
    draw, classes = SYSTEMS[name].draw(seed), SYSTEMS[name].levels > 0
    filled = draw.table.interpolate(limit_direction="both")

    def error(ite: Array) -> float:
        return float(np.sqrt(np.mean((ite - draw.ite) ** 2)) / draw.table["y"].std())

    def peer(response: Callable[[pd.DataFrame], Array]) -> float:
        return error(lfilter(response(filled), [1], filled["w"] - filled["w_hat"]))

    runs = {m: ours(draw.table, m, classes=classes) for m in ("structured", "paper", "regression")}
    _, lower, upper = runs["structured"].metrics["effect"]["total"].values()
    return {
        "system": name,
        **{model: error(run.arrays["ite"].to_numpy()) for model, run in runs.items()},
        "tigramite": peer(tigramite_response),
        "proximal 2SLS": peer(proximal_response),
        "no effect": error(0 * draw.ite),
        "covered": lower is None or lower <= draw.total <= upper,
        "identified": runs["structured"].metrics["verdict"] == "identified",
    }


def failures(name: str, seed: int) -> dict[str, object]:
    table = BROKEN[name](seed) if name in BROKEN else SYSTEMS[name].draw(seed).table
    checks = ours(table, "structured", "all", name in SYSTEMS and SYSTEMS[name].levels > 0)
    failed = {check["name"]: check["outcome"] == "failed" for check in checks.metrics["checks"]}
    kind = f"built to fail: {name}" if name in BROKEN else "sound systems"
    return {
        "system": kind,
        **{check: failed[check] for check in BROKEN},
        "any": any(failed.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--checks", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    task, names = (failures, [*IDENTIFIABLE, *BROKEN]) if arguments.checks else (score, SYSTEMS)
    rows = pd.DataFrame(Parallel(-1)(delayed(task)(*case) for case in product(names, seeds)))
    table = rows.groupby("system", sort=False).mean()
    if not arguments.checks:
        table.loc["mean of the identifiable"] = table.loc[list(IDENTIFIABLE)].mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
