"""One fitted form of the model, and the steps that lead to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from scevae_cli.data.series import Array
from scevae_cli.models.structured import elbo, shrinkage
from scevae_cli.models.structured.batching import Request, Steps
from scevae_cli.models.structured.layout import FIRST_SCALE, Key, Layout, Scales, Values
from scevae_cli.models.structured.observations import Observations
from scevae_cli.models.structured.optimise import Point, settled, visit
from scevae_cli.models.structured.smoother import Posterior, Sites, smooth
from scevae_cli.models.structured.terms import EFFECT, WAVES

MOST_ROUNDS = 48
START_VARIANCE = 0.3  # of a guessed confounder, so that no proxy starts out as exact


def host(tensor: torch.Tensor) -> Array:
    return tensor[0].cpu().numpy()


@dataclass(frozen=True)
class Solution:
    layout: Layout
    scales: Scales
    point: Point

    @cached_property
    def data(self) -> elbo.Tensors:
        return self.layout.tensors(self.scales)

    @cached_property
    def values(self) -> Values:
        return self.layout.unpack(host(self.point.parameters))

    def posterior(self) -> Posterior:
        return smooth(self.point.sites, self.layout.width)

    @cached_property
    def confounder(self) -> tuple[Array, Array]:
        """The posterior's mean (time, dim) and average covariance (dim, dim)."""
        now = slice(self.layout.slot(0, 0), self.layout.slot(0, self.layout.form.dims))
        mean, covariance, _ = self.posterior()
        return host(mean[..., now]).copy(), host(covariance[..., now, now].mean(1))

    @cached_property
    def spread(self) -> Array:
        """(dim, dim) the covariance of z over time."""
        mean, covariance = self.confounder
        centred = mean - mean.mean(axis=0)
        return centred.T @ centred / len(mean) + covariance

    @cached_property
    def information(self) -> Array:
        return host(
            elbo.known_state_information(self.data, self.point.parameters, self.posterior())
        )

    @cached_property
    def _discount(self) -> Array:
        """(equation,) What z would tell of a nearly exact proxy far exceeds what the data do."""
        return np.minimum(self.noise / 0.7, 1)

    @cached_property
    def evidence(self) -> float:
        """Laplace's approximation, relative to white noise so that a few more rows do not count."""
        prior = host(self.data.prior_precision)
        information = self.information * self._discount[:, None, None]
        scaled = information / np.sqrt(prior[:, :, None] * prior[:, None, :])
        occam = 0.5 * np.linalg.slogdet(scaled + np.eye(prior.shape[1]))[1].sum()
        choices = sum(
            shrinkage.log_chance(self.scales.get(key, FIRST_SCALE), place.rarity)
            for key, place in self.layout.places.items()
            if place.optional
        )
        white = {"continuous": 0.5 * (1 + elbo.LOG_TWO_PI), "binary": np.log(2), "latent": 0.0}
        rows = sum(white[e.kind] * e.counted.sum() for e in self.layout.equations)
        return float(np.nan_to_num(host(self.point.value) - occam + choices + rows, nan=-np.inf))

    def loadings(self, equation: str) -> Array:
        """(lag, dim): how one equation leans on z."""
        values, window = self.values, self.layout.observed.window
        now = [values[equation, f"z 0 {dim}"].item() for dim in range(self.layout.form.dims)]
        before = (values.get((equation, f"z {lag}")) for lag in range(1, window))
        return np.array([now, *(loading for loading in before if loading is not None)])

    def bends(self, equation: str) -> Array:
        """(dim * wave,): how one equation curves in z."""
        keys = [(equation, f"bend {dim}") for dim in range(self.layout.form.dims)]
        return np.ravel([self.values.get(key, np.zeros(len(WAVES))) for key in keys])

    @cached_property
    def noise(self) -> Array:
        """(equation,) the variance of each one's surprises."""
        return host(elbo.noise_variance(self.data, self.point.parameters))

    @cached_property
    def known_state_error(self) -> float:
        """The standard error that the immediate effect would have if z were seen."""
        place = self.layout.places[EFFECT, "cause 0"]
        prior = np.diag(host(self.data.prior_precision)[place.row])
        covariance = np.linalg.inv(self.information[place.row] + prior)
        return float(np.sqrt(covariance[place.columns, place.columns].item()))

    def pruned_scales(self) -> dict[Key, float]:
        """Each optional term's best scale if the state were seen, which errs towards keeping it."""
        layout, scales = self.layout, dict[Key, float]()
        discount = np.where([e.proxy is None for e in layout.equations], 1, self._discount)[:, None]
        parameters, prior = host(self.point.parameters), host(self.data.prior_precision)
        pull = prior * (parameters - layout.prior_mean())
        information = self.information * discount[..., None]
        covariance = np.linalg.inv(information + prior[..., None] * np.eye(prior.shape[1]))
        slope = discount * (host(self.point.gradient) + pull) - pull
        mean = parameters + (covariance @ slope[..., None])[..., 0]
        for row in range(len(layout.equations)):
            places = {k: p for k, p in layout.places.items() if p.optional and p.row == row}
            chains = shrinkage.Chains(
                mean[None, row],
                covariance[None, row],
                [(np.r_[place.columns], place.sizes, place.rarity) for place in places.values()],
                np.array([[self.scales.get(key, FIRST_SCALE) for key in places]]),
            )
            chains.sweep()
            chains.sweep()
            scales.update(zip(places, chains.scales[0].tolist(), strict=True))
        return scales


