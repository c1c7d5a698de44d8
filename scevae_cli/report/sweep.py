"""A sweep's results as mean ± standard error over seeds, for the terminal and as a page."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pandas as pd

from scevae_cli.report.numbers import UNKNOWN, estimate_and_bounds, plus_minus
from scevae_cli.report.plotting import images
from scevae_cli.report.render import render
from scevae_cli.report.sweep_figures import against
from scevae_cli.report.table import Table, printable

EFFECTS = {
    "effect_true_immediate": "True immediate",
    "effect_immediate": "Immediate effect",
    "effect_true_total": "True total",
    "effect_total": "Total effect",
}
SCORES = {
    "rmse_ite": "RMSE ITE",
    "rmse_y_counterfactual": "Counterfactual",
    "rmse_ite_zero": 'Both, by "no effect"',
    "rmse_y": "RMSE Y",
    "rmse_forecast": "Forecast error",
}
CELL_COUNTS = {
    "cells_estimated": "Estimated",
    "cells_failed": "Failed",
    "significant_effect_total": "Significant",
    "significant_unadjusted_total": "Significant, unadjusted",
}
MAX_PLOTTED_SETTINGS = 6


def _settings(swept: Sequence[str]) -> list[str]:
    return [key for key in swept if key != "seed"]


def _finished(summary: pd.DataFrame) -> pd.DataFrame:
    return summary[summary["status"] == "done"]


def _known(jobs: pd.DataFrame, names: dict[str, str]) -> dict[str, str]:
    return {key: name for key, name in names.items() if key in jobs and jobs[key].notna().any()}


def _mean(values: pd.Series, decimals: int | None = None) -> str:
    numbers = values.astype(float)
    text = plus_minus(numbers.mean(), numbers.sem(), decimals)
    return f"{text} ({numbers.count()} known)" if 0 < numbers.count() < len(numbers) else text


def mean_interval(jobs: pd.DataFrame) -> str:
    """One job without a bound leaves the mean without it."""
    bounds = jobs.reindex(columns=["effect_total_lower", "effect_total_upper"]).astype(float)
    lower, upper = (None if pd.isna(bound) else bound for bound in bounds.mean(skipna=False))
    without = "none" if (jobs["verdict"] == "unchecked").all() else "unbounded"
    return estimate_and_bounds({"estimate": None, "lower": lower, "upper": upper}, without)[1]


def _holding_truth(jobs: pd.DataFrame) -> str:
    """Of the jobs that have an interval, and a true effect."""
    keys = ["effect_total_lower", "effect_true_total", "effect_total_upper"]
    lower, truth, upper = jobs[keys].astype(float).dropna().to_numpy().T
    held = (lower <= truth) & (truth <= upper)
    return f"{held.sum()} of {len(held)}" if len(held) else UNKNOWN


def _interval_columns(jobs: pd.DataFrame) -> dict[str, Callable[[pd.DataFrame], str]]:
    """Only those that some job has an entry for."""
    keys = ["effect_total_lower", "effect_total_upper", "effect_true_total"]
    known = jobs.reindex(columns=keys).notna()
    columns: dict[str, Callable[[pd.DataFrame], str]] = {}
    if known[keys[:2]].any(axis=None) or (jobs["verdict"] != "unchecked").any():
        columns["Its mean 95% interval"] = mean_interval
    if known.all(axis=1).any():
        columns["Holds the truth"] = _holding_truth
    return columns


def verdict_counts(jobs: pd.DataFrame) -> str:
    counts = jobs["verdict"].value_counts()
    return ", ".join(f"{count} {name}".replace("_", " ") for name, count in counts.items())


def _as_stated(jobs: pd.DataFrame) -> pd.DataFrame:
    """With the effects as a run's summary has them: for the rise `per`, and counts' as ratios."""
    if "rise_size" not in jobs:  # as in the first release
        return jobs
    jobs = jobs.copy()
    kinds = jobs["ratio_name"].where(jobs["ratio_name"] != "ratio")
    for key in jobs.columns.intersection([*EFFECTS, "effect_total_lower", "effect_total_upper"]):
        ratios = jobs.get(key.replace("effect", "effect_ratio"))
        jobs[key] = (jobs[key].astype(float) * jobs["rise_size"]).mask(kinds.notna(), ratios)
    units = kinds.astype("string") + " per " + jobs["rise_words"].astype("string")
    return jobs.assign(effect_unit=units.fillna(jobs["rise_unit"].astype("string")))


def _tables(summary: pd.DataFrame, swept: Sequence[str]) -> list[Table]:
    maps = summary.reindex(columns=["space"])["space"] == "cells"
    tables = _run_tables(_as_stated(summary[~maps]), swept)
    return [*tables, _map_table(summary[maps], swept)] if maps.any() else tables


def _map_table(jobs: pd.DataFrame, swept: Sequence[str]) -> Table:
    """A map has no single effect to average."""
    rows = [
        [
            *(str(job[key]) for key in ("job", *swept)),
            *(f"{job[key]:,.0f}" for key in CELL_COUNTS),
            job["verdict"].replace("_", " ") if job["cells_estimated"] else "",
        ]
        for job in jobs.to_dict("records")
    ]
    header = ["Job", *swept, *CELL_COUNTS.values(), "Commonest verdict"]
    tiled = ["A tile's significance covers that tile alone; quote the joined map."]
    return Table("Cells of each map", header, rows, tiled if "tile" in swept else [])


def _units(jobs: pd.DataFrame) -> list[str]:
    return list(jobs["effect_unit"].dropna().unique()) if "effect_unit" in jobs else []


def _run_tables(summary: pd.DataFrame, swept: Sequence[str]) -> list[Table]:
    finished, settings = _finished(summary), _settings(swept)
    if finished.empty:
        return []
    effects, scores = _known(finished, EFFECTS), _known(finished, SCORES)
    labels = [summary[key].map(str) for key in settings]
    groups = list(summary.groupby(labels, sort=False)) if settings else [((), summary)]
    units = _units(finished)
    mixed = len(units) > 1  # as in a sweep over dataset.log or the cause
    intervals = _interval_columns(finished)
    effect_rows, score_rows = [], []
    for values, group in groups:
        jobs = _finished(group)
        count = str(len(jobs)) if len(jobs) == len(group) else f"{len(jobs)} of {len(group)}"
        cells = [_mean(jobs[key]) for key in effects]
        cells += [describe(jobs) for describe in intervals.values()]
        cells += [verdict_counts(jobs), *[", ".join(_units(jobs))] * mixed]
        effect_rows.append([*values, count, *cells])
        score_rows.append([*values, *(_mean(jobs[key], 3) for key in scores)])
    unit = units[0] if len(units) == 1 else "each row's unit"
    doubt = "the interval is" if intervals else "it is not"
    notes = [f"The ± shows only how much the seed matters; {doubt} the effect's uncertainty."]
    if "curved" in finished and (curved := finished["curved"].eq(True).sum()):
        notes.append(f"These are mean slopes, and {curved} of the jobs found a curved response.")
    effect_table = Table(
        f"Effects in {unit}: mean ± standard error over seeds",
        [*settings, "Seeds", *effects.values(), *intervals, "Verdicts"] + ["Unit"] * mixed,
        effect_rows,
        notes,
    )
    score_table = Table(
        "Errors on the last tenth, in standard deviations of Y",
        [*settings, *scores.values()],
        score_rows,
    )
    return [effect_table, score_table] if scores else [effect_table]


def _progress(summary: pd.DataFrame) -> str:
    counts = summary["status"].value_counts()
    others = ("failed", "unfinished", "outdated")
    rest = [f", {counts[status]} {status}" for status in others if status in counts]
    text = f"{counts.get('done', 0)} of {len(summary)} jobs done{''.join(rest)}."
    if "outdated" in counts:
        text += " Outdated jobs come from other data or code; the same command runs them again."
    return text


def sweep_table(summary: pd.DataFrame, swept: Sequence[str]) -> str:
    return "\n\n".join([*(table.text() for table in _tables(summary, swept)), _progress(summary)])


def _images(summary: pd.DataFrame, swept: Sequence[str]) -> dict[str, str]:
    finished = _finished(_as_stated(summary))
    total = "Total effect" + ", in differing units" * (len(_units(finished)) > 1)
    plotted = _known(finished, {"effect_total": total, "rmse_ite": "RMSE ITE"})
    plotted |= _known(
        finished, {"rmse_y": "RMSE Y", "rmse_y_counterfactual": "RMSE counterfactual Y"}
    )
    keys = _settings(swept) or list(swept)
    drawers = {
        key: partial(against, finished, key, [other for other in keys if other != key], plotted)
        for key in keys[:MAX_PLOTTED_SETTINGS]
    }
    return images(drawers) if plotted else {}


def sweep_page(
    summary: pd.DataFrame,
    swept: Sequence[str],
    joined: Sequence[str] = (),
    caveats: Sequence[str] = (),
    folders: Mapping[int, str] | None = None,
) -> str:
    """`joined` names the folders of maps that were joined from the jobs' tiles. `folders` has
    each job's, which is its number by default."""
    jobs = [
        {
            "name": str(job["job"]),
            "folder": folders[job["job"]] if folders else str(job["job"]),
            "settings": printable(" ".join(f"{key}={job[key]}" for key in swept)),
            "status": job["status"],
            "error": job["error"] if isinstance(job.get("error"), str) else "",
        }
        for job in summary.to_dict("records")
    ]
    return render(
        "sweep.html",
        swept=swept,
        progress=_progress(summary),
        tables=_tables(summary, swept),
        images=_images(summary, swept),
        jobs=jobs,
        joined=joined,
        caveats=caveats,
    )
