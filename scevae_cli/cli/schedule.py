"""The order of a sweep's work on one machine, so that no fit is made twice."""

from collections import defaultdict
from collections.abc import Sequence

from scevae_cli.cli.compose import Planned
from scevae_cli.cli.job import execute
from scevae_cli.models.base import Progress
from scevae_cli.runs.claims import Job, claim_run, identity
from scevae_cli.runs.devices import device_for
from scevae_cli.runs.pool import Task


def schedule(plans: Sequence[Planned], gpu_batch: int) -> list[Task]:
    """Any batches of GPU fits, and then a task for each job, in the order of `plans`."""
    batches = _gpu_batches([p.job for p in plans if not p.job.settings.by_place], gpu_batch)
    tasks = [Task(_fit_batch, (batch,), on_gpu=True) for batch in batches]
    batch_of = {job.number: index for index, batch in enumerate(batches) for job in batch}
    first_twin: dict[str, int] = {}
    for plan in plans:
        job = plan.job
        if job.settings.by_place:  # it makes its own batches, of cells
            tasks.append(Task(execute, (plan,), on_gpu=device_for(job.settings) != "cpu"))
            continue
        after = batch_of.get(job.number)
        if job.settings.cache.enabled:
            # A twin would only wait for the first one's locks, so its core takes other work.
            after = first_twin.get(_fit_of(job), after)
            first_twin.setdefault(_fit_of(job), len(tasks))
        tasks.append(Task(execute, (plan,), after))
    return tasks


def _fit_of(job: Job) -> str:
    """Equal for twins: jobs that differ only in what comes after the fit."""
    settings = job.settings
    return repr((settings.dataset, settings.seed, _fitter_of(job)))


def _fitter_of(job: Job) -> str:
    return repr((job.settings.model, job.settings.cache, device_for(job.settings)))


def _gpu_batches(jobs: Sequence[Job], size: int) -> list[list[Job]]:
    """Jobs with one model on one GPU, up to `size` different fits at a time."""
    groups: dict[str, dict[str, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        if device_for(job.settings) != "cpu":
            groups[_fitter_of(job)][_fit_of(job)].append(job)
    batches = []
    for group in groups.values():
        fits = list(group.values())
        for start in range(0, len(fits), size):
            batches.append([job for twins in fits[start : start + size] for job in twins])
    return batches


def _fit_batch(jobs: Sequence[Job], progress: Progress) -> None:
    from scevae_cli.experiment import fit_together

    for job in jobs:
        claim_run(job.folder, identity(job.settings))
    fit_together(jobs, device_for(jobs[0].settings), progress)
