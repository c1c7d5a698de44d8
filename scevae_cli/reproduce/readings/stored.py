"""The errors of a sweep's fits under every reading, computed once and kept beside the sweep."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from scevae_cli.reproduce.sweeps import Sweep
from scevae_cli.runs.atomic import write_atomically
from scevae_cli.runs.claims import PROVENANCE, WEIGHTS, damaged, read_sweep_record
from scevae_cli.runs.fingerprint import all_code, digest
from scevae_cli.runs.progress import Display
from scevae_cli.runs.weights import load_weights
from scevae_cli.settings import defaults, run_settings


def _job_scores(folder: Path, recorded: Mapping[str, Any]) -> pd.DataFrame:
    key = digest((folder / PROVENANCE).read_bytes(), all_code())[:24]
    path = folder.parent / "scores" / f"{folder.name}-{key}.parquet"
    with suppress(OSError, ValueError):  # absent or damaged
        return pd.read_parquet(path)

    from scevae_cli.reproduce.readings.scores import score_fit  # only now, as it imports PyTorch

    stored = load_weights(folder / WEIGHTS)
    if stored is None:
        raise damaged(folder / WEIGHTS)
    chosen = {name: recorded[name] for name in ("dataset", "intervention", "model", "seed")}
    scores = score_fit(run_settings(defaults() | chosen), stored[0])
    path.parent.mkdir(exist_ok=True)
    for outdated in path.parent.glob(f"{folder.name}-*.parquet"):
        outdated.unlink()
    with write_atomically(path) as partial:
        scores.to_parquet(partial)
    return scores


def sweep_scores(sweep: Sweep) -> pd.DataFrame:
    """Indexed by seed and by the number of the reading, with a row for each job."""
    entries = read_sweep_record(sweep.folder)["jobs"]
    recorded = {sweep.folder / entry["folder"]: entry["settings"] for entry in entries}
    frames = []
    with Display("Scoring the readings") as display:
        for folder in sweep.jobs["folder"]:
            frames.append(_job_scores(folder, recorded[folder]))
            display.show(len(frames) / len(sweep.jobs))
    return pd.concat(frames, keys=sweep.jobs["seed"].tolist(), names=["seed", "reading"])
