from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from scevae_cli.models import linear
from scevae_cli.models.base import Fit
from scripts.systems import System
from tests.simulated import fit, load, total_effect

MEASURED = System(view=lambda z: z, proxy_noise=0)


def test_matches_least_squares_done_by_hand():
    table = System().draw(0, 500).table
    lags = [table.w.shift(k) for k in range(5)] + [table.y.shift(1)]
    lags += [table[f"x{j}"].shift(k) for j in (1, 2, 3) for k in range(3)]
    design = np.column_stack([*lags, np.ones(500), np.arange(500)])[4:]
    expected = np.linalg.lstsq(design, table.y[4:])[0]
    fitted = fit(load(table).series, "regression", longest_lag=4)
    response = lfilter(expected[:5], [1, -expected[5]], np.eye(21)[0])
    np.testing.assert_allclose(fitted.impulse_response(20)[0], response, atol=1e-6)


def test_a_late_effect_is_in_the_total():
    table = replace(MEASURED, link=lambda w, z: 0 * w, memory=0).draw(0).table
    late = table.y + table.w.shift(8).rolling(12).mean().fillna(0)
    estimate, lower, upper = total_effect(fit(load(table.assign(y=late)).series, "regression"))
    assert lower < 1 < upper and estimate == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("steps", [40, 300])
def test_intervals_cover_at_their_stated_rate(steps):
    covered = []
    for seed in range(300):
        draw = MEASURED.draw(seed, steps)
        _, lower, upper = total_effect(fit(load(draw.table).series, "regression"))
        covered.append(lower < draw.total < upper)
    assert np.mean(covered) >= 0.9


def test_newey_west_matches_its_definition():
    scores = np.random.default_rng(0).normal(size=(50, 2))
    distance = np.abs(np.subtract.outer(np.arange(50), np.arange(50)))
    expected = scores.T @ (1 - distance / 5).clip(min=0) @ scores
    np.testing.assert_allclose(linear.long_run_covariance(scores, 4), expected)


def test_the_closed_form_response_is_that_of_the_outcome():
    fitted = fit(load(MEASURED.draw(0, 300).table).series, "regression")
    by_impulses = Fit.impulse_response(fitted, 20)
    np.testing.assert_allclose(fitted.impulse_response(20)[:50], by_impulses[:50], atol=1e-6)