def solve(
    layout: Layout, scales: Scales, values: Values, sites: Sites, rounds: int = MOST_ROUNDS
) -> Steps[Solution]:
    removed = {key for key, scale in scales.items() if scale == shrinkage.OFF}
    parameters = layout.tensor(layout.pack({k: v for k, v in values.items() if k not in removed}))
    tolerance = np.clip(layout.end / 20_000, 0.05, 1.0).item()
    point = yield Request(layout.tensors(scales), parameters, sites, rounds, tolerance)
    return Solution(layout, scales, point)


def resolve(solution: Solution, scales: Scales) -> Steps[Solution]:
    return solve(solution.layout, scales, solution.values, solution.point.sites)


def carried_to(solution: Solution, observed: Observations, end: int) -> Solution:
    """The same parameters, with the confounder inferred over other steps."""
    layout = Layout(observed, solution.layout.form, end, solution.layout.device)
    data, parameters = layout.tensors(solution.scales), layout.tensor(layout.pack(solution.values))
    point = visit(data, parameters, settled(data, parameters), solution.point.damping, 0)
    return Solution(layout, solution.scales, point)


def start_from(layout: Layout, guess: Array, scales: Scales) -> tuple[Values, Sites]:
    """Regress everything on a (time, dim) guess at the confounder, whose surprises are white."""
    mean = np.zeros((layout.end, layout.size))
    for lag in range(layout.observed.window):
        first = layout.slot(lag, 0)
        mean[lag:, first : first + guess.shape[1]] = guess[: layout.end - lag]
    covariance = layout.tensor(START_VARIANCE * np.eye(layout.size))[:, None]
    posterior = Posterior(
        layout.tensor(mean),
        covariance.expand(1, layout.end, -1, -1),
        layout.tensor(np.zeros(()))[0],
    )
    data, parameters = layout.tensors(scales), layout.tensor(layout.prior_mean())
    for _ in range(3):
        precision = elbo.known_state_information(data, parameters, posterior)
        precision = precision + data.prior_precision.diag_embed()
        gradient = elbo.gradients(data, parameters, posterior).parameters
        parameters[..., :-2] += torch.linalg.solve(precision, gradient)[..., :-2]
    residual, variance = elbo.residuals(data, parameters, posterior)
    noise = ((residual**2 + variance) * data.counted).sum(1) / data.counted.sum(1)
    parameters[..., -2] = 0.5 * noise.clamp(min=0.01).log()
    return layout.unpack(host(parameters)), elbo.gradients(data, parameters, posterior).sites
