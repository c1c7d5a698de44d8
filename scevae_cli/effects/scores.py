"""The paper's scores: on the test period, in standard deviations of Y over the training period."""

import numpy as np

from scevae_cli.data.series import Array, Mask, delay
from scevae_cli.effects.sizes import number
from scevae_cli.models.base import Fit


def scores(
    fit: Fit, fitted: Array, counterfactual: Array, truth: Array | None
) -> dict[str, float | None]:
    """Each error beside that of answering with no model. `truth` is the true counterfactual."""
    series, forecast = fit.series, fit.findings.forecast
    effect, ite = series.effect, fitted - counterfactual
    mean, spread = series.scale(effect)
    testing = np.arange(len(series)) >= series.test_start

    def average(values: Array, period: Mask = testing) -> float:
        counted = values[period & series.selected & np.isfinite(values)]
        return float(counted.mean()) if len(counted) else np.nan

    def rmse(errors: Array) -> float | None:
        return number(np.sqrt(average(errors**2, testing & fit.modelled)) / spread)

    true = np.full(len(series), np.nan) if truth is None else truth
    previous = delay(effect, 1)
    comparable = np.where(np.isfinite(forecast + previous), effect, np.nan)
    return {
        "rmse_ite": rmse(ite - (effect - true)),
        "rmse_ite_zero": rmse(effect - true),
        "rmse_y": rmse(fitted - effect),
        "rmse_y_zero": rmse(mean - effect),
        "rmse_y_counterfactual": rmse(counterfactual - true),
        "rmse_y_counterfactual_zero": rmse(effect - true),
        "rmse_forecast": rmse(forecast - comparable),
        "rmse_forecast_zero": rmse(previous - comparable),
        "ate_train": number(average(ite, ~testing) / spread),
        "ate_test": number(average(ite) / spread),
    }
