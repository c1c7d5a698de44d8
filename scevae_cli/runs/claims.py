"""Which run or sweep a folder belongs to. A folder is claimed before anything is written there."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from scevae_cli.errors import UserError, require
from scevae_cli.runs.atomic import write_json, write_text
from scevae_cli.runs.failure import Failure
from scevae_cli.settings import RunSettings

RUN_RECORD, SWEEP_RECORD, ERROR = "settings.json", "sweep.json", "error.txt"
METRICS, ARRAYS, REPORT, SUMMARY = "metrics.json", "results.nc", "report.html", "summary.csv"
WEIGHTS, PROVENANCE = "weights.safetensors", "provenance.json"
_OUTPUTS = (
    RUN_RECORD, SWEEP_RECORD, METRICS, ARRAYS, REPORT, SUMMARY, WEIGHTS, PROVENANCE, ERROR,
    ".hydra", "multirun.yaml",
)  # fmt: skip


@dataclass(frozen=True)
class Job:
    settings: RunSettings
    folder: Path
    command: str  # runs this job alone
    number: int = 0
    swept: dict[str, Any] = field(default_factory=dict)  # its value of each swept key
    cores: int | None = None  # for a map's cells; None is all that this process may use


def identity(settings: RunSettings) -> dict[str, Any]:
    """The settings that make a run what it is. Where it is computed and cached is not one."""
    values = asdict(settings)
    del values["cache"], values["device"]
    return json.loads(json.dumps(values), parse_constant=str)


def folder_lock(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}); run again into a new folder") from error


def record_failure(folder: Path, failure: Failure) -> None:
    write_text(folder / ERROR, f"{failure.message}\n{failure.trace}")


def has_failed(folder: Path) -> bool:
    """Whether the folder holds an error and no result, so that other settings may take it over."""
    return (folder / ERROR).exists() and not (folder / METRICS).exists()


def claim_run(folder: Path, settings: dict[str, Any]) -> None:
    """Mark `folder` as the run with this `identity`, unless it holds another."""
    _claim(folder / RUN_RECORD, settings, lambda: _check_run(folder, settings))


def claim_sweep(folder: Path, jobs: Sequence[Job]) -> None:
    """Mark `folder` as this sweep's. It may hold the same sweep, or the first jobs of it."""
    entries: list[dict[str, Any]] = [
        {
            "job": job.number,
            "folder": job.folder.relative_to(folder).as_posix(),
            "swept": job.swept,
            "settings": identity(job.settings),
        }
        for job in jobs
    ]
    planned = {entry["folder"]: entry["settings"] for entry in entries}

    def check() -> None:
        earlier = _own_record(folder, SWEEP_RECORD) or {"jobs": []}
        for entry in earlier["jobs"]:
            name = entry["folder"]
            if planned.get(name) != entry["settings"] and not has_failed(folder / name):
                reason = f"its job {entry['job']} is not in this one"
                if name in planned:
                    reason = f"job {entry['job']}: {_difference(entry['settings'], planned[name])}"
                raise _taken(folder, f"another sweep ({reason})")
        for name, settings in planned.items():
            _check_run(folder / name, settings)

    _claim(folder / SWEEP_RECORD, {"swept": list(jobs[0].swept), "jobs": entries}, check)


def _claim(record: Path, content: Any, check: Callable[[], None]) -> None:
    check()  # before the lock too, which would leave a file in a folder that is refused
    if not record.exists() or read_json(record) != content:
        with folder_lock(record.parent):
            check()
            write_json(record, content)


def _check_run(folder: Path, settings: dict[str, Any]) -> None:
    earlier = _own_record(folder, RUN_RECORD)
    if earlier is not None and earlier != settings and not has_failed(folder):
        raise _taken(folder, f"another run ({_difference(earlier, settings)})")


def _own_record(folder: Path, name: str) -> Any:
    """The record `name`, or None for a folder in which there is nothing to overwrite."""
    require(not folder.is_file(), f"{folder} is a file; choose another folder for the results")
    found = [output for output in _OUTPUTS if (folder / output).exists()]
    if (folder / name).exists():
        return read_json(folder / name)
    if found:
        raise _taken(folder, f"other results ({found[0]})")
    return None


def _taken(folder: Path, content: str) -> UserError:
    return UserError(f"{folder} already holds {content}; choose another folder or delete this one")


def _difference(earlier: Any, now: Any, key: str = "") -> str:
    if isinstance(earlier, dict) and isinstance(now, dict):
        name = next(name for name in [*earlier, *now] if earlier.get(name, ()) != now.get(name, ()))
        return _difference(earlier.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    return f"{key} is {earlier} there and {now} here"
