"""Sweeps under Hydra's submitit launchers, with all their settings.

The plugin's own loop is silent until the end, gives up at the first job that dies, waits forever
for it on a Slurm without accounting, and starts all local jobs at once. So the jobs are followed
from here.
"""

import io
import pickle
import re
import time
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import submitit
from filelock import FileLock, Timeout
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from omegaconf import DictConfig, OmegaConf
from submitit.core.utils import FailedJobError, FailedSubmissionError, JobPaths, pickle_load

from scevae_cli.cli.compose import Planned, folder_of
from scevae_cli.cli.job import Outcomes, execute
from scevae_cli.cli.slurm import Feeder, Refused
from scevae_cli.cli.slurm_queue import Queue
from scevae_cli.errors import UserError, require
from scevae_cli.models.base import Progress
from scevae_cli.runs.failure import Failure
from scevae_cli.runs.identity import difference, identity
from scevae_cli.runs.pool import available_cores

# What submitit writes before it calls sbatch, and leaves behind after a refusal.
_UNSUBMITTED = re.compile(r"[0-9a-f]{32}\.pkl|\.submission_file_[0-9a-f]{32}\.sh")


class _Requeued(submitit.helpers.Checkpointable):
    """After pre-emption the job starts again, and finds what it had finished on disk."""

    def __call__(self, plan: Planned) -> bool | Failure:
        try:
            return execute(plan, lambda _: None)
        except (ValueError, OSError, MemoryError) as error:  # of its folder, before it starts
            return Failure.of(error)


def check_slurm(launcher: DictConfig) -> None:
    if not launcher._target_.endswith("SlurmLauncher"):
        return
    require(
        submitit.SlurmExecutor.affinity() > 0,
        "Slurm's srun is not on the PATH; submit from a login node, or leave out hydra/launcher",
    )
    require(
        launcher.array_parallelism >= 1,
        f"hydra.launcher.array_parallelism={launcher.array_parallelism} must be 1 or more",
    )


def _executor_for(launcher: DictConfig) -> submitit.AutoExecutor:
    """Read the launcher's settings as the plugin does."""
    values: Any = OmegaConf.to_container(launcher, resolve=True)
    cluster = "slurm" if values.pop("_target_").endswith("SlurmLauncher") else "local"
    folder = folder_of(values.pop("submitit_folder"))
    requeues = values.pop("max_num_timeout", 0)
    executor = submitit.AutoExecutor(folder, cluster, **{f"{cluster}_max_num_timeout": requeues})
    common = {field.name for field in fields(BaseQueueConf)}
    executor.update_parameters(
        **{key if key in common else f"{cluster}_{key}": value for key, value in values.items()}
    )
    return executor


def submit(master: DictConfig, plans: Sequence[Planned], progress: Progress) -> Outcomes:
    launcher, sweep = master.hydra.launcher, Path(master.hydra.sweep.dir)
    executor = _executor_for(launcher)
    if executor.cluster != "slurm":
        yield from _on_this_machine(executor, plans, progress)
        return
    from scevae_cli.runs.states import settled_jobs  # slow to import

    queue = Queue(launcher.additional_parameters)
    feeder = Feeder(_Submissions(executor, plans, sweep), queue, launcher.array_parallelism)
    finished = partial(settled_jobs, sweep, [plan.job for plan in plans])
    lock = FileLock(sweep / ".submitit" / "submitting.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        message = f"another command is submitting {sweep}; let it finish, or stop it first"
        raise UserError(message) from error
    try:
        yield from feeder.run(len(plans), finished, progress)
    finally:
        lock.release()


def _on_this_machine(
    executor: submitit.AutoExecutor, plans: Sequence[Planned], progress: Progress
) -> Outcomes:
    waiting, cores = list(plans), available_cores()
    running: dict[int, submitit.Job] = {}
    try:
        while waiting or running:
            while waiting and len(running) < cores:
                plan = waiting.pop(0)
                running[plan.job.number] = executor.submit(_Requeued(), plan)
            time.sleep(0.1)
            for number, job in list(running.items()):
                if job.done():
                    yield number, _outcome(running.pop(number).paths)
            progress(1 - (len(waiting) + len(running)) / len(plans))
    finally:
        for job in running.values():
            job.cancel(check=False)


def _outcome(paths: JobPaths) -> bool | Failure:
    if paths.result_pickle.exists():
        status, outcome = pickle_load(paths.result_pickle)
        if status == "success":
            return outcome
    return Failure(f"it ended without a result, killed or out of time; see {paths.stderr}")


class _Submissions:
    """submitit's files. A Slurm job can run only once its task lies under its id.

    So these files say which jobs are under way, whenever the command died: there is no list of
    ours that could disagree with them.
    """

    def __init__(
        self, executor: submitit.AutoExecutor, plans: Sequence[Planned], sweep: Path
    ) -> None:
        self._executor, self._plans, self._sweep = executor, plans, sweep
        self._jobs = {plan.job.folder.resolve(): plan.job for plan in plans}
        self._paths = cache(partial(JobPaths, executor.folder))

    def submit(self, numbers: Sequence[int]) -> list[str]:
        folder = JobPaths.get_first_id_independent_folder(self._executor.folder)
        try:
            with redirect_stderr(io.StringIO()):  # submitit also prints the refusal that it raises
                jobs = self._executor.map_array(_Requeued(), [self._plans[n] for n in numbers])
        except (FailedJobError, FailedSubmissionError) as error:
            if self._sweep in folder.parents:  # elsewhere, they may be another sweep's
                for path in folder.iterdir():
                    if _UNSUBMITTED.fullmatch(path.name) and not path.is_symlink():
                        path.unlink()
            raise Refused(str(error)) from error
        return [job.job_id for job in jobs]

    def number_of(self, job_id: str) -> int | None:
        """The job of this sweep that an earlier command submitted under the id, if any."""
        path = self._paths(job_id).submitted_pickle
        with suppress(FileNotFoundError, pickle.UnpicklingError, AttributeError, ImportError):
            earlier = pickle_load(path).args[0].job
            job = self._jobs.get(earlier.folder.resolve())
            if job and not difference(identity(earlier.settings), identity(job.settings)):
                return job.number
        return None

    def has_result(self, job_id: str) -> bool:
        return self._paths(job_id).result_pickle.exists()

    def outcome(self, job_id: str) -> bool | Failure:
        return _outcome(self._paths(job_id))
