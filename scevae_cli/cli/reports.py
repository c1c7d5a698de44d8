"""What is printed about a folder, and `scevae report DIR`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from scevae_cli.cli.caveats import run_caveats, sweep_caveats
from scevae_cli.effects.result import Result
from scevae_cli.errors import require
from scevae_cli.maps.tiles import join_sweep
from scevae_cli.report.kinds import kind_of
from scevae_cli.report.sweep import sweep_page, sweep_table
from scevae_cli.report.terminal import paragraph
from scevae_cli.runs.atomic import write_text
from scevae_cli.runs.claims import (
    METRICS,
    REPORT,
    RUN_RECORD,
    SUMMARY,
    SWEEP_RECORD,
    read_sweep_record,
)
from scevae_cli.runs.folder import load_run
from scevae_cli.runs.summary import summarise, write_csv


def describe_run(folder: Path, result: Result | None = None) -> str:
    result = result or load_run(folder)[0]
    return f"{kind_of(result).summary(result)}\n\nReport: {folder / REPORT}"


def write_sweep_report(
    folder: Path, summary: pd.DataFrame, swept: Sequence[str], caveats: Sequence[str] = ()
) -> str:
    """Write the sweep's summary and report, and give the text for the terminal."""
    write_csv(folder / SUMMARY, summary)
    joined = join_sweep(folder)
    if joined == [folder]:
        return describe_run(folder)
    names = [path.name for path in joined]
    folders = {entry["job"]: entry["folder"] for entry in read_sweep_record(folder)["jobs"]}
    write_text(folder / REPORT, sweep_page(summary, swept, names, caveats, folders))
    maps = [f"Joined map: {path / REPORT}" for path in joined]
    return "\n".join([sweep_table(summary, swept), "", *maps, f"Report: {folder / REPORT}"])


def report_sweep(folder: Path) -> str:
    caveats = sweep_caveats(folder)
    return _after(caveats, write_sweep_report(folder, *summarise(folder), caveats))


def rebuild(folder: Path) -> str:
    if (folder / SWEEP_RECORD).exists():
        return report_sweep(folder)
    require(
        (folder / RUN_RECORD).exists() or (folder / METRICS).exists(),
        f"{folder} is not the folder of a run or sweep; give one that scevae run wrote",
    )
    result, provenance = load_run(folder)
    write_text(folder / REPORT, kind_of(result).page(result, provenance))
    return _after(run_caveats(folder, provenance), describe_run(folder, result))


def _after(caveats: Sequence[str], text: str) -> str:
    return f"{paragraph(*caveats)}\n\n{text}" if caveats else text
