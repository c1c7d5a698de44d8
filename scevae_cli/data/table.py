"""A table as a source of series: one row for each time, or for each time and place."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from scevae_cli.data import date_columns, values
from scevae_cli.data.delimited import Sheet
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import (
    bare,
    count,
    listing,
    matches,
    named_like,
    nearest,
    quote,
    split_units,
)
from scevae_cli.data.series import MIN_STEPS, Array, Variable
from scevae_cli.data.source import ROW_ORDER, Field
from scevae_cli.data.space import LATITUDE, LONGITUDE, STATION, Coordinate, Space
from scevae_cli.data.times import Rows, Times, group_rows
from scevae_cli.errors import require


def from_frame(frame: pd.DataFrame) -> Sheet:
    """A DataFrame with its index as columns, where that says more than the row's position."""
    index = frame.index
    # Row numbers that skip some, as after `dropna`, show where the gaps are.
    skips = index.is_monotonic_increasing and index.is_unique
    skips = skips and not index.equals(pd.RangeIndex(len(index)))
    if any(index.names) or skips or not pd.api.types.is_integer_dtype(index):
        frame = frame.copy(deep=False)
        for level, name in enumerate(index.names):
            if (name or "index") not in frame.columns:
                frame[name or "index"] = index.get_level_values(level)
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    return Sheet(frame.set_axis(np.arange(1, len(frame) + 1)))


