"""Long-lived worker processes that outlast a task's failure, and never outlast their parent.

The standard library's and joblib's pools give up every task when one worker dies.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any
from weakref import WeakSet

from scevae_cli.runs.atomic import abandon_writes
from scevae_cli.runs.devices import ONE_THREAD, collect_garbage_rarely
from scevae_cli.runs.failure import Failure

_GRACE_SECONDS = 2  # for a stopped worker to remove the file that it was writing
_CORES_VARIABLE = "SCEVAE_WORKER_CORES"  # a worker's share, for tasks that start a pool themselves
_parent_ends: WeakSet[Connection] = WeakSet()  # a fork has copies, which would keep the pipes open


@dataclass(frozen=True)
class Task:
    """`function(*arguments, progress)`, which reports its finished share, from 0 to 1."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    after: int | None = None  # an earlier task that must first end, or report a share of 1
    on_gpu: bool = False  # such tasks take turns in one worker, so that one process holds the GPU


def available_cores() -> int:
    """The cores that this process may use, within its CPU affinity and container limits."""
    from joblib import cpu_count

    return int(os.environ.get(_CORES_VARIABLE) or cpu_count())


class Pool:
    """Use it in a `with` block, whose end stops the workers."""

    def __init__(self, size: int, shared: Sequence[str] = ()) -> None:
        """The modules in `shared` are imported once for all workers, where these can be forked.

        Only the command may name any, as its libraries are already limited to one thread.
        """
        self._new_worker = partial(_Worker, max(1, available_cores() // size))
        fork = bool(shared) and _can_fork()
        for module in shared if fork else ():
            import_module(module)
        self._workers = [self._new_worker(fork) for _ in range(size)]

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in self._workers:
            worker.process.join(max(0, deadline - time.monotonic()))
            worker.kill()
            worker.process.join()

    def run(
        self, tasks: Sequence[Task], progress: Callable[[float], None]
    ) -> Iterator[tuple[int, Any]]:
        """Yield each task's index and its return value or `Failure`, as they end."""
        waiting = dict(enumerate(tasks))
        shares = [0.0] * len(tasks)
        while True:
            self._hand_out(waiting, shares)
            busy = {worker.pipe: worker for worker in self._workers if worker.task is not None}
            if not busy:
                return
            ready = wait(list(busy), timeout=1)
            for worker in (worker for pipe, worker in busy.items() if pipe in ready):
                index = worker.task
                assert index is not None
                ended, value = worker.receive()
                shares[index] = 1.0 if ended else value
                if ended:
                    worker.task = None
                    yield index, value
            progress(sum(shares) / len(tasks))

    def _hand_out(self, waiting: dict[int, Task], shares: list[float]) -> None:
        for place, worker in enumerate(self._workers):
            if worker.task is not None:
                continue
            for index, task in waiting.items():
                released = task.after is None or shares[task.after] >= 1
                if released and (place == 0 or not task.on_gpu):
                    if not worker.process.is_alive():
                        self._workers[place] = self._new_worker()
                    self._workers[place].send(index, waiting.pop(index))
                    break


def _can_fork() -> bool:
    """A fork cannot use CUDA once its parent has, nor a lock that another thread was holding."""
    return sys.platform == "linux" and "torch" not in sys.modules and threading.active_count() == 1


def _process(fork: bool, *arguments: Any) -> Any:
    if fork:
        return multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
    # Unlike a spawned process, loky's does not run the user's script again, with any `estimate`
    # call in it.
    from joblib.externals.loky.backend import get_context

    # With a safe path, a user's file in the working folder cannot pass for a library.
    environment = {**ONE_THREAD, "PYTHONSAFEPATH": "1"}
    return get_context("loky").Process(target=_serve, args=arguments, env=environment)


class _Worker:
    def __init__(self, cores: int, fork: bool = False) -> None:
        self.task: int | None = None
        self.pipe, far_end = Pipe()
        far_lifeline, self._lifeline = Pipe(duplex=False)  # silent, until it ends with this process
        _parent_ends.update((self.pipe, self._lifeline))
        self.process = _process(fork, far_end, far_lifeline, cores)
        # The child inherits this, so Ctrl-C reaches only the parent, which stops it in good order.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        far_end.close()
        far_lifeline.close()

    def kill(self) -> None:
        if self.process.is_alive():  # loky has no `kill`; on Windows SIGTERM is one
            os.kill(self.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def send(self, index: int, task: Task) -> None:
        self.task = index
        with suppress(ConnectionError):  # `receive` reports the death
            self.pipe.send(task)

    def receive(self) -> tuple[bool, Any]:
        """Whether the task has ended, and then its outcome, or else its finished share."""
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            code = self.process.exitcode or 0
            how = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"status {code}"
            return True, Failure(
                f"its worker process died ({how}); if memory ran out, lower hydra.launcher.n_jobs"
            )


def _serve(pipe: Connection, lifeline: Connection, cores: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in _parent_ends:
        end.close()
    os.environ[_CORES_VARIABLE] = str(cores)
    threading.Thread(target=_stop_with_parent, args=(lifeline,), daemon=True).start()
    collect_garbage_rarely()
    reported = 0.0

    def progress(share: float) -> None:
        nonlocal reported
        if share - reported >= 0.01 or share >= 1:
            reported = share
            pipe.send((False, float(share)))

    with suppress(EOFError, ConnectionError):  # the parent is gone
        while True:
            task, reported = pipe.recv(), 0.0
            # Between tasks there is nothing to remove, and the default action is quicker.
            signal.signal(signal.SIGTERM, _stop)
            try:
                outcome = task.function(*task.arguments, progress)
            except Exception as error:
                outcome = Failure.of(error)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            pipe.send((True, outcome))


def _stop(*_: object) -> None:
    """Not by an exception, which a finaliser or a library may swallow."""
    abandon_writes()
    os._exit(1)


def _stop_with_parent(lifeline: Connection) -> None:
    wait([lifeline])
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)
