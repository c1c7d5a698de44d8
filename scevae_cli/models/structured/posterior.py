"""The response of Y to W, with draws that hold both sampling error and misfit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.models import linear
from scevae_cli.models.levels import design_effect
from scevae_cli.models.response import DRAWS, Transfer, mean_slopes, padded
from scevae_cli.models.structured.misfit import Departures, Misfit
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Key, Role

IMMEDIATE = Key(OUTCOME, Role.SLOPE)


@dataclass(frozen=True)
class Response:
    """One solution's, in its design's units."""

    solution: Solution
    series: Series

    @cached_property
    def _parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the direct effect, the immediate slope first, and those of Y's memory."""
        system = self.solution.mode.system
        direct = [system.at[key] for key, term in system.terms.items() if term.response]
        memory = [system.at[key][0] for key in system.terms if key[:2] == (OUTCOME, Role.OWN_LAG)]
        return np.concatenate(direct), np.array(memory, dtype=int)

    @cached_property
    def memory(self) -> Array:
        return self.solution.mode.parameters[self._parameters[1]]

    @cached_property
    def transfer(self) -> Transfer:
        mode = self.solution.mode
        direct = [part for term in mode.system.terms.values() for part in term.response]
        weights = mode.parameters[self._parameters[0]]
        return Transfer.of(direct, weights, self.memory, len(self.series))

    @cached_property
    def confounder(self) -> Array:
        pilot = self.solution.pilot
        return self.solution.confounder.mean / (pilot.spread if pilot else 1)

    @cached_property
    def _slopes(self) -> Array:
        """(term, lag) the impulse response of each, to a rise of W by one standard deviation."""
        shapes, contrasts = self.solution.design.shapes, self.solution.design.contrasts
        slopes = mean_slopes(shapes, np.column_stack([contrasts, self.confounder]), self.series)
        return shapes.standard[1] * slopes[self.transfer.term_shapes, None] * self.transfer.kernels

    @cached_property
    def immediate(self) -> float:
        return float(self.transfer.estimate @ self._slopes[:, 0]) * self.solution.design.cause_unit

    @cached_property
    def total(self) -> tuple[float, Array]:
        """Over the lags of the direct effect, and its gradient in the parameters."""
        totals = padded(self._slopes, self.solution.design.longest_lag + 1).sum(axis=1)
        return float(self.transfer.estimate @ totals), self.transfer.jacobian @ totals

    @property
    def noise_ratio(self) -> float:
        """The slope that a partial correlation of 1 between W and Y would add."""
        return self.solution.mode.noise(OUTCOME) / self.solution.mode.noise(CAUSE)

    @property
    def _projection(self) -> Array:
        """(parameter, step) from Y's innovations to its coefficients, if z were known."""
        mode = self.solution.mode
        at, columns, _ = mode.regressions[-1]
        return np.linalg.solve(mode.known_state_curvature[np.ix_(at, at)], columns.T)

    @cached_property
    def spurious(self) -> Array:
        """(term,) what it would add to the coefficients: W's surprises, regressed on Y's terms."""
        mode = self.solution.mode
        of_cause, of_outcome = mode.regressions[-2:]
        shift = np.zeros(len(mode.parameters))
        shift[of_outcome.parameters] = self._projection @ of_cause.innovations
        return shift[np.concatenate(self._parameters)] @ self.transfer.jacobian

    @cached_property
    def influence(self) -> Array:
        """(time, parameter) each step's part in their errors, by the filter's scores."""
        mode = self.solution.mode
        system, wanted = mode.system, np.concatenate(self._parameters)
        levers, steps = mode.covariance[wanted], 1e-3 / np.sqrt(mode.covariance.diagonal()[wanted])
        losses = system.filter(mode.parameters)[0]
        moved = (mode.parameters + step * lever for step, lever in zip(steps, levers, strict=True))
        influence = np.column_stack([system.filter(point)[0] - losses for point in moved]) / steps
        # A step's own residual understates its noise by its leverage.
        leverage = (mode.regressions[-1].columns * self._projection.T).sum(axis=1, keepdims=True)
        influence[system.layout.order[-1] > 0] /= 1 - leverage.clip(max=0.95)
        counted = system.layout.order.max(axis=0) > 0
        influence = (influence - influence[counted].mean(axis=0)) * counted[:, None]
        return system.spread_out(influence.T, len(self.series)).T

    @cached_property
    def uncertainty(self) -> tuple[Array, float]:
        """The parameters' covariance, and the degrees of freedom that it is known with.

        It is the sandwich of the steps' influences, plus the shrinkage's own error.
        """
        mode, total = self.solution.mode, self.total[1]
        system, levers = mode.system, mode.covariance[np.concatenate(self._parameters)]
        inflation, days = design_effect(self.influence @ total, self.series)
        influence = self.influence[self.influence.any(axis=1)]
        precision = mode.posterior.precision.copy()
        count = int(self.solution.design.rows.sum())
        spent = sum(
            mode.freedom[at].sum() for key, at in system.at.items() if key.equation == OUTCOME
        )
        freedom = min(max(count - spent, 3), days)
        for key, shrunk in self.solution.shrunk.items():
            precision[system.at[key]] *= max(shrunk.spread / mode.posterior.scales[key], 1) ** 2
        sandwich = linear.long_run_covariance(influence, linear.newey_west_bandwidth(count))
        covariance = inflation * sandwich + levers * precision @ levers.T
        if self.series.outcome != "continuous":
            # Where a dose has no events, the scores vanish and the doubt must not.
            covariance = linear.at_least(covariance, levers[:, np.concatenate(self._parameters)])
        # A sandwich that rests on a few large steps is itself uncertain (Satterthwaite).
        unevenness = np.var((influence @ total) ** 2) * len(influence) + 1e-300
        evenness = 2 * (total @ covariance @ total) ** 2 / unevenness
        return covariance, float(np.clip(evenness, 3, freedom))

    @property
    def total_error(self) -> float:
        return float(np.sqrt(self.total[1] @ self.uncertainty[0] @ self.total[1]))


