"""A sweep's table, with a row for each job, built from what is on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from scevae_cli.runs.atomic import write_atomically
from scevae_cli.runs.claims import ERROR, METRICS, SWEEP_RECORD, read_json
from scevae_cli.runs.folder import load_metrics

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def summarise(sweep_dir: Path | str) -> tuple[pd.DataFrame, list[str]]:
    """The rows of `summary.csv`, and the swept keys."""
    folder = Path(sweep_dir)
    record = read_json(folder / SWEEP_RECORD)
    rows = [_row(folder / entry["folder"], entry) for entry in record["jobs"]]
    return pd.DataFrame(rows), record["swept"]


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which keeps it text."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    with write_atomically(path) as partial:
        table.map(as_text).rename(columns=as_text).to_csv(partial, index=False)


def _row(folder: Path, entry: dict[str, Any]) -> dict[str, Any]:
    row = {"job": entry["job"], "status": "unfinished", "error": "", **entry["swept"]}
    if (folder / ERROR).exists():
        message = (folder / ERROR).read_text(encoding="utf-8").partition("\n")[0]
        row.update(status="failed", error=message)
    elif (folder / METRICS).exists():
        row["status"] = "done"
        for name, value in _flatten(load_metrics(folder)).items():
            row.setdefault(name, value)  # a swept key such as `model` keeps the user's spelling
    return row


def _flatten(metrics: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The scalars: `effect.total.estimate` as effect_total, its bound as effect_total_lower."""
    flat = {}
    for key, value in metrics.items():
        name = prefix if key == "estimate" else f"{prefix}_{key}".lstrip("_")
        if isinstance(value, Mapping):
            flat.update(_flatten(value, name))
        elif not isinstance(value, list):
            flat[name] = value
    return flat
