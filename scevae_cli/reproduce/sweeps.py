"""An experiment's sweep, as the tables and figures read it from disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scevae_cli.reproduce.plan import changes_results
from scevae_cli.runs.atomic import write_json
from scevae_cli.runs.claims import read_json, read_sweep_record
from scevae_cli.runs.summary import summarise

_OVERRIDES = "overrides.json"
PAPER, DECONFOUNDER, NO_EFFECT = "SCEVAE", "TSdeconf (with)", '"No effect"'
_METHODS = {
    ("paper", None): PAPER,
    ("tsdeconf", False): "TSdeconf (without)",
    ("tsdeconf", True): DECONFOUNDER,
    ("structured", None): "Structured",
    ("regression", None): "Adjusted regression",
}
METHODS = (*_METHODS.values(), NO_EFFECT)  # in the order of a table's rows


@dataclass(frozen=True)
class Sweep:
    folder: Path
    # The finished jobs: metrics, every setting under its dotted key, "method" and "folder".
    jobs: pd.DataFrame
    planned: int
    changes: list[str]  # overrides that depart from the paper's settings

    def caveats(self) -> list[str]:
        sentences = []
        if self.changes:
            sentences.append(f"Not the paper's settings: run with {' '.join(self.changes)}.")
        if len(self.jobs) < self.planned:
            sentences.append(f"Incomplete: {len(self.jobs)} of {self.planned} jobs finished.")
        return sentences


def record_overrides(folder: Path, overrides: Sequence[str]) -> None:
    """Marks a sweep that has run to its end, and keeps what its results must be labelled with."""
    write_json(folder / _OVERRIDES, list(overrides))


def read_sweep(folder: Path) -> Sweep | None:
    """None until the sweep has run and at least one of its jobs has finished."""
    if not (folder / _OVERRIDES).exists():
        return None
    summary, _ = summarise(folder)
    entries = read_sweep_record(folder)["jobs"]
    # From the resolved settings, as a key that an override fixes is no longer among the swept.
    jobs = pd.json_normalize([entry["settings"] for entry in entries]).assign(
        folder=[folder / entry["folder"] for entry in entries],
        method=[
            _METHODS[model["name"], model.get("substitute")]
            for model in (entry["settings"]["model"] for entry in entries)
        ],
    )
    jobs = jobs.join(summary.drop(columns=jobs.columns, errors="ignore"))
    finished = jobs[jobs["status"] == "done"]
    changes = list(filter(changes_results, read_json(folder / _OVERRIDES)))
    return Sweep(folder, finished, len(entries), changes) if len(finished) else None
