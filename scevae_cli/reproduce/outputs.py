"""The files of a reproduction, written from the sweeps that its folder holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from scevae_cli.report.plotting import embedded, style
from scevae_cli.report.render import render
from scevae_cli.report.table import Table
from scevae_cli.reproduce import figures, tables
from scevae_cli.reproduce.claims import claim_table
from scevae_cli.reproduce.folder import sweep_folder
from scevae_cli.reproduce.plan import EXPERIMENT_OF, EXPERIMENTS
from scevae_cli.reproduce.readings.table import readings_table
from scevae_cli.reproduce.sweeps import Sweep, read_sweep
from scevae_cli.runs.atomic import write_atomically, write_text
from scevae_cli.runs.claims import PROVENANCE, REPORT, read_json
from scevae_cli.runs.summary import write_csv

_TABLES = {"table1": tables.table_1, "table2": tables.table_2, "readings": readings_table}
_FIGURES = {"fig3": figures.figure_3, "fig5": figures.figure_5, "fig6": figures.figure_6}


def _write_table(out: Path, name: str, sweep: Sweep) -> Table:
    numbers, table = _TABLES[name](sweep)
    write_csv(out / f"{name}.csv", numbers)
    write_text(out / f"{name}.md", table.markdown())
    unnumbered = re.sub(r"^Table \d\. ", "", table.caption)  # LaTeX adds a number of its own
    write_text(out / f"{name}.tex", replace(table, caption=unnumbered).latex())
    return table


def _write_figure(out: Path, name: str, sweep: Sweep | None) -> dict[str, str]:
    with style():
        figure = _FIGURES[name](sweep) if sweep else figures.figure_4()
        for suffix in ("png", "pdf"):
            with write_atomically(out / f"{name}.{suffix}") as partial:
                figure.savefig(partial, dpi=300)
        caption = " ".join([figures.CAPTIONS[name], *(sweep.caveats() if sweep else [])])
        return {"source": embedded(figure), "caption": caption}


def write_outputs(
    out: Path, names: Sequence[str], missing: Mapping[str, str]
) -> tuple[list[Table], dict[str, str]]:
    """Write what is named or was made here earlier, and one page of it all.

    `missing` says why an experiment could not start. Returns the tables, and for each name that
    is still absent, why.
    """
    found = {each: read_sweep(sweep_folder(out, each)) for each in EXPERIMENTS}
    sweeps = {each: sweep for each, sweep in found.items() if sweep}
    written, images, absent = [], [], {}
    for name, experiment in EXPERIMENT_OF.items():
        sweep = sweeps.get(experiment or "")
        if name not in names and not any(out.glob(f"{name}.*")):
            continue
        if experiment and not sweep:
            absent[name] = missing.get(experiment, "none of its jobs finished")
        elif sweep and name in _TABLES:
            written.append(_write_table(out, name, sweep))
        else:
            images.append(_write_figure(out, name, sweep))
    claims = claim_table(sweeps)
    if sweeps.keys() & {"table1", "fig6"}:
        write_text(out / "claims.md", claims.markdown())
    first_jobs = {each: sweep.jobs["folder"].iloc[0] for each, sweep in sweeps.items()}
    page = render(
        "reproduction.html",
        claims=claims,
        tables=written,
        images=images,
        absent=absent,
        sweeps=sweeps,
        provenance={each: read_json(job / PROVENANCE) for each, job in first_jobs.items()},
    )
    write_text(out / REPORT, page)
    return [*written, claims], absent
