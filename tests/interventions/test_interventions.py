from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import ks_2samp

from scevae_cli.data.series import Loaded, Series, Variable
from scevae_cli.errors import UserError
from scevae_cli.interventions.sampler import cause_separation, solve_sdp
from scevae_cli.settings import implementation, option

KNOCKOFFS = ["knockoff", "temporal_knockoff"]
GREEDY = np.array([[1, 0.65, 0.65], [0.65, 1, 0.3], [0.65, 0.3, 1]])  # the SDP leaves s_w = 0


def loaded_from(rows, **changes):
    length, width = rows.shape
    series = Series(
        time=np.arange(length),
        cause=rows[:, 0],
        effect=np.full(length, np.nan),  # no intervention may depend on it
        proxies=rows[:, 1:],
        controls=np.empty((length, 0)),
        calendar=np.empty((length, 0)),
        selected=np.ones(length, dtype=bool),
        cause_variable=Variable("W", "mm"),
        effect_variable=Variable("Y"),
        proxy_variables=tuple(Variable(f"X{index}") for index in range(1, width)),
    )
    return Loaded(replace(series, **changes), "")


def intervene(name, loaded, seed=0, **changes):
    settings = option("intervention", name, **changes)
    module = implementation("intervention", name)
    return module.intervene(loaded, settings, np.random.default_rng(seed))


def gaussian_rows(covariance, length=20_000, seed=1):
    return np.random.default_rng(seed).multivariate_normal(
        np.zeros(len(covariance)), covariance, length
    )


def assert_swappable(rows, knockoff):
    """(w, knockoff, x) and (knockoff, w, x) agree on margins, products and random projections."""
    original = np.column_stack([rows[:, 0], knockoff, rows[:, 1:]])
    swapped = np.column_stack([knockoff, rows])
    half = len(rows) // 2  # separate rows, so that the two samples are independent
    directions = np.random.default_rng(2).standard_normal((original.shape[1], 6))

    def statistics(v):
        return np.column_stack(
            [v[:, 0], v[:, :1] * v[:, 2:], v[:, 0] ** 2 * v[:, 1], v @ directions]
        )

    assert ks_2samp(statistics(original[:half]), statistics(swapped[half:])).pvalue.min() > 1e-4


def test_knockoff_has_the_joint_covariance_of_the_sdp():
    spread = np.array([30.0, 0.01])
    rows = gaussian_rows(np.array([[1, 0.7], [0.7, 1]])) * spread + [100, -5]
    result = intervene("knockoff", loaded_from(rows))
    # For two variables the optimum is s = 2 (1 - |rho|).
    expected = [[1, 0.7, 0.4], [0.7, 1, 0.7], [0.4, 0.7, 1]]
    joint = np.column_stack([rows, result.path]) / [*spread, spread[0]]
    np.testing.assert_allclose(np.cov(joint.T), expected, atol=0.04)
    assert result.quality["s_w"] == pytest.approx(0.6, abs=0.02)
    assert result.quality["components"] == 1
    assert result.quality["distribution_gap"] == pytest.approx(
        ks_2samp(rows[:, 0], result.path).statistic
    )
    assert_swappable(rows, result.path)


def test_mixture_knockoff_can_be_swapped_where_a_gaussian_one_cannot():
    first = gaussian_rows(np.array([[1, 0.6], [0.6, 1]]), seed=3) + np.array([2, 1])
    second = gaussian_rows(np.array([[0.3, -0.3], [-0.3, 1]]), seed=4) - 1
    rows = np.where(np.random.default_rng(5).random((len(first), 1)) < 0.4, first, second)
    result = intervene("knockoff", loaded_from(rows))
    assert result.quality["components"] == 2
    assert_swappable(rows, result.path)
    with pytest.raises(AssertionError):
        assert_swappable(rows, intervene("knockoff", loaded_from(rows), max_components=1).path)


