"""One fit's errors under every reading, for the Gaussian intervention and for the knockoff."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from scevae_cli.data.series import Array
from scevae_cli.models.base import Problem, Weights
from scevae_cli.models.paper.training import train
from scevae_cli.reproduce.readings.answers import Answers, Prediction
from scevae_cli.reproduce.readings.choices import READINGS, SHORT_TRAINING, Reading
from scevae_cli.reproduce.readings.world import World, gaussian_paths, knockoff_paths
from scevae_cli.settings import RunSettings


def score_fit(settings: RunSettings, weights: Weights) -> pd.DataFrame:
    """A row for each of `READINGS`, and a column such as `knockoff_rmse_ite` for each error."""
    world, model, seed = World(settings.dataset, settings.seed), settings.model, settings.seed
    series = world.loaded.series
    short = replace(model, steps=min(model.steps, SHORT_TRAINING))
    (barely,) = train([Problem(series, seed)], short, "cpu", lambda _: None)
    fits = {"full": Answers(series, weights, model), "short": Answers(series, barely, model)}
    paths = {
        "gaussian": gaussian_paths(world.loaded, seed),
        "knockoff": knockoff_paths(world.loaded, settings.intervention, seed),
    }
    cause_mean, cause_spread = series.scale(series.cause)
    effect_mean, effect_spread = series.scale(series.effect)
    effect = (series.effect - effect_mean) / effect_spread

    @cache
    def truth(arm: str, choice: str, span: str, noise: str, own_scale: bool) -> Array:
        values = world.counterfactual(paths[arm][choice][0], span, noise)
        mean, spread = series.scale(values) if own_scale else (effect_mean, effect_spread)
        return (values - mean) / spread

    @cache
    def factual(training: str, encoder: str) -> Prediction:
        return fits[training].factual(encoder)

    @cache
    def altered(
        arm: str,
        choice: str,
        span: str,
        training: str,
        encoder: str,
        shown: tuple[str, bool] | None,
    ) -> Prediction:
        cause = (world.within(span, paths[arm][choice][1]) - cause_mean) / cause_spread
        seen = truth(arm, choice, span, *shown) if shown else None
        return fits[training].counterfactual(encoder, cause, seen, span == "step")

    def errors(arm: str, reading: Reading) -> dict[str, float]:
        where = arm, getattr(reading, arm), reading.span
        which = reading.noise, reading.scale == "own"
        fit = reading.training, reading.encoder
        true, fitted = truth(*where, *which), factual(*fit)[reading.prediction]
        shown = which if reading.encoder == "outcome" else None
        predicted = altered(*where, *fit, shown)[reading.prediction]
        differences = {
            "rmse_ite": (fitted - predicted) - (effect - true),
            "rmse_y": fitted - effect,
            "rmse_y_counterfactual": predicted - true,
            "no_effect": effect - true,  # its error in both the ITE and the counterfactual
        }
        unit = float(effect_spread) if reading.scale == "raw" else 1.0
        return {
            f"{arm}_{name}": unit * float(np.sqrt(np.mean(values[series.test_start :] ** 2)))
            for name, values in differences.items()
        }

    return pd.DataFrame(errors("gaussian", each) | errors("knockoff", each) for each in READINGS)
