"""Running many searches side by side, so that their optimisations can share a GPU.

A search is a generator: it yields each optimisation that it needs, and is sent the optimum.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor

from scevae_cli.models.base import Progress, Weights
from scevae_cli.models.structured.elbo import Tensors
from scevae_cli.models.structured.optimise import Point, maximise
from scevae_cli.models.structured.smoother import Sites

USUAL_REQUESTS = 12  # of one search; only the progress bar uses it


@dataclass(frozen=True)
class Request:
    data: Tensors
    parameters: Tensor
    sites: Sites
    rounds: int
    tolerance: float

    @property
    def kind(self) -> tuple:
        shapes = tuple(tensor.shape for tensor in self.data.named().values())
        return shapes, self.data.width, self.data.heavy_tails, self.rounds, self.tolerance


T = TypeVar("T")
Steps = Generator[Request, Point, T]


def run_together(
    searches: Sequence[Steps[Weights]], device: str, progress: Progress
) -> list[Weights]:
    # A CPU gains nothing from a batch, and alone each fit is the same to the last bit.
    together = 1 if device == "cpu" else max(len(searches), 1)
    results: dict[int, Weights] = {}
    with torch.no_grad():
        for start in range(0, len(searches), together):
            answers: dict[int, Point | None] = dict.fromkeys(range(start, start + together))
            turn = 0
            while answers:
                groups = defaultdict(dict)
                for index, answer in answers.items():
                    try:
                        request = searches[index].send(answer)  # type: ignore[arg-type]
                        groups[request.kind][index] = request
                    except StopIteration as finished:
                        results[index] = finished.value
                answers = {}
                for group in groups.values():
                    answers.update(zip(group, _answer(list(group.values())), strict=True))
                turn += 1
                share = 1 - 0.2 ** (turn / USUAL_REQUESTS) if answers else 1.0
                progress((start + share * together) / len(searches))
    return [results[index] for index in range(len(searches))]


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


def _answer(requests: list[Request]) -> list[Point]:
    first = requests[0]
    data = {name: _joined([getattr(r.data, name) for r in requests]) for name in first.data.named()}
    point = maximise(
        replace(first.data, **data),  # type: ignore[arg-type]
        _joined([request.parameters for request in requests]),
        Sites(*map(_joined, zip(*(request.sites for request in requests), strict=True))),
        first.rounds,
        first.tolerance,
    )
    return [Point(*(part[i : i + 1] for part in point)) for i in range(len(requests))]
