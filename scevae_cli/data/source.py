"""What tables and netCDF files have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from scevae_cli.data.series import Array, Variable
from scevae_cli.data.space import Space
from scevae_cli.data.times import Times


@dataclass(frozen=True)
class Field:
    """One variable of a file. Its readers give one value for each of `times`."""

    variable: Variable
    times: Times  # distinct, oldest first; shared by the fields that have the same rows
    space: Space | None
    mean: Callable[[], Array]  # over the chosen region; without a space, the series itself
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
