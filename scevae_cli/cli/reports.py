"""What is printed about a folder, and `scevae report DIR`."""

from pathlib import Path

from scevae_cli.errors import require
from scevae_cli.report.page import run_page
from scevae_cli.report.sweep import sweep_page, sweep_table
from scevae_cli.report.terminal import run_summary
from scevae_cli.runs.atomic import write_text
from scevae_cli.runs.claims import METRICS, REPORT, RUN_RECORD, SUMMARY, SWEEP_RECORD
from scevae_cli.runs.folder import load_metrics, load_run
from scevae_cli.runs.summary import summarise, write_csv


def describe_run(folder: Path) -> str:
    return f"{run_summary(load_metrics(folder))}\n\nReport: {folder / REPORT}"


def report_sweep(folder: Path) -> str:
    """Write the sweep's summary and report, and give the text for the terminal."""
    summary, swept = summarise(folder)
    write_csv(folder / SUMMARY, summary)
    write_text(folder / REPORT, sweep_page(summary, swept))
    return f"{sweep_table(summary, swept)}\n\nReport: {folder / REPORT}"


def rebuild(folder: Path) -> str:
    if (folder / SWEEP_RECORD).exists():
        return report_sweep(folder)
    require(
        (folder / RUN_RECORD).exists() or (folder / METRICS).exists(),
        f"{folder} is not the folder of a run or sweep; give one that scevae run wrote",
    )
    write_text(folder / REPORT, run_page(*load_run(folder)))
    return describe_run(folder)
