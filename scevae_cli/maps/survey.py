"""Estimating a grid's cells, a chunk at a time, over the cores or on the GPU."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

from scevae_cli.data.reading import Grid
from scevae_cli.data.series import Series
from scevae_cli.effects.field import STATES
from scevae_cli.errors import require
from scevae_cli.maps.cells import Cell, Summary, estimate_cells
from scevae_cli.maps.journal import open_journal
from scevae_cli.models.base import Progress
from scevae_cli.runs.failure import Failure
from scevae_cli.runs.pool import Pool, Task
from scevae_cli.settings import RunSettings

log = logging.getLogger(__name__)
CHUNK_STEPS = 2_000_000  # of all the series that are in memory at a time
CHUNK_PER_WORKER = 64  # cells; workers wait for each other at a chunk's end
GPU_BATCH = 128
FEWEST_PER_WORKER = 4  # cells that make up for starting a process
LONGEST_REASON = 300

Outcomes = Iterator[tuple[int, Cell | Failure]]


class Survey:
    """What is known of each cell, along the flattened grid."""

    def __init__(self, grid: Grid, size: int) -> None:
        self.grid = grid
        self.numbers = np.full((size, grid.size), np.nan)
        self.codes = np.full(grid.size, STATES.index("outside"), np.int8)
        self.codes[grid.inside] = STATES.index("pending")
        self.reasons = np.full(grid.size, "outside dataset.region", object)
        self.reasons[grid.inside] = "its tile is another job's"
        self.fitted = 0  # now, and not in an earlier run
        self.to_retry = 0
        self._texts: dict[str, str] = {}  # so that cells share one copy of a reason

    def put(self, index: int, cell: Cell) -> None:
        reason = cell.reason[:LONGEST_REASON]
        self.numbers[:, index] = cell.numbers
        self.codes[index] = STATES.index(cell.state)
        self.reasons[index] = self._texts.setdefault(reason, reason)

    def readable(self, indices: np.ndarray) -> Iterator[tuple[int, Series]]:
        """The pending cells among `indices` that have a series. The others get their reason."""
        for index in map(int, indices[self.codes[indices] == STATES.index("pending")]):
            [series] = self.grid.cells([index])
            if isinstance(series, str):
                self.put(index, Cell("no_data", series))
            else:
                yield index, series


def tile_of(grid: Grid, settings: RunSettings) -> np.ndarray:
    """This job's cells. Tiles are equal runs of the region's cells, in the file's order."""
    inside = np.flatnonzero(grid.inside)
    if settings.tile is None:
        return inside
    require(
        settings.tiles <= len(inside),
        f"tiles={settings.tiles} is more than the {len(inside):,} cells; use fewer",
    )
    return np.array_split(inside, settings.tiles)[settings.tile]


def survey(
    grid: Grid,
    settings: RunSettings,
    device: str,
    summary: Summary,
    cores: int,
    journal: Path | None,
    progress: Progress,
) -> Survey:
    found, indices = Survey(grid, summary.size), tile_of(grid, settings)
    with ExitStack() as stack:
        record = stack.enter_context(open_journal(journal, found.put))
        if earlier := int((found.codes[indices] != STATES.index("pending")).sum()):
            log.info("Reusing %d finished cells", earlier)
        fitter = _Fitter(settings, device, summary, cores, stack)
        waiting, size = found.readable(indices), fitter.chunk_size(len(grid.time))
        while chunk := list(islice(waiting, size)):
            places, batch = zip(*chunk, strict=True)
            ends = np.searchsorted(indices, [places[0], places[-1] + 1]) / len(indices)
            for place, outcome in fitter.run(batch, _between(progress, *ends)):
                index = places[place]
                cell = outcome if isinstance(outcome, Cell) else Cell("failed", outcome.message)
                found.put(index, cell)
                found.fitted += 1
                if isinstance(outcome, Failure) and not outcome.lasting:
                    found.to_retry += 1
                    log.warning("Cell %d failed: %s\n%s", index, outcome.message, outcome.trace)
                else:
                    record(index, cell)
    return found


def _between(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + share * (end - start))


class _Fitter:
    """A GPU takes a chunk as one batch. A CPU gains nothing from that, and takes cell by cell."""

    def __init__(
        self, settings: RunSettings, device: str, summary: Summary, cores: int, stack: ExitStack
    ) -> None:
        self._settings, self._device, self._stack = settings, device, stack
        self._summary = summary
        # Starting a worker sets a signal handler, which only the main thread may do.
        alone = device != "cpu" or threading.current_thread() is not threading.main_thread()
        self._cores = 1 if alone else cores
        self._pool: Pool | None = None

    def chunk_size(self, steps: int) -> int:
        most = CHUNK_PER_WORKER * self._cores if self._device == "cpu" else GPU_BATCH
        return int(np.clip(CHUNK_STEPS // steps, FEWEST_PER_WORKER * self._cores, most))

    def run(self, batch: Sequence[Series], progress: Progress) -> Outcomes:
        """Each cell's place in `batch` and its outcome, as they end."""
        common = (self._settings, self._device, self._summary)
        workers = min(self._cores, len(batch) // FEWEST_PER_WORKER)
        if self._pool is None and workers > 1:
            self._pool = self._stack.enter_context(Pool(workers))
        if self._pool:
            tasks = [Task(estimate_cells, ([series], *common)) for series in batch]
            for place, outcome in self._pool.run(tasks, progress):
                yield place, outcome if isinstance(outcome, Failure) else outcome[0]
        elif self._device == "cpu":
            for place, series in enumerate(batch):
                yield place, estimate_cells([series], *common, lambda _: None)[0]
                progress((place + 1) / len(batch))
        else:
            yield from enumerate(estimate_cells(batch, *common, progress))
