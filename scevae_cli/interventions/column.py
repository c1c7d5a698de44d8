"""The user's own path for the cause."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Loaded, interpolate
from scevae_cli.errors import require
from scevae_cli.interventions.base import Intervention


@dataclass
class Settings:
    name: str
    column: str | None

    def __post_init__(self) -> None:
        require(self.column, "intervention=column needs a column; add intervention.column=NAME")


def intervene(loaded: Loaded, settings: Settings, rng: np.random.Generator) -> Intervention:
    variable, column = loaded.series.cause_variable, str(settings.column)
    values = loaded.columns[column]
    given = np.isfinite(values)
    require(given.any(), f"column {column!r} has no values; give another intervention.column")
    require(
        not variable.log or (values[given] > 0).all(),
        f"column {column!r} has values of zero or below, but the logarithm of {variable.name} is "
        "used; give positive values in the cause's own units",
    )
    path = loaded.series.cause.copy()
    path[given] = variable.from_user(values[given])
    note = (
        f"{column} is empty at {(~given).sum():,} steps; there {variable.name} keeps its observed "
        "value, or the path is interpolated where that is missing too."
    )
    return Intervention(
        interpolate(path),
        f"{column} in place of {variable.name}",
        notes=() if given.all() else (note,),
    )
