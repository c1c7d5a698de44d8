"""Where a sweep's jobs run: on this machine's cores, through submitit, or by another launcher."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from scevae_cli.cli.compose import Planned
from scevae_cli.cli.hydra_private import Callbacks
from scevae_cli.cli.job import Outcomes, attempt
from scevae_cli.cli.schedule import schedule
from scevae_cli.errors import require
from scevae_cli.models.base import Progress
from scevae_cli.runs.claims import Job, claim_run, identity
from scevae_cli.runs.devices import device_for
from scevae_cli.runs.pool import Pool, available_cores

Launch = Callable[[Sequence[Planned], Progress], Outcomes]
_OF_EVERY_JOB = ("scevae_cli.experiment", "netCDF4", "matplotlib.backends.backend_svg")


def prepare(loader: ConfigLoader, master: DictConfig, job_count: int, stack: ExitStack) -> Launch:
    launcher = master.hydra.launcher
    if "submitit_folder" in launcher:
        from scevae_cli.cli.cluster import check_slurm, submit

        check_slurm(launcher)
        return partial(submit, master)
    if "_target_" in launcher:
        return partial(_through_plugin, loader, master)
    cores, gpu_batch = worker_count(launcher), launcher.gpu_batch
    require(
        isinstance(gpu_batch, int) and 1 <= gpu_batch <= 256,
        f"hydra.launcher.gpu_batch={gpu_batch} must be from 1 to 256",
    )
    size = min(job_count, cores)
    pool = stack.enter_context(Pool(size, shared=_OF_EVERY_JOB))
    return partial(_on_cores, pool, gpu_batch, cores // size)


def worker_count(launcher: DictConfig) -> int:
    n_jobs = launcher.get("n_jobs", -1)
    require(
        isinstance(n_jobs, int) and (n_jobs > 0 or n_jobs == -1),
        f"hydra.launcher.n_jobs={n_jobs} must be 1 or more, or -1 for all cores",
    )
    return available_cores() if n_jobs == -1 else n_jobs


def check_devices(master: DictConfig, jobs: Sequence[Job]) -> None:
    """Refuse a missing GPU at once, unless the jobs may run on other machines."""
    if "_target_" not in master.hydra.launcher:
        for job in jobs:
            device_for(job.settings)


def _on_cores(
    pool: Pool, gpu_batch: int, cores_each: int, plans: Sequence[Planned], progress: Progress
) -> Outcomes:
    tasks = schedule([plan.on_cores(cores_each) for plan in plans], gpu_batch)
    batches = len(tasks) - len(plans)
    for index, outcome in pool.run(tasks, progress):
        # If a batch fails, its jobs make their own fits and report what goes wrong.
        if index >= batches:
            yield index - batches, outcome


def _through_plugin(
    loader: ConfigLoader, master: DictConfig, plans: Sequence[Planned], progress: Progress
) -> Outcomes:
    """Any other Hydra launcher, such as basic or joblib. They answer only when all jobs end."""
    jobs = [plan.job for plan in plans]
    for job in jobs:
        claim_run(job.folder, identity(job.settings))
    launcher = Plugins.instance().instantiate_launcher(
        HydraContext(loader, Callbacks(master)),
        lambda _: attempt(jobs[HydraConfig.get().job.num], lambda _: None),
        master,
    )
    lines: Any = [OmegaConf.to_container(plan.config.hydra.overrides.task) for plan in plans]
    for number, returned in enumerate(launcher.launch(lines, initial_job_idx=0)):
        yield number, returned.return_value
