from dataclasses import replace

import numpy as np
import pytest

from scevae_cli.data import synthetic
from scevae_cli.models.structured import design
from scevae_cli.models.structured.equations import Moments
from scevae_cli.settings import option
from scripts.systems import IDENTIFIABLE, UNIDENTIFIABLE, System
from tests.simulated import fit, fit_all, ite_error, load, total_effect


@pytest.fixture(scope="module")
def plain():
    draw = System().draw(0, 400)
    series = load(draw.table).series
    return draw, series, fit(series)


@pytest.mark.parametrize("name", [name for name in IDENTIFIABLE if name != "exact proxies"])
def test_recovers_a_known_effect(name):
    draw = IDENTIFIABLE[name].draw(0)
    classes = draw.proxies if IDENTIFIABLE[name].levels else []
    fitted = fit(load(draw.table, categorical=classes).series)
    estimate, lower, upper = total_effect(fitted)
    assert fitted.findings.verdict == "identified"
    assert ite_error(fitted, draw) < 0.15
    widest = 0.6 if len(draw.proxies) > 1 else 1.0  # nothing tests a lone proxy
    assert abs(estimate - draw.total) < 0.75 * (upper - lower) < 0.75 * widest
    assert set(fitted.findings.proxy_lags) == {IDENTIFIABLE[name].lateness}
    if not classes:  # their number varies with the seed: see Limits in docs/method.md
        assert fitted.findings.confounder.shape[1] == len(IDENTIFIABLE[name].z_memories)


@pytest.mark.parametrize("name", UNIDENTIFIABLE)
def test_says_when_it_cannot_tell(name):
    draw = UNIDENTIFIABLE[name].draw(0)
    fitted = fit(load(draw.table).series)
    _, lower, upper = total_effect(fitted)
    assert fitted.findings.verdict != "identified"
    assert not fitted.findings.bounded or lower < draw.total < upper


def test_without_proxies_only_controls_bound_the_effect():
    draw = System(view=lambda z: z, proxy_noise=0).draw(0, 70)
    alone = fit(load(draw.table, proxies=[]).series)
    controlled = fit(load(draw.table, proxies=[], controls=["x1"]).series)
    assert (alone.findings.verdict, alone.findings.bounded) == ("not_identified", False)
    assert (controlled.findings.verdict, controlled.findings.bounded) == ("weak", True)
    assert total_effect(controlled)[1] < draw.total < total_effect(controlled)[2]


@pytest.mark.parametrize("count", [2, 7])
def test_exact_proxies_are_adjusted_for(count):
    draw = System(
        z_memories=(0.7,) * count,
        view=lambda z: z,
        proxy_noise=0,
        into_cause=lambda z: 0.3 * z.sum(axis=1),
        into_effect=lambda z: 0.4 * z.sum(axis=1),
    ).draw(0)
    fitted = fit(load(draw.table).series)
    assert total_effect(fitted)[0] == pytest.approx(draw.total, abs=0.1)
    assert count == 2 or "without error" in fitted.findings.reason


def test_heavy_tails_leave_no_confounding_behind():
    draw = System(freedom=3).draw(1, 4000)
    assert total_effect(fit(load(draw.table).series))[0] == pytest.approx(draw.total, abs=0.05)


@pytest.mark.parametrize(
    ("transform", "slope"),
    [
        (lambda y: (y - y.quantile(0.75)).clip(lower=0), lambda y: 0.25),
        (lambda y: (y > 0).astype(float), lambda y: 1 / np.sqrt(2 * np.pi * y.var())),
        (lambda y: np.exp(0.3 * y), lambda y: 0.3 * np.exp(0.3 * y).mean()),
    ],
    ids=["mostly zero", "binary", "skewed"],
)
def test_z_does_not_mimic_the_shape_of_the_outcome(transform, slope):
    table = System(memory=0).draw(0, 2000).table
    estimate, _, _ = total_effect(fit(load(table.assign(y=transform(table.y))).series))
    assert estimate == pytest.approx(0.6 * slope(table.y), rel=0.25)


def test_a_curve_of_z_in_the_outcome_alone_is_not_put_down_to_the_cause():
    draw = System(into_effect=lambda z: z[:, 0] + 0.6 * z[:, 0] ** 2).draw(0)
    assert ite_error(fit(load(draw.table).series), draw) < 0.1


@pytest.mark.parametrize(("mean", "variance"), [(0, 1), (0.7, 0.2), (-2, 0.5)])
def test_the_bends_expectations_agree_with_quadrature(mean, variance):
    def bends(means, variances):
        return np.array(Moments(means[:, None], variances + 0 * means[:, None]).bends(0))

    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    z, weights = mean + np.sqrt(variance) * nodes, weights / weights.sum()
    slopes = (bends(z + 1e-6, 0)[0] - bends(z - 1e-6, 0)[0]) / 2e-6
    expected = bends(np.array([mean]), variance)[..., 0]
    assert expected == pytest.approx(np.array([bends(z, 0)[0], slopes]) @ weights, abs=1e-7)
    assert expected.any() == ((mean, variance) != (0, 1))  # no mean, and no mean slope


