from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from scevae_cli.errors import UserError
from scevae_cli.models.tsdeconf import marginal
from scevae_cli.models.tsdeconf.factor import FactorModel, predictive_p_values
from scevae_cli.models.tsdeconf.learning import Learning
from scevae_cli.settings import option
from tests.models.neural.examples import (
    assert_same,
    fitted,
    simulated,
    train,
    untidy,
    without_proxies,
)

QUICK = option("model", "tsdeconf", steps=6, batch=8, window=20, passes=5)
FULLER = replace(QUICK, steps=200, batch=32, passes=50)


@pytest.fixture(scope="module")
def measured():
    """The proxy is the confounder itself. W's effect is 1, and the unadjusted slope 1.4."""
    x, cause_noise, effect_noise = np.random.default_rng(0).standard_normal((3, 2000))
    cause = 0.5 * x + cause_noise
    effect = cause + x + 0.3 * effect_noise
    return replace(simulated(2000), cause=cause, effect=effect, proxies=x[:, None])


@pytest.mark.parametrize("substitute", [True, False])
def test_recovers_the_effect_when_the_confounder_is_measured(measured, substitute):
    fit = fitted(replace(FULLER, substitute=substitute), measured)
    assert fit.impulse_response(20)[0, 0] == pytest.approx(1, abs=0.15)
    assert fit.findings.confounder.shape == (2000, int(substitute))
    assert 0.5 < fit.findings.details["weights_effective_share"] < 0.95
    expected = pytest.approx(0.5, abs=0.06) if substitute else None
    assert fit.findings.details.get("predictive_p_value") == expected


def test_log_ratios_approach_the_true_densities(measured):
    learning = Learning(measured, FULLER, 0, np.random.default_rng(0), lambda: None)
    cause, x = measured.cause.astype(np.float32), measured.proxies.T.astype(np.float32)
    found = marginal.propensity_log_ratios(learning, cause[None], x, measured.selected)
    true = stats.norm(0, 1.25**0.5).logpdf(cause) - stats.norm(0.5 * x[0]).logpdf(cause)
    assert np.std(found - true) < 0.4 * np.std(true)


def test_weights_are_clipped_and_scaled_on_the_training_steps():
    ratios = np.r_[np.arange(1.0, 102), 1e300]
    weights = marginal.clipped_weights(np.log(ratios), np.arange(102) < 101)
    np.testing.assert_allclose(weights, np.clip(ratios, 2, 100) / 51)


def test_a_p_value_is_the_normal_tail_probability():
    cause, means = torch.tensor([1.0, 2.0, -3.0]), torch.ones(2000, 3)
    found = predictive_p_values(cause, means, 4 * means, np.random.default_rng(0))
    np.testing.assert_allclose(found, 2 * stats.norm.sf([0, 0.5, 2]), atol=0.03)


def test_the_substitute_sees_only_the_past_and_resumes_from_its_state():
    model, masks = FactorModel(2, 1, 8, np.random.default_rng(0)), torch.ones(2, 1, 8)
    observed = torch.randn(1, 2, 10, generator=torch.Generator().manual_seed(0))
    z = model(observed, masks)[0]
    moved = model(observed + (torch.arange(10) == 5), masks)[0]
    assert (moved != z).flatten().tolist() == [False] * 6 + [True] * 4
    state = model(observed[..., :4], masks)[-1]
    torch.testing.assert_close(model(observed[..., 4:], masks, state)[0], z[:, 4:])


def test_one_seed_gives_one_result_whatever_is_beside_it():
    shares = []
    together = train(QUICK, (untidy(), 0), (simulated(), 1), progress=shares.append)
    assert_same(train(QUICK, (simulated(), 1))[0], together[1])
    assert shares[-1] == 1


def test_training_never_sees_the_test_period():
    series = simulated()
    late = np.arange(200) >= series.test_start
    changed = replace(series, cause=series.cause + late, effect=series.effect - 3 * late)
    first, second = train(QUICK, (series, 0), (changed, 0))
    np.testing.assert_array_equal(first["cells"], second["cells"])


@pytest.mark.parametrize(
    "series",
    [
        untidy,
        lambda: without_proxies(simulated(30)),
        lambda: replace(simulated(), cause=np.r_[simulated().cause[:150], [np.nan] * 50]),
    ],
)
def test_awkward_series_give_finite_answers(series):
    findings = fitted(replace(QUICK, window=100), series()).findings
    assert np.isfinite(np.r_[findings.forecast, list(findings.details.values())]).all()


def test_a_non_finite_loss_says_where():
    with pytest.raises(
        UserError, match=r"factor model is not finite at training step \d+ of seed 3"
    ):
        train(replace(QUICK, learning_rate=1e30), (simulated(), 3))