class Table:
    def __init__(self, sheet: Sheet, file: str, wanted: Sequence[str], settings: Settings) -> None:
        self.file, self.settings = file, settings
        self.frame, self.units = sheet.frame, sheet.units
        require(len(self.frame), f"{file} has no rows of data; check dataset.path")
        self.notes = [f"Read {count(len(self.frame), 'row')} from {file}.", *sheet.notes]
        self._variables = self._present(wanted)
        self._decimal_marks = cache(partial(values.proven_marks, self.frame))
        for name, value in (settings.select or {}).items():
            if found := self._present([name]):
                self._keep_rows(found[0], value)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def measured(self) -> list[str]:
        return [name for name in self.names if name and name not in self._time_names]

    def _present(self, wanted: Sequence[str]) -> list[str]:
        return [self.names[i] for name in wanted for i in matches(name, self.names)[:1]]

    def _column(self, name: str) -> values.Column:
        require(
            self.names.count(name) == 1,
            f"{self.file} has several columns called {quote(name)}; rename all but one",
        )
        return values.Column(self.frame[name], name, self.file, self._decimal_marks)

    def _keep_rows(self, name: str, value: object) -> None:
        text = values.as_text(self._column(name).cells)
        kept = (text == str(value)).to_numpy(bool)
        if isinstance(value, int | float):
            kept = kept | (pd.to_numeric(text, errors="coerce") == value).fillna(False).to_numpy(
                bool
            )
        require(
            kept.any(),
            f"dataset.select: no row of {self.file} has {quote(value)} in {quote(name)}; "
            f"{nearest(str(value), text.unique()[:1000])}",
        )
        self.frame = self.frame[kept]
        self.notes.append(f"Kept the {count(kept.sum(), 'row')} whose {name} is {value}.")

    @cached_property
    def _time_names(self) -> list[str]:
        given = self.settings.time
        if given == [] or (given and self._present(given)):
            return self._present(given)
        return date_columns.find(self.frame, self._variables, self.file)

    @cached_property
    def _layout(self) -> tuple[Rows, Space | None, np.ndarray]:
        """The rows' times, the places, and each row's place."""
        if self._time_names:
            self._drop_empty_rows()
            times = date_columns.read(list(map(self._column, self._time_names)), self.settings)
        else:
            times = Times(np.arange(float(len(self.frame))), source=f"{ROW_ORDER} of {self.file}")
        space, cells = None, np.zeros(len(times), np.int64)
        unsure = not self._time_names and self.settings.time is None
        if self.settings.region or unsure or not pd.Index(times.ticks).is_unique:
            space, cells = self._places()
        if unsure:
            require(
                not 1 < len(np.unique(cells)) <= len(cells) / MIN_STEPS,
                f"{self.file} has rows for several places, but no column that reads as time; "
                "name it in dataset.time, or set 'dataset.time=[]' if the rows are one series",
            )
        rows = group_rows(times, self.frame.index.to_numpy(), cells, self.settings)
        self.notes += rows.notes
        return rows, space, cells

    def _drop_empty_rows(self) -> None:
        timeless = self.frame[values.as_text(self._column(self._time_names[0]).cells) == ""]
        blank = [values.as_text(cells) == "" for _, cells in timeless.items()]
        empty = timeless.index[np.all(blank, axis=0).astype(bool)]
        self.frame = self.frame.drop(empty)
        require(len(self.frame), f"{self.file} has no rows of data; check dataset.path")
        self.notes += [f"Skipped {count(len(empty), 'empty row')}."] * bool(len(empty))

    def _places(self) -> tuple[Space | None, np.ndarray]:
        chosen = self._present([self.settings.station] if self.settings.station else [])
        station = chosen or named_like(STATION, self.names)[:1]
        axes = named_like(LATITUDE, self.names)[:1] + named_like(LONGITUDE, self.names)[:1]
        degrees = dict(zip(axes, map(self._degrees, axes), strict=True)) if len(axes) == 2 else {}
        units = dict(zip(degrees, ("degrees_north", "degrees_east"), strict=False))
        cells = np.zeros(len(self.frame), np.int64)
        coords: dict[str, Coordinate] = {}
        for name, column in degrees.items():
            distinct, inverse = np.unique(column, return_inverse=True)
            cells = cells * len(distinct) + inverse
            coords[name] = ((name,), distinct, {"units": units[name]})
        if degrees and not chosen:
            sizes = {name: len(coordinate[1]) for name, coordinate in coords.items()}
            filled = len(np.unique(cells)) / np.prod(list(sizes.values()))
            if filled > (0.75 if station else 0.2) and (filled < 1 or cells.any() or not station):
                return Space(sizes, coords, *axes), cells
        if not (station or degrees):
            return None, cells
        dim = station[0] if station else "station"
        labels = self._labels(dim) if station else cells
        distinct, first, cells = np.unique(labels, return_index=True, return_inverse=True)
        coords = {name: ((dim,), degrees[name][first], {"units": units[name]}) for name in degrees}
        coords[dim] = ((dim,), distinct if station else np.arange(len(distinct)), {})
        return Space({dim: len(distinct)}, coords, *degrees), cells

    def _degrees(self, name: str) -> Array:
        column = self._column(name)
        degrees = values.numbers(column, self.settings)
        column.require(np.abs(degrees) <= 360, "is not a position in degrees; correct that row")
        return degrees

    def _labels(self, name: str) -> np.ndarray:
        column = self._column(name)
        text = values.as_text(column.cells)
        column.require((text != "").to_numpy(bool), "names no station; correct that row")
        return text.to_numpy(str)

    @cached_property
    def _rows_by_cell(self) -> dict[int, np.ndarray]:
        cells = self._layout[2]
        return pd.Series(cells).groupby(cells).indices

    @cached_property
    def _row_weights(self) -> Array | None:
        _, space, cells = self._layout
        return None if space is None else space.weights(self.settings.region)[cells]

    def _with_units(self, name: str, variable: Variable) -> Variable:
        """`rain (mm)` is rain in mm, but `log(x)`, or `t (min)` beside `t (max)`, is a name."""
        if name in self.units:
            return replace(variable, units=self.units[name])
        stem, units = split_units(name)
        set_apart = name.strip().removeprefix(stem)[:1].isspace()
        if set_apart and sum(bare(other) == bare(name) for other in self.names) == 1:
            return replace(variable, name=split_units(variable.name)[0], units=units)
        return variable

    def field(self, name: str, variable: Variable) -> Field:
        rows, space, _ = self._layout
        variable = self._with_units(name, variable)
        data, variable = values.read(self._column(name), variable, self.settings)
        if variable.levels:
            self.notes.append(f"{variable.name} has the categories {listing(variable.levels)}.")
        else:
            found: Counter[str] = Counter()
            data = values.without_codes(data, self.settings, found)
            self.notes += values.codes_note(variable.name, found)
        categorical = variable.kind != "continuous"

        def cell(index: int) -> Array:
            subset = self._rows_by_cell.get(index, np.empty(0, np.int64))
            return rows.average(data, categorical, subset=subset)

        def mean() -> Array:
            return rows.average(data, categorical, self._row_weights)

        return Field(variable, rows.times, space, mean, cell)
