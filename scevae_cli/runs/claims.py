"""Which run or sweep a folder belongs to. A folder is claimed before anything is written there."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from scevae_cli.errors import UserError, require
from scevae_cli.runs.atomic import write_json, write_text
from scevae_cli.runs.failure import Failure
from scevae_cli.runs.fingerprint import all_code
from scevae_cli.runs.identity import difference, identity, is_identity
from scevae_cli.runs.inputs import input_checksums
from scevae_cli.settings import RunSettings

RUN_RECORD, SWEEP_RECORD, ERROR = "settings.json", "sweep.json", "error.txt"
METRICS, ARRAYS, REPORT, SUMMARY = "metrics.json", "results.nc", "report.html", "summary.csv"
WEIGHTS, PROVENANCE, _LOCK = "weights.safetensors", "provenance.json", ".lock"
PLACES = "places.csv"
_OUTPUTS = (
    RUN_RECORD, SWEEP_RECORD, METRICS, ARRAYS, REPORT, SUMMARY, WEIGHTS, PROVENANCE, ERROR,
    ".hydra", "multirun.yaml", "scevae.log", PLACES,
)  # fmt: skip


@dataclass(frozen=True)
class Job:
    settings: RunSettings
    folder: Path
    command: str  # runs this job alone
    number: int = 0
    swept: dict[str, Any] = field(default_factory=dict)  # its value of each swept key
    cores: int | None = None  # for a map's cells; None is all that this process may use


def folder_lock(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / _LOCK)


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged or was changed; run its command again to rebuild it")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise damaged(path) from error


def read_sweep_record(folder: Path) -> dict[str, Any]:
    return _read_record(folder / SWEEP_RECORD)


def record_failure(folder: Path, failure: Failure) -> None:
    write_text(folder / ERROR, f"{failure.message}\n{failure.trace}")


def recorded_failure(folder: Path) -> str | None:
    """Why the last attempt in the folder failed, if it did."""
    try:
        return (folder / ERROR).read_text(encoding="utf-8", errors="replace").partition("\n")[0]
    except FileNotFoundError:
        return None


def has_failed(folder: Path) -> bool:
    """Whether the folder holds an error and no result, so that other settings may take it over."""
    return (folder / ERROR).exists() and not (folder / METRICS).exists()


def claim_run(folder: Path, settings: dict[str, Any]) -> None:
    """Mark `folder` as the run with this `identity`, unless it holds another."""
    _claim(folder / RUN_RECORD, settings, lambda: _check_run(folder, settings))


def claim_sweep(folder: Path, jobs: Sequence[Job]) -> bool:
    """Mark `folder` as this sweep's. It may hold the same sweep, or the first jobs of it.

    The record says which code and data the jobs must be made from. Returns whether it replaces
    a different one, whose summary then no longer holds.
    """
    identities = [identity(job.settings) for job in jobs]
    checksums = input_checksums([settings["dataset"] for settings in identities], Path())
    entries: list[dict[str, Any]] = [
        {
            "job": job.number,
            "folder": job.folder.relative_to(folder).as_posix(),
            "swept": job.swept,
            "settings": settings,
            "input_checksum": checksum,
        }
        for job, settings, checksum in zip(jobs, identities, checksums, strict=True)
    ]
    planned = {entry["folder"]: entry["settings"] for entry in entries}

    def check() -> None:
        earlier = _own_record(folder, SWEEP_RECORD) or {"jobs": []}
        for entry in earlier["jobs"]:
            name = entry["folder"]
            reason = "is not in this one"
            if name in planned and (reason := difference(entry["settings"], planned[name])):
                reason = f"differs: {reason}"
            if reason and not has_failed(folder / name):
                raise _taken(folder, f"another sweep (its job {entry['job']} {reason})")
        for name, settings in planned.items():
            _check_run(folder / name, settings)

    record = {"swept": list(jobs[0].swept), "code_checksum": all_code(), "jobs": entries}
    return _claim(folder / SWEEP_RECORD, record, check)


def _claim(record: Path, content: Any, check: Callable[[], None]) -> bool:
    """Returns whether an earlier record was replaced."""
    check()  # before the lock too, which would leave a file in a folder that is refused
    earlier = read_json(record) if record.exists() else None
    if earlier != content:
        with folder_lock(record.parent):
            check()
            write_json(record, content)
    return earlier not in (None, content)


def _check_run(folder: Path, settings: dict[str, Any]) -> None:
    earlier = _own_record(folder, RUN_RECORD)
    if earlier and not has_failed(folder) and (reason := difference(earlier, settings)):
        raise _taken(folder, f"another run ({reason})")


def _own_record(folder: Path, name: str) -> Any:
    """The record `name`, or None for a folder in which there is nothing to overwrite."""
    require(not folder.is_file(), f"{folder} is a file; choose another folder for the results")
    # Listed first, as another process may be claiming the folder: it writes the record first.
    found = [each for each in _OUTPUTS if os.path.lexists(folder / each)]
    if (folder / name).exists():
        return _read_record(folder / name)
    with suppress(FileNotFoundError):
        if (folder / _LOCK).stat().st_size:  # ours is empty, and locking would empty this one
            found.append(_LOCK)
    if found:
        raise _taken(folder, f"other results ({found[0]})")
    return None


def _read_record(path: Path) -> Any:
    """Only a record of scevae's makes the other files in its folder scevae's."""
    with suppress(ValueError, IsADirectoryError):
        content = json.loads(path.read_text(encoding="utf-8"))
        if (is_identity if path.name == RUN_RECORD else _is_sweep_record)(content):
            return content
    raise _taken(path.parent, f"a {path.name} that is damaged or not scevae's")


def _is_sweep_record(content: Any) -> bool:
    def is_entry(entry: Any) -> bool:
        complete = isinstance(entry, dict) and {"job", "folder", "swept"} <= entry.keys()
        return complete and is_identity(entry.get("settings"))

    jobs = content.get("jobs") if isinstance(content, dict) and "swept" in content else None
    return isinstance(jobs, list) and bool(jobs) and all(map(is_entry, jobs))


def _taken(folder: Path, content: str) -> UserError:
    return UserError(f"{folder} already holds {content}; choose another folder")
