"""Moments of a Gaussian chain that is given as a product of overlapping windows.

The chain has `width` numbers a step. Window t covers `size` consecutive numbers from t * width,
and contributes the factor exp(shift_t' s - s' precision_t s / 2).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad


class Sites(NamedTuple):
    precision: Tensor  # (problem, time, size, size)
    shift: Tensor  # (problem, time, size)

    def towards(self, target: "Sites", step: Tensor) -> "Sites":
        """Each problem's sites, moved by its `step` of the way."""
        return Sites(
            self.precision.lerp(target.precision, step[:, None, None, None]),
            self.shift.lerp(target.shift, step[:, None, None]),
        )


class Posterior(NamedTuple):
    mean: Tensor  # (problem, time, size)
    covariance: Tensor  # (problem, time, size, size)
    log_determinant: Tensor  # (problem,) of the whole precision; NaN unless positive definite


def smooth(sites: Sites, width: int) -> Posterior:
    if sites.shift.device.type != "cpu":
        return smooth_by_reduction(sites, width)
    from scevae_cli.models.structured.banded import smooth_banded

    precision, shift = (part.contiguous() for part in sites)
    posterior = Posterior(
        torch.empty_like(shift), torch.empty_like(precision), shift.new_empty(len(shift))
    )
    smooth_banded(precision.numpy(), shift.numpy(), width, *(part.numpy() for part in posterior))
    return posterior


def smooth_by_reduction(sites: Sites, width: int) -> Posterior:
    """The same in log(time) rounds of batched products, which suits a GPU."""
    batch, steps, size = sites.shift.shape
    block = size - width  # a window then touches at most two blocks
    per_block = block // width
    groups = -(-steps // per_block)
    extra = groups * per_block - steps
    precision = pad(sites.precision, (0, 0, 0, 0, 0, extra)).unflatten(1, (groups, per_block))
    shift = pad(sites.shift, (0, 0, 0, extra)).unflatten(1, (groups, per_block))
    places = [slice(i * width, i * width + size) for i in range(per_block)]
    pair = precision.new_zeros(batch, groups, 2 * block, 2 * block)
    pair_shift = shift.new_zeros(batch, groups, 2 * block, 1)
    for i, place in enumerate(places):
        pair[:, :, place, place] += precision[:, :, i]
        pair_shift[:, :, place, 0] += shift[:, :, i]
    head, tail = slice(block), slice(block, None)
    diagonal = _append(pair[..., head, head]) + _prepend(pair[..., tail, tail])
    if extra:
        diagonal[:, -1].diagonal(dim1=-2, dim2=-1)[:, -extra * width :] = 1
    right = _append(pair_shift[..., head, :]) + _prepend(pair_shift[..., tail, :])

    mean, own, cross, log_determinant = _reduce(diagonal, pair[..., head, tail], right)
    means = torch.cat([mean[:, :-1], mean[:, 1:]], -2)[..., 0]
    joint = torch.cat(
        [torch.cat([own[:, :-1], cross], -1), torch.cat([cross.mT, own[:, 1:]], -1)], -2
    )
    return Posterior(
        torch.stack([means[..., p] for p in places], 2).flatten(1, 2)[:, :steps],
        torch.stack([joint[..., p, p] for p in places], 2).flatten(1, 2)[:, :steps],
        log_determinant,
    )


def _append(blocks: Tensor, count: int = 1) -> Tensor:
    return pad(blocks, (0, 0, 0, 0, 0, count))


def _prepend(blocks: Tensor) -> Tensor:
    return pad(blocks, (0, 0, 0, 0, 1, 0))


def _interleave(even: Tensor, odd: Tensor, count: int) -> Tensor:
    return torch.stack([even, _append(odd, even.shape[1] - odd.shape[1])], 2).flatten(1, 2)[
        :, :count
    ]


def _invert(blocks: Tensor) -> tuple[Tensor, Tensor]:
    factor, failure = torch.linalg.cholesky_ex(blocks)
    identity = torch.eye(blocks.shape[-1], dtype=blocks.dtype, device=blocks.device)
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    log_determinants = 2 * factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)
    return root.mT @ root, log_determinants.masked_fill(failure != 0, torch.nan).sum(1)


def _reduce(diagonal: Tensor, upper: Tensor, right: Tensor) -> tuple[Tensor, ...]:
    """Cyclic reduction of a block-tridiagonal system.

    Returns the solution, the inverse's diagonal and upper blocks, and the log determinant.
    """
    count = diagonal.shape[1]
    if count == 1:
        inverse, log_determinant = _invert(diagonal)
        return inverse @ right, inverse, upper, log_determinant
    # Given its two neighbours, an odd block is Gaussian around alone - left x - onward x'.
    odd, even = count // 2, count - count // 2
    inverse, log_determinant = _invert(diagonal[:, 1::2])
    before, after = upper[:, 0::2], _append(upper)[:, 1::2]
    left, onward, alone = inverse @ before.mT, inverse @ after, inverse @ right[:, 1::2]

    def onto_even(from_next: Tensor, from_previous: Tensor) -> Tensor:
        return (_append(from_next) + _prepend(from_previous))[:, :even]

    mean, own, cross, rest = _reduce(
        diagonal[:, 0::2] - onto_even(before @ left, after.mT @ onward),
        -(before @ onward)[:, : even - 1],
        right[:, 0::2] - onto_even(before @ alone, after.mT @ alone),
    )
    next_mean, next_own = _append(mean)[:, 1 : odd + 1], _append(own)[:, 1 : odd + 1]
    between = _append(cross)[:, :odd]
    with_previous = -left @ own[:, :odd] - onward @ between.mT
    with_next = -left @ between - onward @ next_own
    odd_own = inverse - with_previous @ left.mT - with_next @ onward.mT
    return (
        _interleave(mean, alone - left @ mean[:, :odd] - onward @ next_mean, count),
        _interleave(own, odd_own, count),
        _interleave(with_previous.mT, with_next, count - 1),
        log_determinant + rest,
    )
