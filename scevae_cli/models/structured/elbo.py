"""The evidence lower bound, and the natural-gradient update of the posterior that it implies.

Every equation's residual is features @ coefficients, its target being a feature with the fixed
coefficient -1. The posterior is a Gaussian chain over z and over the missing values of W and Y.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import torch
from torch import Tensor

from scevae_cli.models.structured import noise
from scevae_cli.models.structured.noise import LOG_TWO_PI
from scevae_cli.models.structured.smoother import Posterior, Sites
from scevae_cli.models.structured.terms import WAVES

NOISE_FLOOR = 0.003  # least noise variance, as a share of a series' one-step surprises
HEAVIEST_TAIL, GAUSSIAN_TAIL = 2.2, 1e7  # degrees of freedom
TIMED = ("base", "gain", "observed", "counted", "anchored", "sign")
CHUNK = 300_000  # elements of the largest intermediate: it stays in cache, and memory stays flat


@dataclass(frozen=True)
class Tensors:
    """A batch of problems of one shape; every tensor's first axis is the problem.

    Features are ordered linear in the state, then waves, then observed. Equations are ordered
    continuous, latent, binary. Parameters are (problem, equation, term + 2), the last two being
    the noise's log scale and its tail weight.
    """

    base: Tensor  # (time, linear)
    gain: Tensor  # (time, linear)
    observed: Tensor  # (time, observed)
    counted: Tensor  # (time, equation) 0 or 1
    anchored: Tensor  # (time, size): 1 for state entries that no equation defines
    sign: Tensor  # (time, binary) +1 or -1
    linear_slots: Tensor  # (linear, size) one-hot
    wave_slots: Tensor  # (wave, size) one-hot
    wave_constants: Tensor  # (5, wave): frequency, phase, amplitude, offset, slope
    positions: Tensor  # (equation, 2 * term): each term's feature, then that feature a step earlier
    echoed: Tensor  # (equation, term): 1 where term 0, the noise's memory, repeats the term
    fixed: Tensor  # (equation, feature)
    free: Tensor  # (equation, term + 2) 0 or 1
    prior_mean: Tensor  # (equation, term + 2)
    prior_precision: Tensor  # (equation, term + 2)
    width: int  # state entries a step
    heavy_tails: bool

    def named(self) -> dict[str, Tensor]:
        pairs = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: value for name, value in pairs if isinstance(value, Tensor)}

    def at(self, steps: slice | Tensor) -> "Tensors":
        return replace(self, **{name: getattr(self, name)[:, steps] for name in TIMED})

    @property
    def curved(self) -> bool:
        return self.wave_slots.shape[1] > 0

    @property
    def conjugate(self) -> bool:
        """Whether one update gives the exact posterior."""
        return not (self.heavy_tails or self.curved) and self.sign.shape[-1] == 0


class Features(NamedTuple):
    """Expectations under the posterior, each (problem, time, feature)."""

    value: Tensor  # of the linear features and the waves
    slope: Tensor  # of the same, along each one's own state entry
    bend: Tensor  # of the waves: curvature times the state's variance
    ripple: Tensor  # of the waves: the variance that slope and bend leave out, averaged over phases


class Gradients(NamedTuple):
    value: Tensor  # (problem,) the bound, plus the parameters' log prior
    parameters: Tensor
    sites: Sites  # where a full natural-gradient step would take the posterior


def features(data: Tensors, mean: Tensor, covariance: Tensor) -> Features:
    linear = data.base + data.gain * (mean @ data.linear_slots.mT)
    if not data.curved:
        return Features(linear, data.gain, linear[..., :0], linear[..., :0])
    frequency, phase, amplitude, offset, slope = data.wave_constants[:, :, None].unbind(1)
    centre = mean @ data.wave_slots.mT
    blur = covariance.diagonal(dim1=-2, dim2=-1) @ (data.wave_slots.mT * frequency**2)
    height = amplitude * torch.exp(-0.5 * blur)
    angle = torch.addcmul(phase, frequency, centre)
    sine = height * angle.sin()
    return Features(
        torch.cat([linear, sine - torch.addcmul(offset, slope, centre)], -1),
        torch.cat([data.gain.expand_as(linear), frequency * height * angle.cos() - slope], -1),
        blur * sine,
        0.5 * amplitude**2 - 0.25 * height.square() * (1 + (1 + blur).square()),
    )


def _by_position(data: Tensors, parameters: Tensor) -> Tensor:
    terms = (parameters * data.free)[..., :-2]
    return torch.cat([terms, -terms[..., :1] * terms * data.echoed], -1)


def residual_moments(
    data: Tensors, parameters: Tensor, mean: Tensor, covariance: Tensor
) -> tuple[Tensor, Tensor]:
    """(problem, time, equation) mean and variance of each residual, or of a binary one's logit.

    The variance is a Hermite expansion: exact without waves, and to second order with them.
    """
    batch = len(parameters)
    coefficients = data.fixed.expand(batch, -1, -1).scatter_add(
        2, data.positions.expand(batch, -1, -1), _by_position(data, parameters)
    )
    expected = features(data, mean, covariance)
    latent, observed = coefficients.mT.tensor_split([expected.value.shape[-1]], dim=1)
    residual = expected.value @ latent + data.observed @ observed
    slots = torch.cat([data.linear_slots, data.wave_slots], 1)
    by_slot = (latent[..., None] * slots[:, :, None]).flatten(2)
    slopes = (expected.slope @ by_slot).unflatten(2, (-1, slots.shape[-1]))
    variance = ((slopes @ covariance) * slopes).sum(-1)
    if data.curved:
        waves = latent[:, data.base.shape[-1] :]
        variance = variance + expected.ripple @ waves.square()
        waves = waves.unflatten(1, (-1, len(WAVES)))
        bends = expected.bend.unflatten(2, (-1, len(WAVES))).transpose(1, 2) @ waves
        variance = variance + 0.5 * bends.square().sum(1)
    return residual, variance


def noise_variance(data: Tensors, parameters: Tensor) -> Tensor:
    """(problem, equation). Equations without a free scale have variance 1."""
    return torch.where(data.free[..., -2] > 0, NOISE_FLOOR + (2 * parameters[..., -2]).exp(), 1.0)


def log_densities(data: Tensors, parameters: Tensor, mean: Tensor, covariance: Tensor) -> Tensor:
    """(problem, time): each step's expected log density, of its observations and its state."""
    residual, variance = residual_moments(data, parameters, mean, covariance)
    real = residual.shape[-1] - data.sign.shape[-1]
    moments = residual[..., :real], variance[..., :real]
    scale = noise_variance(data, parameters)[:, None, :real]
    if data.heavy_tails:
        freedom = HEAVIEST_TAIL * (1 + (-parameters[..., -1]).exp())
        freedom = torch.where(data.free[..., -1] > 0, freedom, GAUSSIAN_TAIL)[:, None, :real]
        density = noise.student(*moments, scale, freedom)
    else:
        density = noise.gaussian(*moments, scale)
    if real < residual.shape[-1]:
        binary = noise.bernoulli(data.sign * residual[..., real:], variance[..., real:])
        density = torch.cat([density, binary], -1)
    second_moment = torch.addcmul(covariance.diagonal(dim1=-2, dim2=-1), mean, mean)
    anchors = (data.anchored * (LOG_TWO_PI + second_moment)).sum(-1)
    return (data.counted * density).sum(-1) - 0.5 * anchors


