"""The Deconfounder's stages in order, and its fit."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.models.base import Findings, Fit, Problem, Progress, Weights
from scevae_cli.models.neural.cpu import Predictor
from scevae_cli.models.neural.inputs import Inputs, network_inputs, standardise
from scevae_cli.models.tsdeconf import marginal
from scevae_cli.models.tsdeconf.factor import substitute_confounder
from scevae_cli.models.tsdeconf.learning import Learning
from scevae_cli.models.tsdeconf.settings import Settings
from scevae_cli.seeds import stream

_DETAILS = ("predictive_p_value", "weights_effective_share")


def _observed(inputs: Inputs) -> np.ndarray:
    """(channel, time): the cause, then the covariates."""
    return np.concatenate([inputs.cause, inputs.controls, inputs.proxies])


def _train_one(learning: Learning) -> Weights:
    series, inputs = learning.series, network_inputs(learning.series)
    observed, results = _observed(inputs), {}
    confounder = observed[:0]
    if learning.settings.substitute:
        confounder, p_values = substitute_confounder(learning, observed, inputs.cause_seen)
        if len(p_values):
            results["predictive_p_value"] = p_values.mean(keepdims=True)
    known = np.concatenate([observed, confounder])
    log_ratios = marginal.propensity_log_ratios(learning, known[:1], known[1:], inputs.cause_seen)
    training = inputs.pair_seen & (np.arange(len(series)) < series.validation_start)
    weights = marginal.clipped_weights(log_ratios, training) * inputs.pair_seen
    # Kish's effective sample size, as a share of the steps; the weights' mean is 1.
    results["weights_effective_share"] = 1 / np.mean(weights[training] ** 2, keepdims=True)
    cells, heads = marginal.fit_outcome(learning, known, inputs.effect, weights)
    return results | {"cells": cells, "heads": heads, "confounder": confounder.copy()}


def train(problems: Sequence[Problem], settings: Settings, progress: Progress) -> list[Weights]:
    done, total = count(1), len(problems) * settings.steps * (3 + settings.substitute)

    def on_step() -> None:
        progress(next(done) / total)

    return [
        _train_one(Learning(p.series, settings, p.seed, stream(p.seed, "tsdeconf"), on_step))
        for p in problems
    ]


class DeconfounderFit(Fit):
    def __init__(self, series: Series, weights: Weights, settings: Settings) -> None:
        self.series = series
        self._known = np.concatenate([_observed(network_inputs(series)), weights["confounder"]])
        network = marginal.single_network(len(self._known), 1, settings.hidden)
        self._predict = Predictor(network, 0, weights["cells"], weights["heads"])
        self._mean, self._spread = series.scale(series.effect)
        self.findings = Findings(
            verdict="unchecked",
            reason="The Time Series Deconfounder gives no interval and does not adjust for trend "
            "or season; with one cause its substitute confounder only restates the observed past.",
            confounder=weights["confounder"].T.astype(float),
            forecast=self.outcome(series.filled_cause[None])[0, 0],  # Y is never an input
            details={name: float(weights[name][0]) for name in _DETAILS if name in weights},
        )

    def outcome(self, causes: Array) -> Array:
        inputs, outcomes = self._known.copy(), np.empty(causes.shape)
        for path, cause in enumerate(standardise(self.series, causes, self.series.cause)):
            inputs[0] = cause
            outcomes[path] = self._predict(inputs)[0]
        return (self._mean + self._spread * outcomes)[:, None]
