"""The model's equations, as lists of terms. Each equation is a regression on features.

z_t = A1 z_{t-1} + A2 z_{t-2} + N(0, I)
x_t = loadings z_t, z_{t-1} + curves(z_t) + drifting gain and level + u_t
w_t = own past + past y + loadings z_t, z_{t-1}, ... + curves(z_t) + u_t
y_t = own past + lags and curves of w + w_t z_t + loadings z_t, z_{t-1}, ... + curves(z_t) + u_t

Each noise has a memory of its own, u_t = echo u_{t-1} + e_t, with e_t from Student's t.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scevae_cli.data.series import Array, Mask, delay
from scevae_cli.models.linear import filled
from scevae_cli.models.structured.observations import OWN_LAGS, CauseTerm, Observations, Reading

CAUSE, EFFECT = "cause", "effect"
ECHO = "echo"  # where an equation has this term, it comes first
DRIFT_TERMS = 4
# Curves of z are sinusoids, whose Gaussian expectations are exact: (frequency, phase, prior size).
# The slow pair is close to a square and a cube, but levels off instead of exploding.
WAVES = ((0.45, np.pi / 2, 1.0), (0.45, 0.0, 0.3), (1.4, np.pi / 2, 0.4), (1.4, 0.0, 0.4))
MIN_RESTARTS = 25  # readings after a gap that are worth an equation of their own


@dataclass(frozen=True)
class Feature:
    """base + gain * state[lag, component], or a wave of that state entry."""

    name: Hashable
    lag: int = 0
    base: Array | float = field(default=0.0, compare=False)
    gain: Array | float = field(default=0.0, compare=False)
    component: int | None = None
    wave: int | None = None


@dataclass(frozen=True)
class Term:
    name: str
    features: list[Feature]
    sizes: Array | float = 1.0  # prior standard deviations, before an optional term's scale
    optional: bool = True  # shrunk away unless the data want it
    rarity: float = 0.0  # how much less likely it is than others, in log odds


@dataclass(frozen=True)
class Equation:
    name: str
    kind: str  # latent, continuous or binary
    target: Feature
    counted: Mask
    terms: list[Term]
    proxy: int | None = None
    tied: bool = False  # then its noise stays Gaussian


@dataclass(frozen=True)
class Form:
    """Which family of terms a fit may use."""

    dims: int
    # The spread of each dimension of z, which sets the curves' scale. Without: linear, Gaussian.
    spreads: tuple[float, ...] | None = None
    dropped: frozenset[tuple[str, str]] = frozenset()  # (equation, term)
    measured: bool = False  # whether the proxies themselves act on W and Y, as confounders do


def acts_on_effect(key: tuple[str, str]) -> bool:
    """Whether this (equation, term) shapes how Y responds to W."""
    return key[0] == EFFECT and key[1].startswith(("cause", "curve", "modifier", "own"))


def _rarity(term: CauseTerm) -> float:
    """There are many far lags, so each must show more."""
    lags = np.flatnonzero(term.kernel)
    return float(np.log(max(lags[0], 1) / np.sqrt(len(lags)))) + (
        lags[0] > 0 and len(term.shapes) > 1
    )


CONSTANT = Term("constant", [Feature("constant", base=1.0)], 3.0, optional=False)


@dataclass
class EquationBuilder:
    observed: Observations
    form: Form
    end: int

    @property
    def gappy(self) -> list[int]:
        """Which of cause (0) and effect (1) have gaps, whose values join z in the state."""
        return np.flatnonzero(self.observed.missing.any(axis=0)).tolist()

    def equations(self) -> list[Equation]:
        proxies = [e for reading in self.observed.readings for e in self._proxy(reading)]
        equations = [
            self._cause(),
            self._effect(),
            *(equation for equation in proxies if equation.kind == "continuous"),
            *(self._latent(dim) for dim in range(self.form.dims)),
            *(equation for equation in proxies if equation.kind == "binary"),
        ]
        return [
            replace(e, terms=[t for t in e.terms if (e.name, t.name) not in self.form.dropped])
            for e in equations
        ]

    def earlier(self, feature: Feature) -> Feature | None:
        """The same feature a step before, if the window reaches that far."""
        lag = feature.lag + 1
        if feature.name in (0, 1) and lag <= OWN_LAGS:
            return self._own(int(feature.name == 1), lag)
        if feature.component is not None and lag >= self.observed.window:
            return None
        base, gain = (
            delay(p, 1, 0) if isinstance(p, np.ndarray) else p for p in (feature.base, feature.gain)
        )
        return replace(feature, lag=lag, base=base, gain=gain)

    def _z(self, lag: int, dim: int) -> Feature:
        return Feature("z", lag, gain=1.0, component=dim)

    def _own(self, which: int, lag: int) -> Feature:
        base = (self.observed.cause, self.observed.effect)[which][: self.end, lag]
        if which not in self.gappy or lag >= min(self.observed.window, OWN_LAGS):
            return Feature(which, lag, base)
        gain = delay(self.observed.missing[: self.end, which].astype(float), lag, 0)
        return Feature(which, lag, base, gain, self.form.dims + self.gappy.index(which))

    def _loadings(self, lags: int, optional: bool = False) -> list[Term]:
        dims = range(self.form.dims)
        now = [Term(f"z 0 {dim}", [self._z(0, dim)], 1.5, optional) for dim in dims]
        before = [Term(f"z {lag}", [self._z(lag, dim) for dim in dims]) for lag in range(1, lags)]
        return now + before if dims else []

    def _curves(self) -> list[Term]:
        sizes = np.array([size for *_, size in WAVES])
        return [
            Term(
                f"bend {dim}",
                [Feature("z", component=dim, wave=w) for w in range(len(WAVES))],
                sizes,
            )
            for dim in range(len(self.form.spreads or ()))
        ]

    def _measured(self, readings: Sequence[Reading], optional: bool = True) -> list[Term]:
        if not (self.form.measured and readings):
            return []
        table = np.column_stack([self.observed.aligned(r, r.values, self.end) for r in readings])
        now, before = (
            [
                Feature(("measured", reading.proxy, reading.part), lag, delay(column, lag, 0))
                for reading, column in zip(readings, filled(table).T, strict=True)
            ]
            for lag in (0, 1)
        )
        return [Term("measured 0", now, 0.5, optional), Term("measured 1", before)]

    def _latent(self, dim: int) -> Equation:
        terms = [
            Term(f"z {lag} {other}", [self._z(lag, other)], optional=(lag, other) != (1, dim))
            for lag in (1, 2)
            for other in range(self.form.dims)
        ]
        return Equation(f"latent {dim}", "latent", self._z(0, dim), np.ones(self.end, bool), terms)

    def _main_equation(self, which: int, terms: list[Term]) -> Equation:
        shared = [
            Term(ECHO, [self._own(which, 1)]),
            CONSTANT,
            *(
                Term(f"own {k}", [self._own(which, k)], optional=k > 1)
                for k in range(1, OWN_LAGS + 1)
            ),
            *self._loadings(self.observed.window),
            *self._curves(),
            *self._measured(self.observed.readings, optional=False),
        ]
        name, counted = (CAUSE, EFFECT)[which], self.observed.counted[: self.end]
        return Equation(
            name,
            "continuous",
            self._own(which, 0),
            counted,
            shared + terms,
            tied=self.observed.tied[which],
        )

    def _cause(self) -> Equation:
        lags = range(1, OWN_LAGS + 1)
        return self._main_equation(0, [Term(f"feedback {k}", [self._own(1, k)]) for k in lags])

    def _effect(self) -> Equation:
        terms = []
        recent = {f"cause {lag}": lag for lag in range(OWN_LAGS + 1)}
        for term in self.observed.cause_terms:
            columns = enumerate(term.columns[: self.end].T)
            features = [Feature((term.name, k), base=column) for k, column in columns]
            if term.name in recent:
                features = [self._own(0, recent[term.name])]
            immediate = term.name == "cause 0"
            terms.append(
                Term(term.name, features, 5.0 if immediate else 1.0, not immediate, _rarity(term))
            )
        for dim, spread in enumerate(self.form.spreads or ()):
            gain = self.observed.modifier[: self.end] / spread
            terms.append(Term(f"modifier {dim}", [Feature("modifier", gain=gain, component=dim)]))
        return self._main_equation(1, terms)

    def _drift(self) -> list[Term]:
        if not self.form.spreads:
            return []
        # Beyond the learning period the drift holds its last value.
        share = (np.arange(self.end) / self.observed.learning_end).clip(max=1)
        orders = np.arange(1, DRIFT_TERMS + 1)
        slow, sizes = list(enumerate(np.cos(np.pi * orders[:, None] * share))), 1 / np.sqrt(orders)
        terms = [Term("level", [Feature(("level", k), base=row) for k, row in slow], sizes)]
        for dim, spread in enumerate(self.form.spreads):
            gains = [Feature(("gain", k), gain=row / spread, component=dim) for k, row in slow]
            terms.append(Term(f"gain {dim}", gains, sizes))
        return terms

    def _proxy(self, reading: Reading) -> list[Equation]:
        values = self.observed.aligned(reading, reading.values, self.end)
        seen = np.isfinite(values) & self.observed.counted[: self.end]
        learning = np.arange(self.end) < self.observed.learning_end
        name = f"proxy {reading.proxy}.{reading.part}"
        target = Feature(name, base=np.nan_to_num(values))
        loadings = self._loadings(2, optional=self.form.dims > 1)
        terms = [CONSTANT, *loadings, *self._drift(), *self._curves()]
        place = (reading.proxy, reading.part)
        terms += self._measured([r for r in self.observed.readings if (r.proxy, r.part) < place])
        if reading.binary:
            past = Feature(name, 1, np.nan_to_num(delay(values, 1) - 0.5))
            adjusted = self.observed.aligned(reading, reading.adjusted, self.end)
            season = Feature((name, "adjusted"), base=4 * np.nan_to_num(adjusted - 0.5))
            terms += [Term("own 1", [past]), Term("adjusted", [season])]
            return [Equation(name, "binary", target, seen, terms, reading.proxy)]
        # A reading that follows a gap has no past of its own, and so another regression on z.
        follows = np.isfinite(delay(values, 1))
        echo = Term(ECHO, [Feature(name, 1, np.nan_to_num(delay(values, 1)))])
        parts = [
            (name, seen & follows, [echo, *terms], 1),
            (f"{name} after a gap", seen & ~follows, terms, MIN_RESTARTS),
        ]
        return [
            Equation(name, "continuous", target, counted, terms, reading.proxy, reading.tied)
            for name, counted, terms, fewest in parts
            if (counted & learning).sum() >= fewest
        ]
