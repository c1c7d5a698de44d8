"""Tables 1 and 2: as numbers for a CSV file, and as text with the published figures beside ours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from scevae_cli.report.numbers import plus_minus
from scevae_cli.report.sweep import mean_interval, verdict_counts
from scevae_cli.report.table import Table
from scevae_cli.reproduce import published
from scevae_cli.reproduce.sweeps import METHODS, NO_EFFECT, Sweep
from scevae_cli.runs.claims import PROVENANCE, read_json
from scevae_cli.settings import option_values

_SCORES_1 = {"rmse_ite": "RMSE ITE", "rmse_y": "RMSE Y", "rmse_y_counterfactual": "RMSE Ŷ"}
_SCORES_2 = {"ate_train": "ATE train", "ate_test": "ATE test", "rmse_y": "RMSE Y"}


def _by_method(jobs: pd.DataFrame) -> pd.DataFrame:
    return jobs.sort_values("method", key=lambda names: names.map(METHODS.index), kind="stable")


def _pair(name: str, values: published.Published) -> dict[str, float]:
    mean, error = values or (np.nan, np.nan)
    return {name: mean, f"{name}_se": error}


def _means(jobs: pd.DataFrame, names: Sequence[str]) -> dict[str, float]:
    row: dict[str, float] = {"seeds": len(jobs)}
    for name in names:
        values = jobs[name].astype(float)
        row |= _pair(name, (values.mean(), values.sem()))
    return row


def _cell(row: Mapping[str, Any], name: str, decimals: int | None = 3) -> str:
    return "" if np.isnan(row[name]) else plus_minus(row[name], row[f"{name}_se"], decimals)


def _averaging(numbers: pd.DataFrame) -> str:
    fewest, most = numbers["seeds"].min(), numbers["seeds"].max()
    if most == 1:
        return "one seed"
    return f"mean ± standard error over {most if fewest == most else f'{fewest} to {most}'} seeds"


def _with_no_effect(jobs: pd.DataFrame) -> pd.DataFrame:
    worlds = jobs.drop_duplicates(["dataset.link", "dataset.b", "intervention.name", "seed"])
    trivial = worlds.assign(method=NO_EFFECT, **{key: worlds[f"{key}_zero"] for key in _SCORES_1})
    return pd.concat([jobs, trivial], ignore_index=True)


def _was_refitted(jobs: pd.DataFrame) -> pd.Series:
    pairs = jobs["model.name"] + "/" + jobs["intervention.name"]
    return pd.Series(
        [pair in refit for pair, refit in zip(pairs, jobs["refit"], strict=True)], jobs.index
    )


def table_1(sweep: Sweep) -> tuple[pd.DataFrame, Table]:
    jobs = _by_method(_with_no_effect(sweep.jobs))
    rows = []
    for (link, b), world in jobs.groupby(["dataset.link", jobs["dataset.b"].map(str)], sort=False):
        for key, group in world.groupby(["method", "intervention.name"], sort=False):
            refit = key[0] != NO_EFFECT and _was_refitted(group).all()
            row = {"link": link, "b": b, "method": key[0], "intervention": key[1]}
            row["counterfactual_protocol"] = "refit" if refit else "factual fit"
            row |= _means(group, list(_SCORES_1))
            theirs = published.TABLE_1.get((link, b), {}).get(key, (None, None, None))
            for name, values in zip(_SCORES_1, theirs, strict=True):
                row |= _pair(f"published_{name}", values)
            rows.append(row)
    numbers = pd.DataFrame(rows).assign(caveats=" ".join(sweep.caveats()))
    cells = [
        [
            *(row[key] for key in ("link", "b")),
            row["method"] + " †" * (row["counterfactual_protocol"] == "refit"),
            row["intervention"],
            *(
                text
                for name in _SCORES_1
                for text in (_cell(row, name), _cell(row, f"published_{name}", 2))
            ),
        ]
        for row in rows
    ]
    header = ["Link", "b", "Method", "Intervention"]
    header += [text for name in _SCORES_1.values() for text in (name, "published")]
    caption = (
        f"Table 1. Errors on the synthetic data's test period, in standard deviations of Y: "
        f"{_averaging(numbers)}. Lower is better."
    )
    notes = [
        'A "published" column quotes Trifunov et al. (2022) for the score on its left; every other '
        "figure was computed here. Ŷ is the counterfactual outcome.",
        "† RMSE Ŷ by the paper's protocol: a refit on the intervened cause and the true "
        "counterfactual outcome, which measures prediction and no causal effect. The paper does "
        "not say which intervention these rows had.",
        '"No effect" answers 0 for the ITE, the training mean for Y, and the observed Y for Ŷ. '
        "The observed Y shares its noise with Ŷ, which a model's expectation does not.",
    ]
    return numbers, Table(" ".join([caption, *sweep.caveats()]), header, cells, notes)


def table_2(sweep: Sweep) -> tuple[pd.DataFrame, Table]:
    """Only the published file's numbers are called Table 2 and set beside the paper's."""
    jobs = _by_method(sweep.jobs)
    jobs = jobs.assign(
        **{name: jobs[name].astype(float).abs() for name in ("ate_train", "ate_test")}
    )
    checksums = {read_json(folder / PROVENANCE)["input_checksum"] for folder in jobs["folder"]}
    genuine = checksums == {option_values("dataset", "modis")["sha256"]}
    source = "the published cloud and aerosol file"
    if not genuine:
        starts = ", ".join(sorted(checksum[:12] for checksum in checksums))
        source = f"another file than the published one (its SHA-256 begins {starts})"
    rows, cells = [], []
    for key, group in jobs.groupby(["method", "intervention.name", "dataset.proxy"], sort=False):
        row: dict[str, Any] = dict(zip(("method", "intervention", "proxy"), key, strict=True))
        row |= _means(group, [*_SCORES_2, "effect_total"])
        row |= (
            group[["effect_total_lower", "effect_total_upper"]]
            .astype(float)
            .mean(skipna=False)
            .to_dict()
        )
        row["verdict"] = verdict_counts(group)
        scores = [_cell(row, name) for name in _SCORES_2]
        if genuine:
            row |= _pair("published_ate_test", published.TABLE_2.get(key))
            scores.insert(2, _cell(row, "published_ate_test", 2))
        rows.append(row)
        cells.append(
            [*key, *scores, _cell(row, "effect_total", None), mean_interval(group), row["verdict"]]
        )
    numbers = pd.DataFrame(rows).assign(source=source, caveats=" ".join(sweep.caveats()))
    header = ["Method", "Intervention", "Proxy", *_SCORES_2.values()]
    header += ["Total effect", "Its mean 95% interval", "Verdicts"]
    notes = [
        "ATE is the absolute value of each seed's mean ITE; it and RMSE Y are in standard "
        "deviations of Y. A knockoff or Gaussian noise keeps the cause's mean, so the ATE is not "
        f"an effect size. For that, read the total effect, in {jobs['effect_unit'].iloc[0]}."
    ]
    if genuine:
        header.insert(5, "published")
        notes.append('The "published" column quotes the test ATE of Trifunov et al. (2022).')
    title = "Table 2." if genuine else "Not the paper's Table 2."
    caption = f"{title} Aerosol on cloud optical depth, from {source}: {_averaging(numbers)}."
    return numbers, Table(" ".join([caption, *sweep.caveats()]), header, cells, notes)
