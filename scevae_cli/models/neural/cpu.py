"""The CPU back end: the compiled kernels as one autograd function, and as a NumPy predictor."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scevae_cli.models.neural import kernels
from scevae_cli.models.neural.networks import Networks

_CHUNK = 256  # steps predicted at a time, so that memory does not grow with the series


def _aligned(*shape: int) -> np.ndarray:
    """Unlike NumPy, torch starts its memory on a cache line, as the kernels' wide loads want."""
    return torch.empty(shape, dtype=torch.float32).numpy()


def _new_traces(networks: Networks, fits: int, sequences: int, steps: int) -> np.ndarray:
    columns = kernels.TRACE_BLOCKS * networks.width
    traces = _aligned(fits, sequences, len(networks.reads), networks.layers, steps + 1, columns)
    traces[..., 0, :] = 0
    return traces


def _forward(
    networks: Networks, traces: np.ndarray, inputs: np.ndarray, cells: np.ndarray, heads: np.ndarray
) -> np.ndarray:
    fits, sequences, _, steps = inputs.shape
    outputs = np.empty((fits, sequences, len(networks.owners), steps), np.float32)
    kernels.forward(outputs, traces, inputs, cells, heads, networks.owners, networks.layer_starts)
    return outputs


class Pass:
    """Forwards and backwards for inputs of one shape, in memory that the next pass reuses."""

    def __init__(
        self, networks: Networks, shape: tuple[int, ...], cells: np.ndarray, heads: np.ndarray
    ) -> None:
        self._networks, self._weights = networks, (cells, heads)
        fits, sequences, _, steps = shape
        self._traces = _new_traces(networks, fits, sequences, steps)
        self.cell_slopes, self.head_slopes = _aligned(*cells.shape), np.empty_like(heads)
        self._scratch = _aligned(*self._traces.shape[-2:])
        self._scratch[-1] = 0
        self._transposed = _aligned(4 * networks.width, networks.width)

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = np.ascontiguousarray(inputs)
        return _forward(self._networks, self._traces, self._inputs, *self._weights)

    def backward(self, output_slopes: np.ndarray, channels: int = 0) -> np.ndarray:
        """Set the weights' slopes, and return those of the first `channels` inputs."""
        input_slopes = np.zeros(self._inputs[:, :, :channels].shape, np.float32)
        self.head_slopes[:] = 0
        kernels.backward(
            input_slopes,
            self.cell_slopes,
            self.head_slopes,
            output_slopes,
            self._traces,
            self._inputs,
            *self._weights,
            self._networks.owners,
            self._networks.layer_starts,
            self._networks.reads,
            self._scratch,
            self._transposed,
        )
        return input_slopes


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, networks: Networks, *tensors: Tensor) -> Tensor:
        inputs, cells, heads = (np.ascontiguousarray(tensor.numpy()) for tensor in tensors)
        ctx.kept, ctx.channels = Pass(networks, inputs.shape, cells, heads), inputs.shape[2]
        return torch.from_numpy(ctx.kept.forward(inputs))

    @staticmethod
    def backward(ctx: Any, output_slopes: Tensor) -> tuple[Tensor | None, ...]:
        kept, wanted = ctx.kept, ctx.needs_input_grad[1]
        input_slopes = kept.backward(output_slopes.contiguous().numpy(), ctx.channels * wanted)
        return (
            None,
            torch.from_numpy(input_slopes) if wanted else None,
            torch.from_numpy(kept.cell_slopes),
            torch.from_numpy(kept.head_slopes),
        )


def run(networks: Networks, inputs: Tensor, cells: Tensor, heads: Tensor) -> Tensor:
    return _Run.apply(networks, inputs, cells, heads)


class Predictor:
    """One fitted network of a group, for series of any length."""

    def __init__(self, group: Networks, network: int, cells: np.ndarray, heads: np.ndarray) -> None:
        owned = group.owners == network
        owners = np.zeros(owned.sum(), dtype=int)
        self._networks = Networks(group.reads[[network]], owners, group.hidden, group.layers)
        self._cells, self._heads = _aligned(1, 1, *cells.shape[1:]), heads[None, owned].copy()
        self._cells[:] = cells[network]

    def _run(self, traces: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        inputs = np.ascontiguousarray(inputs[None], np.float32)
        return _forward(self._networks, traces, inputs, self._cells, self._heads)[0]

    def _chunks(self, inputs: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Each chunk's steps, outputs and traces (layer, 1 + time, column)."""
        state: Any = 0
        for start in range(0, inputs.shape[1], _CHUNK):
            steps = slice(start, start + _CHUNK)
            chunk = inputs[None, :, steps]
            traces = _new_traces(self._networks, 1, 1, chunk.shape[-1])
            traces[..., 0, :] = state
            yield steps, self._run(traces, chunk)[0], traces[0, 0, 0]
            state = traces[..., -1, :]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(input, time) -> (output, time)."""
        return np.concatenate([outputs for _, outputs, _ in self._chunks(inputs)], axis=1)

    def branch(self, past: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Each step's outputs, had the network read `past` before it and `present` at it."""
        outputs = []
        for steps, _, traces in self._chunks(past):
            single_steps = present[:, steps].T[:, :, None]
            branches = _new_traces(self._networks, 1, len(single_steps), 1)
            branches[0, :, 0, :, 0] = traces[:, :-1].swapaxes(0, 1)
            outputs.append(self._run(branches, single_steps)[:, :, 0].T)
        return np.concatenate(outputs, axis=1)
