"""One effect from many places: pooled and stacked."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import t as student
from statsmodels.stats.meta_analysis import combine_effects

from scevae_cli import estimate
from scevae_cli.errors import UserError
from scevae_cli.pooling.curve import PooledCurve
from scevae_cli.pooling.random_effects import Estimates, Pool
from scevae_cli.runs.folder import load_run
from scripts.place_systems import PROXIES, TOTAL, places
from tests.simulated import fit, load

QUICK = {"checks": "none", "intervention": "shift"}


def holds(interval, truth):
    return interval["lower"] < truth < interval["upper"]


def unbiased(values, errors):
    return Estimates(values, errors, 0 * errors, 0 * errors)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(3, 40), st.floats(0, 3), st.integers(0, 999))
def test_independent_places_are_pooled_as_statsmodels_does(count, spread, seed):
    rng = np.random.default_rng(seed)
    errors = rng.uniform(0.2, 1.5, count)
    found = unbiased(rng.normal(1, np.hypot(spread, errors)), errors)
    pool, theirs = Pool.of(found, np.eye(count)), combine_effects(found.values, errors**2, "pm")
    mean, (sd, i2, chance) = pool.mean(found), pool.heterogeneity(found)
    assert (mean.estimate, sd**2) == pytest.approx((theirs.mean_effect_re, theirs.tau2), abs=1e-4)
    margin = student.ppf(0.975, count - 1) * theirs.sd_eff_w_re
    assert mean.upper - mean.estimate == pytest.approx(margin, rel=1e-3)
    assert (i2, chance) == pytest.approx((max(theirs.i2, 0), theirs.test_homogeneity().pvalue))


def test_correlated_errors_give_the_variance_of_their_mean():
    correlation = 0.4 * np.eye(12) + 0.6
    found = unbiased(np.ones(12), np.full(12, 0.5))
    mean = Pool.of(found, np.linalg.cholesky(correlation)).mean(found)
    expected = student.ppf(0.975, 11) * 0.5 * np.sqrt(correlation.mean())
    assert mean.upper - 1 == pytest.approx(expected)


def test_a_shared_bias_does_not_shrink():
    found = Estimates(np.ones(900), np.full(900, 0.01), np.full(900, 0.3), np.full(900, 0.1))
    mean = Pool.of(found, np.eye(900)).mean(found)
    assert (mean.lower, mean.upper) == pytest.approx((0.7, 1.1), abs=1e-4)


def test_places_that_share_their_weather_tell_less():
    def width(shared):
        table = places(12, 500, 0, shared=shared)
        total = estimate(table, "w", "y", PROXIES, space="pooled", model="regression").effect[
            "total"
        ]
        return total["upper"] - total["lower"]

    assert width(0.9) > 1.7 * width(0)


def test_a_faint_late_effect_is_not_shrunk_at_every_place():
    table = places(7, 700, 0)
    late = table.groupby("station")["w"].transform(
        lambda w: w.rolling(20, 1).mean().shift(2).bfill()
    )
    found = estimate(table.assign(y=table.y + 0.12 * late), "w", "y", PROXIES, space="pooled")
    alone = estimate(table, "w", "y", PROXIES, space="pooled")
    assert holds(alone.effect["total"], TOTAL) and alone.metrics["curved"] is False
    added = found.effect["total"]["estimate"] - alone.effect["total"]["estimate"]
    assert added == pytest.approx(0.12, abs=0.025)
    assert float(found.arrays.impulse_response.sum()) == pytest.approx(
        found.effect["total"]["estimate"]
    )


def test_counts_pool_as_ratios_with_their_curve():
    table, rng = places(6, 500, 1), np.random.default_rng(0)
    size = np.repeat([20, 50, 100, 200, 400, 900], 500)
    table = table.assign(y=rng.poisson(size * np.exp(0.02 * (table.w - 1) ** 2)))
    options = {"outcome": "count", "exogenous": True, "reference": "minimum", "horizon": 3}
    found = estimate(table, "w", "y", space="pooled", **options)
    assert found.metrics["curved"] and found.metrics["reference"] == pytest.approx(1, abs=0.6)
    curve = found.arrays.dose_ratio.sel(dose=[-2, 3], method="nearest")
    np.testing.assert_allclose(np.log(curve), 0.02 * (curve.dose - 1) ** 2, atol=0.03)


def test_the_command_pools_a_file_for_each_place_and_resumes(scevae, tmp_path):
    table = places(4, 300, 0, spread=0.2)
    for number, (_, own) in enumerate(table.groupby("station")):
        own = own.droplevel("station")[20 * number :]  # each has its own period
        own.assign(y=own.y * (number != 1)).to_csv(tmp_path / f"={number}.csv")
    command = [
        "run", "dataset=file", "dataset.path='=*.csv'", "dataset.cause=w", "dataset.effect=y",
        "dataset.proxies=[x1,x2,x3]", "dataset.space=pooled", "model=regression",
    ]  # fmt: skip
    done = scevae(*command, "hydra.run.dir=first")
    assert "pooled total effect of w on y over 3 places" in done.stdout, done.stderr
    assert "the effect 'y' is constant" in done.stdout
    rows = pd.read_csv(tmp_path / "first/places.csv")
    assert rows.name.tolist() == ["'=0", "'=1", "'=2", "'=3"]
    assert rows.steps.tolist() == [300, 0, 260, 240]
    result, _ = load_run(tmp_path / "first")
    assert rows.weight @ rows.effect_total.fillna(0) == pytest.approx(
        result.metrics["effect"]["total"]["estimate"]
    )
    assert "Every place was reused" in scevae(*command, "hydra.run.dir=second").stdout
    again = json.loads((tmp_path / "second/metrics.json").read_text(encoding="utf-8"))
    assert again["effect"] == result.metrics["effect"]


@pytest.fixture(scope="module")
def short():
    return places(150, 20, 0)


def test_a_stack_finds_the_effect_within_places(short):
    found = estimate(short, "w", "y", PROXIES, space="stacked", **QUICK)
    assert holds(found.effect["total"], TOTAL) and "that 150 places share" in repr(found)
    assert found.effect["total"]["estimate"] == pytest.approx(TOTAL, abs=0.06)
    np.testing.assert_array_equal(
        found.arrays.effect[found.arrays.place == "place 7"], short.y["place 7"]
    )


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_a_stack_is_blind_to_levels_and_to_the_order_of_places(short, model):
    def total(table):
        return fit(load(table, space="stacked").series, model).impulse_response(10)[0].sum()

    levels = np.repeat(np.random.default_rng(0).normal(size=(150, 4)), 20, axis=0)
    moved = short.copy()
    moved[["y", *PROXIES]] += 3 * levels
    moved = moved.rename(lambda name: name[::-1], level="station")
    assert total(moved) == pytest.approx(total(short), abs=0.01)


def test_no_lag_reaches_the_next_place(short):
    series = load(short, space="stacked").series
    fitted, first = fit(series, "regression"), series.places.codes == 0
    factual, raised = fitted.outcome(series.filled_cause + 1e9 * np.stack([0 * first, first]))[:, 0]
    assert ((raised != factual) == first).all()


def test_short_series_keep_their_memory():
    """Subtracting each place's mean would take 0.15 off this memory, and a fifth off the total."""
    w, noise = np.random.default_rng(0).normal(size=(2, 400, 42))
    y = np.zeros_like(w)
    for step in range(1, 42):
        y[:, step] = 0.5 * y[:, step - 1] + w[:, step] + 2 * noise[:, step]
    index = pd.MultiIndex.from_product([range(400), range(12)], names=["station", "time"])
    table = pd.DataFrame({"w": w[:, 30:].ravel(), "y": y[:, 30:].ravel()}, index)
    fitted = fit(load(table, space="stacked").series, "regression", cause_lags=0, longest_lag=0)
    response = fitted.impulse_response(1)[0]
    assert response[1] / response[0] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_a_stack_of_counts_has_a_rate_for_each_place(short, model):
    rng = np.random.default_rng(0)
    rates = np.exp(short.groupby("station").w.transform("mean") + 0.1 * short.w)
    table = short.assign(y=rng.poisson(5 * rates))
    options = {"outcome": "count", "exogenous": True, "model": model, **QUICK}
    found = estimate(table, "w", "y", space="stacked", **options).metrics["effect_ratio"]
    assert holds(found["immediate"], np.exp(0.1))


