"""How many jobs to hand to Slurm next, within limits that it reveals only by refusing."""

import re

_DEFAULT_ARRAY_SIZE = 1000  # Slurm's default MaxArraySize allows no more
_ARRAY_TOO_LARGE = "Invalid job array specification"
# The submit limits of an association or a QOS, and the cluster's MaxJobCount.
_QUEUE_FULL = re.compile(r"SubmitJob\w*Limit|temporarily")


class Pace:
    def __init__(self, parallelism: int) -> None:
        self._parallelism = parallelism
        self._array_size = _DEFAULT_ARRAY_SIZE
        self._limit: int | None = None  # our guess at how many of our jobs the queue takes

    def next_array(self, waiting: int, queued: int) -> int:
        """The size of the array to submit now, or 0.

        Slurm throttles each array by itself. So one array may hold all that is left, but several
        must together hold no more jobs than may run.
        """
        room = waiting if self._limit is None else self._limit - queued
        if not queued and waiting <= min(room, self._array_size):
            return waiting
        return max(0, min(waiting, room, self._array_size, self._parallelism - queued))

    def refused(self, size: int, queued: int, message: str) -> bool:
        """Learn from a refusal. Returns False if neither fewer jobs nor waiting can help."""
        if _ARRAY_TOO_LARGE in message and size > 1:
            self._array_size = size // 2
            return True
        # A site's own plugin may word its limit in any way, so fewer are tried in every case.
        self._limit = queued + size // 2
        return size > 1 or queued > 0 or bool(_QUEUE_FULL.search(message))

    def relax(self) -> None:
        """Time has passed, in which the user's other jobs may have left the queue."""
        if self._limit is not None:
            self._limit += 1 + self._limit // 16
