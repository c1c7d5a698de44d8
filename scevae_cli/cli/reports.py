"""What is printed about a folder, and `scevae report DIR`."""

from pathlib import Path

from scevae_cli.effects.field import is_map
from scevae_cli.errors import require
from scevae_cli.maps.tiles import join_sweep
from scevae_cli.report.map_page import map_page, map_summary
from scevae_cli.report.page import run_page
from scevae_cli.report.sweep import sweep_page, sweep_table
from scevae_cli.report.terminal import run_summary
from scevae_cli.runs.atomic import write_text
from scevae_cli.runs.claims import METRICS, REPORT, RUN_RECORD, SUMMARY, SWEEP_RECORD
from scevae_cli.runs.folder import load_metrics, load_run
from scevae_cli.runs.summary import summarise, write_csv


def describe_run(folder: Path) -> str:
    metrics = load_metrics(folder)
    text = map_summary(load_run(folder)[0]) if is_map(metrics) else run_summary(metrics)
    return f"{text}\n\nReport: {folder / REPORT}"


def report_sweep(folder: Path) -> str:
    """Write the sweep's summary and report, and give the text for the terminal."""
    summary, swept = summarise(folder)
    write_csv(folder / SUMMARY, summary)
    joined = join_sweep(folder)
    if joined == [folder]:
        return describe_run(folder)
    write_text(folder / REPORT, sweep_page(summary, swept, [path.name for path in joined]))
    maps = [f"Joined map: {path / REPORT}" for path in joined]
    return "\n".join([sweep_table(summary, swept), "", *maps, f"Report: {folder / REPORT}"])


def rebuild(folder: Path) -> str:
    if (folder / SWEEP_RECORD).exists():
        return report_sweep(folder)
    require(
        (folder / RUN_RECORD).exists() or (folder / METRICS).exists(),
        f"{folder} is not the folder of a run or sweep; give one that scevae run wrote",
    )
    result, provenance = load_run(folder)
    page = map_page if is_map(result.metrics) else run_page
    write_text(folder / REPORT, page(result, provenance))
    return describe_run(folder)
