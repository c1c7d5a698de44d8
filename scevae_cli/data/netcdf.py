"""A netCDF file or xarray Dataset as a source of series. Grids are read in blocks."""

from collections import Counter
from dataclasses import replace
from itertools import chain

import numpy as np
import xarray as xr

from scevae_cli.data import date_columns, netcdf_time, values
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import listing, matches, named_like, nearest, quote
from scevae_cli.data.series import Array, Variable
from scevae_cli.data.source import ROW_ORDER, Field
from scevae_cli.data.space import LATITUDE, LONGITUDE, Space
from scevae_cli.data.times import Rows, Times, group_rows
from scevae_cli.errors import UserError, require

BLOCK = 2_000_000  # values of one variable that are in memory at a time
_TIME = r"time.*|.*_time|t|date|year|month|day|step|index"
_PARTS = ("year", "month", "day", "hour", "minute")
_NOT_SPACE = (
    r"p?lev(el)?s?\d*|.*_level|pressure|depth|height|altitude|z|isobaric.*"
    r"|member.*|number|ens.*|realization|expver|model|scenario"
)


class Cube:
    def __init__(self, dataset: xr.Dataset, file: str, settings: Settings) -> None:
        self.file, self.settings = file, settings
        self.notes = [f"Read {file}."]
        self.dataset = dataset.rename({k: str(k) for k in dataset.variables if k != str(k)})
        self._rows: dict[str, Rows] = {}
        self._spaces: dict[tuple[str, ...], Space] = {}
        for name, value in (settings.select or {}).items():
            for index in matches(name, self.names)[:1]:
                self._select(self.names[index], value)

    @property
    def names(self) -> list[str]:
        return list(map(str, dict.fromkeys([*self.dataset.variables, *self.dataset.dims])))

    @property
    def measured(self) -> list[str]:
        return [
            str(name)
            for name, variable in self.dataset.data_vars.items()
            if variable.ndim and not named_like(r".*(bnds|bounds).*", [str(name)])
        ]

    def _select(self, name: str, value: object) -> None:
        coordinate = self.dataset[name]
        require(coordinate.ndim <= 1, f"dataset.select: {quote(name)} is not an axis; name one")
        if coordinate.ndim == 0:
            return
        labels = values.as_text(netcdf_time.as_column(coordinate, self.file).cells)
        found = (labels == str(value)).to_numpy(bool)
        if coordinate.dtype.kind in "iuf" and isinstance(value, int | float):
            found = np.isclose(coordinate.values, value, rtol=1e-6, atol=0)
        require(
            found.sum() == 1,
            f"dataset.select: {quote(value)} is not one value of {quote(name)} in {self.file}; "
            f"{nearest(str(value), labels[:1000])}",
        )
        self.dataset = self.dataset.isel({coordinate.dims[0]: int(np.argmax(found))})
        self.notes.append(f"Used {name} = {value}.")

    def _along(self, name: str) -> list[str]:
        return [str(dim) for dim, size in self.dataset[name].sizes.items() if size > 1]

    def _find_time(self, name: str) -> tuple[str, list[str]]:
        """A variable's time dimension, and the variables that give the time along it."""
        dims = self._along(name)
        require(dims, f"{quote(name)} in {self.file} is one value, not a series; name another")
        axes = [n for n in self.names if len(along := self._along(n)) == 1 and along[0] in dims]
        axes.sort(key=lambda axis: axis not in dims)
        given = [axes[i] for time in self.settings.time or [] for i in matches(time, axes)[:1]]
        dated = [axis for axis in axes if netcdf_time.holds_time(self.dataset[axis])]
        named = named_like(_TIME, [axis for axis in axes if axis != name])[:1]
        parts = [named_like(date_columns.PARTS[part], axes)[:1] for part in _PARTS]
        found = given or dated[:1] or ([*chain(*parts)] if parts[0] and parts[1] else named)
        require(
            found or not any(netcdf_time.holds_time(self.dataset[d]) for d in self.dataset.dims),
            f"{quote(name)} in {self.file} has no time axis; name a variable that changes in time",
        )
        require(
            found or len(dims) == 1,
            f"{self.file}: cannot tell which axis of {quote(name)} is time "
            f"({listing(map(quote, dims))}); name it in dataset.time",
        )
        found = found or dims
        dim = self._along(found[0])[0]
        require(
            all(self._along(axis) == [dim] for axis in found),
            f"{self.file}: the variables in dataset.time lie along different axes; name fewer",
        )
        stated = self.settings.time != [] and found[0] in self.dataset.variables
        return dim, found if stated else []

    def _time_rows(self, dim: str, names: list[str]) -> Rows:
        if dim not in self._rows:
            length, flat = self.dataset.sizes[dim], self.dataset.squeeze()
            if len(names) > 1:
                columns = [netcdf_time.as_column(flat[name], self.file) for name in names]
                times = date_columns.read(columns, self.settings)
            elif names:
                times = netcdf_time.read(flat, names[0], self.file, self.settings)
            else:
                times = Times(np.arange(float(length)), source=f"{ROW_ORDER} of {self.file}")
            numbers, cells = np.arange(1, length + 1), np.zeros(length, np.int64)
            self._rows[dim] = group_rows(times, numbers, cells, self.settings)
            self.notes += self._rows[dim].notes
        return self._rows[dim]

    def _geographic(self, pattern: str, units: str, dims: tuple[str, ...]) -> str | None:
        for name, variable in self.dataset.variables.items():
            marked = str(variable.attrs.get("units")).lower().replace("degrees", "degree") in (
                f"degree_{units}",
                f"degree_{units[0]}",
            )
            along = set(map(str, variable.dims))
            if along and along <= set(dims) and (marked or named_like(pattern, [str(name)])):
                return str(name)
        return None

    def _space(self, array: xr.DataArray, time: str) -> Space | None:
        """The axes besides time. One of size 1 is kept only if it is a latitude or longitude."""
        others = tuple(str(dim) for dim in array.dims if dim != time)
        place = [
            self._geographic(LATITUDE, "north", others),
            self._geographic(LONGITUDE, "east", others),
        ]
        mapped = {dim for name in place if name for dim in self.dataset[name].dims}
        for dim in others:
            vertical = self.dataset[dim].attrs.get("axis") == "Z" or named_like(_NOT_SPACE, [dim])
            if array.sizes[dim] > 1 and dim not in mapped and (vertical or mapped):
                raise UserError(
                    f"{quote(array.name)} in {self.file} has {array.sizes[dim]} values of "
                    f"{quote(dim)}; choose one, as in "
                    f"'dataset.select={{{dim}:{self.dataset[dim].values[0]}}}'"
                )
        dims = tuple(dim for dim in others if array.sizes[dim] > 1 or dim in mapped)
        if all(array.sizes[dim] == 1 for dim in dims):
            return None
        if dims not in self._spaces:
            coords = {
                str(name): (
                    tuple(map(str, variable.dims)),
                    variable.values,
                    {key: value for key, value in variable.attrs.items() if key != "bounds"},
                )
                for name, variable in self.dataset.variables.items()
                if name in place
                or (name in array.coords and variable.dims and set(variable.dims) <= set(dims))
            }
            self._spaces[dims] = Space({dim: array.sizes[dim] for dim in dims}, coords, *place)
        return self._spaces[dims]

    def field(self, name: str, variable: Variable) -> Field:
        dim, time_names = self._find_time(name)
        rows, array = self._time_rows(dim, time_names), self.dataset[name]
        space = self._space(array, dim)
        dims = [dim, *(space.sizes if space else [])]
        array = array.squeeze([d for d in array.dims if d not in dims])
        units = str(array.attrs.get("units", "")).strip()
        variable = replace(variable, units="" if units in ("-", "1", "no_unit") else units)
        if "flag_meanings" in array.attrs:
            variable = replace(variable, kind="categorical")
        if space:
            require(
                array.dtype.kind in "biuf",
                f"{quote(name)} in {self.file} does not hold numbers; name another variable",
            )
            grid = _Blocks(array.variable, dims, space, rows, variable, self.settings, self.notes)
            return Field(variable, rows.times, space, grid.mean, grid.cell)
        column = netcdf_time.as_column(array, self.file)
        data, variable = values.read(column, variable, self.settings)
        found: Counter[str] = Counter()
        data = values.without_codes(_valid(data, array.variable), self.settings, found)
        self.notes += values.codes_note(variable.name, found)
        series = rows.average(data, variable.kind != "continuous")
        return Field(variable, rows.times, None, lambda: series, lambda _: series)


