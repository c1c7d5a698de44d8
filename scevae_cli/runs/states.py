"""Where each job of a sweep stands. Only results of one code and one version of the data count."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from scevae_cli.errors import UserError
from scevae_cli.runs.claims import METRICS, PROVENANCE, Job, read_sweep_record, recorded_failure
from scevae_cli.runs.devices import uses_gpu
from scevae_cli.runs.folder import Provenance, is_whole, load_metrics, load_provenance
from scevae_cli.runs.inputs import input_files, is_fixed


@dataclass(frozen=True)
class JobState:
    entry: dict[str, Any]  # of `sweep.json`
    folder: Path
    status: Literal["done", "failed", "unfinished", "outdated"]
    reason: str = ""
    metrics: Any = None  # of a job that is done
    provenance: Provenance = field(default_factory=dict)


def job_states(sweep: Path) -> list[JobState]:
    """A finished job is outdated unless its code and data are those of the sweep's last start.

    Where the record does not name them, as in format 1, those of the newest result count.
    """
    record = read_sweep_record(sweep)
    states = [_on_disk(entry, sweep / entry["folder"]) for entry in record["jobs"]]
    oldest_first = sorted(_done(states), key=lambda state: _finished_at(state.folder))
    if not oldest_first:
        return states
    code = record.get("code_checksum") or oldest_first[-1].provenance["code_checksum"]
    newest = {_source(state): state.provenance["input_checksum"] for state in oldest_first}

    def judged(state: JobState) -> JobState:
        if state.status != "done":
            return state
        data = state.entry.get("input_checksum") or newest[_source(state)]
        if state.provenance["input_checksum"] != data:
            return replace(state, status="outdated", reason="made from other data", metrics=None)
        if state.provenance["code_checksum"] != code:
            return replace(state, status="outdated", reason="made by other code", metrics=None)
        return state

    return list(map(judged, states))


def settled_jobs(sweep: Path, jobs: Sequence[Job]) -> set[int]:
    """The jobs that are known to have nothing left to do, without reading their data."""

    def is_settled(job: Job, state: JobState) -> bool:
        if state.status != "done":
            return False
        entry, device = state.entry, state.provenance["device"]
        same_device = job.settings.device in ("auto", device, device.partition(":")[0])
        return (
            bool(entry["input_checksum"] or is_fixed(entry["settings"]["dataset"]))
            and (same_device or not uses_gpu(job.settings))
            and not state.metrics.get("cells_to_retry")
            and is_whole(job.folder, state.provenance)
        )

    pairs = zip(jobs, job_states(sweep), strict=True)
    return {job.number for job, state in pairs if is_settled(job, state)}


def _done(states: Sequence[JobState]) -> list[JobState]:
    return [state for state in states if state.status == "done"]


def _finished_at(folder: Path) -> int:
    return (folder / PROVENANCE).stat().st_mtime_ns


def _on_disk(entry: dict[str, Any], folder: Path) -> JobState:
    if (failure := recorded_failure(folder)) is not None:
        return JobState(entry, folder, "failed", failure)
    if not (folder / METRICS).exists():
        return JobState(entry, folder, "unfinished")
    try:
        return JobState(entry, folder, "done", "", load_metrics(folder), load_provenance(folder))
    except UserError as error:
        return JobState(entry, folder, "unfinished", str(error))


def _source(state: JobState) -> str:
    """Equal for jobs that must have read the same data."""
    settings = state.entry["settings"]
    dataset = settings["dataset"]
    return json.dumps(input_files(dataset) or [dataset, settings["seed"]], sort_keys=True)