def test_sdp_that_would_return_the_cause_is_replaced_and_said():
    np.testing.assert_allclose(solve_sdp(GREEDY), [0, 0.91, 0.91], atol=0.02)
    rows = gaussian_rows(GREEDY)
    result = intervene("knockoff", loaded_from(rows))
    explained = 2 * 0.65**2 / 1.3
    assert np.corrcoef(rows[:, 0], result.path)[0, 1] == pytest.approx(explained, abs=0.02)
    assert "almost unchanged" in result.notes[0]
    assert_swappable(rows, result.path)


@hypothesis_settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 7), st.sampled_from([1e-4, 0.1, 3.0]))
def test_separation_always_gives_a_valid_joint_covariance(seed, size, ridge):
    factors = np.random.default_rng(seed).standard_normal((size, 2))
    covariance = factors @ factors.T + ridge * np.eye(size)
    separation, _ = cause_separation(covariance)
    cross = covariance[0] - separation * covariance[0, 0] * np.eye(size)[0]
    joint = np.block([[covariance, cross[:, None]], [cross, covariance[0, 0]]])
    assert 0 < separation <= 1 + 1e-9
    assert np.linalg.eigvalsh(joint)[0] > -1e-9


@pytest.mark.parametrize("name", KNOCKOFFS)
@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_proxy_that_copies_the_cause_does_not_make_the_knockoff_a_copy(name, kind):
    cause = np.random.default_rng(1).standard_normal(2000)
    cause = cause if kind == "continuous" else (cause > 0) * 1.0
    result = intervene(name, loaded_from(np.column_stack([cause, 2 * cause + 1])))
    assert abs(np.corrcoef(cause, result.path)[0, 1]) < 0.1
    assert "shuffled" in result.notes[0]


def test_many_proxies_keep_their_correlations_with_the_knockoff():
    rng = np.random.default_rng(1)
    proxies = rng.standard_normal((20_000, 12)) @ rng.standard_normal((12, 60)) / 3
    proxies += rng.standard_normal(proxies.shape)
    cause = proxies[:, 0] - proxies[:, 1] + 2 * rng.standard_normal(len(proxies))
    path = intervene("knockoff", loaded_from(np.column_stack([cause, proxies]))).path
    correlations = np.corrcoef([cause, path, *proxies.T])
    np.testing.assert_allclose(correlations[0, 2:], correlations[1, 2:], atol=0.03)
    assert correlations[0, 1] < 0.7


def test_binary_cause_gets_a_binary_knockoff_that_can_be_swapped():
    rng = np.random.default_rng(1)
    proxy = rng.standard_normal(20_000)
    rows = np.column_stack([2.0 + 3 * (rng.logistic(size=len(proxy)) < proxy - 1), proxy])
    path = intervene("knockoff", loaded_from(rows)).path
    assert set(path) == {2, 5}
    assert_swappable(rows, path)
    assert set(intervene("gaussian", loaded_from(rows)).path) == {2, 5}


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_only_the_temporal_knockoff_keeps_the_memory(kind):
    rows = lfilter([1], [1, -0.8], gaussian_rows(np.array([[1, 0.3], [0.3, 1]])), axis=0)
    if kind == "binary":
        rows[:, 0] = rows[:, 0] > 0
    rows[np.random.default_rng(2).random(len(rows)) < 0.05, 0] = np.nan
    temporal, rowwise = (intervene(name, loaded_from(rows)).quality for name in KNOCKOFFS[::-1])
    assert temporal["autocorrelation"] == pytest.approx(temporal["cause_autocorrelation"], abs=0.04)
    assert temporal["spread_ratio"] == pytest.approx(1, abs=0.05)
    assert temporal["proxy_correlation_gap"] < 0.05
    assert abs(temporal["correlation_with_cause"]) < 0.2
    assert rowwise["autocorrelation"] < 0.2


def test_temporal_knockoff_keeps_the_season():
    season = np.sin(np.arange(5000) * 2 * np.pi / 365)
    cause = 2 * season + np.random.default_rng(1).standard_normal(len(season))
    loaded = loaded_from(cause[:, None], calendar=season[:, None])
    path = intervene("temporal_knockoff", loaded).path
    assert np.polyfit(season, path, 1)[0] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("name", KNOCKOFFS)
