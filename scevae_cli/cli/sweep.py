"""`scevae run -m`: check every job, run those that are left, and summarise."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from scevae_cli.cli import compose, expand, launchers
from scevae_cli.cli.hydra_private import Callbacks
from scevae_cli.errors import UserError, require
from scevae_cli.runs.atomic import remove_partial_files, write_text
from scevae_cli.runs.claims import ERROR, Job, claim_run, claim_sweep, identity, record_failure
from scevae_cli.runs.failure import Failure
from scevae_cli.runs.progress import Display


def run_sweep(loader: ConfigLoader, master: DictConfig, flags: Sequence[str]) -> int:
    master.hydra.mode = RunMode.MULTIRUN
    overrides = expand.sweep_overrides(loader, master)
    callbacks = Callbacks(master)
    with Display("Checking the jobs") as display:
        plans = expand.plan_sweep(loader, master, overrides, flags, display.show)
        folder, jobs = Path(master.hydra.sweep.dir), [plan.job for plan in plans]
        launchers.check_devices(master, jobs)  # first, so that the workers inherit what it finds
    with ExitStack() as stack:
        launch = launchers.prepare(loader, master, len(jobs), stack)
        if claim_sweep(folder, jobs):
            with suppress(UserError):  # such as a damaged tile, which is about to be rebuilt
                _report(folder)  # or the earlier summary would pass for this start's
        write_text(folder / "multirun.yaml", OmegaConf.to_yaml(master))
        callbacks.on_multirun_start(config=master, config_name=master.hydra.job.config_name)
        print(f"Running {len(jobs)} {'job' if len(jobs) == 1 else 'jobs'} in {folder}", flush=True)
        try:
            failures = _follow(plans, launch)
        except KeyboardInterrupt:
            print(f"To resume, run it again with hydra.sweep.dir={folder}", file=sys.stderr)
            raise
    callbacks.on_multirun_end(config=master, config_name=master.hydra.job.config_name)
    try:
        text, outdated = _report(folder)
        print(text, flush=True)
    finally:
        status = _list_failures(jobs, failures)
    require(
        status or not outdated,
        f"the data or the code changed while the sweep ran; run it again with "
        f"hydra.sweep.dir={folder}",
    )
    return status


def _report(folder: Path) -> tuple[str, bool]:
    """Write the summary. Gives its text, and whether any job is outdated."""
    with Display("Summarising") as display:
        from scevae_cli.cli.reports import write_sweep_report
        from scevae_cli.runs.summary import summarise

        summary, swept = summarise(folder)
        display.show(0.5)
        return write_sweep_report(folder, summary, swept), (summary["status"] == "outdated").any()


def _follow(plans: Sequence[compose.Planned], launch: launchers.Launch) -> dict[int, Failure]:
    """Run the jobs under one display, and log each as it ends."""
    failures: dict[int, Failure] = {}
    ended = 0

    def progress(share: float) -> None:
        failed = f", {len(failures)} failed" if failures else ""
        display.show(share, f"{ended} of {len(plans)} jobs ended{failed}")

    with Display("Sweep") as display, closing(launch(plans, progress)) as outcomes:
        for number, outcome in outcomes:
            job = plans[number].job
            ended += 1
            if isinstance(outcome, Failure):
                failures[number] = outcome
                display.error(f"{_name(job)} failed: {outcome.message}")
                _mark_failed(job, outcome)
            else:
                state = "is done" if outcome else "was already done"
                display.note(f"[{ended}/{len(plans)}] {_name(job)} {state}")
    return failures


def _mark_failed(job: Job, failure: Failure) -> None:
    """A job that died could not do this itself. One bad folder does not stop the other jobs."""
    with suppress(OSError, UserError):
        claim_run(job.folder, identity(job.settings))
        remove_partial_files(job.folder)
        record_failure(job.folder, failure)


def _name(job: Job) -> str:
    swept = " ".join(f"{key}={value}" for key, value in job.swept.items() if value != "")
    return f"job {job.number} ({swept})" if swept else f"job {job.number}"


def _list_failures(jobs: Sequence[Job], failures: dict[int, Failure]) -> int:
    """Print the failed jobs, and give the sweep's exit status."""
    if not failures:
        return 0
    print(f"scevae: error: {len(failures)} of {len(jobs)} jobs failed:", file=sys.stderr)
    for number, failure in sorted(failures.items()):
        job = jobs[number]
        where = f" (traceback in {job.folder / ERROR})" if failure.trace else ""
        print(f"  {_name(job)}: {failure.message}{where}", file=sys.stderr)
    return min(failure.exit_status for failure in failures.values())
