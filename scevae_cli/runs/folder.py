"""The results in a run's folder. `metrics.json` is written last, so it marks a finished run."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from scevae_cli.effects.result import FORMAT_VERSION, Metrics, Result
from scevae_cli.errors import UserError, require
from scevae_cli.runs.atomic import (
    json_text,
    remove_partial_files,
    uninterrupted,
    write_atomically,
    write_together,
)
from scevae_cli.runs.cache import StoredFit
from scevae_cli.runs.claims import (
    ARRAYS,
    ERROR,
    METRICS,
    PROVENANCE,
    REPORT,
    WEIGHTS,
    damaged,
    folder_lock,
    read_json,
)
from scevae_cli.runs.fingerprint import all_code, versions
from scevae_cli.runs.netcdf import read_netcdf, write_netcdf
from scevae_cli.runs.weights import load_weights, save_weights, weights_bytes

Provenance = dict[str, Any]
_FILES = "file_checksums"  # its key for the SHA-256 of each result


def describe(command: str, device: str, input_checksum: str, seed: int) -> Provenance:
    return {
        "command": command,
        "seed": seed,
        "device": device,
        "input_checksum": input_checksum,
        "code_checksum": all_code(),
        "versions": versions(),
    }


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Have the folder alone, cleared of what a stopped or failed attempt left."""
    with folder_lock(folder):
        remove_partial_files(folder)
        (folder / ERROR).unlink(missing_ok=True)
        yield


def is_finished(folder: Path, provenance: Provenance) -> bool:
    """Whether the folder holds all its results, made from this input and code on this device."""
    try:
        earlier = load_provenance(folder)
    except UserError:
        return False
    same = all(earlier.get(key) == provenance[key] for key in provenance.keys() - {"command"})
    return same and is_whole(folder, earlier)


def is_whole(folder: Path, stored: Provenance) -> bool:
    """Whether each result is still as it was written, by the folder's own provenance."""
    return _FILES in stored and all(_is_intact(folder / name, stored) for name in stored[_FILES])


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_intact(path: Path, stored: Provenance) -> bool:
    expected = stored.get(_FILES, {}).get(path.name)  # version 0.1.0 stored none
    return path.exists() and (expected is None or _checksum(path) == expected)


def _labels(fit: StoredFit) -> dict[str, str]:
    return {"key": fit.key, "reused": str(fit.reused)}


def save_fit(folder: Path, fit: StoredFit) -> None:
    """Leave a fit for the run to find."""
    save_weights(folder / WEIGHTS, fit.weights, **_labels(fit))
    (folder / METRICS).unlink(missing_ok=True)  # it would describe other weights


def load_fit(folder: Path, key: str) -> StoredFit | None:
    """The fit that was left in the folder, if it is the one with this key."""
    weights, labels = load_weights(folder / WEIGHTS) or ({}, {})
    return StoredFit(key, weights, labels["reused"] == "True") if labels.get("key") == key else None


def save_run(
    folder: Path, result: Result, fit: StoredFit, provenance: Provenance, page: str
) -> None:
    weights = {WEIGHTS: weights_bytes(fit.weights, **_labels(fit))}
    save_results(folder, result, provenance, page, weights)


def save_results(
    folder: Path,
    result: Result,
    provenance: Provenance,
    page: str,
    others: Mapping[str, bytes] | None = None,
) -> None:
    contents = {
        **(others or {}),
        REPORT: page.encode(),
        METRICS: json_text(result.metrics).encode(),
    }
    names = [PROVENANCE, ARRAYS, *contents]
    with write_together(*(folder / name for name in names)) as paths:
        partials = dict(zip(names, paths, strict=True))
        for name, content in contents.items():
            partials[name].write_bytes(content)
        write_netcdf(partials[ARRAYS], result.arrays, provenance)
        checksums = {name: _checksum(partials[name]) for name in names[1:]}
        partials[PROVENANCE].write_bytes(json_text({**provenance, _FILES: checksums}).encode())
    (folder / ERROR).unlink(missing_ok=True)  # of a failed run that a notebook's takes over


def save_arrays(path: Path, arrays: xr.Dataset, provenance: Provenance) -> None:
    """Write a netCDF file that follows the CF conventions."""
    with uninterrupted(), write_atomically(path) as partial:
        write_netcdf(partial, arrays, provenance)


def load_provenance(folder: Path) -> Provenance:
    path = folder / PROVENANCE
    stored = read_json(path) if path.exists() else None
    if not isinstance(stored, dict) or not {"input_checksum", "code_checksum"} <= stored.keys():
        raise damaged(path)
    return stored


def load_metrics(folder: Path) -> Metrics:
    path = folder / METRICS
    require(path.exists(), f"{folder} holds no finished run; run its command again to finish it")
    metrics = read_json(path)
    found = metrics.get("format_version") if isinstance(metrics, dict) else None
    require(found, f"{path} is not scevae's; give a folder that scevae run wrote")
    require(
        found in range(1, FORMAT_VERSION + 1),
        f"{path} has format version {found} and this scevae reads up to version "
        f"{FORMAT_VERSION}; use the scevae that wrote it, or run it again into a new folder",
    )
    if not _is_intact(path, load_provenance(folder)):
        raise damaged(path)
    return metrics


def load_run(path: Path | str) -> tuple[Result, Provenance]:
    folder = Path(path)
    metrics, provenance = load_metrics(folder), load_provenance(folder)
    if not _is_intact(folder / ARRAYS, provenance):
        raise damaged(folder / ARRAYS)
    try:
        return Result(metrics, read_netcdf(folder / ARRAYS)), provenance
    except (OSError, RuntimeError) as error:
        if isinstance(error, PermissionError):
            raise
        raise damaged(folder / ARRAYS) from error