def test_the_mean_of_places_says_so():
    text = repr(estimate(places(3, 100, 0), "w", "y", model="regression", **QUICK))
    assert "for the mean of 3 places" in text and "dataset.space=pooled" in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"space": "pooled"}, "many short series need dataset.space=stacked"),
        ({"space": "stacked", "model": "paper"}, "model=paper cannot fit dataset.space=stacked"),
        ({"space": "stacked", "cause": "level"}, "constant within each place"),
    ],
)
def test_what_cannot_be_combined_is_refused(short, options, words):
    table = short.assign(level=short.groupby("station").w.transform("mean"))
    with pytest.raises(UserError, match=words):
        estimate(table, **{"cause": "w", "effect": "y", **options})


def test_places_without_an_interval_cannot_be_pooled():
    with pytest.raises(UserError, match=r"0 of 2 have one.*There are no proxies"):
        estimate(places(2, 100, 0), "w", "y", space="pooled")


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_each_stacked_place_has_its_own_seasons_and_years(model):
    rng, days = np.random.default_rng(0), pd.date_range("2001-01-01", periods=1100)
    season = np.outer([3, -2, 0.5], np.cos(2 * np.pi * np.arange(1100) / 365.25))
    slow = season + 2 * np.sin(np.arange(1100) / 90 + np.arange(3)[:, None])
    w, y = (slow + rng.normal(size=(2, 3, 1100))).reshape(2, -1)
    index = pd.MultiIndex.from_product([list("abc"), days], names=["station", "date"])
    table = pd.DataFrame({"w": w, "y": y}, index)
    found = estimate(table, "w", "y", space="stacked", exogenous=True, model=model, **QUICK)
    assert holds(found.effect["total"], 0) and found.metrics["unadjusted"]["total"]["lower"] > 0.5


