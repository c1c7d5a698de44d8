import numpy as np
import pytest

from scevae_cli.data import synthetic
from scevae_cli.errors import UserError
from scevae_cli.settings import option


def simulate(link="linear", seed=0, **changes):
    return synthetic.load(option("dataset", f"synthetic_{link}", **changes), seed)


def test_moments_solve_the_lyapunov_equation():
    from scipy.linalg import solve_discrete_lyapunov

    series = simulate(length=400_000, b=0.95).series
    same_step = np.linalg.inv([[1, 0, 0], [-0.2, 1, 0], [-0.8, -0.5, 1]])  # z, w, y
    shocks = same_step @ np.diag([0.5, 0.7, 0.5]) @ same_step.T
    expected = solve_discrete_lyapunov(same_step @ np.diag([0.88, 0.6, 0.4]), shocks)
    np.testing.assert_allclose(np.cov(series.cause, series.effect), expected[1:, 1:], rtol=0.03)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    shown = np.average(np.tanh(nodes * np.sqrt(expected[0, 0])) ** 2, weights=weights)
    assert series.proxies.var() == pytest.approx(0.95**2 * shown + 0.5**2 * 0.8, rel=0.02)


def test_the_proxy_is_late_by_tau():
    series = simulate(length=5000, b=0.95, tau=37, c1=0.0, var_w=0.0).series
    ties = [
        np.corrcoef(series.cause[:-100], series.proxies[k : k - 100, 0])[0, 1] for k in range(100)
    ]
    assert np.argmax(ties) == 37


def test_the_gain_is_the_papers_triangle():
    gain = synthetic.proxy_gain(option("dataset", "synthetic_linear"))
    np.testing.assert_allclose(gain[:500], 2 * np.arange(500) / 998)
    np.testing.assert_array_equal(gain, gain[::-1])


@pytest.mark.parametrize(
    ("link", "push"),
    [("linear", lambda w: 0.5 * w), ("nonlinear", lambda w: 0.5 * np.exp(0.5 * w))],
)
def test_the_counterfactual_reruns_the_equation_with_the_same_noise(link, push):
    loaded = simulate(link)
    cause, other = loaded.series.cause, loaded.series.cause.copy()
    other[10] += 1
    change = loaded.truth(other) - loaded.series.effect
    expected = (push(other[10]) - push(cause[10])) * 0.4 ** np.arange(20)
    np.testing.assert_allclose(change[:30], np.r_[np.zeros(10), expected], atol=1e-12)


@pytest.mark.parametrize("change", [{"a": 1.0}, {"b": "steady"}, {"length": 5}, {"var_y": -1.0}])
def test_impossible_settings_are_named(change):
    with pytest.raises(UserError, match=f"dataset.{next(iter(change))}"):
        simulate(**change)
