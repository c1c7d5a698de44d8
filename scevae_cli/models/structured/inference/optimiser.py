"""The posterior mode of a system's parameters, and the curvature there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from scevae_cli.data.series import Array
from scevae_cli.models.structured.inference.system import Regression, Smoothed, System
from scevae_cli.models.structured.terms import Key, Kind, Node, Role

Scales = Mapping[Key, float]  # of the optional terms that are in the model

# An inverse-gamma prior on each noise variance, as (steps, variance) of made-up data. It keeps z
# from swallowing a variable's noise, on the ridge where effect and confounding trade places.
NOISE_PRIOR = {Kind.PROXY: (2.0, 0.1), Kind.CAUSE: (4.0, 0.5), Kind.OUTCOME: (2.0, 0.1)}
ROUNDS, STEPS_PER_ROUND = 6, 60
MODE_TOLERANCE = 0.05  # of the log posterior, by Newton's estimate of what is left to gain


@dataclass(frozen=True)
class Posterior:
    """Minus the log posterior density, as a function."""

    system: System
    scales: Scales

    @cached_property
    def precision(self) -> Array:
        """(parameter,) of the Gaussian priors."""
        terms = self.system.terms.items()
        return np.concatenate([(t.sizes * self.scales.get(key, 1.0)) ** -2.0 for key, t in terms])

    @cached_property
    def _noise_priors(self) -> tuple[np.ndarray, Array, Array]:
        keys = [key for key in self.system.terms if key.role is Role.NOISE]
        steps, variance = np.array([NOISE_PRIOR[key.equation.kind] for key in keys]).T
        return np.concatenate([self.system.at[key] for key in keys]), steps, variance

    def __call__(self, parameters: Array) -> Smoothed:
        loss, gradient, mean, variance = self.system.smooth(parameters)
        at, steps, prior_variance = self._noise_priors
        ratio = prior_variance * np.exp(-2 * parameters[at].clip(min=-12))
        loss += self.precision @ parameters**2 / 2 + steps @ (parameters[at] + ratio / 2)
        gradient += self.precision * parameters
        gradient[at] += steps * (1 - ratio)
        return Smoothed(loss, gradient, mean, variance)


@dataclass(frozen=True)
class Mode:
    """Where a search for the mode ended. `converged` says whether it is one."""

    posterior: Posterior
    parameters: Array

    @property
    def system(self) -> System:
        return self.posterior.system

    @cached_property
    def smoothed(self) -> Smoothed:
        return self.posterior(self.parameters)

    @cached_property
    def values(self) -> dict[Key, Array]:
        return self.system.unpack(self.parameters)

    def value(self, key: Key) -> float:
        return float(self.values[key][0]) if key in self.values else 0.0

    @cached_property
    def regressions(self) -> list[Regression]:
        numbers = range(len(self.system.equations))
        return [self.system.regression(self.parameters, self.smoothed.mean, n) for n in numbers]

    @cached_property
    def known_state_curvature(self) -> Array:
        """The curvature if z were known to be its posterior mean: cheap, and positive definite."""
        curvature = np.diag(self.posterior.precision + 1e-9)
        for equation, (at, columns, _) in zip(self.system.equations, self.regressions, strict=True):
            curvature[np.ix_(at, at)] += columns.T @ columns
            if (noise := self.system.at.get(Key(equation.node, Role.NOISE))) is not None:
                curvature[noise, noise] += 2 * len(columns) + 1
        return curvature

    @cached_property
    def excess_variance(self) -> Array:
        """(parameter,) how much more each score varies than it would if the noise were steady."""
        excess = np.ones(self.system.count)
        for at, columns, innovations in self.regressions:
            squares, noise = columns**2, innovations**2
            excess[at] = noise @ squares / (noise.mean() * squares.sum(axis=0) + 1e-300)
        return excess.clip(min=1)

    def noise(self, node: Node) -> float:
        """The standard deviation of an equation's innovations."""
        return float(np.exp(self.value(Key(node, Role.NOISE))))

    def curvature_along(self, chosen: np.ndarray) -> Array:
        """(chosen, parameter) rows of the Hessian, by differences of the exact gradient."""
        steps = 1e-4 / np.sqrt(self.known_state_curvature.diagonal())
        rows = np.empty((len(chosen), len(steps)))
        for row, parameter in zip(rows, chosen, strict=True):
            moved = self.parameters.copy()
            moved[parameter] += steps[parameter]
            row[:] = (self.posterior(moved).gradient - self.smoothed.gradient) / steps[parameter]
        return rows

    @cached_property
    def curvature(self) -> Array:
        """The Hessian. The state is integrated out, so it includes the uncertainty about z.

        Among the calendar's terms, which are many and all but independent of the rest, it is the
        known state's.
        """
        calendar = (Role.CALENDAR, Role.OUTBREAKS)
        places = [at for key, at in self.system.at.items() if key.role not in calendar]
        chosen, curvature = np.concatenate(places), self.known_state_curvature.copy()
        rows = self.curvature_along(chosen)
        curvature[chosen], curvature[:, chosen] = rows, rows.T
        return (curvature + curvature.T) / 2

    @cached_property
    def spectrum(self) -> "Spectrum":
        return Spectrum.of(self.curvature, self.known_state_curvature)

    @cached_property
    def covariance(self) -> Array:
        return self.spectrum.root @ self.spectrum.root.T

    @property
    def freedom(self) -> Array:
        """(parameter,) the data's weight in each, beside the prior's."""
        return 1 - self.posterior.precision * self.covariance.diagonal()

    def is_within(self, tolerance: float) -> bool:
        """Of a mode: the curvature is positive, and Newton's step would gain less than this."""
        gain = self.smoothed.gradient @ self.covariance @ self.smoothed.gradient / 2
        return bool(self.spectrum.values[0] > 0 and gain < tolerance)

    @property
    def converged(self) -> bool:
        return self.is_within(MODE_TOLERANCE)


