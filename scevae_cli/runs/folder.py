"""The results in a run's folder. `metrics.json` is written last, so it marks a finished run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from scevae_cli.effects.result import FORMAT_VERSION, Metrics, Result
from scevae_cli.errors import require
from scevae_cli.runs.atomic import (
    remove_partial_files,
    uninterrupted,
    write_atomically,
    write_json,
    write_text,
)
from scevae_cli.runs.cache import StoredFit
from scevae_cli.runs.claims import (
    ARRAYS,
    ERROR,
    METRICS,
    PROVENANCE,
    REPORT,
    WEIGHTS,
    folder_lock,
    read_json,
)
from scevae_cli.runs.fingerprint import all_code, versions
from scevae_cli.runs.weights import load_weights, save_weights

Provenance = dict[str, Any]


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


def is_finished(folder: Path, provenance: Provenance, *also: str) -> bool:
    """Whether the folder holds all its results, made from this input and code on this device."""
    if not all((folder / name).exists() for name in (METRICS, ARRAYS, REPORT, PROVENANCE, *also)):
        return False
    earlier = read_json(folder / PROVENANCE)
    return all(earlier.get(key) == provenance[key] for key in provenance.keys() - {"command"})


def save_fit(folder: Path, fit: StoredFit) -> None:
    (folder / METRICS).unlink(missing_ok=True)  # it would describe other weights
    save_weights(folder / WEIGHTS, fit.weights, key=fit.key, reused=str(fit.reused))


def load_fit(folder: Path, key: str) -> StoredFit | None:
    """The fit that was left in the folder, if it is the one with this key."""
    weights, labels = load_weights(folder / WEIGHTS) or ({}, {})
    return StoredFit(key, weights, labels["reused"] == "True") if labels.get("key") == key else None


def save_run(
    folder: Path, result: Result, fit: StoredFit, provenance: Provenance, page: str
) -> None:
    save_fit(folder, fit)
    save_results(folder, result, provenance, page)


def save_results(folder: Path, result: Result, provenance: Provenance, page: str) -> None:
    (folder / METRICS).unlink(missing_ok=True)  # it would describe other arrays
    save_arrays(folder / ARRAYS, result.arrays, provenance)
    write_json(folder / PROVENANCE, provenance)
    write_text(folder / REPORT, page)
    write_json(folder / METRICS, result.metrics)


def save_arrays(path: Path, arrays: xr.Dataset, provenance: Provenance) -> None:
    """Write a netCDF file that follows the CF conventions."""
    dataset = arrays.copy().assign_attrs(
        Conventions="CF-1.11",
        title=arrays.attrs.get("title", "Causal effects estimated by scevae"),
        source=f"scevae {provenance['versions']['scevae']}",
        history=provenance["command"],
        format_version=np.int32(FORMAT_VERSION),
    )
    for name in dataset.indexes:
        dataset[name].encoding["_FillValue"] = None  # CF allows no missing values on an axis
        dataset[name].attrs.setdefault("long_name", name)
    if "time" in dataset.coords and dataset["time"].dtype.kind in "MO":
        dataset["time"].attrs.update(standard_name="time", axis="T")
    # xarray waits for ever on its own lock if an exception from a signal handler leaves it held.
    with uninterrupted(), write_atomically(path) as partial:
        dataset.to_netcdf(partial, engine="netcdf4")


def load_metrics(folder: Path) -> Metrics:
    require(
        (folder / METRICS).exists(),
        f"{folder} holds no finished run; run its command again to finish it",
    )
    metrics = read_json(folder / METRICS)
    found = metrics.get("format_version") if isinstance(metrics, dict) else None
    require(
        found == FORMAT_VERSION,
        f"{folder / METRICS} has format version {found} and this scevae reads version "
        f"{FORMAT_VERSION}; use the scevae that wrote it, or run it again into a new folder",
    )
    return metrics


def load_run(path: Path | str) -> tuple[Result, Provenance]:
    folder = Path(path)
    metrics = load_metrics(folder)
    arrays = xr.load_dataset(folder / ARRAYS, engine="netcdf4", decode_timedelta=False)
    return Result(metrics, arrays), read_json(folder / PROVENANCE)
