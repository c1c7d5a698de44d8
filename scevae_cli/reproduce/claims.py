"""Whether the paper's four claims hold in our results.

A claim consists of contrasts, each of which is positive if the paper is right. A contrast holds
when its 95% interval lies above zero. Seeds are the independent units, as all settings of one seed
share their random numbers; the interval is a jackknife over them, which for a mean is a paired t.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scevae_cli.effects.result import Interval
from scevae_cli.report.numbers import estimate_and_bounds
from scevae_cli.report.table import Table
from scevae_cli.reproduce.sweeps import DECONFOUNDER, PAPER, Sweep

MIN_SEEDS = 3
_OUTCOME_SCORES = {"rmse_y": "RMSE Y", "rmse_y_counterfactual": "RMSE Ŷ"}
Statistic = Callable[[pd.DataFrame], float]  # NaN where the jobs lack what it compares


def _advantage(
    score: str, winner: tuple[str, str], loser: tuple[str, str], jobs: pd.DataFrame
) -> float:
    means = jobs.groupby(["method", "intervention.name"])[score].mean()
    return float(means.get(loser, np.nan) - means.get(winner, np.nan))


def _rise(values: pd.Series) -> float:
    """The least-squares line's change from the smallest setting in the index to the largest."""
    setting = values.index.to_numpy(dtype=float)
    if len(values) < 2 or values.isna().any():
        return np.nan
    return float(np.polyfit(setting, values.to_numpy(dtype=float), 1)[0] * np.ptp(setting))


def _error_rise(score: str, jobs: pd.DataFrame) -> float:
    return _rise(jobs.groupby("dataset.d2")[score].mean())


def _spread_rise(score: str, jobs: pd.DataFrame) -> float:
    spreads = jobs.groupby(["model.latent_dim", "dataset.d2"])[score].std()
    return _rise(spreads.groupby("model.latent_dim").mean())


@dataclass(frozen=True)
class Claim:
    statement: str
    experiment: str
    contrasts: Mapping[str, Statistic]


CLAIMS = (
    Claim(
        "The knockoff beats the Gaussian intervention",
        "table1",
        {
            f"{name}, Gaussian minus knockoff": partial(
                _advantage, score, (PAPER, "knockoff"), (PAPER, "gaussian")
            )
            for score, name in (("rmse_ite", "RMSE ITE"), ("rmse_y_counterfactual", "RMSE Ŷ"))
        },
    ),
    Claim(
        "SCEVAE beats the Deconfounder",
        "table1",
        {
            f"{name}, {DECONFOUNDER} minus SCEVAE, with the knockoff": partial(
                _advantage, score, (PAPER, "knockoff"), (DECONFOUNDER, "knockoff")
            )
            for score, name in _OUTCOME_SCORES.items()
        },
    ),
    Claim(
        "Error grows with d2",
        "fig6",
        {
            f"rise of {name} over the range of d2": partial(_error_rise, score)
            for score, name in _OUTCOME_SCORES.items()
        },
    ),
    Claim(
        "Uncertainty grows with D_Z",
        "fig6",
        {
            f"rise of the standard deviation of {name} over the range of D_Z": partial(
                _spread_rise, score
            )
            for score, name in _OUTCOME_SCORES.items()
        },
    ),
)


def jackknife(statistic: Statistic, jobs: pd.DataFrame) -> Interval:
    seeds = jobs["seed"].unique()
    count, estimate = len(seeds), statistic(jobs)
    without = np.array([statistic(jobs[jobs["seed"] != seed]) for seed in seeds])
    margin = float(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * without.var()))
    return {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin}


def judge(claim: Claim, sweep: Sweep | None) -> tuple[str, str]:
    """The outcome, and the evidence for it."""
    if sweep is None:
        return "not tested", f"The sweep {claim.experiment} has not been run."
    if len(sweep.jobs) < sweep.planned:
        return "not tested", f"Some jobs of {claim.experiment} did not finish."
    if sweep.jobs["seed"].nunique() < MIN_SEEDS:
        return "not tested", f"A test needs at least {MIN_SEEDS} seeds."
    if any(np.isnan(statistic(sweep.jobs)) for statistic in claim.contrasts.values()):
        return "not tested", "The overrides leave nothing to compare."
    held, sentences = [], []
    for name, statistic in claim.contrasts.items():
        interval = jackknife(statistic, sweep.jobs)
        held.append((interval["lower"] or 0) > 0)
        opposite = (interval["upper"] or 0) < 0
        reading = (
            "as claimed" if held[-1] else "the opposite" if opposite else "no clear difference"
        )
        estimate, bounds = estimate_and_bounds(interval, "")
        sentences.append(f"{name[0].upper()}{name[1:]}: {estimate} ({bounds}), {reading}.")
    outcome = "reproduced" if all(held) else "partly reproduced" if any(held) else "not reproduced"
    return outcome, " ".join(sentences)


def claim_table(sweeps: Mapping[str, Sweep]) -> Table:
    rows = [[claim.statement, *judge(claim, sweeps.get(claim.experiment))] for claim in CLAIMS]
    note = (
        "Each difference is positive if the paper is right, is averaged over the other settings, "
        "and has a 95% interval over seeds. It counts only if that interval lies above zero."
    )
    caveats = [
        f"{name}: {caveat}"
        for name in dict.fromkeys(claim.experiment for claim in CLAIMS)
        for caveat in (sweeps[name].caveats() if name in sweeps else [])
    ]
    return Table("The paper's claims", ["Claim", "Outcome", "Evidence"], rows, [note, *caveats])