def test_a_pooled_curve_takes_each_dose_from_the_places_that_have_it():
    table, rng = places(6, 500, 0), np.random.default_rng(0)
    table["w"] = np.repeat(np.arange(0, 30, 5), 500) + 4 * rng.normal(size=3000)
    table["y"] = 0.01 * (table.w - 18) ** 2 + 0.3 * rng.normal(size=3000)
    found = estimate(table, "w", "y", space="pooled", exogenous=True, horizon=0, reference=18)
    curve = found.arrays.dose_response.sel(dose=[0, 30])
    assert found.metrics["curved"] and found.metrics["misfit_share"] is None
    np.testing.assert_allclose(curve, [3.24, 1.44], atol=0.2)


def test_categories_are_neither_averaged_nor_mixed_between_places():
    table = places(3, 100, 0)
    table["arm"] = np.random.default_rng(0).choice(list("abc"), 300)
    for space, words in (("mean", "have no mean"), ("pooled", "make several")):
        with pytest.raises(UserError, match=words):
            estimate(table, "arm", "y", space=space, exogenous=True)
    table["arm"] = np.tile(table.arm[:100], 3)
    assert estimate(table, "arm", "y", model="regression", **QUICK).metrics["place_count"] == 3


def test_a_pooled_minimum_between_two_doses_is_inside_its_interval():
    doses, count = np.arange(-3.0, 4), 5
    exact = unbiased(np.ones(count), np.full(count, 0.01))
    values = np.tile((doses[:, None] - 0.3) ** 2, count)
    covariance = np.tile(1e-4 * np.eye(7)[..., None], count)
    pool, observed = Pool.of(exact, np.eye(count)), np.linspace(-3, 3, 200)
    curve = PooledCurve(pool, doses, observed, values, covariance, np.ones((6, count)), exact)
    assert holds(curve.least.interval(), 0.3)
