"""One pooled job: plan from a sample of the places, fit each, combine, save."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scevae_cli.data.names import listing
from scevae_cli.data.reading import Grid
from scevae_cli.data.series import Array, Loaded, Series
from scevae_cli.effects import sizes
from scevae_cli.effects.curves import check_reference, dose_grid, observed_doses
from scevae_cli.effects.result import Result
from scevae_cli.errors import UserError, require
from scevae_cli.maps import folder as maps
from scevae_cli.models.base import Progress
from scevae_cli.pooling.assemble import Pooling
from scevae_cli.pooling.plan import Plan
from scevae_cli.report.pooled_page import pooled_page
from scevae_cli.report.tidy import place_rows
from scevae_cli.runs.claims import PLACES, Job
from scevae_cli.runs.folder import Provenance, save_results
from scevae_cli.runs.summary import csv_text
from scevae_cli.settings import RunSettings

SAMPLED_PLACES, SAMPLED_STEPS = 500, 1000
WARNING, MOST_WARNINGS = "Warning: ", 8
DOSES = 20  # about; their covariance is kept for each place


def estimate_pooled(
    grid: Grid, settings: RunSettings, device: str, progress: Progress, job: Job | None = None
) -> Result:
    alone = grid.alone
    assert alone
    grid = replace(grid, read=lambda index: replace(alone(index).series, unshrunk=True))
    sample = _sampled(grid, alone, settings.horizon)
    plan = Plan(sample.horizon, dose_grid(sample.observed, DOSES), grid.time)
    check_reference(sample.outline, plan.doses, settings.reference)
    grid = replace(grid, notes=(*grid.notes, *sample.notes))
    found = maps.surveyed(grid, settings, device, plan, progress, job)
    return Pooling(found, plan, sample.outline, sample.observed, settings).result()


class Sample(NamedTuple):
    outline: Series  # one of the places
    observed: Array  # values of the cause from all over the region
    horizon: int  # the usual one
    notes: list[str]


def _sampled(grid: Grid, alone: Callable[[int], Loaded], horizon: int | None) -> Sample:
    doses, horizons, refusal = [], [], None
    warned: dict[str, list[str]] = defaultdict(list)
    for index in np.random.default_rng(0).permutation(np.flatnonzero(grid.inside)).tolist():
        try:
            loaded = alone(index)
        except UserError as error:
            refusal = f"{grid.name(index)}: {error}"
            continue
        series = loaded.series
        doses.append(observed_doses(series)[:: 1 + len(series) // SAMPLED_STEPS])
        horizons.append(sizes.usable_horizon(series, horizon))
        for note in loaded.notes:
            if note.startswith(WARNING):
                warned[note.removeprefix(WARNING)].append(grid.name(index))
        if len(doses) == SAMPLED_PLACES:
            break
    require(
        doses,
        f"no place can be fitted alone (if they are short, try dataset.space=stacked); {refusal}",
    )
    notes = sorted(f"{WARNING}at {listing(sorted(at), 4)}: {note}" for note, at in warned.items())
    if (more := len(notes) - MOST_WARNINGS) > 0:
        notes[MOST_WARNINGS:] = [
            f"{WARNING}there are {more:,} more; run a place alone to see its own."
        ]
    notes += [note for note in loaded.notes if note.startswith("Cause: ")]
    return Sample(series, np.concatenate(doses), int(np.median(horizons)), notes)


def save(folder: Path, result: Result, provenance: Provenance) -> None:
    table = {PLACES: csv_text(place_rows(result.metrics)).encode()}
    save_results(folder, result, provenance, pooled_page(result, provenance), table)


def run(job: Job, progress: Progress) -> bool:
    return maps.run(job, progress, estimate_pooled, save)
