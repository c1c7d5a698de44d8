"""One experiment: load, analyse, save."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from scevae_cli.analysis import FIT_SHARE, analyse, columns_to_read
from scevae_cli.data import synthetic
from scevae_cli.data.series import Array, Loaded
from scevae_cli.effects.result import Metrics, Result
from scevae_cli.errors import UserError
from scevae_cli.models.base import Problem, Progress
from scevae_cli.report.page import run_page
from scevae_cli.runs.cache import StoredFit, fit_key, fit_once
from scevae_cli.runs.claims import METRICS, Job, folder_lock
from scevae_cli.runs.devices import device_for
from scevae_cli.runs.failure import in_halves
from scevae_cli.runs.folder import (
    Provenance,
    describe,
    is_finished,
    load_fit,
    save_fit,
    save_run,
    working_in,
)
from scevae_cli.settings import RunSettings, implementation

log = logging.getLogger(__name__)


def load(settings: RunSettings) -> Loaded:
    dataset = implementation("dataset", settings.dataset.name)
    return dataset.load(settings.dataset, settings.seed, columns_to_read(settings))


def true_effect(system: synthetic.Settings, cause: Array, horizon: int) -> dict[str, float]:
    """The simulator's own mean slope, which is d1^k link'(w_{t-k}) at lag k."""
    h = system.h
    slopes = np.ones_like(cause) if system.link == "linear" else h * np.exp(h * cause)
    means = np.cumsum(slopes) / np.arange(1, len(cause) + 1)  # the last k steps have no lag k
    by_lag = system.g * means[::-1][: horizon + 1] * system.d1 ** np.arange(horizon + 1)
    return {"immediate": float(by_lag[0]), "total": float(by_lag.sum())}


def save(folder: Path, result: Result, fit: StoredFit, provenance: Provenance) -> None:
    save_run(folder, result, fit, provenance, run_page(result, provenance))


def run(job: Job, progress: Progress) -> bool:
    """Bring the job's claimed folder up to date. Returns whether there was anything to do."""
    settings, folder = job.settings, job.folder
    with working_in(folder):
        device = device_for(settings)
        loaded = load(settings)
        provenance = describe(job.command, device, loaded.checksum, settings.seed)
        if is_finished(folder, provenance):
            return False
        if (folder / METRICS).exists():
            log.info("The earlier results are incomplete or out of date, and will be replaced")
        for note in loaded.notes:
            log.info(note)
        key = fit_key(Problem(loaded.series, settings.seed), settings.model, device)
        result, fit = analyse(loaded, settings, device, progress, load_fit(folder, key))
        if isinstance(settings.dataset, synthetic.Settings):
            truth = true_effect(settings.dataset, loaded.series.cause, result.metrics["horizon"])
            result = replace(result, metrics=cast(Metrics, result.metrics | {"effect_true": truth}))
        save(folder, result, fit, provenance)
        log.info("Saved the results in %s", folder)
    return True


def fit_together(jobs: Sequence[Job], device: str, progress: Progress) -> None:
    """Make the fits of jobs with equal model and cache settings in one call.

    Each goes into its job's folder, where `run` finds it, also when the cache is off.
    A job whose fit is left out makes it alone, and reports the error itself.
    """
    model, cache = jobs[0].settings.model, jobs[0].settings.cache
    problems: dict[Path, Problem] = {}
    for job in jobs:
        try:
            problem = Problem(load(job.settings).series, job.settings.seed)
        except UserError:
            continue
        if load_fit(job.folder, fit_key(problem, model, device)) is None:
            problems[job.folder] = problem

    def fit(batch: Sequence[Problem]) -> list[StoredFit]:
        return fit_once(batch, model, device, cache, lambda at: progress(FIT_SHARE * at))

    handed_out = set()
    for folder, made in zip(problems, in_halves(fit, list(problems.values())), strict=True):
        if isinstance(made, StoredFit):
            with folder_lock(folder):
                save_fit(folder, replace(made, reused=made.reused or made.key in handed_out))
            handed_out.add(made.key)