class Spectrum(NamedTuple):
    """A curvature relative to a positive definite one: its eigenvalues, rising, and directions."""

    values: Array
    directions: Array

    @classmethod
    def of(cls, curvature: Array, reference: Array) -> "Spectrum":
        root = _inverse_root(reference)
        values, vectors = np.linalg.eigh(root.T @ np.nan_to_num(curvature) @ root)
        return cls(values, root @ vectors)

    @property
    def root(self) -> Array:
        """R with R R' the inverse curvature at a mode. Elsewhere it is only a metric for steps."""
        return self.directions / np.sqrt(np.maximum(np.abs(self.values), 1e-9))


def _inverse_root(curvature: Array) -> Array:
    size = np.sqrt(curvature.diagonal())
    values, vectors = np.linalg.eigh(curvature / np.outer(size, size))
    return vectors / np.sqrt(values.clip(min=1e-10)) / size[:, None]


def descend(start: Mode, root: Array | None = None, tolerance: float = 2e-3) -> Mode:
    """L-BFGS, in coordinates that `root` whitens; by default those of the known state."""
    mode = start
    for _ in range(ROUNDS):
        metric = _inverse_root(mode.known_state_curvature) if root is None else root

        def loss(step: Array, origin: Mode = mode, metric: Array = metric) -> tuple[float, Array]:
            value, gradient, *_ = origin.posterior(origin.parameters + metric @ step)
            return (value, gradient @ metric) if np.isfinite(value) else (1e300, 0 * step)

        options = {"maxiter": STEPS_PER_ROUND, "maxcor": 30, "ftol": 0, "gtol": 10 * tolerance}
        found = minimize(loss, np.zeros(len(metric)), jac=True, method="L-BFGS-B", options=options)
        before, mode = mode, replace(mode, parameters=mode.parameters + metric @ found.x)
        if found.success or before.smoothed.loss - found.fun < 100 * tolerance:
            break
        root = None
    return mode


def polish(mode: Mode, tolerance: float = MODE_TOLERANCE) -> Mode:
    """Go on by the exact curvature, which follows a ridge and leaves a saddle."""
    for _ in range(3):
        if mode.is_within(tolerance):
            break
        values, directions = mode.spectrum
        downhill = directions[:, 0] * -np.sign(directions[:, 0] @ mode.smoothed.gradient)
        start = replace(mode, parameters=mode.parameters + downhill * (values[0] <= 0))
        mode = descend(start, mode.spectrum.root)
    return mode
