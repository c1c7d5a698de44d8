"""Maximising the bound over parameters and posterior, for a batch of problems at once.

EM crawls exactly where it matters, along the ridge on which effect and confounding trade places.
So this is L-BFGS on the bound with the posterior kept at its best, in coordinates where its first
step is EM's. Each round tries one point for every problem and keeps it or not by a mask, so that a
round needs no host synchronisation and no problem depends on another.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from scevae_cli.models.structured import elbo
from scevae_cli.models.structured.elbo import Tensors
from scevae_cli.models.structured.smoother import Posterior, Sites, smooth

MEMORY = 30
PATIENCE = 4  # rounds between looks at the progress
SETTLING_ROUNDS = 6
LONGEST_STEP = 0.5  # in any parameter


class Point(NamedTuple):
    parameters: Tensor
    value: Tensor
    gradient: Tensor
    damping: Tensor  # the step at which the posterior's updates last succeeded
    site_precision: Tensor
    site_shift: Tensor

    @property
    def sites(self) -> Sites:
        return Sites(self.site_precision, self.site_shift)


def visit(data: Tensors, parameters: Tensor, sites: Sites, damping: Tensor, updates: int) -> Point:
    """The bound at these parameters, after the posterior has followed them from `sites`."""
    posterior = smooth(sites, data.width)
    for _ in range(updates):
        target = elbo.gradients(data, parameters, posterior, with_parameters=False).sites
        sites = sites.towards(target, damping)
        posterior = smooth(sites, data.width)
    value, gradient, _ = elbo.gradients(data, parameters, posterior)
    return Point(parameters, value, gradient, damping, *sites)


def maximise(
    data: Tensors, parameters: Tensor, sites: Sites, rounds: int, tolerance: float
) -> Point:
    batch = len(parameters)
    point = _first_point(data, parameters, sites)
    whitening = _whitening(data, point.parameters, smooth(point.sites, data.width))

    def whitened(gradient: Tensor) -> Tensor:
        return (gradient[..., None, :] @ whitening).flatten(1)

    moves = parameters.new_zeros(batch, MEMORY, parameters[0].numel())
    turns = torch.zeros_like(moves)
    slope = whitened(point.gradient)
    reach, damping = point.value.new_ones(batch), point.value.new_ones(batch)
    active, checkpoint = torch.ones_like(reach, dtype=torch.bool), point.value
    for count in range(1, rounds + 1):
        move = _direction(slope, moves, turns)
        change = (whitening @ move.view_as(parameters)[..., None])[..., 0]
        length = reach * (LONGEST_STEP / change.abs().amax((1, 2))).clamp(max=1)
        move, change = move * length[:, None], change * length[:, None, None]
        trial = visit(data, point.parameters + change, point.sites, damping, 1)
        better = active & (trial.value > point.value)
        turn = slope - whitened(trial.gradient)
        curving = (move * turn).sum(1) > 1e-3 * move.norm(dim=1) * turn.norm(dim=1)
        moves = _remember(moves, move, better & curving)
        turns = _remember(turns, turn, better & curving)
        point = Point(*_choose_each(better, trial, point))
        slope = _choose(better, slope - turn, slope)
        # A short step that fails blames the posterior's update, not the parameters'.
        damping = torch.where(~better & (reach < 0.2), damping / 2, damping)
        damping = torch.where(better, (1.3 * damping).clamp(max=1), damping)
        reach = torch.where(better, (3 * reach).clamp(max=1), reach / 4)
        if count % PATIENCE == 0:
            gain = point.value - checkpoint
            active = active & ((gain > tolerance) | ((reach < 1) & (reach > 1e-3)))
            checkpoint = point.value
            if not active.any():
                break
    return point


def settled(data: Tensors, parameters: Tensor) -> Sites:
    """The posterior for these parameters, from no knowledge of the state."""
    mean = torch.zeros_like(data.anchored)
    vague = Posterior(mean, (mean + 1).diag_embed(), mean[:, 0, 0])
    # Curves and heavy tails mislead far from the answer, so the first update leaves them out.
    flat = data.wave_constants * (torch.arange(5, device=mean.device) < 2)[:, None]
    plain = replace(data, wave_constants=flat, heavy_tails=False)
    sites = trial = elbo.gradients(plain, parameters, vague, with_parameters=False).sites
    target, value, step = (
        sites,
        torch.full_like(mean[:, 0, 0], -torch.inf),
        mean.new_ones(len(mean)),
    )
    for _ in range(0 if data.conjugate else SETTLING_ROUNDS):
        found = elbo.gradients(data, parameters, smooth(trial, data.width), with_parameters=False)
        better = found.value > value
        sites = Sites(*_choose_each(better, trial, sites))
        target = Sites(*_choose_each(better, found.sites, target))
        value = torch.where(better, found.value, value)
        step = torch.where(better, (1.5 * step).clamp(max=0.8), step / 3)
        trial = sites.towards(target, step)
    return sites


def _first_point(data: Tensors, parameters: Tensor, sites: Sites) -> Point:
    full = parameters.new_ones(len(parameters))
    if data.conjugate:
        return visit(data, parameters, sites, full, 1)
    still, moved = (visit(data, parameters, sites, 0.8 * full, updates) for updates in (0, 2))
    better = moved.value > still.value.nan_to_num(-torch.inf)
    return Point(*_choose_each(better, moved, still))


def _whitening(data: Tensors, parameters: Tensor, posterior: Posterior) -> Tensor:
    information = elbo.known_state_information(data, parameters, posterior)
    factor = torch.linalg.cholesky_ex(information + data.prior_precision.diag_embed())[0]
    return torch.linalg.solve_triangular(factor.mT, data.free.diag_embed(), upper=True)


def _choose(mask: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return torch.where(mask.view(-1, *[1] * (new.dim() - 1)), new, old)


def _choose_each(mask: Tensor, new: Sequence[Tensor], old: Sequence[Tensor]) -> list[Tensor]:
    return [_choose(mask, *pair) for pair in zip(new, old, strict=True)]


def _remember(history: Tensor, entry: Tensor, mask: Tensor) -> Tensor:
    return _choose(mask, torch.cat([history[:, 1:], entry[:, None]], 1), history)


def _direction(slope: Tensor, moves: Tensor, turns: Tensor) -> Tensor:
    """The L-BFGS step in compact form (Byrd, Nocedal and Schnabel 1994); empty rows do nothing."""
    products = moves @ turns.mT
    curvature = products.diagonal(dim1=1, dim2=2)
    triangle = products.triu() + (curvature == 0).diag_embed()
    first = torch.linalg.solve_triangular(triangle, moves @ slope[..., None], upper=True)
    rest = slope[..., None] - turns.mT @ first
    second = curvature[..., None] * first - turns @ rest
    return (rest + moves.mT @ torch.linalg.solve_triangular(triangle.mT, second, upper=False))[
        ..., 0
    ]