def chunks(data: Tensors, batch: int) -> list[slice]:
    steps, size = data.anchored.shape[1:]
    budget = CHUNK if data.base.device.type == "cpu" else 200 * CHUNK
    length = max(budget // (batch * size * max(size, data.counted.shape[-1])), 256)
    return [slice(start, start + length) for start in range(0, steps, length)]


def residuals(data: Tensors, parameters: Tensor, posterior: Posterior) -> tuple[Tensor, Tensor]:
    """`residual_moments` of a series of any length."""
    parts = [
        residual_moments(
            data.at(at), parameters, posterior.mean[:, at], posterior.covariance[:, at]
        )
        for at in chunks(data, len(parameters))
    ]
    return torch.cat([part[0] for part in parts], 1), torch.cat([part[1] for part in parts], 1)


def gradients(
    data: Tensors, parameters: Tensor, posterior: Posterior, with_parameters: bool = True
) -> Gradients:
    """The sites are those of conjugate-computation variational inference (Khan and Lin 2017)."""
    parameters = parameters.detach().requires_grad_(with_parameters)
    away = (parameters.detach() - data.prior_mean) * data.free
    steps, size = posterior.mean.shape[1:]
    entropy = 0.5 * ((steps - 1) * data.width + size) * (1 + LOG_TWO_PI)
    value = entropy - 0.5 * (
        posterior.log_determinant + (data.prior_precision * away**2).sum((1, 2))
    )
    by_parameter = -data.prior_precision * away
    sites = Sites(torch.empty_like(posterior.covariance), torch.empty_like(posterior.mean))
    for chunk in chunks(data, len(parameters)):
        mean, covariance = (part[:, chunk].detach().requires_grad_() for part in posterior[:2])
        with torch.enable_grad():
            density = log_densities(data.at(chunk), parameters, mean, covariance).sum(1)
            inputs = [mean, covariance, parameters][: 2 + with_parameters]
            by_mean, by_covariance, *rest = torch.autograd.grad(density.sum(), inputs)
        precision = sites.precision[:, chunk].copy_(by_covariance).add_(by_covariance.mT).neg_()
        sites.shift[:, chunk] = by_mean + (precision @ mean.detach()[..., None])[..., 0]
        value = value + density.detach()
        by_parameter = sum(rest, by_parameter)
    return Gradients(value, by_parameter, sites)


def known_state_information(data: Tensors, parameters: Tensor, posterior: Posterior) -> Tensor:
    """(problem, equation, term + 2, term + 2): roughly the information if the state were seen."""
    batch, equations, count = parameters.shape
    slots = torch.cat([data.linear_slots, data.wave_slots], 1)
    real = equations - data.sign.shape[-1]
    scale = noise_variance(data, parameters)
    information = parameters.new_zeros(batch, equations, count, count)
    steps = data.counted.sum(1)
    gram = weight = parameters.new_zeros(())
    for chunk in chunks(data, 4 * batch):
        part, mean, covariance = (
            data.at(chunk),
            posterior.mean[:, chunk],
            posterior.covariance[:, chunk],
        )
        expected = features(part, mean, covariance)
        used = part.counted[..., :1]
        values = torch.cat([expected.value, part.observed], -1) * used
        scaled = (expected.slope * used)[..., None] * slots[:, None]
        spread = torch.einsum("btfi,btgi->bfg", scaled @ covariance, scaled)
        unseen = part.observed.shape[-1]
        gram = gram + values.mT @ values + torch.nn.functional.pad(spread, (0, unseen, 0, unseen))
        logits = residual_moments(part, parameters, mean, covariance)[0][..., real:]
        chances = (logits.sigmoid() * (-logits).sigmoid() + 0.01) * part.counted[..., real:]
        weight = weight + torch.cat([part.counted[..., :real].sum(1), chances.sum(1)], -1)
    problem = torch.arange(batch, device=parameters.device)[:, None, None, None]
    blocks = gram[problem, data.positions[..., None], data.positions[..., None, :]]
    terms, one = (parameters * data.free)[..., :-2], torch.ones_like(parameters[..., 2:])
    repeats = (-terms[..., :1] * data.echoed).diag_embed()
    repeats[..., 0] = -terms * data.echoed
    jacobian = torch.cat([one.diag_embed(), repeats], -2)  # of `_by_position`
    blocks = jacobian.mT @ blocks @ jacobian
    information[..., :-2, :-2] = blocks * (weight / scale / steps[:, :1])[..., None, None]
    information[..., -2, -2] = 2 * steps * (1 - NOISE_FLOOR / scale) ** 2
    tail = parameters[..., -1].sigmoid() / HEAVIEST_TAIL
    information[..., -1, -1] = steps * (tail * (1 - HEAVIEST_TAIL * tail)) ** 2 / (1 + 3 * tail)
    return information * data.free[..., None] * data.free[..., None, :]
