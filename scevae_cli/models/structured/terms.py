"""The model's equations, as lists of terms. Each equation is a regression on features.

z_t = A1 z_{t-1} + A2 z_{t-2} + N(0, I)
x_t = own past + loadings z_t, z_{t-1} + curves(z) + drifting gain and level + noise
w_t = own past + past y + loadings z_t, z_{t-1}, ... + curves(z) + noise
y_t = own past + lags of w + curves(w) + w_t z_t + loadings z_t, z_{t-1}, ... + curves(z) + noise
"""

from dataclasses import dataclass, field

import numpy as np

from scevae_cli.data.series import Array, Mask, delay
from scevae_cli.models.structured.observations import OWN_LAGS, Observations, Reading

CAUSE, EFFECT = "cause", "effect"
DRIFT_TERMS = 4
# Curves of z are sinusoids, whose Gaussian expectations are exact: (frequency, phase, prior size).
# The slow pair is close to a square and a cube, but levels off instead of exploding.
WAVES = ((0.6, np.pi / 2, 1.0), (0.6, 0.0, 0.4), (1.5, np.pi / 2, 0.4), (1.5, 0.0, 0.4))
MIN_RESTARTS = 25  # readings after a gap that are worth an equation of their own


@dataclass(frozen=True, eq=False)
class Feature:
    """base + gain * state[lag, component], or a wave of that state."""

    base: Array | float = 0.0
    gain: Array | float = 0.0
    state: tuple[int, int] | None = None
    wave: int | None = None


@dataclass(frozen=True)
class Term:
    name: str
    features: list[Feature]
    sizes: Array | float  # prior standard deviations of the coefficients, before `optional` scaling
    optional: bool = True  # shrunk away unless the data want it


@dataclass(frozen=True)
class Equation:
    name: str
    kind: str  # latent, continuous or binary
    target: Feature
    counted: Mask
    terms: list[Term]
    proxy: int | None = None


@dataclass(frozen=True)
class Form:
    """Which family of terms a fit may use."""

    dims: int
    # The spread of each dimension of z, which sets the curves' scale. Without: linear, Gaussian.
    spreads: tuple[float, ...] | None = None


