"""One job's map: read, estimate what is not yet known, save."""

import logging
from collections.abc import Callable
from pathlib import Path

from scevae_cli.data.reading import Grid
from scevae_cli.effects.result import Result
from scevae_cli.maps.assemble import assemble
from scevae_cli.maps.cells import MapSummary, Summary
from scevae_cli.maps.survey import Survey, survey
from scevae_cli.models.base import Progress
from scevae_cli.report.map_page import map_page
from scevae_cli.runs.cache import cells_folder
from scevae_cli.runs.claims import METRICS, Job, read_json
from scevae_cli.runs.devices import device_for
from scevae_cli.runs.fingerprint import all_code, digest
from scevae_cli.runs.folder import Provenance, describe, is_finished, save_results, working_in
from scevae_cli.runs.pool import available_cores
from scevae_cli.settings import RunSettings, implementation

log = logging.getLogger(__name__)


def surveyed(
    grid: Grid,
    settings: RunSettings,
    device: str,
    summary: Summary,
    progress: Progress,
    job: Job | None,
) -> Survey:
    """Finished cells are kept in the cache or, with that off, in the job's folder."""
    folder, cores = (job.folder, job.cores) if job else (None, None)
    home = settings.cache.dir if settings.cache.enabled else folder
    deciding = (settings.dataset, settings.model, settings.seed, summary)
    part = None if settings.tile is None else (settings.tile, settings.tiles)
    key = digest(grid.checksum, *deciding, part, device.partition(":")[0], all_code())
    journal = cells_folder(home) / f"{key}.jsonl" if home else None
    return survey(grid, settings, device, summary, cores or available_cores(), journal, progress)


def estimate_map(
    grid: Grid, settings: RunSettings, device: str, progress: Progress, job: Job | None = None
) -> Result:
    summary = MapSummary(settings.horizon, settings.per)
    return assemble(surveyed(grid, settings, device, summary, progress, job), settings)


def save(folder: Path, result: Result, provenance: Provenance) -> None:
    save_results(folder, result, provenance, map_page(result, provenance))


def run(
    job: Job,
    progress: Progress,
    estimate: Callable[..., Result] = estimate_map,
    save: Callable[[Path, Result, Provenance], None] = save,
) -> bool:
    """Bring the job's claimed folder up to date. Returns whether there was anything to do."""
    settings, folder = job.settings, job.folder
    with working_in(folder):
        device = device_for(settings)
        dataset = implementation("dataset", settings.dataset.name)
        grid = dataset.open_grid(settings.dataset, settings.seed)
        provenance = describe(job.command, device, grid.checksum, settings.seed)
        if is_finished(folder, provenance) and not read_json(folder / METRICS)["cells_to_retry"]:
            return False
        for note in grid.notes:
            log.info(note)
        save(folder, estimate(grid, settings, device, progress, job), provenance)
        log.info("Saved the results in %s", folder)
    return True
