"""One planned job, in whichever process runs it."""

import logging
from collections.abc import Generator
from contextlib import suppress
from importlib import import_module

from hydra.core.utils import run_job, setup_globals
from hydra.types import HydraContext
from hydra.version import setbase

from scevae_cli.cli.compose import Planned
from scevae_cli.cli.hydra_private import Callbacks
from scevae_cli.models.base import Progress
from scevae_cli.runs.claims import Job, claim_run, identity, record_failure
from scevae_cli.runs.failure import Failure

# Each job's number with what `attempt` gave, as they end.
Outcomes = Generator[tuple[int, bool | Failure], None, None]


def attempt(job: Job, progress: Progress) -> bool | Failure:
    """Run the job, and give whether there was anything to do, or why it failed."""
    try:
        way = {"cells": "maps.folder", "pooled": "pooling.folder"}.get(job.settings.space)
        return import_module(f"scevae_cli.{way or 'experiment'}").run(job, progress)
    except Exception as error:
        failure = Failure.of(error)
        with suppress(OSError):  # a full disk must not hide the first error
            record_failure(job.folder, failure)
        return failure


def execute(plan: Planned, progress: Progress) -> bool | Failure:
    """`attempt` as a Hydra job, with its `.hydra/`, log and callbacks."""
    claim_run(plan.job.folder, identity(plan.job.settings))
    setbase("1.3")
    setup_globals()
    logging.raiseExceptions = False  # or each line that a full disk refuses prints a traceback
    # Only Hydra's launchers and sweepers use the context's config loader.
    context = HydraContext(config_loader=None, callbacks=Callbacks(plan.config))  # type: ignore[arg-type]
    return run_job(
        task_function=lambda _: attempt(plan.job, progress),
        config=plan.config,
        job_dir_key="hydra.runtime.output_dir",
        job_subdir_key=None,
        hydra_context=context,
    ).return_value
