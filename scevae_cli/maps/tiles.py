"""Joining a sweep's tiles into one map, whose significance is that of the whole field."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scevae_cli.effects.field import is_in
from scevae_cli.errors import require
from scevae_cli.maps.assemble import conclude
from scevae_cli.maps.folder import save
from scevae_cli.runs.claims import (
    ARRAYS,
    ERROR,
    METRICS,
    PROVENANCE,
    SWEEP_RECORD,
    folder_lock,
    read_json,
)
from scevae_cli.runs.folder import load_run


def join_sweep(sweep: Path) -> list[Path]:
    """Write each tiled map that has a finished tile, and give the folders.

    A sweep of one map's tiles holds the map itself. In any other, the map whose first tile is
    job N goes into `map-N`.
    """
    jobs = read_json(sweep / SWEEP_RECORD)["jobs"]
    groups = defaultdict(list)
    for job in jobs:
        if job["settings"].get("tile") is not None:
            groups[json.dumps({**job["settings"], "tile": None}, sort_keys=True)].append(job)
    joined = []
    for group in groups.values():
        folders = [sweep / job["folder"] for job in group]
        if finished := [f for f in folders if (f / METRICS).exists() and not (f / ERROR).exists()]:
            joined.append(sweep if len(group) == len(jobs) else sweep / f"map-{group[0]['job']}")
            _join(finished, joined[-1])
    if groups and sweep not in joined:  # an earlier join no longer describes this sweep
        for name in (METRICS, ARRAYS, PROVENANCE):
            (sweep / name).unlink(missing_ok=True)
    return joined


def _join(tiles: Sequence[Path], target: Path) -> None:
    first, provenance = load_run(tiles[0])
    maps, metrics = first.arrays, dict[str, Any](first.metrics)
    for folder in tiles[1:]:  # one at a time, as each spans the grid
        tile, origin = load_run(folder)
        for key, source in (("input_checksum", "input"), ("code_checksum", "code")):
            require(
                origin[key] == provenance[key],
                f"the tiles {tiles[0]} and {folder} come from different {source}; "
                "run the sweep again into the same folder",
            )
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
