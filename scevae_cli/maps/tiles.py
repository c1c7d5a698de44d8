"""Joining a sweep's tiles into one map, whose significance is that of the whole field."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scevae_cli.effects.field import is_in
from scevae_cli.errors import UserError
from scevae_cli.maps.assemble import conclude
from scevae_cli.maps.folder import save
from scevae_cli.runs.claims import (
    ARRAYS,
    METRICS,
    PROVENANCE,
    REPORT,
    RUN_RECORD,
    claim_run,
    folder_lock,
    read_json,
    read_sweep_record,
)
from scevae_cli.runs.folder import load_provenance, load_run
from scevae_cli.runs.identity import Record, difference, is_identity
from scevae_cli.runs.states import job_states


def join_sweep(sweep: Path) -> list[Path]:
    """Write each tiled map that has a finished tile, and give the folders.

    A sweep of one map's tiles holds the map itself. In any other, the map whose first tile is
    job N goes into `map-N`.
    """
    if all(entry["settings"].get("tile") is None for entry in read_sweep_record(sweep)["jobs"]):
        return []
    states = job_states(sweep)
    groups = defaultdict(list)
    for state in states:
        settings = state.entry["settings"]
        if settings.get("tile") is not None:
            groups[json.dumps({**settings, "tile": None}, sort_keys=True)].append(state)
    joined = []
    for group in groups.values():
        first = group[0].entry
        target = sweep if len(group) == len(states) else sweep / f"map-{first['job']}"
        whole = {**first["settings"], "tile": None}
        if finished := [state.folder for state in group if state.status == "done"]:
            if target != sweep and not _holds_join(target, whole):
                claim_run(target, whole)
            _join(finished, target)
            joined.append(target)
        for folder in {target, sweep}:
            if folder not in joined and _holds_join(folder, whole):  # it no longer holds
                for name in (METRICS, ARRAYS, REPORT, PROVENANCE):
                    (folder / name).unlink(missing_ok=True)
    return joined


def _holds_join(folder: Path, settings: Record) -> bool:
    """A sweep's own folder has no `settings.json`, nor has a `map-N` of version 0.1.0."""
    try:
        load_provenance(folder)
        stored = read_json(folder / RUN_RECORD) if (folder / RUN_RECORD).exists() else settings
    except UserError:
        return False
    return is_identity(stored) and not difference(stored, settings)


def _join(tiles: Sequence[Path], target: Path) -> None:
    first, provenance = load_run(tiles[0])
    maps, metrics = first.arrays, dict[str, Any](first.metrics)
    for folder in tiles[1:]:  # one at a time, as each spans the grid
        tile, _ = load_run(folder)
        own = ~is_in(tile.arrays, "pending").values
        for name, variable in maps.data_vars.items():
            variable.values[own] = tile.arrays[name].values[own]
        counts: Any = tile.metrics
        metrics["cells_to_retry"] += counts["cells_to_retry"]
        metrics["fit_reused"] &= counts["fit_reused"]
    maps["reason"].values[is_in(maps, "pending").values] = "its tile is not finished"
    command = re.sub(r" tile=\d+(?= |$)", "", provenance["command"])
    with folder_lock(target):
        save(target, conclude(maps, {**metrics, "tile": None}), {**provenance, "command": command})
