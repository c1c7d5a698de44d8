import numpy as np
import pytest

from scevae_cli.data import synthetic
from scevae_cli.effects.evaluate import evaluate
from scevae_cli.effects.refit import WITHOUT_REFIT, score_by_refit
from scevae_cli.effects.sizes import adjusted_fit
from scevae_cli.interventions.base import Intervention
from scevae_cli.settings import option


def test_refit_is_scored_as_a_factual_fit_of_the_intervened_world():
    loaded = synthetic.load(option("dataset", "synthetic_linear", length=300), 0)
    intervention = Intervention(np.random.default_rng(0).standard_normal(300), "noise")
    result = evaluate(loaded, adjusted_fit(loaded.series), intervention, "regression", 30)
    fits = []

    def refit(variants):
        fits.extend(map(adjusted_fit, variants))
        return fits

    metrics = score_by_refit(result, loaded, intervention, refit).metrics
    world = fits[0].series
    np.testing.assert_array_equal(world.cause, intervention.path)
    np.testing.assert_array_equal(world.effect, result.arrays["counterfactual_true"])
    factual = evaluate(type(loaded)(world, ""), fits[0], intervention, "regression", 30).metrics
    rescaled = factual["rmse_y"] * world.effect[:243].std() / loaded.series.effect[:243].std()
    assert metrics["rmse_y_counterfactual"] == pytest.approx(rescaled)
    assert metrics["details"][WITHOUT_REFIT] == result.metrics["rmse_y_counterfactual"]
    assert metrics["rmse_ite"] == result.metrics["rmse_ite"]
