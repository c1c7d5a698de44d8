"""Sentences for a run's summary on the variables that it uses."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from scevae_cli.data.glitches import Screened
from scevae_cli.data.names import count, listing
from scevae_cli.data.series import Array, Mask, Series, Variable


def of_screening(
    data: Array, variable: Variable, found: Screened, label: Callable[[int], str]
) -> list[str]:
    def cells(marked: Mask) -> str:
        values = variable.to_user(data)
        return listing(
            (f"{values[at]:.10g} at {label(at)}" for at in marked.nonzero()[0].tolist()), 4
        )

    notes = []
    if found.glitches.any():
        notes.append(
            f"Warning: {variable.name} is {cells(found.glitches)}, far from its other values, as "
            "after a glitch or a slipped decimal point. Read as missing; correct the file, or "
            "list a real value in dataset.not_missing."
        )
    if found.doubtful.any():
        notes.append(
            f"Warning: {variable.name} is {cells(found.doubtful)}, which is kept as a real event "
            "but may be a mistake, or decide the estimate. To leave a value out, list it in "
            "dataset.missing."
        )
    return notes


def _described(variable: Variable) -> str:
    details = [variable.units, "logarithm" * variable.log]
    if variable.levels == ("0", "1"):
        details.append("binary")
    elif len(variable.levels) == 2:
        details.append(f"0 is {variable.levels[0]}, 1 is {variable.levels[1]}")
    elif variable.levels:
        details.append(f"{len(variable.levels)} categories")
    stated = "; ".join(filter(None, details))
    return f"{variable.name} ({stated})" if stated else variable.name


def of_series(
    series: Series, measured: Sequence[tuple[Array, Variable]], used: Mask, terms: Sequence[str]
) -> list[str]:
    proxies = listing(map(_described, series.proxy_variables)) or "none"
    first = len(series.control_variables) - series.further_causes
    controls = listing(variable.name for variable in series.control_variables[:first]) or "none"
    causes = listing(map(_described, (series.cause_variable, *series.control_variables[first:])))
    notes = [
        f"Cause: {causes}. Effect: {_described(series.effect_variable)}. "
        f"Proxies: {proxies}. Controls: {controls}."
    ]
    inside = series.age >= 0
    if gaps := [f"{v.name} {n:,}" for data, v in measured if (n := np.isnan(data[inside]).sum())]:
        notes.append(f"Steps without a value: {listing(gaps)}.")
    if not series.selected[inside].all():
        notes.append(f"Selected {series.selected.sum():,} steps; the others serve only as history.")
    if lost := (used & np.isnan(series.controls).any(axis=1)).sum():
        notes.append(
            f"Of the {used.sum():,} steps with both cause and effect, gaps in the controls cost "
            f"{lost:,} ({_costs(series, measured, used)}), which leaves {used.sum() - lost:,}."
        )
    elif not used[inside].all():
        notes.append(f"The estimate rests on {used.sum():,} steps with both cause and effect.")
    parts = (f"{name} ({count(number, 'term')})" for name, number in Counter(terms).items())
    if series.groups and (unknown := (used & (series.groups.codes < 0)).sum()):
        notes.append(f"Steps without a group, which count for the whole only: {unknown:,}.")
    years = f", and each year's own course (up to {series.seasonal_bends})" * bool(
        series.seasonal_bends
    )
    notes.append(
        f"Calendar terms, for the models that use them: {listing(parts) or 'none'}{years}."
    )
    return notes


def _costs(series: Series, measured: Sequence[tuple[Array, Variable]], used: Mask) -> str:
    """The steps that each control lacks, the costliest first. A category's columns count once."""
    names = {variable.name for _, variable in measured}
    lacking = np.isnan(series.controls[used]).sum(axis=0)
    costs = {
        variable.name if variable.name in names else variable.name.partition("=")[0]: number
        for variable, number in zip(series.control_variables, lacking, strict=True)
        if number
    }
    return ", ".join(f"{name} {number:,}" for name, number in Counter(costs).most_common())
