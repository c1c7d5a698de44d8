"""A sweep's table, with a row for each job, built from what is on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from scevae_cli.runs.atomic import write_atomically
from scevae_cli.runs.states import JobState, job_states

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def summarise(sweep_dir: Path | str) -> tuple[pd.DataFrame, list[str]]:
    """The rows of `summary.csv`, and the swept keys."""
    states = job_states(Path(sweep_dir))
    return pd.DataFrame(map(_row, states)), list(states[0].entry["swept"])


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with write_atomically(path) as partial:
        partial.write_bytes(csv_text(table).encode())


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which keeps it text."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    return table.map(as_text).rename(columns=as_text).to_csv(index=False)


def _row(state: JobState) -> dict[str, Any]:
    entry = state.entry
    row = {"job": entry["job"], "status": state.status, "error": state.reason, **entry["swept"]}
    for name, value in flatten(state.metrics or {}).items():
        row.setdefault(name, value)  # a swept key such as `model` keeps the user's spelling
    return row


def flatten(metrics: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The scalars: `effect.total.estimate` as effect_total, its bound as effect_total_lower."""
    flat = {}
    for key, value in metrics.items():
        name = prefix if key == "estimate" else f"{prefix}_{key}".lstrip("_")
        if isinstance(value, Mapping):
            flat.update(flatten(value, name))
        elif not isinstance(value, list):
            flat[name] = value
    return flat
