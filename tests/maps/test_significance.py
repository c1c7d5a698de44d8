import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from scevae_cli.effects.sizes import Band
from scevae_cli.maps.significance import discoveries, p_value

LEVELS = (np.arange(2000) + 0.5) / 2000


def draws_of(distribution):
    return np.r_[distribution.median(), distribution.ppf(LEVELS)]


@pytest.mark.parametrize("size", [0.3, 1, 2, 2.3])
def test_countable_p_values_are_the_exact_ones(size):
    exact = 2 * stats.norm.sf(size)
    assert p_value(draws_of(stats.norm(size))) == pytest.approx(exact, abs=0.002)


@pytest.mark.parametrize("size", [2.6, 3, 4, 5, 7])
@pytest.mark.parametrize(
    "shape", [stats.norm(), stats.t(10), stats.skewnorm(-5), stats.skewnorm(5)]
)
def test_small_p_values_are_not_too_small(shape, size):
    shift = size * shape.std()
    draws = draws_of(shape) - shape.median() + shift
    assert p_value(draws) >= 2 * shape.cdf(shape.median() - shift)


def test_p_values_are_fine_enough_for_a_large_field():
    assert 0 < p_value(draws_of(stats.norm(6))) < 2e-5


def test_a_rival_mode_at_zero_is_not_smoothed_away():
    draws = draws_of(stats.norm(10))
    draws[1:81] = np.linspace(-1, 1, 80)
    assert p_value(draws) >= 0.04


def test_an_estimate_without_draws_has_no_p_value():
    assert np.isnan(p_value(np.array([1.0])))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-6, 6), st.floats(-1, 1), st.sampled_from([-1e9, -1, 1e-9]), st.integers(0, 99))
def test_p_value_ignores_units_and_agrees_with_the_interval(centre, skew, unit, seed):
    noise = np.r_[0, np.random.default_rng(seed).standard_normal(2000)]
    draws = centre + noise + skew * np.expm1(noise / 2)
    p, band = p_value(draws), Band.of(draws)
    assert 0 <= p <= 1
    if abs(centre) > 1e-100:
        assert p_value(draws * unit) == pytest.approx(p)
    assert p > 0.05 or band.lower > 0 or band.upper < 0


def test_discoveries_step_up_and_count_cells_without_a_p_value():
    # Among four cells the bars are 0.0125, 0.025, 0.0375 and 0.05; among five, 0.01, 0.02, 0.03...
    p = np.array([0.02, 0.024, 0.5, 0.035, np.nan])
    assert discoveries(p, np.isfinite(p), 0.05).tolist() == [True, True, False, True, False]
    assert not discoveries(p, np.ones(5, bool), 0.05).any()
