"""What one fitted SCEVAE predicts under each reading, on the standardised scale."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from scevae_cli.data.series import Array, Series
from scevae_cli.models.base import Weights
from scevae_cli.models.neural.cpu import Predictor
from scevae_cli.models.neural.gaussian import to_variance
from scevae_cli.models.neural.inputs import network_inputs
from scevae_cli.models.paper import architecture
from scevae_cli.models.paper.architecture import F3, F4, F5, F6, PARAMETERS, Architecture
from scevae_cli.models.paper.prediction import paired_noise
from scevae_cli.models.paper.settings import Settings
from scevae_cli.seeds import stream

_Y, _W = 0, 1  # rows of the encoders' inputs
Prediction = dict[str, Array]  # Y by `Reading.prediction`


def _spread(raw: np.ndarray) -> np.ndarray:
    return to_variance(torch.from_numpy(raw)).sqrt().numpy()


class Answers:
    """For a series without gaps or controls, as the simulator's is."""

    def __init__(self, series: Series, weights: Weights, settings: Settings) -> None:
        inputs = network_inputs(series)
        model, parameters = Architecture.of(inputs, settings), [weights[p] for p in PARAMETERS]
        self._encoder, cause_guess, effect_guess = (
            Predictor(model.encoders, network, *parameters[:2]) for network in (F4, F5, F6)
        )
        self._decoder = Predictor(model.decoders, F3, *parameters[2:])
        self._observed = architecture.encoder_inputs(inputs)
        self._guessed = self._observed.copy()
        self._guessed[_W] = cause_guess(self._guessed)[0]
        self._guessed[_Y] = effect_guess(self._guessed)[0]
        seed, shape = int(weights["seed"][0]), (model.latent, len(series))
        self._z_noise = list(paired_noise(seed, shape, settings.latent_draws))
        self._y_noise = stream(seed, "readings.draw").standard_normal((2, len(series)))

    def _decoder_inputs(self, encoded: np.ndarray, cause: np.ndarray) -> list[np.ndarray]:
        mean, raw = np.split(encoded, 2)
        spread = _spread(raw)
        return [np.vstack([mean + spread * noise, cause]) for noise in self._z_noise]

    def _prediction(self, outputs: list[np.ndarray], branch: int) -> Prediction:
        mean, raw = outputs[0]
        return {
            "mean": np.mean([output[0] for output in outputs], axis=0, dtype=float),
            "draw": mean + _spread(raw) * self._y_noise[branch],
        }

    def _read(self, encoder: str) -> np.ndarray:
        return self._guessed if encoder == "guesses" else self._observed

    def _factual_inputs(self, encoder: str) -> list[np.ndarray]:
        return self._decoder_inputs(self._encoder(self._read(encoder)), self._observed[_W])

    def factual(self, encoder: str) -> Prediction:
        return self._prediction(list(map(self._decoder, self._factual_inputs(encoder))), 0)

    def counterfactual(
        self, encoder: str, cause: Array, effect: Array | None, one_step: bool
    ) -> Prediction:
        """`effect` is the true counterfactual, for the one reading that shows it to the encoder."""
        past = self._read(encoder)
        present = past.copy()
        if encoder in ("cause", "outcome"):
            present[_W] = cause
        if effect is not None:
            present[_Y] = effect
        encode: Callable[[np.ndarray], np.ndarray] = self._encoder
        if one_step:
            encode = partial(self._encoder.branch, past)
        inputs = self._decoder_inputs(encode(present), cause)
        if one_step:
            outputs = map(self._decoder.branch, self._factual_inputs(encoder), inputs)
            return self._prediction(list(outputs), 1)
        return self._prediction(list(map(self._decoder, inputs)), 1)
