from functools import partial

import numpy as np
import pytest

from scevae_cli.effects import checks
from scevae_cli.effects.evaluate import evaluate
from scevae_cli.interventions.base import Intervention
from scripts.systems import BROKEN, System
from tests.simulated import fit, fit_all, load


def checked(table, level="all", model="structured"):
    loaded = load(table)
    fitted = fit(loaded.series, model)
    result = evaluate(loaded, fitted, Intervention(fitted.series.filled_cause, ""), model, 30)
    return checks.run_checks(result, fitted, lambda many: fit_all(many, model), level, 0).metrics


@pytest.mark.parametrize("system", [System(), System(feedback=-0.25)], ids=["plain", "feedback"])
def test_a_sound_system_passes_every_check(system):
    metrics = checked(system.draw(0).table)
    assert metrics["verdict"] == "identified"
    outcomes = {check["name"]: check["outcome"] for check in metrics["checks"]}
    assert outcomes == {**dict.fromkeys(checks.ALL, "passed"), "unseen confounder": "noted"}


@pytest.mark.parametrize("name", BROKEN)
def test_each_check_fires_on_a_system_built_to_break_it(name):
    # The structured model answers a cycle with so wide an interval that its placebo is borderline.
    model = "regression" if name == "placebo cause" else "structured"
    trial = checks.Trial(
        fit(load(BROKEN[name](0)).series, model), partial(fit_all, model=model), 30, 0
    )
    assert checks.ALL[name](trial)[0] == "failed"


def test_a_proxy_is_not_excused_by_the_misfit_that_it_makes():
    trial = checks.Trial(fit(load(BROKEN["each proxy"](3000)).series), fit_all, 30, 0)
    outcome, message = checks.each_proxy(trial)
    assert outcome == "failed"
    assert "without x3" in message


def test_a_failed_check_lowers_the_verdict():
    table = BROKEN["residual autocorrelation"](0)
    assert checked(table, "none")["verdict"] == "identified"
    metrics = checked(table, "quick")
    assert metrics["verdict"] == "weak"
    assert "residual autocorrelation" in metrics["verdict_reason"]


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_the_unseen_confounder_is_as_strong_as_one_that_makes_the_whole_effect(share):
    table = System().draw(0, 40_000).table[[]]
    hidden, *own = np.random.default_rng(0).normal(size=(3, len(table)))
    cause = np.sqrt(share) * hidden + np.sqrt(1 - share) * own[0]
    effect = np.sqrt(share) / (1 - share) * hidden + own[1]  # the same share, given the cause
    series = load(table.assign(w=cause, y=effect)).series
    fitted = fit(series, "regression", cause_lags=0, longest_lag=0, effect_lags=0)
    message = checks.unseen_confounder(checks.Trial(fitted, fit_all, 30, 0))[1]
    assert float(message.split("about ")[1].split("%")[0]) == pytest.approx(100 * share, abs=2)


def test_the_future_cause_can_fail_on_its_refit():
    def outcome(system):
        trial = checks.Trial(
            fit(load(system.draw(0).table).series, "regression"),
            lambda many: fit_all(many, "regression"),
            30,
            0,
        )
        return checks.future_cause(trial)[0]

    assert outcome(System(view=lambda z: z, proxy_noise=0)) == "passed"
    assert outcome(System(proxy_noise=3, link=lambda w, z: 0 * w)) == "failed"


def test_the_regressions_beside_a_fit_reach_as_far_back_as_it_does():
    table = System(view=lambda z: z, proxy_noise=0, memory=0).draw(0, 3000).table
    loaded = load(table.assign(y=table.y + table.w.shift(25).rolling(30).mean().fillna(0)))
    fitted = fit(loaded.series, effect_lag=60)
    metrics = evaluate(loaded, fitted, Intervention(fitted.series.filled_cause, ""), "", 80).metrics
    for key in ("effect", "adjusted"):
        assert metrics[key]["total"]["estimate"] == pytest.approx(1.6, abs=0.25)
