"""Which readings give the published gap between the Gaussian intervention and the knockoff."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scevae_cli.report.numbers import plus_minus
from scevae_cli.report.table import Table
from scevae_cli.reproduce import published
from scevae_cli.reproduce.claims import MIN_SEEDS
from scevae_cli.reproduce.readings.choices import COMBINATIONS, NAMED, READINGS, changes
from scevae_cli.reproduce.readings.stored import sweep_scores
from scevae_cli.reproduce.sweeps import PAPER, Sweep

_ARMS = ("gaussian", "knockoff")
_SCORES = {"rmse_ite": "RMSE ITE", "rmse_y_counterfactual": "RMSE Ŷ"}
_PUBLISHED_COLUMN = {"rmse_ite": 0, "rmse_y_counterfactual": 2}
_UNTESTED = "not tested"


def published_gaps(worlds: Iterable[tuple[str, str]]) -> dict[str, float]:
    """The mean over these (link, b), as a row of `gaps`. NaN if Table 1 lacks one of them."""
    entries = [published.TABLE_1.get(world, {}) for world in worlds]
    row: dict[str, float] = {}
    for score, column in _PUBLISHED_COLUMN.items():
        pairs = [
            [entry[PAPER, arm][column] if entry else (np.nan, np.nan) for entry in entries]
            for arm in _ARMS
        ]
        means, errors = np.moveaxis(np.array(pairs), -1, 0)
        row |= {f"{arm}_{score}": mean for arm, mean in zip(_ARMS, means.mean(1), strict=True)}
        row[f"gap_{score}"] = (means[0] - means[1]).mean()
        # The paper gives no covariances, so its entries count as independent.
        row[f"gap_{score}_margin"] = 1.96 * np.linalg.norm(errors) / len(entries)
    return row


def gaps(scores: pd.DataFrame) -> pd.DataFrame:
    """For each reading, the mean errors, and the gaps with their 95% margins over seeds."""
    by_seed = scores.groupby(["reading", "seed"]).mean()
    names = [*_SCORES, "no_effect"]
    for name in names:
        by_seed[f"gap_{name}"] = by_seed[f"gaussian_{name}"] - by_seed[f"knockoff_{name}"]
    readings, seeds = by_seed.groupby("reading"), len(scores.index.unique("seed"))
    margins = stdtrit(seeds - 1, 0.975) * readings[[f"gap_{name}" for name in names]].sem()
    return readings.mean().join(margins.add_suffix("_margin")).assign(seeds=seeds)


def gives_gap(ours: pd.DataFrame, theirs: Mapping[str, float], score: str) -> pd.Series:
    gap, margin = ours[f"gap_{score}"], ours[f"gap_{score}_margin"]
    allowed = np.hypot(margin, theirs[f"gap_{score}_margin"])
    return (gap > margin) & ((gap - theirs[f"gap_{score}"]).abs() <= allowed)


def _cells(row: Mapping[str, Any]) -> list[str]:
    def both(name: str) -> str:
        values = [row.get(f"{arm}_{name}", np.nan) for arm in _ARMS]
        return " / ".join(f"{value:.2f}" for value in values) if np.isfinite(values).all() else ""

    def gap(name: str) -> str:
        return plus_minus(row[f"gap_{name}"], row[f"gap_{name}_margin"], 2) if both(name) else ""

    return [text for name in (*_SCORES, "no_effect") for text in (both(name), gap(name))]


def simplest_matches(numbers: pd.DataFrame) -> pd.DataFrame:
    """Of the readings that give the gap, the combinations with the fewest changes."""
    matching = numbers[numbers["gives_published_gap"] == "yes"]
    fewest = matching[matching["changes"] == matching["changes"].min()]
    return fewest[fewest["changes"] > 1]


def conclusion(numbers: pd.DataFrame) -> str:
    """`numbers` is indexed by the place of each reading in `READINGS`."""
    matches = numbers[numbers["gives_published_gap"] == "yes"]
    single, several = matches[matches["changes"] <= 1], matches[matches["changes"] > 1]
    text = (
        f"Single readings that give the published gap: {'; '.join(single['name']) or 'none'}. "
        f"Of the {len(COMBINATIONS):,} combinations in readings.csv, {len(several):,} give it."
    )
    if several.empty:
        return text
    shared = set.intersection(*(set(changes(READINGS[at])) for at in several.index))
    learnt = (several["knockoff_rmse_ite"] < several["knockoff_no_effect"]).sum()
    return (
        f"{text} What they share: {'; '.join(sorted(shared)) or 'nothing'}. In {learnt:,} of them "
        'the knockoff\'s RMSE ITE is below that of "no effect". A combination is in the table '
        "because it matched, so confirm it on other seeds."
    )


def readings_table(sweep: Sweep) -> tuple[pd.DataFrame, Table]:
    jobs = sweep.jobs
    worlds = sorted(set(zip(jobs["dataset.link"], jobs["dataset.b"].map(str), strict=True)))
    ours, theirs = gaps(sweep_scores(sweep)), published_gaps(worlds)
    seeds = jobs["seed"].nunique()
    testable = (
        seeds >= MIN_SEEDS and len(jobs) == sweep.planned and np.isfinite(theirs["gap_rmse_ite"])
    )
    ite, outcome = (gives_gap(ours, theirs, score) for score in _SCORES)
    verdicts = ["yes", *(f"{name} only" for name in _SCORES.values())]
    verdict = np.select([ite & outcome, ite, outcome], verdicts, "no") if testable else _UNTESTED
    choices = pd.DataFrame(
        {"name": " + ".join(changes(each)) or NAMED[each], "changes": len(changes(each))}
        | asdict(each)
        for each in READINGS
    )
    numbers = choices.join(ours).assign(
        **{f"published_{name}": value for name, value in theirs.items()},
        gives_published_gap=verdict,
        caveats=" ".join(sweep.caveats()),
    )
    shown = pd.concat([numbers.head(len(NAMED)), simplest_matches(numbers)])
    rows = [["Published", *_cells(theirs), ""]] + [
        [row["name"], *_cells(row), row["gives_published_gap"]] for row in shown.to_dict("records")
    ]
    header = [text for name in (*_SCORES.values(), '"No effect"') for text in (name, "gap")]
    caption = (
        "Readings of the main claim. SCEVAE's errors under the Gaussian intervention / the "
        f"knockoff, and their gap ± its 95% margin, over {seeds} {'seeds' if seeds > 1 else 'seed'}"
        f" and these links and b: {'; '.join(', '.join(world) for world in worlds)}."
    )
    notes = [
        conclusion(numbers)
        if testable
        else f"Not tested: that needs {MIN_SEEDS} seeds, every job, and a link and b of Table 1.",
        '"Published" is the mean of the rows of Table 1 in Trifunov et al. (2022). A reading gives '
        "that gap if its own is clearly above zero and within the two margins, added in "
        "quadrature, of it.",
        '"No effect" answers 0 for the ITE and the observed Y for Ŷ, so both its errors are the '
        "size of the true ITE. A gap that it shows too comes from an easier question.",
    ]
    header = ["Reading", *header, "Published gap?"]
    return numbers, Table(" ".join([caption, *sweep.caveats()]), header, rows, notes)
