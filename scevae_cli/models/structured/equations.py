"""The model, with every term that it may have. docs/method.md states the same in formulas."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.models import linear
from scevae_cli.models.structured.design import FEW_CONTROLS, LEVEL_TERMS, OWN_LAGS, Design
from scevae_cli.models.structured.effect_terms import effect_terms
from scevae_cli.models.structured.terms import (
    CAUSE,
    OUTCOME,
    Equation,
    Feature,
    Key,
    Kind,
    Node,
    Role,
    Term,
)

MOST_CHANNELS = 24  # of the latent model; the regression takes them all
MOST_PAIRED = 8  # channels that are placebos for each other, and may act slowly
GAIN_TERMS, STEPS_PER_LEVEL_TERM = 4, 30
# Prior odds that an optional term is needed.
LIKELY, POSSIBLE, RARE = 1.0, 0.15, 0.02
FLAT = 100.0  # a prior standard deviation
# The bends after z^2 are waves: a sine saturates, and the quicker two sharpen a kink or a knee.
WAVES = ((1.2, np.imag), (2.0, np.real), (2.4, np.imag))
BEND_SIZES = np.array([0.5, 1.0, 1.0, 0.5])


class Moments(NamedTuple):
    """Of z."""

    mean: Array  # (time, dim)
    variance: Array

    def over(self, spread: Array) -> "Moments":
        return Moments(self.mean / spread, self.variance / spread**2)

    def bends(self, dim: int) -> tuple[list[Array], list[Array]]:
        """The expectations of some curves of a standard z, and of their slopes.

        They are z^2 - 1 and waves less their best parabola, so none has a mean or a mean slope.
        """
        mean, variance = self.mean[:, dim], self.variance[:, dim]
        square = mean**2 + variance - 1
        values, slopes = [square], [2 * mean]
        for rate, part in WAVES:
            wave, share = np.exp(1j * rate * mean - rate**2 * variance / 2), np.exp(-(rate**2) / 2)
            values.append(part(wave - share * (1 + 1j * rate * mean - rate**2 * square / 2)))
            slopes.append(part(1j * rate * (wave - share * (1 + 1j * rate * mean))))
        return values, slopes


class Pilot(NamedTuple):
    """Estimates of z. An equation's curves of z rest on one that owes nothing to its target."""

    spread: Array  # (dim,) the standard deviation of z
    given_proxies: Moments  # in those standard deviations
    given_cause: Moments | None = None  # and the proxies
    # For a lone proxy: z given W and Y, and the proxy's drifting gain, with a mean square of 1.
    without_proxy: Moments | None = None
    gain: Array | float = 1.0


@dataclass(frozen=True)
class Structure:
    """What selection decides. Without dimensions, all proxies act directly: a regression."""

    markers: tuple[int, ...] = ()  # for each dimension, a channel that shows no later one
    direct: frozenset[tuple[Node, Node]] = frozenset()  # (variable, the proxy that acts on it)
    # Whose memory is that of its noise. Otherwise it is its own, and carries every input along.
    noisy_memory: frozenset[Node] = frozenset()
    unseen: bool = False  # in place of feedback, one more dimension that no proxy shows
    surface: bool = False  # the effect is both curved and delayed, so curves are likely at any lag

    @property
    def shown(self) -> list[Node]:
        return [Node(Kind.CONFOUNDER, dim) for dim in range(len(self.markers))]

    @property
    def dims(self) -> list[Node]:
        return self.shown + [Node(Kind.CONFOUNDER, len(self.markers))] * self.unseen


