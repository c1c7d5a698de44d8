"""Adam on a stack of independent fits, on a CPU or a GPU."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from scevae_cli.models.neural import cpu, gpu
from scevae_cli.models.neural.networks import Networks


def back_end(networks: Networks, device: torch.device) -> Callable[..., Tensor]:
    """Maps inputs (fit, sequence, input, time), cells and heads to outputs, laid out likewise."""
    return partial(cpu.run, networks) if device.type == "cpu" else gpu.Run(networks, device)


class Adam:
    """`torch.optim.Adam` without its class, which takes a second to import PyTorch's compiler."""

    def __init__(self, parameters: Sequence[Tensor], rate: float, decay: float = 0.0) -> None:
        self.parameters, self._rate, self._decay = list(parameters), rate, decay
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._counts = [parameter.new_zeros(()) for parameter in parameters]

    def step(self, gradients: Sequence[Tensor]) -> None:
        with torch.no_grad():
            adam(
                self.parameters,
                [gradient.contiguous() for gradient in gradients],
                self._means,
                self._squares,
                [],
                self._counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._rate,
                weight_decay=self._decay,
                eps=1e-8,
                maximize=False,
            )


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each GPU, as cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)


class Trainer:
    """Minimises the sum of `losses(batch)`. On a GPU it replays the step as one CUDA graph."""

    def __init__(self, losses: Callable[[Tensor], Tensor], optimiser: Adam) -> None:
        self._losses, self._optimiser, self._parameters = losses, optimiser, optimiser.parameters
        self._replay: Callable[[Tensor], Tensor] | None = None

    def step(self, batch: Tensor) -> Tensor:
        """Returns the losses, summed over time."""
        losses = self._losses(batch)
        self._optimiser.step(torch.autograd.grad(losses.sum(), self._parameters))
        return losses.detach().sum(dim=-1)

    def epoch(self, batches: np.ndarray) -> Tensor:
        """Take a step for each batch, and stack their losses, without waiting for a GPU."""
        on_device = torch.from_numpy(batches).to(self._parameters[0].device)
        step = self._graphed_step if on_device.is_cuda else self.step
        with torch.cuda.device_of(on_device):
            return torch.stack([step(batch) for batch in on_device])

    def _graphed_step(self, batch: Tensor) -> Tensor:
        if self._replay:
            return self._replay(batch)
        # The first step runs as usual, on a side stream: it is the warm-up that a capture needs.
        stream, graph, slot = _side_stream(batch.device), torch.cuda.CUDAGraph(), batch.clone()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            first_losses = self.step(slot)
        with torch.cuda.graph(graph, stream=stream):  # waits for the device, and runs nothing
            losses = self.step(slot)

        def replay(batch: Tensor) -> Tensor:
            slot.copy_(batch)
            graph.replay()
            return losses.clone()

        self._replay = replay
        return first_losses
