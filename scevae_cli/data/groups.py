"""The groups of steps that each get an effect of their own."""

import numpy as np

from scevae_cli.data.axis import Axis
from scevae_cli.data.date_text import MONTHS
from scevae_cli.data.names import count, quote
from scevae_cli.data.series import Array, Groups, Mask, Variable
from scevae_cli.errors import require

# Seasons go by their months, which holds in either hemisphere.
CALENDAR_GROUPS = {
    "season": ("DJF", "MAM", "JJA", "SON"),
    "month": tuple(map(str.title, MONTHS)),
}
MAX_GROUPS, FEWEST_STEPS = 24, 10


def from_calendar(axis: Axis, by: str) -> tuple[Array, Variable]:
    month = axis.months_of_year(f"dataset.by={by}")
    codes = month if by == "month" else (month + 1) % 12 // 3
    return codes.astype(float), Variable(by, kind="categorical", levels=CALENDAR_GROUPS[by])


def groups_of(data: Array, variable: Variable, cause: Array, used: Mask) -> Groups:
    """Those that occur among the `used` steps."""
    values, sizes = np.unique(data[used & np.isfinite(data)], return_counts=True)
    require(
        2 <= len(values) <= MAX_GROUPS,
        f"dataset.by: {quote(variable.name)} makes {count(len(values), 'group')} of the steps "
        f"that are used, and from 2 to {MAX_GROUPS} are needed; choose another column",
    )
    names = tuple(variable.levels[int(x)] if variable.levels else f"{x:.12g}" for x in values)
    codes = np.full(len(data), -1)
    for code, (value, name, size) in enumerate(zip(values, names, sizes, strict=True)):
        codes[data == value] = code
        where = f"dataset.by: the group {quote(name)} of {quote(variable.name)}"
        require(
            size >= FEWEST_STEPS,
            f"{where} has only {count(size, 'step')}, and {FEWEST_STEPS} are needed; merge it "
            "with another, or leave its cells empty",
        )
        require(
            np.ptp(cause[used & (codes == code)]) > 0,
            f"{where} has a constant cause, and so shows no effect; leave its steps out",
        )
    return Groups(variable.name, names, codes)
