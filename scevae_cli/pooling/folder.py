"""One pooled job: plan from a sample of the places, fit each, combine, save."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from scevae_cli.data.reading import Grid
from scevae_cli.data.series import Series
from scevae_cli.effects import sizes
from scevae_cli.effects.curves import check_reference, dose_grid, observed_doses
from scevae_cli.effects.result import Result
from scevae_cli.errors import UserError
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

SAMPLED_PLACES, SAMPLED_STEPS = 64, 2000
DOSES = 20  # about; their covariance is kept for each place


def estimate_pooled(
    grid: Grid, settings: RunSettings, device: str, progress: Progress, job: Job | None = None
) -> Result:
    alone = grid.alone
    assert alone
    grid = replace(grid, read=lambda index: replace(alone(index).series, unshrunk=True))
    outline, observed, horizon = _sampled(grid, settings.horizon)
    plan = Plan(horizon, dose_grid(observed, DOSES), grid.time)
    check_reference(outline, plan.doses, settings.reference)
    found = maps.surveyed(grid, settings, device, plan, progress, job)
    return Pooling(found, plan, outline, observed, settings).result()


def _sampled(grid: Grid, horizon: int | None) -> tuple[Series, np.ndarray, int]:
    """One place, values of the cause from all over the region, and the usual horizon."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(grid.inside))
    read = (grid.cells([index])[0] for index in order)
    doses, horizons = [], []
    for series in islice((each for each in read if not isinstance(each, str)), SAMPLED_PLACES):
        doses.append(observed_doses(series)[:: 1 + len(series) // SAMPLED_STEPS])
        horizons.append(sizes.usable_horizon(series, horizon))
    if not doses:
        reason = grid.cells(order[:1])[0]
        raise UserError(f"no place can be fitted alone: {reason}; try dataset.space=stacked")
    return series, np.concatenate(doses), int(np.median(horizons))


def save(folder: Path, result: Result, provenance: Provenance) -> None:
    table = {PLACES: csv_text(place_rows(result.metrics)).encode()}
    save_results(folder, result, provenance, pooled_page(result, provenance), table)


def run(job: Job, progress: Progress) -> bool:
    return maps.run(job, progress, estimate_pooled, save)
