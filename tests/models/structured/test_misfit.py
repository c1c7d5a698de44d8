"""Series that break the model's assumptions, and proxies as they really come."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import scevae_cli
from scevae_cli.data import synthetic
from scevae_cli.models.structured import posterior, readings
from scevae_cli.models.structured.inference import optimiser
from scevae_cli.models.structured.misfit import Misfit
from scevae_cli.models.structured.placebos import Placebos
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Key, Kind, Node, Role
from scevae_cli.report.page import run_page
from scevae_cli.settings import option
from scripts.systems import System
from tests.simulated import fit, load, total_effect


def stations(seed, steps=600, effect=0.3):
    """Seven stations under one weather, which no few factors describe. Only w acts, on y."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(size=(7, 2))
    shared = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 0.8) + 0.2 * np.eye(7)
    weather = lfilter([1], [1, -0.6], rng.multivariate_normal(np.zeros(7), shared, steps), axis=0)
    table = pd.DataFrame(weather, columns=["w", "y", "x1", "x2", "x3", "x4", "x5"])
    return table.assign(y=table.y + effect * table.w)


def estimate(table, **options):
    proxies = list(table.filter(regex="^x"))
    options = {"intervention": "gaussian", "checks": "none", **options}
    return scevae_cli.estimate(table, "w", "y", proxies, **options)


def test_the_interval_holds_on_a_network_where_the_regressions_does_not():
    many = [load(stations(seed)).series for seed in range(24)]
    ours = np.array([total_effect(fit(series)) for series in many]) - 0.3
    theirs = np.array([total_effect(fit(series, "regression")) for series in many]) - 0.3

    def covered(errors):
        return np.mean((errors[:, 1] < 0) & (errors[:, 2] > 0))

    assert covered(ours) >= 0.875 > covered(theirs)
    assert np.abs(ours[:, 0]).mean() < 1.15 * np.abs(theirs[:, 0]).mean()
    assert np.median(ours[:, 2] - ours[:, 1]) < 1.1


def test_the_interval_holds_with_one_station_as_proxy():
    fits = [fit(load(stations(seed).iloc[:, :3]).series) for seed in range(16)]
    errors = np.array([total_effect(each) for each in fits]) - 0.3
    assert np.mean((errors[:, 1] < 0) & (errors[:, 2] > 0)) >= 0.8
    assert np.mean([each.findings.verdict == "identified" for each in fits]) < 0.2


def test_a_lone_exact_looking_proxy_widens_the_interval_and_leaves_the_estimate():
    draw = System(view=lambda z: z, proxy_noise=0.4).draw(0, 3000)
    found = estimate(draw.table)
    total = found.effect["total"]
    assert found.verdict == "weak" and "No proxy is to spare" in repr(found)
    assert total["estimate"] == pytest.approx(draw.total, abs=0.06)
    assert found.metrics["misfit_share"] > 0.5


def test_a_link_that_the_model_absorbs_is_not_blown_up():
    keys = [Key(OUTCOME, Role.PLACEBO, Node(Kind.PROXY, number)) for number in range(5)]
    placebos = Placebos(keys, np.full(5, 40.0), np.diag([400.0, -20.0, 0.5, 400.0, 400.0]))
    assert placebos.each()[0] == pytest.approx([0.1, 0.5, 0.5, 0.1, 0.1])


def test_the_summary_and_the_report_show_the_misfit():
    loose, close = estimate(stations(0)), estimate(System().draw(0).table)
    assert (loose.verdict, close.verdict) == ("weak", "identified")
    assert loose.metrics["misfit_share"] > 0.5 > 0.25 > close.metrics["misfit_share"]
    assert f"Misfit makes up {loose.metrics['misfit_share']:.0%}" in repr(loose)
    assert len(loose.metrics["placebos"]) == 2 * 5
    assert "No proxy should act on w or y" in run_page(loose, loose.provenance)
    assert "seems to act" not in repr(close)


def test_a_proxy_that_acts_is_named_and_adjusted_for():
    draw = System(memory=0, view=lambda z: z * [1.0, -0.8, 0.6, 0.7, 0.9]).draw(0)
    pushed = lfilter([0.6], [1, -0.4], draw.table.x4)
    table = draw.table.assign(
        w=draw.table.w + pushed, y=draw.table.y + 0.6 * pushed + draw.table.x4
    )
    found = estimate(table)
    assert "The proxy x4 seems to act on w and y" in repr(found)
    assert found.effect["total"]["estimate"] == pytest.approx(0.6, abs=0.1)


@settings(max_examples=15, derandomize=True)
@given(st.integers(0, 1000), st.floats(0.05, 0.3))
def test_the_scale_of_known_links_is_recovered(seed, scale):
    rng, nodes = np.random.default_rng(seed), [Node(Kind.PROXY, number) for number in range(8)]
    keys = [Key(a, Role.PLACEBO, b) for a in (*nodes, CAUSE, OUTCOME) for b in nodes if b < a]
    links = rng.normal(0, scale, len(keys)) + rng.normal(0, 1000**-0.5, len(keys))
    found = Misfit.of(Placebos(keys, 1000 * links, 1000 * np.eye(len(keys))), 0.3)
    assert found.scale == pytest.approx(scale, rel=0.5)