def _valid(data: Array, variable: xr.Variable) -> Array:
    """Blank what lies outside CF's valid range, which xarray does not apply."""
    attrs = variable.attrs
    if {"scale_factor", "add_offset"} & set(variable.encoding):
        return data  # files disagree on whether the range is packed too
    bounds = attrs.get(
        "valid_range", (attrs.get("valid_min", -np.inf), attrs.get("valid_max", np.inf))
    )
    if np.shape(bounds) != (2,) or np.asarray(bounds).dtype.kind not in "iuf":
        return data
    return np.where((data < bounds[0]) | (data > bounds[1]), np.nan, data)


class _Blocks:
    """Reads a variable on a grid a block at a time."""

    def __init__(
        self,
        stored: xr.Variable,
        dims: list[str],
        space: Space,
        rows: Rows,
        variable: Variable,
        settings: Settings,
        notes: list[str],
    ) -> None:
        self.stored, self.dims, self.space, self.rows = stored, dims, space, rows
        self.variable, self.settings, self.notes = variable, settings, notes
        self.categorical = variable.kind != "continuous"
        self.length = stored.sizes[dims[0]]
        self.found: Counter[str] = Counter()
        # A block of cells is whole along the last axes, as far as the room goes.
        room, extents = max(BLOCK // self.length, 1), []
        for size in reversed(space.shape):
            extents.append(min(size, room))
            room = max(room // size, 1)
        self.extents = extents[::-1]
        self._last_block: dict[tuple[int, ...], Array] = {}

    def _read(self, *slices: slice) -> Array:
        part = self.stored.isel(dict(zip(self.dims, slices, strict=True)))
        data = netcdf_time.load(part).transpose(part.get_axis_num(self.dims))
        data = _valid(data.astype(float), self.stored)
        return values.without_codes(data, self.settings, self.found)

    def _block(self, block: tuple[int, ...]) -> Array:
        if block not in self._last_block:
            spans = (slice(b * n, (b + 1) * n) for b, n in zip(block, self.extents, strict=True))
            self._last_block = {block: self._read(slice(None), *spans)}
        return self._last_block[block]

    def cell(self, index: int) -> Array:
        block, within = np.divmod(np.unravel_index(index, self.space.shape), self.extents)
        return self.rows.average(self._block(tuple(block))[:, *within], self.categorical)

    def mean(self) -> Array:
        require(
            not self.categorical,
            f"{quote(self.variable.name)} has categories, which have no mean over a grid; "
            "leave it out, or set dataset.space=cells",
        )
        weights = self.space.weights(self.settings.region).reshape(self.space.shape)
        box = tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(weights))
        weights = weights[box].ravel()
        steps, means = max(BLOCK // len(weights), 1), []
        for start in range(0, self.length, steps):
            data = self._read(slice(start, start + steps), *box).reshape(-1, len(weights))
            with np.errstate(invalid="ignore"):
                means.append(np.nan_to_num(data) @ weights / (np.isfinite(data) @ weights))
        self.notes += values.codes_note(self.variable.name, self.found)
        return self.rows.average(np.concatenate(means), False)
