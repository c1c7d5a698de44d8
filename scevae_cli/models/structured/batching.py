"""Running many searches side by side, so that their optimisations can share a GPU.

A search is a generator: it yields each optimisation that it needs, and is sent the optimum.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, TypeVar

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
    searches: Sequence[Steps[Weights]], together: int, progress: Progress
) -> list[Weights]:
    """Run the searches, `together` at a time."""
    results: dict[int, Weights] = {}
    with torch.no_grad():
        for start in range(0, len(searches), together):
            running = range(len(searches))[start : start + together]
            answers: dict[int, Any] = dict.fromkeys(running)
            for turn in count(1):
                groups: dict[tuple, dict[int, Request]] = defaultdict(dict)
                for index, answer in answers.items():
                    try:
                        request = searches[index].send(answer)
                        groups[request.kind][index] = request
                    except StopIteration as finished:
                        results[index] = finished.value
                if not groups:
                    break
                answers = {}
                for group in groups.values():
                    answers.update(zip(group, _answer(list(group.values())), strict=True))
                share = 1 - 0.2 ** (turn / USUAL_REQUESTS)
                progress((start + share * len(running)) / len(searches))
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
