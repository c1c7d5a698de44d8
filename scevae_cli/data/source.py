"""What tables and netCDF files have in common."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from scevae_cli.data import values
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import listing, quote
from scevae_cli.data.rows import Rows
from scevae_cli.data.series import Array, Variable
from scevae_cli.data.space import Space
from scevae_cli.data.times import Times
from scevae_cli.errors import require

# How a mean allows for absent places: by their usual difference from the others, by their usual
# ratio to them, or not at all.
Allowance = Literal["difference", "ratio", "none"]


class Averager(Protocol):
    def __call__(self, allowance: Allowance = "difference") -> Array: ...


@dataclass(frozen=True)
class Field:
    """One variable of a file. Its readers give one value for each of `times`."""

    variable: Variable
    times: Times  # distinct, oldest first; shared by the fields that have the same rows
    space: Space | None
    mean: Averager  # over the chosen region; without a space, the series itself
    cell: Callable[[int], Array]


class Source(Protocol):
    file: str  # its name in messages
    notes: list[str]

    @property
    def names(self) -> list[str]:
        """Every column or variable, coordinates included."""

    @property
    def measured(self) -> list[str]:
        """Those that could be a series."""

    def field(self, name: str, variable: Variable) -> Field:
        """Column `name`, described as `variable` and by what the file adds to that."""


ROW_ORDER = "row order"


def label_of(files: Sequence[str]) -> str:
    return files[0] if len(files) == 1 else f"{len(files):,} files ({files[0]} to {files[-1]})"


def shared_units(stated: Collection[str], name: str, files: str) -> str:
    require(
        len(stated) <= 1,
        f"{files} give {quote(name)} in different units "
        f"({listing(map(quote, sorted(stated)))}); convert them to one",
    )
    return next(iter(stated), "")


def column_field(
    column: values.Column,
    variable: Variable,
    rows: Rows,
    space: Space | None,
    settings: Settings,
    notes: list[str],
) -> Field:
    """A variable that has one cell in each row, and is held in memory."""
    data, variable = values.read(column, variable, settings, notes)
    data, categorical = rows.merged(data, variable.name), variable.kind != "continuous"

    def cell(index: int) -> Array:
        return rows.average(data, categorical, subset=rows.of_cell.get(index, np.empty(0, int)))

    def mean(allowance: Allowance = "difference") -> Array:
        weights = space.weights(settings.region)[rows.cells] if space else None
        if weights is None or categorical or allowance == "none":
            return rows.average(data, categorical, weights)
        return rows.of_all_places(data, weights, allowance == "ratio")

    return Field(variable, rows.times, space, mean, cell)
