"""The GPU back end: batched products around a scan over time. It never waits for the host."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from itertools import pairwise

import torch
from torch import Tensor

from scevae_cli.models.neural.networks import Networks

log = logging.getLogger(__name__)
Scan = Callable[[Tensor, Tensor], Tensor]


def loop_scan(drive: Tensor, recurrent: Tensor) -> Tensor:
    """An LSTM layer's hidden states (network, sequence, time, unit), in standard operations.

    `drive` (network, sequence, time, gate) is what the inputs and biases add to the gates, and
    `recurrent` is (network, unit, gate).
    """
    width = recurrent.shape[1]
    hidden = cell = drive.new_zeros(*drive.shape[:2], width)
    states = []
    for step in drive.unbind(2):
        i, f, g, o = torch.baddbmm(step, hidden, recurrent).split(width, dim=-1)
        cell = torch.addcmul(f.sigmoid() * cell, i.sigmoid(), g.tanh())
        hidden = o.sigmoid() * cell.tanh()
        states.append(hidden)
    return torch.stack(states, dim=2)


def _has_triton(device: torch.device) -> bool:
    # Triton comes with PyTorch's CUDA builds for Linux, and supports compute capability 8.0 and up.
    return (
        device.type == "cuda"
        and find_spec("triton") is not None
        and torch.cuda.get_device_capability(device)[0] >= 8
    )


@cache
def _fastest_scan(device: torch.device, width: int) -> Scan:
    """Triton builds its launcher at the first call, with a C compiler that a node may lack."""
    if not _has_triton(device):
        return loop_scan
    try:
        from scevae_cli.models.neural.triton_scan import triton_scan

        shapes = (1, 1, 2, 4 * width), (1, width, 4 * width)
        tensors = [torch.zeros(shape, device=device, requires_grad=True) for shape in shapes]
        slopes, _ = torch.autograd.grad(triton_scan(*tensors).sum(), tensors)
        slopes.sum().item()  # waits for the kernels, whose errors come late
    except torch.OutOfMemoryError:
        raise  # no fault of Triton's
    except Exception as error:
        log.warning(
            "Triton does not work here (%s), so training on %s uses standard torch operations, "
            "which are slower",
            str(error).strip().partition("\n")[0] or type(error).__name__,
            device,
        )
        return loop_scan
    return triton_scan


class Run:
    def __init__(self, networks: Networks, device: torch.device, scan: Scan | None = None) -> None:
        self._networks, self._scan = networks, scan or _fastest_scan(device, networks.width)
        self._reads = torch.tensor(networks.reads, device=device)[:, None, None, :]
        owners = torch.tensor(networks.owners, device=device)
        self._owns = (owners == torch.arange(len(networks.reads), device=device)[:, None])[:, None]

    def __call__(self, inputs: Tensor, cells: Tensor, heads: Tensor) -> Tensor:
        fits, sequences, _, steps = inputs.shape
        width, starts = self._networks.width, self._networks.layer_starts.tolist()
        below = (inputs.mT[:, None] * self._reads).flatten(0, 1).flatten(1, 2)
        rows = [n for a, b in pairwise(starts) for n in (b - a - width - 2, 1, 1, width)]
        blocks = cells.flatten(0, 1).split(rows, dim=1)
        for first in range(0, len(blocks), 4):
            from_below, bias, other_bias, recurrent = blocks[first : first + 4]
            drive = torch.baddbmm(bias + other_bias, below, from_below)
            below = self._scan(drive.unflatten(1, (sequences, steps)), recurrent).flatten(1, 2)
        weights, bias = heads.split([width, 1], dim=-1)
        # Every network's state meets every output's weights; the owner's product alone is kept.
        products = below.unflatten(0, (fits, -1)) @ (weights.mT[:, None] * self._owns)
        return (products.sum(dim=1) + bias.mT).unflatten(1, (sequences, steps)).mT
