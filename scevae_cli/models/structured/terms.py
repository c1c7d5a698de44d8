"""The parts that the model's equations are made of."""

from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scevae_cli.data.series import Array, Mask


class Kind(IntEnum):
    CONFOUNDER = auto()
    PROXY = auto()
    CAUSE = auto()
    OUTCOME = auto()


class Node(NamedTuple):
    """A variable of the graph: a dimension of z, a proxy's channel, W or Y."""

    kind: Kind
    number: int = 0


CAUSE, OUTCOME = Node(Kind.CAUSE), Node(Kind.OUTCOME)


class Role(IntEnum):
    CALENDAR = auto()  # with the constant
    CONTROLS = auto()  # with their first lags and their curves
    SLOW = auto()  # a control, or a proxy taken for one, spread over many lags
    LEVEL = auto()  # a slowly wandering mean
    OUTBREAKS = auto()  # swings of Y that are quicker than the calendar's
    OWN_LAG = auto()
    FEEDBACK = auto()  # of Y on later W
    SLOPE = auto()  # of Y in W at one lag
    SPREAD = auto()  # of Y in W, spread smoothly over many lags
    CURVE = auto()  # of Y in W: a broad bend
    DETAIL = auto()  # of that curve
    SPREAD_CURVE = auto()  # a broad bend, spread smoothly over many lags
    GROUP_SLOPE = auto()  # how the groups differ in a slope
    GROUP_SPREAD = auto()  # and in a spread one
    BY_GROUP = auto()  # and in the part of z, a control or a proxy
    MODIFIER = auto()  # W times z
    LOADING = auto()  # on z
    BEND = auto()  # a curve of z
    GAIN = auto()  # a slowly drifting loading
    DIRECT = auto()  # a proxy that acts on this variable
    PLACEBO = auto()  # the same, but held at zero and only tested
    AUTOREGRESSION = auto()  # artanh of a partial autocorrelation of the error
    NOISE = auto()  # log standard deviation of the error's innovations


class Key(NamedTuple):
    """Names a term, so that its value can pass from one fit to the next."""

    equation: Node
    role: Role
    source: Node | None = None
    lag: int = 0


class Feature(NamedTuple):
    """known_t + gain_t state_{t - lag}, where the state is a node's unobserved part."""

    known: Array | None = None
    gain: Array | None = None
    state: Node | None = None
    lag: int = 0


@dataclass(frozen=True)
class Term:
    """Coefficients with a Gaussian prior. An optional term's prior scale is set by the data."""

    key: Key
    features: list[Feature]  # none for the error's own parameters
    size: Array | float  # prior standard deviations, before the scale
    odds: float | None = None  # prior odds that an optional term is needed; None if it always is
    faint: float = 0.0  # a further scale that is always likely, per sd of the equation's noise
    # What the term adds to the response of Y: (shape of W, weight at each lag) for each feature.
    response: list[tuple[int, Array]] = field(default_factory=list)
    # Whether its evidence counts in full even if it rests on a few steps with large errors.
    trusted: bool = False

    @property
    def count(self) -> int:
        return max(len(self.features), 1)

    @cached_property
    def sizes(self) -> Array:
        return np.full(self.count, self.size)


@dataclass(frozen=True)
class Equation:
    """target = sum of coefficient times feature + error, at the steps that count."""

    node: Node
    target: Feature
    terms: list[Term]
    counted: Mask

    def times(self, factors: Array) -> "Equation":
        """With each step's error multiplied by a factor: the root of the step's weight."""

        def scaled(feature: Feature) -> Feature:
            known, gain = (None if part is None else part * factors for part in feature[:2])
            return feature._replace(known=known, gain=gain)

        terms = [replace(term, features=[*map(scaled, term.features)]) for term in self.terms]
        return replace(self, target=scaled(self.target), terms=terms)
