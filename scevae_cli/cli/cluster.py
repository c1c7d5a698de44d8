"""Sweeps under Hydra's submitit launchers, with all their settings.

The plugin's own loop is silent until the end, gives up at the first job that dies, waits forever
for it on a Slurm without accounting, and starts all local jobs at once. So the jobs are followed
from here.
"""

import getpass
import subprocess
import time
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from omegaconf import DictConfig, OmegaConf
from submitit.core.utils import FailedJobError, FailedSubmissionError, pickle_load

from scevae_cli.cli.compose import Planned, folder_of
from scevae_cli.cli.job import Outcomes, execute
from scevae_cli.errors import UserError, require
from scevae_cli.models.base import Progress
from scevae_cli.runs.failure import Failure
from scevae_cli.runs.pool import available_cores

_ARRAY_SIZE = 1000  # Slurm's default MaxArraySize allows no more
_QUEUE_SECONDS = 10  # between questions to the scheduler


class _Requeued(submitit.helpers.Checkpointable):
    """After pre-emption the job starts again, and finds what it had finished on disk."""

    def __call__(self, plan: Planned) -> bool | Failure:
        return execute(plan, lambda _: None)


def check_slurm(launcher: DictConfig) -> None:
    require(
        not launcher._target_.endswith("SlurmLauncher") or submitit.SlurmExecutor.affinity() > 0,
        "Slurm's srun is not on the PATH; submit from a login node, or leave out hydra/launcher",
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


def submit(launcher: DictConfig, plans: Sequence[Planned], progress: Progress) -> Outcomes:
    executor = _executor_for(launcher)
    on_slurm = executor.cluster == "slurm"
    limit = len(plans) if on_slurm else available_cores()
    waiting, queue = list(plans), _Queue()
    running: dict[int, submitit.Job] = {}
    try:
        while waiting or running:
            if batch := waiting[: min(limit - len(running), _ARRAY_SIZE)]:
                del waiting[: len(batch)]
                numbers = [plan.job.number for plan in batch]
                running.update(zip(numbers, _submit_array(executor, batch), strict=True))
            time.sleep(1 if on_slurm else 0.1)
            for number, job in list(running.items()):
                if queue.has_ended(job) if on_slurm else job.done():
                    yield number, _outcome(running.pop(number))
            progress(1 - (len(waiting) + len(running)) / len(plans))
    finally:
        for job in running.values():
            job.cancel(check=False)


def _submit_array(executor: submitit.AutoExecutor, plans: Sequence[Planned]) -> list[submitit.Job]:
    try:
        return executor.map_array(_Requeued(), plans)
    except (FailedJobError, FailedSubmissionError) as error:
        reason = str(error).strip().splitlines()[-1]
        raise UserError(f"Slurm refused the jobs ({reason}); check hydra.launcher.*") from error


def _outcome(job: submitit.Job) -> bool | Failure:
    if job.paths.result_pickle.exists():
        status, outcome = pickle_load(job.paths.result_pickle)
        if status == "success":
            return outcome
    return Failure(f"it ended without a result, killed or out of time; see {job.paths.stderr}")


class _Queue:
    """Asks squeue, which unlike sacct also works on a cluster with no accounting database."""

    def __init__(self) -> None:
        self._asked = time.monotonic()
        self._answers: list[set[str]] = []

    def has_ended(self, job: submitit.Job) -> bool:
        if job.paths.result_pickle.exists():
            return True
        if time.monotonic() - self._asked >= _QUEUE_SECONDS:
            self._asked = time.monotonic()
            command = ["squeue", "--all", "--array", "--noheader", "--format=%i"]
            listing = subprocess.run(
                [*command, f"--user={getpass.getuser()}"], capture_output=True, text=True
            )
            if listing.returncode == 0:
                self._answers = [*self._answers[-2:], set(listing.stdout.split())]
        # Three answers in a row, as a result may take a while to show on a shared file system.
        return len(self._answers) == 3 and not any(job.job_id in ids for ids in self._answers)
