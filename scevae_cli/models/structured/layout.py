"""From equations with named terms to the tensors that the bound is computed on, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import torch

from scevae_cli.data.series import Array
from scevae_cli.models.structured.elbo import Tensors
from scevae_cli.models.structured.observations import Observations
from scevae_cli.models.structured.terms import ECHO, WAVES, EquationBuilder, Feature, Form

Key = tuple[str, str]  # equation, term
Values = dict[Key, Array]
Scales = Mapping[Key, float]

FIRST_SCALE = 0.3  # of an optional term that the data have not yet been asked about
# Prior mean and standard deviation of the noise's log scale, and of its tail weight.
NOISE_PRIOR, TAIL_PRIOR = (-0.5, 1.5), (-3.0, 1.5)
PADDING = 16  # similar problems get equal shapes, so that they can share a batch


@dataclass(frozen=True)
class Place:
    """Where a term's coefficients stand in the (equation, term + 2) parameters."""

    row: int
    columns: slice
    sizes: Array
    optional: bool
    rarity: float = 0.0


class Layout:
    def __init__(self, observed: Observations, form: Form, end: int, device: str) -> None:
        builder = EquationBuilder(observed, form, end)
        self.observed, self.form, self.end, self.device = observed, form, end, device
        self.equations = builder.equations()
        self.gappy, self._earlier = builder.gappy, builder.earlier
        self.width = max(form.dims + len(self.gappy), 1)
        self.size = self.width * observed.window
        longest = max(sum(len(t.features) for t in e.terms) for e in self.equations)
        self.shape = (len(self.equations), _padded(longest + 2))
        self.places: dict[Key, Place] = {}
        for row, equation in enumerate(self.equations):
            start = 0
            for term in equation.terms:
                columns = slice(start, start := start + len(term.features))
                sizes = np.broadcast_to(term.sizes, len(term.features))
                self.places[equation.name, term.name] = Place(
                    row, columns, sizes, term.optional, term.rarity
                )
            if equation.kind == "continuous":
                extras = {"noise": NOISE_PRIOR, "tail": TAIL_PRIOR}
                heavy = form.spreads is not None and not equation.tied
                for offset, name in enumerate(list(extras)[: 1 + heavy]):
                    columns = slice(self.shape[1] - 2 + offset, self.shape[1] - 1 + offset)
                    sizes = np.array(extras[name][1:])
                    self.places[equation.name, name] = Place(row, columns, sizes, False)

    def slot(self, lag: int, component: int) -> int:
        return self.size - (lag + 1) * self.width + component

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self.device)[None]

    def prior_mean(self) -> Array:
        mean = np.zeros(self.shape)
        mean[:, -2:] = NOISE_PRIOR[0], TAIL_PRIOR[0]
        return mean

    def pack(self, values: Values) -> Array:
        """Parameters from another fit's terms; those that it lacks start at their prior mean."""
        parameters = self.prior_mean()
        for key in self.places.keys() & values.keys():
            place, known = self.places[key], values[key]
            parameters[place.row, place.columns][: len(known)] = known
        return parameters

    def unpack(self, parameters: Array) -> Values:
        return {key: parameters[place.row, place.columns] for key, place in self.places.items()}

    def prior_precision(self, scales: Scales) -> Array:
        precision = np.ones(self.shape)
        for key, place in self.places.items():
            scale = scales.get(key, FIRST_SCALE) if place.optional else 1.0
            precision[place.row, place.columns] = (scale * place.sizes) ** -2.0
        return precision

    def tensors(self, scales: Scales) -> Tensors:
        return replace(self._tensors, prior_precision=self.tensor(self.prior_precision(scales)))

    @cached_property
    def _tensors(self) -> Tensors:
        equations = self.equations
        targets = [e.target for e in equations if e.kind != "binary"]
        own = [[f for term in e.terms for f in term.features] for e in equations]
        # The echo repeats every other term one step later; its own feature is the target's repeat.
        echoes = [
            {k: twin for k, f in enumerate(row) if k and (twin := self._earlier(f))}
            if e.terms[0].name == ECHO
            else {}
            for e, row in zip(equations, own, strict=True)
        ]
        used = dict.fromkeys(chain(targets, *own, *(row.values() for row in echoes)))
        linear = [f for f in used if f.component is not None and f.wave is None]
        waves = [f for f in used if f.wave is not None]
        observed = [f for f in used if f.component is None]
        observed += [Feature("padding", k) for k in range(-len(observed) % PADDING)]
        order = {feature: index for index, feature in enumerate(linear + waves + observed)}

        positions = np.zeros((2, len(equations), self.shape[1] - 2), dtype=np.int64)
        echoed = np.zeros(positions.shape[1:])
        fixed, free = np.zeros((len(equations), len(order))), np.zeros(self.shape)
        for row, equation in enumerate(equations):
            positions[0, row, : len(own[row])] = [order[feature] for feature in own[row]]
            positions[1, row, list(echoes[row])] = [order[twin] for twin in echoes[row].values()]
            echoed[row, list(echoes[row])] = 1
            if equation.kind != "binary":
                fixed[row, order[equation.target]] = -1
        for place in self.places.values():
            free[place.row, place.columns] = 1
        arrays = {
            "base": self._columns([feature.base for feature in linear]),
            "gain": self._columns([feature.gain for feature in linear]),
            "observed": self._columns([feature.base for feature in observed]),
            "counted": self._columns([equation.counted for equation in equations]),
            "anchored": self._anchored(),
            "sign": 2 * self._columns([e.target.base for e in equations[len(targets) :]]) - 1,
            "linear_slots": self._slots(linear),
            "wave_slots": self._slots(waves),
            "wave_constants": np.reshape([self._wave(f) for f in waves], (-1, 5)).T,
            "positions": np.hstack(list(positions)),
            "echoed": echoed,
            "fixed": fixed,
            "free": free,
            "prior_mean": self.prior_mean(),
            "prior_precision": np.ones(self.shape),
        }
        return Tensors(
            **{name: self.tensor(values) for name, values in arrays.items()},
            width=self.width,
            heavy_tails=self.form.spreads is not None,
        )

    def _columns(self, columns: list) -> Array:
        table = np.empty((self.end, len(columns)))
        for index, column in enumerate(columns):
            table[:, index] = column
        return table

    def _slots(self, features: list[Feature]) -> Array:
        return np.eye(self.size)[[self.slot(f.lag, f.component or 0) for f in features]]

    def _anchored(self) -> Array:
        """A standard normal prior holds the steps before the first, and values that were seen."""
        anchored = np.ones((self.end, self.size))
        anchored[1:, : -self.width] = 0
        anchored[:, self.slot(0, 0) : self.slot(0, self.form.dims)] = 0
        unknown = self.observed.missing & self.observed.counted[:, None]
        for index, which in enumerate(self.gappy):
            anchored[:, self.slot(0, self.form.dims + index)] = ~unknown[: self.end, which]
        return anchored

    def _wave(self, feature: Feature) -> list[float]:
        """A wave of a standard normal, less its constant and linear parts, with unit variance."""
        assert feature.wave is not None and feature.component is not None and self.form.spreads
        frequency, phase, _ = WAVES[feature.wave]
        fade = np.exp(-(frequency**2) / 2)
        offset, slope = fade * np.sin(phase), frequency * fade * np.cos(phase)
        size = np.sqrt((1 - fade**4 * np.cos(2 * phase)) / 2 - offset**2 - slope**2)
        spread = self.form.spreads[feature.component]
        return [frequency / spread, phase, 1 / size, offset / size, slope / size / spread]


def _padded(count: int) -> int:
    return -(-count // PADDING) * PADDING
