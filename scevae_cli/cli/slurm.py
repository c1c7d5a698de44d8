"""Feeding a sweep to Slurm and following it, also from where a dead command left it."""

import logging
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from scevae_cli.cli.job import Outcomes
from scevae_cli.cli.slurm_pace import Pace
from scevae_cli.cli.slurm_queue import NoAnswer, Queue
from scevae_cli.errors import UserError
from scevae_cli.models.base import Progress
from scevae_cli.runs.failure import Failure

log = logging.getLogger(__name__)
_LOOK_SECONDS = 1.0  # between looks for results
_LOOKS_A_QUESTION = 10  # the scheduler is asked less often
_ABSENCES = 3  # answers in a row, as a result may take a while to show on a shared file system


class Refused(Exception):
    """sbatch did not take the jobs. The message is its own."""


class Submissions(Protocol):
    """A sweep's jobs by their number, and what Slurm's jobs leave on disk by their id."""

    def submit(self, numbers: Sequence[int]) -> list[str]: ...
    def number_of(self, job_id: str) -> int | None: ...
    def has_result(self, job_id: str) -> bool: ...
    def outcome(self, job_id: str) -> bool | Failure: ...


@dataclass
class _Followed:
    number: int
    adopted: bool = False  # submitted by an earlier command
    absences: int = 0  # only answers given after it was submitted count


class Feeder:
    def __init__(self, submissions: Submissions, queue: Queue, parallelism: int) -> None:
        self._submissions, self._queue, self._pace = submissions, queue, Pace(parallelism)
        self._waiting: deque[int] = deque()
        self._followed: dict[str, _Followed] = {}
        self._queued: set[str] = set()  # ours that hold a place, perhaps still after their result
        self._said: set[str] = set()

    def run(self, count: int, finished: Callable[[], set[int]], progress: Progress) -> Outcomes:
        """Jobs 0 to `count` - 1, but for those that are `finished` or in the queue already."""
        # The queue first: a job that ends in between is then among the finished.
        adopted: dict[int, str] = {}
        for job_id in self._queue.ask():
            if (number := self._submissions.number_of(job_id)) is not None:
                adopted[number] = job_id
                self._queued.add(job_id)
        self._followed = {job_id: _Followed(n, adopted=True) for n, job_id in adopted.items()}
        done = finished() - adopted.keys()
        self._waiting.extend(n for n in range(count) if n not in done and n not in adopted)
        try:
            yield from ((number, False) for number in sorted(done))
            while self._waiting or self._followed:
                self._top_up()
                for _ in range(_LOOKS_A_QUESTION):
                    time.sleep(_LOOK_SECONDS)
                    yield from self._ended()
                    progress(1 - (len(self._waiting) + len(self._followed)) / count)
                    if not self._waiting and not self._followed:
                        return
                self._ask()
        finally:
            with suppress(NoAnswer):
                self._queue.cancel(list(self._followed))

    def _top_up(self) -> None:
        while size := self._pace.next_array(len(self._waiting), len(self._queued)):
            try:
                job_ids = self._submissions.submit(list(islice(self._waiting, size)))
            except Refused as refusal:
                reason = " ".join(re.sub(r"sbatch: (error: )?", "", str(refusal)).split())
                if not self._pace.refused(size, len(self._queued), reason):
                    message = f"Slurm refused the jobs ({reason}); check hydra.launcher.*"
                    raise UserError(message) from refusal
                if size == 1:
                    self._say(f"Slurm takes no more jobs for now ({reason}); waiting for room")
                continue
            self._followed |= {job_id: _Followed(self._waiting.popleft()) for job_id in job_ids}
            self._queued.update(job_ids)

    def _ended(self) -> Outcomes:
        for job_id, job in list(self._followed.items()):
            has_result = self._submissions.has_result(job_id)
            if has_result or job.absences >= _ABSENCES:
                del self._followed[job_id]
                if job.adopted and not has_result:  # that command may have cancelled it
                    self._waiting.append(job.number)
                else:
                    yield job.number, self._submissions.outcome(job_id)

    def _ask(self) -> None:
        try:
            listed = self._queue.ask()
        except NoAnswer as error:
            self._say(f"Still waiting for Slurm: {str(error).partition(';')[0]}")
            return
        for job_id, job in self._followed.items():
            job.absences = 0 if job_id in listed else job.absences + 1
        self._queued = (self._queued | self._followed.keys()) & listed
        self._pace.relax()

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message)