class Draws(NamedTuple):
    """As `LagResponse` takes them, in Y's own units."""

    term_shapes: np.ndarray
    kernels: Array
    coefficients: Array
    without_misfit: Array
    influences: Array  # without rows, unless the series is unshrunk


def departures(
    misfit: Misfit, latent: Response, regression: Response, rng: np.random.Generator
) -> Departures:
    weight, design, mode = misfit.regression_weight, latent.solution.design, latent.solution.mode
    effect = (1 - weight) * latent.immediate + weight * regression.immediate
    unit = (1 - weight) * latent.noise_ratio + weight * regression.noise_ratio
    confounding = sum(
        mode.value(Key(CAUSE, Role.LOADING, dim)) * mode.value(Key(OUTCOME, Role.LOADING, dim))
        for dim in latent.solution.structure.dims
    )
    effect, unit = effect / design.ratio, unit / design.ratio
    return misfit.departures(effect, unit, confounding, len(design.channels), rng)


def blend(
    responses: Sequence[Response], weights: Array, link: Array, rng: np.random.Generator
) -> Draws:
    """Each draw takes the responses with its own `weights` (response, draw), less its `link`."""
    full, sampled, influences = [], [], []
    for response, weight in zip(responses, weights[..., None], strict=True):
        transfer = response.transfer
        noise = linear.student_draws(*response.uncertainty, DRAWS, rng) @ transfer.jacobian
        noise = np.vstack([np.zeros(noise.shape[1]), noise])
        means = transfer.estimate - np.outer(link, response.spurious)
        # The responses' errors go together, so their variances are averaged, and not their draws.
        full.append(weight * means + np.sqrt(weight) * noise)
        sampled.append(full[-1][0] + np.sqrt(weight[0]) * noise)
        steps = slice(None if response.series.unshrunk else 0)
        influences.append(weight[0] * response.influence[steps] @ transfer.jacobian)
    lags = max(response.transfer.kernels.shape[1] for response in responses)
    unit = responses[0].solution.design.outcome_unit
    return Draws(
        np.concatenate([response.transfer.term_shapes for response in responses]),
        np.vstack([padded(response.transfer.kernels, lags) for response in responses]),
        unit * np.hstack(full),
        unit * np.hstack(sampled),
        unit * np.hstack(influences),
    )


def with_late_errors(draws: Draws, errors: Array) -> Draws:
    """One more term for each shape: its estimated response after the same step, times `errors`."""
    shapes = np.unique(draws.term_shapes)
    late = (draws.coefficients[0] * (draws.term_shapes == shapes[:, None])) @ draws.kernels
    late[:, 0] = 0
    terms = len(draws.term_shapes) + len(shapes)
    return Draws(
        np.r_[draws.term_shapes, shapes],
        np.vstack([draws.kernels, late]),
        np.hstack([draws.coefficients, np.outer(errors, np.ones(len(shapes)))]),
        padded(draws.without_misfit, terms),
        padded(draws.influences, terms),
    )
