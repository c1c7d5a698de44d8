"""A table as a source of series: one row for each time, or for each time and place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from scevae_cli.data import date_columns, header, places, time_search, values
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import (
    bare,
    count,
    fold,
    named_like,
    nearest,
    present,
    quote,
    split_units,
)
from scevae_cli.data.rows import RepeatedTime, Rows
from scevae_cli.data.series import Variable
from scevae_cli.data.sheet import UNNAMED, Sheet, Wanted, data_rows, has_figures
from scevae_cli.data.source import ROW_ORDER, Field, column_field, label_of, shared_units
from scevae_cli.data.space import LATITUDE, LONGITUDE, NOT_SPACE, STATION, Space
from scevae_cli.data.times import Times
from scevae_cli.errors import require

_FEWEST_ROWS = 10  # of a place, as opposed to a row's own label


class Table:
    """From one sheet, or from several with the same variables, which are appended."""

    def __init__(self, sheets: Sequence[Sheet], wanted: Wanted, settings: Settings) -> None:
        self.settings, self.wanted = settings, wanted
        self.file = label_of([sheet.file for sheet in sheets])
        spelling: dict[str, str] = {}
        self.sheets = [_respelt(sheet, spelling) for sheet in sheets]
        self.names = list(dict.fromkeys(name for sheet in self.sheets for name in sheet.names))
        self.notes: list[str] = []
        self._variables = present(wanted.variables, self.names)
        self._decimal_marks = cache(partial(values.proven_marks, sheets[0].sample))
        if not self._variables:
            header.refuse_times_across(self.names, self.file)

    @property
    def measured(self) -> list[str]:
        names = [name for name in self.names if name not in self._time_names]
        unnamed = named_like(UNNAMED, names) if self.settings.header != "none" else []
        return [name for name in names if name not in unnamed]

    def _appended(self, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
        if len(frames) == 1:
            return frames[0]
        frames = [frame.loc[:, ~frame.columns.duplicated()] for frame in frames]
        return pd.concat(frames, keys=[sheet.file for sheet in self.sheets])

    @cached_property
    def _figures(self) -> list[np.ndarray]:
        variables = self._variables or self.names[1:]
        return [has_figures(sheet.frame, variables) for sheet in self.sheets]

    @cached_property
    def _time_names(self) -> list[str]:
        given = self.settings.time
        if given == [] or (given and present(given, self.names)):
            return present(given, self.names)
        pairs = zip(self.sheets, self._figures, strict=True)
        frame = self._appended([s.frame if rows.all() else s.frame[rows] for s, rows in pairs])
        return time_search.find(frame, self._variables, self.file)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        """The data rows that dataset.select keeps."""
        time, frames = next(iter(self._time_names), None), []
        for sheet, figures in zip(self.sheets, self._figures, strict=True):
            require(
                time is None or time in sheet.frame,
                f"{sheet.file} has no column {quote(time)}, which holds the time in the other "
                "files; give it the same name in all",
            )
            frames.append(data_rows(sheet, time, figures))
        frame = self._appended(frames)
        self.notes.append(f"Read {count(len(frame), 'row')} from {self.file}.")
        details = [note for sheet in self.sheets for note in sheet.notes]
        self.notes += details[:8] + [f"And {len(details) - 8} such notes."] * (len(details) > 8)
        for key, value in (self.settings.select or {}).items():
            for name in present([key], self.names):
                text = values.as_text(self._column(name, frame).cells)
                kept = values.equal_to(value, text)
                require(
                    kept.any(),
                    f"dataset.select: no row of {self.file} has {quote(value)} in {quote(name)}; "
                    f"{nearest(str(value), text.unique()[:1000])}",
                )
                frame = frame[kept]
                self.notes.append(f"Kept the {count(kept.sum(), 'row')} whose {name} is {value}.")
        return frame

    def _column(self, name: str, frame: pd.DataFrame | None = None) -> values.Column:
        for sheet in self.sheets:
            require(
                sheet.names.count(name) <= 1,
                f"{sheet.file} has several columns called {quote(name)}; rename all but one",
            )
            require(
                name in sheet.names or bare(name) not in map(bare, sheet.names),
                f"{sheet.file} states other units in the name of {quote(name)} than the other "
                "files; give it the same name in all",
            )
        cells = (self._frame if frame is None else frame)[name]
        types = [sheet.frame[name].dtype for sheet in self.sheets if name in sheet.frame]
        require(
            cells.dtype == "category" or not any(getattr(t, "ordered", False) for t in types),
            f"{self.file} order different categories of {quote(name)}; declare the same in all",
        )
        return values.Column(cells, name, self.file, self._decimal_marks)

    @cached_property
    def _layout(self) -> tuple[Rows, Space | None]:
        index, settings = self._frame.index, self.settings
        if self._time_names:
            times = date_columns.read(list(map(self._column, self._time_names)), settings)
        else:
            files = index.codes[0] if len(self.sheets) > 1 else np.zeros(len(index))
            times = Times(_row_numbers(files), source=f"{ROW_ORDER} of {self.file}")
        space, cells = places.settled(self._places(times), index, times.ticks, settings)
        if space and not self._time_names and space.label != "file":
            if settings.time == []:
                times = times.at(_row_numbers(cells))
            else:
                require(
                    settings.space == "mean" and len(np.unique(cells)) > len(cells) / _FEWEST_ROWS,
                    f"{self.file} has rows for several places, but no column that reads as time; "
                    "name it in dataset.time, or set 'dataset.time=[]' for the order of the rows",
                )
        try:
            rows = Rows(times, index, cells, settings)
        except RepeatedTime as error:
            raise RepeatedTime(error.problem, self._telling_apart(times)) from None
        self.notes += rows.notes
        return rows, space

    def _telling_apart(self, times: Times) -> str | None:
        """The column with the fewest labels that leaves one row for each time and label."""
        frame = self._frame.loc[:, ~self._frame.columns.duplicated()]
        sizes = frame.drop(columns=[*self._time_names, *self._variables], errors="ignore").nunique()
        for name in sizes[sizes <= len(frame) / _FEWEST_ROWS].sort_values(kind="stable").index:
            unique = pd.MultiIndex.from_arrays([times.ticks, frame[name]]).is_unique
            if unique and not time_search.could_be_time(name, list(map(str, frame[name][:12]))):
                return str(name)
        return None

    def _places(self, times: Times) -> places.Places:
        settings, names = self.settings, list(self._frame.columns)
        asked = settings.space != "mean" or settings.station or settings.region
        unsure = not self._time_names and settings.time is None
        shared = not pd.Index(times.ticks).is_unique
        chosen = present([settings.station] if settings.station else [], names)
        stations = [self._column(name) for name in chosen or named_like(STATION, names)[:1]]
        station = stations[0] if stations else None
        position = named_like(LATITUDE, names)[:1] + named_like(LONGITUDE, names)[:1]
        position = position if len(position) == 2 else []
        if not (station or position):
            station = self._index_places(times, shared)
        elif not (asked or unsure or shared):
            # With one row for each time, positions are a track and a station may be a remark.
            named = station and self._time_names and (values.as_text(station.cells) != "").all()
            station, position = station if named else None, []
        if not (station or position):
            return None, np.zeros(len(times), np.int64)
        return places.of_rows(station, list(map(self._column, position)), settings)

    def _index_places(self, times: Times, shared: bool) -> values.Column | None:
        """The first levels of a MultiIndex, as many as tell the rows of one time apart."""
        levels = [name for name in self.sheets[0].levels if name not in self._time_names]
        levels = [name for name in levels if name != "index" or len(levels) == 1]
        levels = [name for name in levels if not named_like(NOT_SPACE, [name])]
        if not levels:
            return None
        labels = values.as_text(self._frame[levels[0]])
        # Where no two rows share a time, a level of years or of weekdays names no place.
        blocks = (labels != labels.shift(fill_value="")).sum() == labels.nunique()
        named = blocks and not values.is_number(labels.iloc[0])
        if self._time_names and self.settings.space == "mean" and not (shared or named):
            return None
        for name in levels[1:]:
            if not pd.MultiIndex.from_arrays([labels, times.ticks]).is_unique:
                labels = labels + ", " + values.as_text(self._frame[name])
        return values.Column(labels, levels[0], self.file)

    def _with_units(self, name: str, variable: Variable) -> Variable:
        """`rain (mm)` is rain in mm, but `log(x)`, or `t (min)` beside `t (max)`, is a name."""
        if stated := {sheet.units[name] for sheet in self.sheets if sheet.units.get(name)}:
            return replace(variable, units=shared_units(stated, name, self.file))
        stem, units = split_units(name)
        set_apart = name.strip().removeprefix(stem)[:1].isspace()
        if set_apart and sum(bare(other) == bare(name) for other in self.names) == 1:
            return replace(variable, name=split_units(variable.name)[0], units=units)
        return variable

    def field(self, name: str, variable: Variable) -> Field:
        rows, space = self._layout
        variable = self._with_units(name, variable)
        return column_field(self._column(name), variable, rows, space, self.settings, self.notes)


def _row_numbers(groups: np.ndarray) -> np.ndarray:
    return pd.Series(groups).groupby(groups).cumcount().to_numpy(float)


def _respelt(sheet: Sheet, spelling: dict[str, str]) -> Sheet:
    """With its names in the case that earlier sheets gave them, as `spelling` records."""
    known = set(spelling.values())
    changed = {name: spelling.get(fold(name), name) for name in sheet.names if name not in known}
    for name in sheet.names:
        spelling.setdefault(fold(name), name)
    return replace(
        sheet,
        frame=sheet.frame.rename(columns=changed),
        names=[changed.get(name, name) for name in sheet.names],
        units={changed.get(name, name): unit for name, unit in sheet.units.items()},
    )
