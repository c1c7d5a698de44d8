"""How the rows of a file, or of several appended, fall on distinct times and places."""

import shlex
from functools import cached_property

import numpy as np
import pandas as pd

from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import count, quote
from scevae_cli.data.series import Array
from scevae_cli.data.times import Times, chosen_step, floor
from scevae_cli.data.values import row_name
from scevae_cli.errors import UserError


class RepeatedTime(UserError):
    """Its message names the column that would tell the rows apart, if that is known."""

    def __init__(self, problem: str, station: str | None = None) -> None:
        self.problem, self.station = problem, station
        super().__init__(problem, station)

    def __str__(self) -> str:
        merge = "dataset.repeats=mean, first or last"
        if self.station is None:
            return (
                f"{self.problem}; set {merge}, or add the column that tells them apart to "
                "dataset.time or dataset.station"
            )
        setting = shlex.quote(f"dataset.station={self.station}")
        return (
            f"{self.problem}, and {quote(self.station)} tells them apart; set {setting} if it "
            f"names places, or else {merge}"
        )


class Rows:
    """`index` has the rows' numbers, or for several files their names and numbers."""

    def __init__(
        self, stamps: Times, index: pd.Index, cells: np.ndarray, settings: Settings
    ) -> None:
        self.stamps, self.index, self.cells = stamps, index, cells
        self.notes: list[str] = []
        step = chosen_step(stamps, settings)
        ticks, slots = np.unique(stamps.ticks, return_inverse=True)
        left_out = self._settle_repeats(self._keys(slots), settings)
        if step:
            stamps = floor(stamps, step)
            ticks, slots = np.unique(stamps.ticks, return_inverse=True)
            self.notes.append(f"Averaged over steps of {settings.step}, by {stamps.source}.")
        self.times = stamps.at(ticks)  # distinct, oldest first
        self.slots = np.where(left_out, -1, slots)  # each row's position in `times`

    def _keys(self, slots: np.ndarray) -> np.ndarray:
        return slots * (int(self.cells.max()) + 1) + self.cells

    def _settle_repeats(self, keys: np.ndarray, settings: Settings) -> np.ndarray:
        """The rows to leave out, of those that repeat a time in the same place."""
        self._copies = self._originals = np.empty(0, np.int64)
        repeated = pd.Index(keys).duplicated("last" if settings.repeats == "last" else "first")
        left_out = repeated & (settings.repeats in ("first", "last"))
        if repeated.any() and settings.repeats == "refuse":
            _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
            first = firsts[inverse]
            if isinstance(self.index, pd.MultiIndex):
                left_out = self.index.codes[0] != self.index.codes[0][first]
                self._copies, self._originals = np.flatnonzero(left_out), first[left_out]
                repeated &= ~left_out
                shared = f"The files overlap in {count(left_out.sum(), 'row')}, which count once."
                self.notes += [shared] * bool(left_out.any())
            if repeated.any() and not settings.step:
                at = int(np.argmax(repeated))
                raise RepeatedTime(
                    f"{self.stamps.source}: {row_name(self.index, at)} repeats the time "
                    f"{self.stamps.label(at)} of {row_name(self.index, first[at])}"
                )
        if repeated.any():
            action = "Left out" if settings.repeats in ("first", "last") else "Averaged"
            self.notes.append(f"{action} rows that repeat a time ({repeated.sum():,}).")
        return left_out

    def merged(self, values: Array, name: str) -> Array:
        """Where files overlap they must agree, and one may fill the other's gaps."""
        if not len(self._copies):
            return values
        values, known = values.copy(), np.isfinite(values[self._copies])
        copies, originals = self._copies[known], self._originals[known]
        gaps = np.isnan(values[originals])
        values[originals[gaps]] = values[copies[gaps]]
        # The same numbers differ a little where the files pack them differently.
        rounding = 1e-4 * np.ptp(values[np.isfinite(values)]) if known.any() else 0
        differ = ~np.isclose(values[copies], values[originals], 1e-6, rounding)
        if differ.any():
            first, second = originals[differ][0], copies[differ][0]
            raise UserError(
                f"the files overlap and disagree: at {self.stamps.label(first)}, {quote(name)} is "
                f"{values[first]:g} in {row_name(self.index, first)} but {values[second]:g} in "
                f"{row_name(self.index, second)}; set dataset.station=file if each file is a "
                "place, or dataset.repeats=first or last to prefer one"
            )
        return values

    @cached_property
    def of_cell(self) -> dict[int, np.ndarray]:
        return pd.Series(self.cells).groupby(self.cells).indices

    @cached_property
    def _visits(self) -> np.ndarray:
        """A number for each row, shared by those of one place at one time."""
        return pd.factorize(self._keys(self.slots))[0]

    def _shared(self, weights: Array, values: Array) -> Array:
        """A place's weight, divided among its rows at one time."""
        return weights / np.bincount(self._visits, np.isfinite(values)).clip(1)[self._visits]

    def of_all_places(self, values: Array, weights: Array, ratios: bool) -> Array:
        """The mean at each time, with allowance for the places that have no value then."""
        plain = self.average(values, False, weights)
        used = (self.slots >= 0) & np.isfinite(values) & (weights > 0)
        visits = np.count_nonzero(np.bincount(self._visits[used]))
        places, distinct = pd.factorize(self.cells[used])
        if visits == len(distinct) * np.isfinite(plain).sum():
            return plain
        from scevae_cli.data.absences import Mean  # SciPy takes a while to import

        own = np.empty(len(distinct))
        own[places] = weights[used]
        shares = self._shared(np.ones(len(values)), values)[used]
        mean = Mean(plain, own, self.times, ratios)
        return mean.of_rows(self.slots[used], places, values[used], shares)

    def average(
        self,
        values: Array,
        categorical: bool,
        weights: Array | None = None,
        subset: np.ndarray | slice = slice(None),
    ) -> Array:
        """One value for each time: the mean, or the commonest category. `weights` are those of
        the rows' places, which a place's rows share."""
        if weights is not None:
            weights = self._shared(weights, values)
        slots, values = self.slots[subset], values[subset]
        weights = np.ones(len(values)) if weights is None else weights[subset]
        used = (slots >= 0) & np.isfinite(values) & (weights > 0)
        slots, values, weights = slots[used], values[used], weights[used]
        result = np.full(len(self.times), np.nan)
        result[slots] = values
        if len(slots) == np.isfinite(result).sum():
            return result
        if categorical:
            votes = pd.Series(weights).groupby([slots, values]).sum().sort_values(kind="stable")
            winners = votes.index.to_frame().drop_duplicates(0, keep="last")
            result[winners[0]] = winners[1]
            return result
        # Averaging the departures keeps a value that all rows share exact.
        total = np.bincount(slots, weights * (values - result[slots]), len(result))
        with np.errstate(invalid="ignore"):
            return result + total / np.bincount(slots, weights, len(result))
