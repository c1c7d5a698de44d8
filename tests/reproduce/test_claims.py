from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from scevae_cli.reproduce.claims import CLAIMS, jackknife, judge
from scevae_cli.reproduce.sweeps import DECONFOUNDER, PAPER, Sweep

SCORES = ("rmse_ite", "rmse_y", "rmse_y_counterfactual")
KEYS = ("method", "intervention.name", "model.latent_dim", "dataset.d2", "seed")


def sweep_with(planted, seeds=5):
    """Scores that differ greatly between seeds, plus a little noise and the planted pattern."""
    cells = product(
        [PAPER, DECONFOUNDER], ["gaussian", "knockoff"], [1, 20], [0.8, 1.6], range(seeds)
    )
    jobs, rng = pd.DataFrame(cells, columns=KEYS), np.random.default_rng(0)
    for score in SCORES:
        jobs[score] = jobs["seed"] + planted(jobs) + rng.normal(0, 0.01, len(jobs))
    return Sweep(Path(), jobs, len(jobs), [])


PATTERNS = [
    lambda jobs: jobs["intervention.name"] == "gaussian",
    lambda jobs: jobs["method"] == DECONFOUNDER,
    lambda jobs: jobs["dataset.d2"],
    lambda jobs: jobs["seed"] * jobs["model.latent_dim"] / 20,
]


@pytest.mark.parametrize(("claim", "pattern"), list(zip(CLAIMS, PATTERNS, strict=True)))
def test_claim_holds_only_where_its_pattern_is_planted(claim, pattern):
    assert judge(claim, sweep_with(lambda jobs: 0.2 * pattern(jobs)))[0] == "reproduced"
    assert judge(claim, sweep_with(lambda jobs: 0))[0] == "not reproduced"
    outcome, evidence = judge(claim, sweep_with(lambda jobs: -0.2 * pattern(jobs)))
    assert outcome == "not reproduced"
    assert "the opposite" in evidence


def test_interval_of_a_difference_is_the_paired_t_interval():
    jobs = sweep_with(PATTERNS[0]).jobs
    means = jobs[jobs["method"] == PAPER].pivot_table("rmse_ite", "seed", "intervention.name")
    expected = ttest_rel(means["gaussian"], means["knockoff"]).confidence_interval()
    interval = jackknife(next(iter(CLAIMS[0].contrasts.values())), jobs)
    assert (interval["lower"], interval["upper"]) == pytest.approx(tuple(expected))


def test_too_little_evidence_is_no_test():
    whole = sweep_with(PATTERNS[0])
    unfinished = Sweep(Path(), whole.jobs[1:], whole.planned, [])
    knockoffs = whole.jobs[whole.jobs["intervention.name"] == "knockoff"]
    narrowed = Sweep(Path(), knockoffs, len(knockoffs), [])
    for sweep in (None, unfinished, narrowed, sweep_with(PATTERNS[0], seeds=2)):
        assert judge(CLAIMS[0], sweep)[0] == "not tested"
