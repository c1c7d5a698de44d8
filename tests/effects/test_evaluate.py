from dataclasses import replace

import numpy as np
import pytest

from scevae_cli.data import synthetic
from scevae_cli.effects.evaluate import evaluate
from scevae_cli.interventions.base import Intervention
from scevae_cli.models.base import Findings, Fit
from scevae_cli.report.figures import close_up
from scevae_cli.settings import option
from scripts.systems import System
from tests.simulated import fit, load


class Oracle(Fit):
    """The simulator itself, with draws that scale its answer from 0.9 to 1.1."""

    def __init__(self, loaded, bounded=True):
        self.series, self.truth = loaded.series, loaded.truth
        nothing = np.empty((len(self.series), 0))
        self.findings = Findings("unchecked", "", nothing, self.series.effect, bounded=bounded)

    def outcome(self, causes):
        scales = np.r_[1, np.linspace(0.9, 1.1, 201)]
        return np.array([np.outer(scales, self.truth(cause)) for cause in causes])


def shifted(loaded, by, fitted):
    return evaluate(loaded, fitted, Intervention(loaded.series.filled_cause + by, ""), "any", 30)


@pytest.fixture(scope="module")
def linear():
    return synthetic.load(option("dataset", "synthetic_linear"), 0)


def test_effects_of_a_known_system(linear):
    result = shifted(linear, 0.1, Oracle(linear))
    metrics, arrays, total = result.metrics, result.arrays, 0.5 / 0.6
    assert metrics["effect"]["immediate"]["estimate"] == pytest.approx(0.5)
    assert list(metrics["effect"]["total"].values()) == pytest.approx(
        [total, 0.905 * total, 1.095 * total], rel=1e-3
    )
    np.testing.assert_allclose(arrays.impulse_response, 0.5 * 0.4**arrays.lag, atol=1e-9)
    np.testing.assert_allclose(
        arrays.dose_response, total * (arrays.dose - linear.series.cause.mean())
    )
    np.testing.assert_allclose(arrays.ite[50:], -0.1 * total)
    np.testing.assert_allclose(arrays.counterfactual, arrays.counterfactual_true)
    spread = linear.series.effect[:810].std()
    assert metrics["ate_test"] == pytest.approx(-0.1 * total / spread)
    assert metrics["rmse_ite_zero"] == pytest.approx(0.1 * total / spread)
    assert metrics["rmse_ite"] == pytest.approx(0, abs=1e-12)
    assert not metrics["extrapolates"]


def test_an_intervention_beyond_the_data_is_flagged(linear):
    assert shifted(linear, 4, Oracle(linear)).metrics["extrapolates"]


def test_an_unbounded_fit_has_no_bounds_anywhere(linear):
    result = shifted(linear, 1, Oracle(linear, bounded=False))
    assert result.metrics["effect"]["total"]["lower"] is None
    assert all(result.arrays[name].isnull().all() for name in result.arrays if "_upper" in name)


def test_a_logged_outcome_gives_percent_and_keeps_its_units():
    table = System(view=lambda z: z, proxy_noise=0, memory=0).draw(0, 3000).table
    loaded = load(table.assign(y=100 * np.exp(0.1 * table.y)), log=["y"])
    result = shifted(loaded, 1, fit(loaded.series, "regression"))
    percent = result.metrics["effect_percent"]["immediate"]["estimate"]
    assert percent == pytest.approx(100 * np.expm1(0.06), abs=0.3)
    np.testing.assert_allclose(result.arrays.effect, 100 * np.exp(0.1 * table.y))
    np.testing.assert_allclose(
        result.arrays.ite, result.arrays.effect - result.arrays.counterfactual
    )


@pytest.mark.parametrize("model", ["regression", "structured"])
def test_the_ite_is_finite_across_gaps(model):
    loaded = load(System(missing=0.3).draw(0, 200).table)
    cause = np.where(np.arange(len(loaded.series)) % 17 == 5, np.nan, loaded.series.cause)
    loaded = replace(loaded, series=replace(loaded.series, cause=cause))
    assert shifted(loaded, 1, fit(loaded.series, model)).arrays.ite.notnull().all()


@pytest.mark.parametrize("model", ["regression", "structured"])
def test_a_step_that_the_model_left_out_has_no_fitted_value_and_no_score(model):
    table = System().draw(0, 400).table
    table.loc[[100, *range(340, 400)], "x3"] = np.nan
    loaded = load(table, proxies=["x1", "x2"], controls=["x3"])
    result = shifted(loaded, 1, fit(loaded.series, model))
    arrays, left_out = result.arrays, table.x3.isna().to_numpy()
    for name in ("fitted", "fitted_counterfactual"):
        np.testing.assert_array_equal(arrays[name].isnull()[5:], left_out[5:])
    assert not (arrays.fitted == arrays.effect)[5:].any()
    np.testing.assert_allclose(arrays.counterfactual, arrays.effect - arrays.ite)
    assert all(value is None for key, value in result.metrics.items() if key.startswith("rmse"))
    assert close_up(arrays).fitted.notnull().all()