@hypothesis_settings(derandomize=True, max_examples=25, deadline=None)
@given(
    seed=st.integers(0, 1000),
    length=st.sampled_from([40, 300]),
    width=st.sampled_from([0, 1, 5, 60]),
    shape=st.sampled_from(["normal", "binary", "counts", "rain", "walk", "ramp"]),
)
def test_awkward_series_get_a_finite_knockoff_that_differs(name, seed, length, width, shape):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((length, 1 + width)) + rng.standard_normal((length, 1))
    w = rows[:, 0]
    rows[:, 0] = {
        "normal": w,
        "binary": w > 0.5,
        "counts": np.round(w / 2),
        "rain": np.maximum(w, 0) ** 2,
        "walk": w.cumsum(),
        "ramp": np.arange(length),
    }[shape]
    variables = [Variable(f"X{index}") for index in range(width)]
    if width >= 5:
        rows[:, 2:6] = np.column_stack(
            [-rows[:, 1], np.ones(length), rows[:, 4] > 0, rng.integers(4, size=length)]
        )
        variables[4] = Variable("kind", kind="categorical", levels=tuple("abcd"))
    rows[rng.random(rows.shape) < 0.15] = np.nan
    loaded = loaded_from(rows, proxy_variables=tuple(variables))
    result = intervene(name, loaded)
    assert np.nanmin(rows[:, 0]) <= result.path.min() < result.path.max() <= np.nanmax(rows[:, 0])
    assert result.quality["correlation_with_cause"] < 0.995
    assert np.isfinite(list(result.quality.values())).all()
    np.testing.assert_array_equal(result.path, intervene(name, loaded).path)


def test_gaussian_noise_is_on_the_scale_of_the_training_period():
    rows = 5 + 3 * gaussian_rows(np.eye(1))
    rows[-2000:] += 100
    path = intervene("gaussian", loaded_from(rows), variance=0.6).path
    assert (path.mean(), path.var()) == pytest.approx((5, 0.6 * 9), rel=0.04)


def test_shift_is_in_the_users_units_under_a_log():
    rows = np.log([[1.0], [np.nan], [4.0]])
    loaded = loaded_from(rows, cause_variable=Variable("rain", "mm", log=True))
    result = intervene("shift", loaded, by=-0.5)
    np.testing.assert_allclose(np.exp(result.path), [0.5, 1.5, 3.5])
    assert result.description == "rain lowered by 0.5 mm"
    with pytest.raises(UserError, match="use a shift above -1"):
        intervene("shift", loaded, by=-1)


def test_column_keeps_the_observed_cause_where_it_is_empty():
    loaded = loaded_from(np.array([[1.0], [2.0], [np.nan], [4.0]]))
    plan = {"plan": np.array([7, np.nan, np.nan, 8])}
    result = intervene("column", replace(loaded, columns=plan), column="plan")
    np.testing.assert_allclose(result.path, [7, 2, 5, 8])
    assert "2 steps" in result.notes[0]


@pytest.mark.parametrize(
    ("values", "message"), [([np.nan, np.nan], "has no values"), ([1, 0], "zero or below")]
)
def test_unusable_column_is_refused(values, message):
    loaded = loaded_from(np.array([[1.0], [2.0]]), cause_variable=Variable("W", log=True))
    with pytest.raises(UserError, match=message):
        intervene("column", replace(loaded, columns={"plan": np.array(values)}), column="plan")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("column", {}),
        ("shift", {"by": np.inf}),
        ("gaussian", {"variance": -1}),
        ("knockoff", {"max_components": 0}),
        ("temporal_knockoff", {"lags": 0}),
    ],
)
def test_bad_settings_are_refused_by_name(name, changes):
    with pytest.raises(UserError, match=r"intervention\."):
        option("intervention", name, **changes)
