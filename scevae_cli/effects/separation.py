"""A cause with two values, at one of which a count or a 0/1 outcome never varies.

The likelihood is then flat towards a ratio of zero or infinity. An interval from its curvature
can hold 1 however clear the contrast is (Hauck and Donner's effect).
"""

import numpy as np

from scevae_cli.data.series import Series
from scevae_cli.models.families import offset_of

SURPRISING = 3.0  # events expected; none of so many has a chance of 5%


def warning(series: Series) -> str | None:
    rows = series.learning_rows & np.isfinite(series.controls).all(axis=1)
    cause, outcome, exposure = series.cause[rows], series.effect[rows], offset_of(series)[rows]
    doses, variable = np.unique(cause), series.cause_variable
    if series.outcome == "continuous" or len(doses) != 2:
        return None
    exposure, sides = np.exp(exposure), {"no": outcome}
    if series.outcome == "binary":
        sides["every"] = 1 - outcome
    for dose in doses:
        at = cause == dose
        for which, events in sides.items():
            expected = events.sum() * exposure[at].sum() / exposure.sum()
            if expected >= SURPRISING and not events[at].any():
                value = variable.levels[int(dose)] if variable.levels else None
                value = value or f"{variable.to_user(dose):g}"
                return (
                    f"Warning: {which} step at which {variable.name.removesuffix(f'={value}')} is "
                    f"{value} has an event, which is unlikely by chance. The ratio may then be "
                    "infinitely far from 1, and its interval is unreliable: even if it holds 1, "
                    "do not read it as allowing for no effect."
                )
    return None