@dataclass
class EquationBuilder:
    observed: Observations
    form: Form
    end: int
    _shared: dict[object, Feature] = field(default_factory=dict)

    @property
    def gappy(self) -> list[int]:
        """Which of cause (0) and effect (1) have gaps, whose values join z in the state."""
        return np.flatnonzero(self.observed.missing.any(axis=0)).tolist()

    def equations(self) -> list[Equation]:
        proxies = [e for reading in self.observed.readings for e in self._proxy(reading)]
        return [
            self._cause(),
            self._effect(),
            *(equation for equation in proxies if equation.kind == "continuous"),
            *(self._latent(dim) for dim in range(self.form.dims)),
            *(equation for equation in proxies if equation.kind == "binary"),
        ]

    def _once(self, key: object, feature: Feature) -> Feature:
        return self._shared.setdefault(key, feature)

    def _z(self, lag: int, dim: int) -> Feature:
        return self._once(("z", lag, dim), Feature(gain=1.0, state=(lag, dim)))

    def _own(self, which: int, lag: int) -> Feature:
        base = (self.observed.cause, self.observed.effect)[which][: self.end, lag]
        if which not in self.gappy or lag >= self.observed.window:
            return self._once(("own", which, lag), Feature(base))
        gain = delay(self.observed.missing[: self.end, which].astype(float), lag, 0)
        state = (lag, self.form.dims + self.gappy.index(which))
        return self._once(("own", which, lag), Feature(base, gain, state))

    def _constant(self) -> Term:
        return Term("constant", [self._once("constant", Feature(1.0))], 3.0, optional=False)

    def _loadings(self, lags: int) -> list[Term]:
        dims = range(self.form.dims)
        now = [Term(f"z 0 {dim}", [self._z(0, dim)], 1.5, optional=False) for dim in dims]
        before = [Term(f"z {lag}", [self._z(lag, d) for d in dims], 1.0) for lag in range(1, lags)]
        return now + before if dims else []

    def _curves(self, lags: int) -> list[Term]:
        sizes = np.array([size for *_, size in WAVES])
        return [
            Term(f"bend {lag} {dim}", self._waves(lag, dim), sizes)
            for lag in range(lags if self.form.spreads else 0)
            for dim in range(self.form.dims)
        ]

    def _waves(self, lag: int, dim: int) -> list[Feature]:
        return [
            self._once(("wave", lag, dim, wave), Feature(state=(lag, dim), wave=wave))
            for wave in range(len(WAVES))
        ]

    def _own_past(self, which: int) -> list[Term]:
        return [
            Term(f"own {lag}", [self._own(which, lag)], 1.0, optional=lag > 1)
            for lag in range(1, OWN_LAGS + 1)
        ]

    def _latent(self, dim: int) -> Equation:
        terms = [
            Term(f"z {lag} {other}", [self._z(lag, other)], 1.0, optional=(lag, other) != (1, dim))
            for lag in (1, 2)
            for other in range(self.form.dims)
        ]
        return Equation(f"latent {dim}", "latent", self._z(0, dim), np.ones(self.end, bool), terms)

    def _cause(self) -> Equation:
        terms = [
            self._constant(),
            *self._own_past(0),
            *(Term(f"feedback {lag}", [self._own(1, lag)], 1.0) for lag in range(1, OWN_LAGS + 1)),
            *self._loadings(self.observed.window),
            *self._curves(2),
        ]
        counted = self.observed.counted[: self.end]
        return Equation(CAUSE, "continuous", self._own(0, 0), counted, terms)

    def _effect(self) -> Equation:
        terms = [self._constant(), *self._own_past(1)]
        recent = {f"cause {lag}": lag for lag in range(OWN_LAGS + 1)}
        for term in self.observed.cause_terms:
            features = [Feature(column) for column in term.columns[: self.end].T]
            if term.name in recent:
                features = [self._own(0, recent[term.name])]
            immediate = term.name == "cause 0"
            terms.append(Term(term.name, features, 5.0 if immediate else 1.0, not immediate))
        terms += self._loadings(self.observed.window) + self._curves(2)
        for dim, spread in enumerate(self.form.spreads or ()):
            product = Feature(gain=self.observed.modifier[: self.end] / spread, state=(0, dim))
            terms.append(Term(f"modifier {dim}", [product], 1.0))
        counted = self.observed.counted[: self.end]
        return Equation(EFFECT, "continuous", self._own(1, 0), counted, terms)

    def _drift(self) -> list[Term]:
        if not self.form.spreads:
            return []
        # Beyond the learning period the drift holds its last value.
        share = (np.arange(self.end) / self.observed.learning_end).clip(max=1)
        orders = np.arange(1, DRIFT_TERMS + 1)
        slow = np.cos(np.pi * orders[:, None] * share)
        level = [self._once(("level", k), Feature(row)) for k, row in enumerate(slow)]
        terms = [Term("level", level, 1 / np.sqrt(orders))]
        for dim, spread in enumerate(self.form.spreads):
            gain = [
                self._once(("gain", dim, k), Feature(gain=row / spread, state=(0, dim)))
                for k, row in enumerate(slow)
            ]
            terms.append(Term(f"gain {dim}", gain, 1 / np.sqrt(orders)))
        return terms

    def _proxy(self, reading: Reading) -> list[Equation]:
        values = self.observed.aligned(reading, reading.values, self.end)
        seen = np.isfinite(values) & self.observed.counted[: self.end]
        centred = values - np.nanmean(values) * reading.binary
        past = [Feature(np.nan_to_num(delay(centred, lag))) for lag in (1, 2)]
        name, target = f"proxy {reading.proxy}.{reading.part}", Feature(np.nan_to_num(values))
        terms = [self._constant(), *self._loadings(2), *self._drift()]
        if reading.binary:
            adjusted = np.nan_to_num(self.observed.aligned(reading, reading.adjusted, self.end))
            terms += self._curves(1) + [
                Term("own 1", past[:1], 1.0),
                Term("adjusted", [Feature(4 * (adjusted - adjusted[seen].mean()))], 2.0, False),
            ]
            return [Equation(name, "binary", target, seen, terms, reading.proxy)]
        # A reading that follows a gap has no past of its own, and so another regression on z.
        follows = np.isfinite(delay(values, 1))
        own = [Term("own 1", past[:1], 1.0)]
        if np.isfinite(delay(values, 2))[seen & follows].mean() > 0.98 if follows.any() else False:
            own.append(Term("own 2", past[1:], 1.0))
        parts = [
            (name, seen & follows, terms + self._curves(2) + own, 1),
            (f"{name} after a gap", seen & ~follows, terms + self._curves(1), MIN_RESTARTS),
        ]
        learning = slice(self.observed.learning_end)
        return [
            Equation(name, "continuous", target, counted, terms, reading.proxy)
            for name, counted, terms, fewest in parts
            if counted[learning].sum() >= fewest
        ]
