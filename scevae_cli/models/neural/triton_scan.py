"""`gpu.loop_scan` as two Triton kernels. A program runs a sequence, weights in registers."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _load_gates(at: tl.tensor, width: tl.constexpr) -> tl.tuple:
    return tl.load(at), tl.load(at + width), tl.load(at + 2 * width), tl.load(at + 3 * width)


@triton.jit
def _store_gates(
    at: tl.tensor, width: tl.constexpr, i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor
) -> None:
    tl.store(at, i)
    tl.store(at + width, f)
    tl.store(at + 2 * width, g)
    tl.store(at + 3 * width, o)


@triton.jit
def _load_weights(recurrent: tl.tensor, sequences: tl.constexpr, width: tl.constexpr) -> tl.tuple:
    """This program's four matrices, each (from unit, to unit)."""
    units = tl.arange(0, width)
    rows = tl.program_id(0) // sequences * width + units
    return _load_gates(recurrent + rows[:, None] * 4 * width + units[None, :], width)


@triton.jit
def _forward(
    drive: tl.tensor,
    recurrent: tl.tensor,
    gates: tl.tensor,
    cells: tl.tensor,
    states: tl.tensor,
    sequences: tl.constexpr,
    steps: tl.constexpr,
    width: tl.constexpr,
) -> None:
    to_i, to_f, to_g, to_o = _load_weights(recurrent, sequences, width)
    units = tl.arange(0, width)
    hidden, cell = tl.zeros([width], tl.float32), tl.zeros([width], tl.float32)
    for step in range(steps):
        row = (tl.program_id(0).to(tl.int64) * steps + step) * width
        i, f, g, o = _load_gates(drive + 4 * row + units, width)
        i = tl.sigmoid(i + tl.sum(hidden[:, None] * to_i, axis=0))
        f = tl.sigmoid(f + tl.sum(hidden[:, None] * to_f, axis=0))
        g = _tanh(g + tl.sum(hidden[:, None] * to_g, axis=0))
        o = tl.sigmoid(o + tl.sum(hidden[:, None] * to_o, axis=0))
        cell = f * cell + i * g
        hidden = o * _tanh(cell)
        _store_gates(gates + 4 * row + units, width, i, f, g, o)
        tl.store(cells + row + units, cell)
        tl.store(states + row + units, hidden)


@triton.jit
def _backward(
    drive_slopes: tl.tensor,
    recurrent: tl.tensor,
    gates: tl.tensor,
    cells: tl.tensor,
    state_slopes: tl.tensor,
    sequences: tl.constexpr,
    steps: tl.constexpr,
    width: tl.constexpr,
) -> None:
    to_i, to_f, to_g, to_o = _load_weights(recurrent, sequences, width)
    units = tl.arange(0, width)
    hidden, cell = tl.zeros([width], tl.float32), tl.zeros([width], tl.float32)  # their slopes
    for done in range(steps):
        step = steps - 1 - done
        row = (tl.program_id(0).to(tl.int64) * steps + step) * width
        i, f, g, o = _load_gates(gates + 4 * row + units, width)
        squashed = _tanh(tl.load(cells + row + units))
        cell_before = tl.load(cells + row - width + units, mask=step > 0, other=0.0)
        hidden += tl.load(state_slopes + row + units)
        cell += hidden * o * (1 - squashed * squashed)
        via_i, via_f = cell * g * i * (1 - i), cell * cell_before * f * (1 - f)
        via_g, via_o = cell * i * (1 - g * g), hidden * squashed * o * (1 - o)
        _store_gates(drive_slopes + 4 * row + units, width, via_i, via_f, via_g, via_o)
        cell *= f
        hidden = tl.sum(
            via_i[None, :] * to_i
            + via_f[None, :] * to_f
            + via_g[None, :] * to_g
            + via_o[None, :] * to_o,
            axis=1,
        )


def _launch(kernel: Any, drive: Tensor, recurrent: Tensor, *tensors: Tensor) -> None:
    networks, sequences, steps, _ = drive.shape
    width = recurrent.shape[1]
    warps = min((width // 32) ** 2, 8)  # a single warp, where the weights fit, needs no barriers
    with torch.cuda.device_of(drive):
        kernel[(networks * sequences,)](
            drive, recurrent, *tensors, sequences, steps, width, num_warps=warps
        )


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, drive: Tensor, recurrent: Tensor) -> Tensor:
        drive, recurrent = drive.contiguous(), recurrent.contiguous()
        gates = torch.empty_like(drive)
        cells, states = (drive.new_empty(*drive.shape[:3], recurrent.shape[1]) for _ in range(2))
        _launch(_forward, drive, recurrent, gates, cells, states)
        ctx.save_for_backward(recurrent, gates, cells, states)
        return states

    @staticmethod
    def backward(ctx: Any, state_slopes: Tensor) -> tuple[Tensor, Tensor]:
        recurrent, gates, cells, states = ctx.saved_tensors
        slopes = torch.empty_like(gates)
        _launch(_backward, slopes, recurrent, gates, cells, state_slopes.contiguous())
        return slopes, states[:, :, :-1].flatten(1, 2).mT @ slopes[:, :, 1:].flatten(1, 2)


def triton_scan(drive: Tensor, recurrent: Tensor) -> Tensor:
    return _Scan.apply(drive, recurrent)
