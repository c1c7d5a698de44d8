"""Counts and 0/1 outcomes, against statsmodels and against known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from scevae_cli.errors import UserError
from scevae_cli.models.base import Fit
from scevae_cli.models.families import FAMILIES, generalised_fit
from scripts.systems import System, as_events
from tests.simulated import fit, load

PROMPT = System(memory=0, effect_noise=0)


def total_log_ratio(fitted):
    draws = fitted.predictor_response(30).sum(axis=1)
    return draws[0], *np.quantile(draws[1:], [0.025, 0.975])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from([*FAMILIES.values()]), st.floats(-8, 8))
def test_a_family_agrees_with_its_own_mean(family, predictor):
    at = predictor + np.array([-1e-5, 0, 1e-5])
    below, mean, above = family.mean(at)
    assert family.link(mean) == pytest.approx(predictor, abs=1e-8)
    assert family.slope(at)[1] == pytest.approx((above - below) / 2e-5, rel=1e-5)


@pytest.mark.parametrize("predictor", [0, 1.5, -3])
def test_the_attenuation_is_that_of_an_averaged_logistic_curve(predictor):
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    chances = expit(predictor + np.array([[-0.01], [0.01]]) + 0.8 * nodes) @ weights / weights.sum()
    ends = FAMILIES["binary"].link(chances)
    slope = np.diff(ends).item() / 0.02
    found = FAMILIES["binary"].attenuation(ends, (0.8 * slope) ** 2)
    assert found == pytest.approx(slope, abs=0.01)


@pytest.mark.parametrize(
    ("outcome", "mean", "family"),
    [("binary", 0.3, sm.families.Binomial()), ("count", 2, sm.families.Poisson())],
)
def test_the_generalised_fit_is_that_of_statsmodels(outcome, mean, family):
    table = as_events(PROMPT.draw(0, 3000), outcome, mean, 0.2, 0).table
    design, series = sm.add_constant(table[["w", "x1", "x2"]]), load(table, outcome=outcome).series
    working, converged = generalised_fit(series, design.to_numpy(), series.learning_rows)
    expected = design @ sm.GLM(table.y, design, family).fit().params
    assert converged
    np.testing.assert_allclose(working.predictor, expected, atol=0.02)


@pytest.mark.parametrize(
    ("outcome", "mean", "scale"), [("count", 0.5, 0.5), ("count", 100, 0.3), ("binary", 0.4, 1)]
)
def test_the_hidden_confounder_leaves_a_regression_biased_and_the_model_not(outcome, mean, scale):
    draw = as_events(PROMPT.draw(1, 7000), outcome, mean, scale, 1)
    series = load(draw.table, outcome=outcome).series
    estimate, lower, upper = total_log_ratio(fit(series))
    assert lower < draw.total < upper
    assert estimate == pytest.approx(draw.total, rel=0.12)
    assert fit(series, "regression").predictor_response(0)[0, 0] > 1.15 * draw.total


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_an_offset_takes_out_a_population_that_follows_the_cause(model):
    rng = np.random.default_rng(0)
    table = PROMPT.draw(0).table[["w"]]
    people = np.exp(0.3 * table.w + 0.2 * rng.normal(size=1000))
    deaths = rng.negative_binomial(20, 20 / (20 + 30 * people * np.exp(0.05 * table.w)))
    table = table.assign(y=deaths, people=people)
    fitted = fit(load(table, outcome="count", offset="people", exogenous=True).series, model)
    estimate, lower, upper = total_log_ratio(fitted)
    assert lower < 0.05 < upper and estimate == pytest.approx(0.05, abs=0.02)
    in_deaths = fitted.impulse_response(30)[0].sum()
    assert in_deaths == pytest.approx(estimate * deaths.mean(), rel=0.05)


@pytest.mark.parametrize(("outcome", "mean"), [("count", 5), ("binary", 0.3)])
def test_the_response_in_units_of_y_is_that_of_the_outcome(outcome, mean):
    draw = as_events(replace(PROMPT, memory=0.3).draw(0, 600), outcome, mean, 0.3, 0)
    fitted = fit(load(draw.table, outcome=outcome).series)
    by_impulses = Fit.impulse_response(fitted, 10)[0]
    np.testing.assert_allclose(
        fitted.impulse_response(10)[0], by_impulses, atol=0.05 * by_impulses[0]
    )


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_too_few_events_are_refused(model):
    table = PROMPT.draw(0, 200).table.assign(y=lambda t: 1 * (t.index % 50 == 9))
    with pytest.raises(UserError, match="only 4 steps with an event"):
        fit(load(table, outcome="binary").series, model)


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_a_switch_has_the_difference_of_its_two_means(model):
    rng = np.random.default_rng(0)
    on = rng.random(800) < 0.2
    table = pd.DataFrame({"w": 1 * on, "y": rng.poisson(np.where(on, 10, 50))})
    fitted = fit(load(table, outcome="count", exogenous=True).series, model)
    assert fitted.impulse_response(0)[0, 0] == pytest.approx(-40, abs=1.5)


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_a_dose_without_events_leaves_the_ratio_in_doubt(model):
    """No events where four are expected: the exact bound of the ratio is about 0.9."""
    rng = np.random.default_rng(0)
    on = np.arange(800) % 30 == 11
    table = pd.DataFrame({"w": 1 * on, "y": rng.poisson(0.15, 800) * ~on})
    fitted = fit(load(table, outcome="count", exogenous=True).series, model)
    assert np.quantile(fitted.predictor_response(0)[1:, 0], 0.975) > np.log(0.9)


def test_an_outcome_that_the_cause_decides_has_no_odds_ratio():
    table = PROMPT.draw(0, 300).table.assign(y=lambda t: 1 * (t.w > 0.5))
    series = load(table, outcome="binary").series
    assert fit(series, "regression").findings.converged is False
    with pytest.raises(UserError, match="its odds ratio is infinite"):
        fit(series)
