"""Reuse of fits, between runs and between jobs that share a file system."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from scevae_cli.models.base import Problem, Progress, Weights
from scevae_cli.runs.atomic import remove_partial_files
from scevae_cli.runs.fingerprint import digest, fitting_code
from scevae_cli.runs.weights import load_weights, save_weights
from scevae_cli.settings import CacheSettings, implementation


@dataclass(frozen=True)
class StoredFit:
    key: str
    weights: Weights
    reused: bool


def fit_key(problem: Problem, model: Any, device: str) -> str:
    """Everything that a fit depends on. Which GPU made it does not count."""
    return digest(problem, model, device.partition(":")[0], fitting_code())


def fit_once(
    problems: Sequence[Problem], model: Any, device: str, cache: CacheSettings, progress: Progress
) -> list[StoredFit]:
    """Each problem's fit: from the cache, or else made, all in one call, and stored there.

    A lock, and so an open file, is held for each problem: pass a few hundred at most.
    """
    keys = [fit_key(problem, model, device) for problem in problems]
    missing = dict(zip(keys, problems, strict=True))
    folder = _fits_folder(cache.dir)
    fits: dict[str, StoredFit] = {}
    with ExitStack() as locks:
        if cache.enabled:
            folder.mkdir(parents=True, exist_ok=True)
            for key in sorted(missing):  # one order for all jobs, so that none deadlock
                locks.enter_context(FileLock(folder / f"{key}.lock"))
                if stored := load_weights(folder / f"{key}.safetensors"):
                    fits[key] = StoredFit(key, _canonical(stored[0]), reused=True)
                    del missing[key]
        if missing:
            fit = implementation("model", model.name).fit
            made = fit(list(missing.values()), model, device, progress)
            for key, weights in zip(missing, made, strict=True):
                fits[key] = StoredFit(key, _canonical(weights), reused=False)
                if cache.enabled:
                    save_weights(folder / f"{key}.safetensors", weights)
    return [fits[key] for key in keys]


def clear(directory: str) -> int:
    """Delete the stored fits and maps, and nothing else in `directory`. Returns their number."""
    name, count = "[0-9a-f]" * 64, 0
    for folder, suffix in (
        (_fits_folder(directory), "safetensors"),
        (cells_folder(directory), "jsonl"),
    ):
        stored = list(folder.glob(f"{name}.{suffix}"))
        for path in [*stored, *folder.glob(f"{name}.lock")]:
            path.unlink(missing_ok=True)
        remove_partial_files(folder)
        count += len(stored)
    return count


def cells_folder(directory: str | Path) -> Path:
    """Where maps keep their finished cells."""
    return Path(directory).expanduser() / "cells"


def _fits_folder(directory: str) -> Path:
    return Path(directory).expanduser() / "fits"


def _canonical(weights: Weights) -> Weights:
    """One order of names and of memory, so that fresh and stored fits give the same bits."""
    return {name: np.asarray(weights[name], order="C") for name in sorted(weights)}
