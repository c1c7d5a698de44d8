"""A fitted SCEVAE: the confounder from the factual data, then Y under any path of the cause."""

from collections.abc import Iterator
from copy import copy

import numpy as np
import torch

from scevae_cli.data.series import Array, Series
from scevae_cli.models.base import Findings, Fit, Weights
from scevae_cli.models.neural.cpu import Predictor
from scevae_cli.models.neural.gaussian import to_variance
from scevae_cli.models.neural.inputs import network_inputs, standardise
from scevae_cli.models.paper.architecture import (
    F3,
    F4,
    F6,
    PARAMETERS,
    Architecture,
    encoder_inputs,
)
from scevae_cli.models.paper.settings import Settings

HISTORY = ("step", "train", "test")
_IMPULSE_DRAWS = 2  # a slope averaged over time averages the draws' noise away as well


def paired_noise(seed: int, shape: tuple[int, ...], count: int) -> Iterator[np.ndarray]:
    """Standard normal draws in opposite pairs, which cancels most of their noise in a mean."""
    rng = np.random.default_rng(seed)
    for first in range(0, count, 2):
        noise = rng.standard_normal(shape, np.float32)
        yield from (noise, -noise)[: count - first]


class Posterior:
    """q(z | x, w, y) over some steps of a series, and the decoder of Y, on the standard scale."""

    def __init__(
        self,
        model: Architecture,
        parameters: list[np.ndarray],
        seed: int,
        observed: np.ndarray,
        effect_missing: np.ndarray,
    ) -> None:
        self._encoder = Predictor(model.encoders, F4, *parameters[:2])
        self._auxiliary = Predictor(model.encoders, F6, *parameters[:2])
        self._decoder = Predictor(model.decoders, F3, *parameters[2:])
        self._seed = seed
        self._observed = observed.copy()
        if effect_missing.any():  # the purpose of the auxiliary distribution, Eq. 11
            self._observed[0, effect_missing] = self._auxiliary(observed)[0, effect_missing]
        self._given = observed[1 : 2 + model.controls]
        self.mean, raw = np.split(self._encoder(self._observed), 2)
        self._spread = to_variance(torch.from_numpy(raw)).sqrt().numpy()

    def _draws(self, count: int) -> Iterator[np.ndarray]:
        for noise in paired_noise(self._seed, self.mean.shape, count):
            yield self.mean + self._spread * noise

    def outcome(self, causes: np.ndarray, draws: int) -> Array:
        """(path, time): Eq. 8's mean, averaged over draws of z that all paths share."""
        total = np.zeros(causes.shape)
        for z in self._draws(draws):
            inputs = np.concatenate([z, self._given])
            for path, cause in enumerate(causes):
                inputs[len(z)] = cause
                total[path] += self._decoder(inputs)[0]
        return total / draws

    def forecast(self) -> np.ndarray:
        """Y from the true past. The encoder sees Eq. 11's guess in place of this step's Y."""
        blind = self._observed.copy()
        blind[0] = self._auxiliary(blind)[0]
        blind_mean = self._encoder.branch(self._observed, blind)[: len(self.mean)]
        past, present = (np.concatenate([z, self._given]) for z in (self.mean, blind_mean))
        return self._decoder.branch(past, present)[0]


class PaperFit(Fit):
    def __init__(self, series: Series, weights: Weights, settings: Settings) -> None:
        inputs = network_inputs(series)
        model, missing = Architecture.of(inputs, settings), np.isnan(series.effect)
        self.series, self._draws = series, settings.latent_draws
        parameters, seed = [weights[name] for name in PARAMETERS], int(weights["seed"][0])
        self._posterior = Posterior(model, parameters, seed, encoder_inputs(inputs), missing)
        self._mean, self._spread = series.scale(series.effect)
        self.findings = Findings(
            verdict="unchecked",
            reason="The published model gives no interval and does not adjust for trend or season; "
            "on the paper's own data it is about as accurate as answering no effect.",
            confounder=self._posterior.mean.T.astype(float),
            forecast=self._mean + self._spread * self._posterior.forecast().astype(float),
            history=dict(zip(HISTORY, weights["history"].T, strict=True)),
        )

    def outcome(self, causes: Array) -> Array:
        scaled = standardise(self.series, causes, self.series.cause)
        return (self._mean + self._spread * self._posterior.outcome(scaled, self._draws))[:, None]

    def impulse_response(self, horizon: int) -> Array:
        quick = copy(self)
        quick._draws = min(self._draws, _IMPULSE_DRAWS)
        return Fit.impulse_response(quick, horizon)