def test_a_dimension_that_no_proxy_shows_is_not_taken():
    draw = IDENTIFIABLE["curved confounding, heavy tails, gaps"].draw(2000)
    fitted = fit(load(draw.table).series)
    assert fitted.findings.confounder.shape[1] == 1
    assert total_effect(fitted)[0] == pytest.approx(draw.total, abs=0.2)


def test_a_lone_proxys_shape_does_not_pass_for_memory_in_the_noises():
    series = synthetic.load(option("dataset", "synthetic_linear"), 105).series
    assert total_effect(fit(series))[0] == pytest.approx(0.5 / (1 - 0.4), abs=0.15)


def test_a_proxy_in_coarse_steps_does_not_take_over_the_fit():
    draw = System().draw(0)
    steps = draw.table.x3.rolling(30, min_periods=1).mean().mul(3).round()
    fitted = fit(load(draw.table.assign(x3=steps)).series)
    assert total_effect(fitted)[0] == pytest.approx(draw.total, abs=0.15)


def test_units_do_not_matter(plain):
    _, series, fitted = plain
    moved = replace(
        series,
        cause=1e4 * series.cause + 1e7,
        effect=1e-3 * series.effect - 5,
        proxies=-7 * series.proxies,
    )
    np.testing.assert_allclose(
        np.array(total_effect(fit(moved))) * 1e7, total_effect(fitted), atol=0.02
    )


def test_seed_and_room_for_dimensions_hardly_matter(plain):
    _, series, fitted = plain
    assert total_effect(fit(series)) == total_effect(fitted)
    other = fit(series, seed=1, latent_dim=20)
    np.testing.assert_allclose(total_effect(other), total_effect(fitted), atol=0.03)


def test_the_test_period_is_not_learned_from():
    series = synthetic.load(option("dataset", "synthetic_linear", length=400, tau=10), 0).series
    late = np.arange(400) >= series.test_start
    spoilt = replace(
        series, effect=series.effect + 50 * late, proxies=series.proxies + late[:, None]
    )
    first, second = fit_all([series, spoilt])
    np.testing.assert_allclose(first.coefficients[0], second.coefficients[0], atol=1e-6)


def test_a_forecast_does_not_see_its_own_step(plain):
    draw, series, fitted = plain
    errors = series.effect - fitted.findings.forecast
    # No honest forecast beats the effect's own noise, and the last value is easy to beat.
    assert 0.6 < np.nanstd(errors) < 0.8 * draw.table["y"].diff().std()


def test_a_long_series_is_searched_on_an_excerpt_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(design, "EXCERPT", 900)
    draw = System(lateness=20, missing=0.02).draw(0, 3000)
    fitted = fit(load(draw.table).series)
    estimate, lower, upper = total_effect(fitted)
    assert fitted.findings.proxy_lags == [20, 20, 20]
    assert abs(estimate - draw.total) < 0.75 * (upper - lower) < 0.13


def test_only_selected_steps_shape_the_estimate():
    table = System(memory=0).draw(0, 1200).table
    series, chosen = load(table).series, np.arange(1200) // 100 % 2 == 0
    doubled = series.effect + 0.6 * series.cause * ~chosen
    fitted = fit(replace(series, effect=doubled, selected=chosen))
    assert total_effect(fitted)[0] == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t: t[:40],
        lambda t: t.assign(w=(t.w > 0).astype(float)),
        lambda t: t.assign(y=(t.y > 0).astype(float)),
        lambda t: t.assign(y=t.y.cumsum(), w=t.w.cumsum()),
        lambda t: t.assign(y=t.y.mask(t.index == 77, 1e6)),
        lambda t: t.assign(w=t.w.mask(t.index == 77, 1e6), x1=t.x1.mask(t.index == 9, -1e6)),
        lambda t: t.assign(x2=t.x1, x3=t.x1),
        lambda t: t.assign(y=2 * t.w),
        lambda t: t.assign(y=t.y.mask(t.index % 2 == 0), x1=t.x1.mask(t.index % 7 > 0)),
        lambda t: t.assign(w=t.w.mask(t.index // 40 == 2), x1=t.x1.mask(t.index > 10)),
        lambda t: t.assign(w=(t.index == 100).astype(float)),
    ],
)
def test_awkward_series_give_finite_answers(spoil):
    series = load(spoil(System().draw(0, 200).table)).series
    fitted = fit(series)
    assert np.isfinite(total_effect(fitted)).all()
    assert np.isfinite(fitted.outcome(series.filled_cause[None, ::-1])).all()