@dataclass
class Equations:
    design: Design
    structure: Structure
    pilot: Pilot | None = None

    def __iter__(self) -> Iterator[Equation]:
        """In causal order, so that a filter's last forecast is that of Y."""
        if self.structure.markers:
            yield from map(self._confounder, self.structure.dims)
            yield from map(self._proxy, self._channels)
        yield from (self._cause(), self._outcome())

    @cached_property
    def _ones(self) -> Array:
        return np.ones(len(self.design.counted))

    @cached_property
    def _channels(self) -> list[Node]:
        nodes = [Node(Kind.PROXY, number) for number in range(len(self.design.channels))]
        return nodes[:MOST_CHANNELS] if self.structure.markers else nodes

    @cached_property
    def _baseline(self) -> list[Feature]:
        return [Feature(column) for column in self.design.baseline.T]

    @cached_property
    def _adjusted(self) -> list[Array]:
        """What is taken for a measured confounder."""
        proxies = () if self.structure.markers else self.design.filled_proxies.T[:MOST_PAIRED]
        return [*self.design.controls.T, *proxies]

    def _z(self, dim: Node, lag: int = 0) -> Feature:
        return Feature(None, self._ones, dim, lag)

    def _confounder(self, node: Node) -> Equation:
        terms = [
            Term(Key(node, Role.LOADING, dim, lag), [self._z(dim, lag)], 1.0, odds)
            for lag in (1, 2)
            for dim in self.structure.dims
            for odds in [None if (dim, lag) == (node, 1) else LIKELY]
        ]
        return Equation(node, self._z(node), terms, self.design.watched)

    def _error(self, node: Node) -> list[Term]:
        return [
            Term(Key(node, Role.NOISE), [], np.inf),
            Term(Key(node, Role.AUTOREGRESSION, lag=1), [], 1.0, LIKELY),
            Term(Key(node, Role.AUTOREGRESSION, lag=2), [], 0.5, POSSIBLE),
        ]

    def _loadings(self, node: Node, dims: list[Node], lags: int) -> Iterator[Term]:
        for dim in dims:
            yield Term(Key(node, Role.LOADING, dim), [self._z(dim)], 1.0)
            # With lags, an unseen dimension could be Y's own noise: feedback by another name.
            for lag in range(1, lags + 1) if dim in self.structure.shown else ():
                yield Term(Key(node, Role.LOADING, dim, lag), [self._z(dim, lag)], 1.0, POSSIBLE)

    def _level(self, node: Node, count: int) -> Term:
        """The slowest cosines, with the variances that they have in a random walk."""
        features = [Feature(row) for row in self.design.cosines[:count]]
        return Term(Key(node, Role.LEVEL), features, 2 / np.arange(1, count + 1), POSSIBLE)

    def _by_group(self, node: Node) -> Iterator[Term]:
        """Confounding that differs between the groups must not pass for an effect that does."""
        contrasts = [*self.design.contrasts.T]
        for dim in self.structure.shown:
            features = [Feature(None, contrast, dim) for contrast in contrasts]
            yield Term(Key(node, Role.BY_GROUP, dim), features, 0.5, LIKELY)
        for number, values in enumerate(self._adjusted[:FEW_CONTROLS]):
            features = [Feature(values * contrast) for contrast in contrasts]
            yield Term(Key(node, Role.BY_GROUP, lag=number), features, 0.5, LIKELY)

    def _link(self, node: Node, source: Node, lag: int, feature: Feature, acts: bool) -> Term:
        """A proxy in another variable's equation: a placebo, unless it is taken to act there."""
        features = [feature]
        if acts or (node, source) in self.structure.direct:
            return Term(Key(node, Role.DIRECT, source, lag), features, 1.0, LIKELY if lag else None)
        return Term(Key(node, Role.PLACEBO, source, lag), features, np.inf, 0.0)

    @cached_property
    def _interpolated(self) -> list[Feature]:
        """The proxies as placebos for each other, so none is filled in from the rest."""
        return [*map(Feature, linear.filled(self.design.proxies[:, :MOST_CHANNELS]).T)]

    @cached_property
    def _lagged_proxies(self) -> list[list[Feature]]:
        """(channel, lag)"""
        proxies = self.design.filled_proxies[:, : len(self._channels)]
        lags = linear.lag_views(proxies, 1 if self.structure.markers else 2)
        return [[*map(Feature, channel)] for channel in lags]

    def _proxy(self, node: Node) -> Equation:
        values, markers = self.design.proxies[:, node.number], self.structure.markers
        # Rotating z changes nothing, so a marker shows no later dimension.
        shown = markers.index(node.number) + 1 if node.number in markers else len(markers)
        dims = self.structure.dims[:shown]
        terms = [*self._error(node), *self._loadings(node, dims, 1), self._level(node, GAIN_TERMS)]
        for dim in dims:
            features = [Feature(None, row, dim) for row in self.design.cosines[:GAIN_TERMS]]
            terms.append(Term(Key(node, Role.GAIN, dim), features, 0.5, RARE))
        channels = self.design.channels
        if (pilot := self.pilot) and pilot.without_proxy:
            terms += self._bends(node, pilot.without_proxy, pilot.spread, pilot.gain)
        for other in self._channels[: node.number]:
            # The levels of a categorical proxy exclude each other.
            siblings = channels[other.number].proxy == channels[node.number].proxy
            if siblings or node.number < MOST_PAIRED:
                terms.append(self._link(node, other, 0, self._interpolated[other.number], siblings))
        for other in (CAUSE, OUTCOME):
            features = [self.design.own_lags[other, 1]]
            terms.append(Term(Key(node, Role.PLACEBO, other, 1), features, np.inf, 0.0))
        if node.number not in self.design.working:
            return Equation(node, Feature(np.nan_to_num(values)), terms, np.isfinite(values))
        working, root_weights = self.design.working[node.number]
        return Equation(node, Feature(working), terms, np.isfinite(values)).times(root_weights)

    def _shared(self, node: Node) -> list[Term]:
        """What the equations of W and Y have alike."""
        design, dims = self.design, self.structure.dims
        reach = max((channel.timing.reach for channel in design.channels), default=0)
        terms = [
            *self._error(node),
            Term(Key(node, Role.CALENDAR), self._baseline[: design.calendar_terms], FLAT),
            *self._loadings(node, dims, reach + 1),
        ]
        if controls := self._baseline[design.calendar_terms :]:
            terms.append(Term(Key(node, Role.CONTROLS), controls, FLAT))
        own_past = (
            [(1, RARE)] if node in self.structure.noisy_memory else [(1, LIKELY), (2, POSSIBLE)]
        )
        # In the regression, Y's own past would carry the confounding that is left into every lag.
        for lag, odds in own_past if dims or node == CAUSE or not design.confounded else ():
            key = Key(node, Role.OWN_LAG, lag=lag)
            terms.append(Term(key, [self.design.own_lags[node, lag]], 0.5, odds))
        if count := min(LEVEL_TERMS, design.usable_steps // STEPS_PER_LEVEL_TERM):
            terms.append(self._level(node, count))
        if design.contrasts.size:
            terms += self._by_group(node)
        for channel, lags in zip(self._channels, self._lagged_proxies, strict=True):
            terms += [self._link(node, channel, *lagged, not dims) for lagged in enumerate(lags)]
        return terms

    def _bends(self, node: Node, z: Moments, spreads: Array, gain: Array | float) -> Iterator[Term]:
        """Linear in z about the pilot, so that the variable also tells of the curve's part."""
        for dim in self.structure.shown:
            mean, spread = z.mean[:, dim.number], spreads[dim.number]
            features = [
                Feature(gain * (value - slope * mean), gain * slope / spread, dim)
                for value, slope in zip(*z.bends(dim.number), strict=True)
            ]
            yield Term(Key(node, Role.BEND, dim), features, BEND_SIZES, POSSIBLE)

    def _outcome_bends(self, z: Moments) -> Iterator[Term]:
        """In the mean alone: through z itself they would also fit a changing variance of Y."""
        first = self.design.doses.shape[1] + self.design.contrasts.shape[1]
        for dim in self.structure.shown:
            features = [Feature(value) for value in z.bends(dim.number)[0]]
            yield Term(Key(OUTCOME, Role.BEND, dim), features, BEND_SIZES, POSSIBLE)
            features = [Feature(self.design.standard_cause * z.mean[:, dim.number])]
            response = [(first + dim.number, np.ones(1))]
            yield Term(Key(OUTCOME, Role.MODIFIER, dim), features, 0.5, POSSIBLE, 0, response)

    def _cause(self) -> Equation:
        feedback = [
            Term(
                Key(CAUSE, Role.FEEDBACK, lag=lag),
                [self.design.own_lags[OUTCOME, lag]],
                0.5,
                POSSIBLE,
            )
            for lag in range(1, OWN_LAGS + 1)
            if not self.structure.unseen
        ]
        terms = [*self._shared(CAUSE), *feedback]
        # Where W is 0/1 or floored, a curve of z would only mimic that shape.
        if self.pilot and not self.design.cause_is_limited:
            terms += self._bends(CAUSE, self.pilot.given_proxies, self.pilot.spread, 1.0)
        return Equation(CAUSE, self.design.own_lags[CAUSE, 0], terms, self.design.counted)

    def _outcome(self) -> Equation:
        terms = [*self._shared(OUTCOME), *effect_terms(self.design, self.structure.surface)]
        design = self.design
        if self.pilot and self.pilot.given_cause:
            terms += self._outcome_bends(self.pilot.given_cause)
        if features := [*map(Feature, design.outbreaks)]:
            terms.append(Term(Key(OUTCOME, Role.OUTBREAKS), features, 0.1, POSSIBLE))
        # A slow effect of W must not stand in for one of what is adjusted for.
        adjusted = [*self._adjusted, *design.control_curves.T]
        kernels = linear.spreads(2, design.longest_lag)
        for number, values in enumerate(adjusted if kernels else ()):
            features = [Feature(linear.convolved(values, kernel)) for kernel in kernels]
            terms.append(Term(Key(OUTCOME, Role.SLOW, lag=number), features, 0.5, POSSIBLE))
        equation = Equation(OUTCOME, design.own_lags[OUTCOME, 0], terms, design.counted)
        return equation if design.root_weights is None else equation.times(design.root_weights)