def test_a_faint_effect_over_many_lags_is_no_precise_zero():
    found = []
    for seed in range(8):
        table = System(link=lambda w, z: 0 * w, memory=0).draw(seed, 2000).table
        faint = table.y + 0.06 * table.w.rolling(15, min_periods=1).mean()
        found.append(total_effect(fit(load(table.assign(y=faint)).series)))
    estimates, _, upper = np.transpose(found)
    assert np.mean(upper > 0.06) >= 0.875 and estimates.mean() > 0.025


def test_restless_steps_count_like_any_other():
    table = System(memory=0).draw(0, 2000).table
    gain = np.where(np.random.default_rng(0).random(2000) < 0.3, 3.0, 0.2)
    found = total_effect(fit(load(table.assign(y=table.y * gain)).series))
    assert found[1] < 0.6 * gain.mean() < found[2] and found[1] > 0.3


def proxies(change):
    return lambda t: t.assign(**change(t.filter(regex="^x")))


TROUBLES = {
    "copied": lambda t: t.assign(x2=(32 + 1.8 * t.x1).round(1)),
    "determined": lambda t: t.assign(x4=t.x1 - t.x2),
    "sharing noise": lambda t: t.assign(x4=t.x1 + np.random.default_rng(1).normal(0, 0.2, len(t))),
    "stuck": proxies(lambda x: x.mask(pd.Series(x.index // 400 == 1), axis=0).ffill()),
    "floored": proxies(lambda x: (x * [1, -1, 1] - 0.5).clip(lower=0)),
    "0/1": proxies(lambda x: 1.0 * (x > 0)),
    "ending early": proxies(lambda x: x[:1000]),
    "spiky": proxies(lambda x: x + 40 * (np.random.default_rng(1).random(x.shape) < 0.01)),
    "a glitch in all": lambda t: t + np.outer(t.index == 500, [900, -300, 500, 700, 2000, 0]),
}


@pytest.mark.parametrize("name", TROUBLES)
def test_proxies_as_they_really_come(name):
    draw = System().draw(0, 3000)
    estimate, lower, upper = total_effect(fit(load(TROUBLES[name](draw.table)).series))
    assert estimate == pytest.approx(draw.total, abs=0.1)
    assert lower < draw.total < upper < lower + 0.45


def test_the_checks_cope_with_a_half_that_has_no_proxies():
    table = System().draw(0).table
    found = estimate(table.assign(**table.filter(regex="^x")[:300]), checks="all")
    assert found.metrics["checks"][1]["outcome"] == "skipped"
    assert "far from any proxy's reading: 670" in repr(found)


def test_late_proxies_that_also_show_a_control():
    draw = System(memory=0).draw(0, 2000)
    control = lfilter([1], [1, -0.5], np.random.default_rng(1).normal(size=2000))
    shown = (draw.table.filter(regex="^x") + np.outer(control, [1, 0.7, -1])).shift(45)
    table = draw.table.assign(**shown, c=control, w=draw.table.w + control)
    fitted = fit(load(table.assign(y=table.y + 1.5 * control), controls=["c"]).series)
    assert fitted.findings.proxy_lags == [45] * 3
    assert total_effect(fitted)[0] == pytest.approx(0.6, abs=0.08)


def test_a_dry_spell_is_no_stuck_logger():
    rng = np.random.default_rng(0)
    rain = rng.gamma(0.5, 8, 1000) * (lfilter([1], [1, -0.8], rng.normal(size=1000)) > 0.5)
    assert not readings.frozen(rain).any()


def test_a_lone_proxy_that_saturates_leaves_no_bias():
    series = synthetic.load(option("dataset", "synthetic_linear", length=12_000), 0).series
    assert fit(series).impulse_response(30)[0].sum() == pytest.approx(0.5 / 0.6, abs=0.035)


@pytest.mark.filterwarnings("error")
def test_a_fit_that_reached_no_mode_is_not_quoted(monkeypatch, tmp_path):
    table = System().draw(0, 200).table
    assert estimate(table).metrics["converged"] is True
    monkeypatch.setattr(optimiser, "MODE_TOLERANCE", 0.0)
    found = estimate(table, checks="all")
    assert (found.metrics["converged"], found.verdict) == (False, "not_identified")
    assert found.effect["total"] == dict.fromkeys(("estimate", "lower", "upper"))
    assert "could not be estimated" in repr(found) and "did not converge" in repr(found)
    assert (found.save(tmp_path / "run") / "report.html").exists()


def test_late_errors_scale_the_later_lags_and_nothing_else():
    rng, shapes, errors = np.random.default_rng(0), np.array([0, 2, 0]), np.array([0, -1, 0.5])
    kernels, coefficients = rng.normal(size=(3, 4)), np.tile(rng.normal(size=3), (3, 1))
    before = posterior.Draws(shapes, kernels, coefficients, coefficients, np.empty((0, 3)))
    after = posterior.with_late_errors(before, errors)
    for shape in (0, 2):
        plain = coefficients * (shapes == shape) @ kernels
        own = after.kernels * (after.term_shapes == shape)[:, None]
        assert after.coefficients @ own == pytest.approx(
            plain * (1 + np.outer(errors, [0, 1, 1, 1]))
        )
        assert after.without_misfit @ own == pytest.approx(plain)
