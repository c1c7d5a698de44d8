"""netCDF files or an xarray Dataset as a source of series. Grids are read in blocks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from scevae_cli.data import (
    date_columns,
    netcdf_space,
    netcdf_time,
    places,
    rounds,
    time_search,
    values,
)
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import listing, named_like, nearest, present, quote
from scevae_cli.data.netcdf_values import as_column, masked
from scevae_cli.data.rows import Rows
from scevae_cli.data.series import Array, Variable
from scevae_cli.data.source import ROW_ORDER, Allowance, Field, column_field, label_of, shared_units
from scevae_cli.data.space import Space
from scevae_cli.data.times import Times, appended
from scevae_cli.errors import require

BLOCK = 2_000_000  # values of one variable that are in memory at a time
_TIME = r"time.*|.*_time|t|date|year|month|day|step|index"
_VERSIONS = "expver"  # ERA5's axis of final and preliminary data, each where the other has none


class Cube:
    """From one dataset, or from several with the same variables, which are appended."""

    def __init__(
        self, datasets: Mapping[str, xr.Dataset], wanted: Sequence[str], settings: Settings
    ) -> None:
        self.file, self.wanted, self.settings = label_of(list(datasets)), wanted, settings
        self.notes = [f"Read {self.file}."]
        self.parts = {file: self._selected(dataset, file) for file, dataset in datasets.items()}
        self.dataset = next(iter(self.parts.values()))
        self.names = _names(self.dataset)
        self._rows: dict[tuple[str, bool], tuple[Rows, Space | None]] = {}
        self._beside: dict[tuple[str, ...], list[str]] = {}
        self._spaces: dict[tuple[object, ...], Space | None] = {}

    @property
    def measured(self) -> list[str]:
        return [
            str(name)
            for name, variable in self.dataset.data_vars.items()
            if variable.ndim and not named_like(r".*(bnds|bounds).*", [str(name)])
        ]

    def _note(self, note: str) -> None:
        self.notes += [note] * (note not in self.notes)

    def _selected(self, dataset: xr.Dataset, file: str) -> xr.Dataset:
        dataset = dataset.rename({k: str(k) for k in dataset.variables if k != str(k)})
        for key, value in (self.settings.select or {}).items():
            for name in present([key], _names(dataset)):
                axis = dataset[name]
                require(axis.ndim <= 1, f"dataset.select: {quote(name)} is not an axis; name one")
                if axis.ndim:
                    labels = values.as_text(as_column(axis, file).cells)
                    found = values.equal_to(value, labels)
                    require(
                        found.sum() == 1,
                        f"dataset.select: {quote(value)} is not one value of {quote(name)} in "
                        f"{file}; {nearest(str(value), labels[:1000])}",
                    )
                    dataset = dataset.isel({axis.dims[0]: int(np.argmax(found))})
                    self._note(f"Used {name} = {value}.")
        return dataset

    def _find_time(self, dataset: xr.Dataset, name: str, file: str) -> tuple[str, list[str]]:
        """A variable's time dimension, and the variables that give the time along it."""

        def along(other: str) -> list[str]:
            sizes = dataset.variables[other].sizes if other in dataset.variables else {other: 2}
            long = [str(dim) for dim, size in sizes.items() if size > 1]
            return long or [str(dim) for dim in sizes if len(self.parts) > 1]  # one step a file

        require(name in dataset.variables, f"{file} has no {quote(name)}; check dataset.path")
        dims = [str(dim) for dim in dataset[name].dims] if len(self.parts) > 1 else along(name)
        require(dims, f"{quote(name)} in {file} is one value, not a series; name another")
        axes = [n for n in _names(dataset) if len(own := along(n)) == 1 and own[0] in dims]
        axes.sort(key=lambda axis: (dataset.sizes[along(axis)[0]] == 1, axis not in dims))
        found = present(self.settings.time or [], axes)
        found = found or [axis for axis in axes if netcdf_time.holds_time(dataset[axis])][:1]
        if not found:
            named = named_like(_TIME, [axis for axis in axes if axis != name])[:1]
            require(
                named or not any(netcdf_time.holds_time(dataset[dim]) for dim in dataset.dims),
                f"{quote(name)} in {file} has no time axis; name a variable that changes in time",
            )
            require(
                named or len(along(name)) == 1,
                f"{file}: cannot tell which axis of {quote(name)} is time "
                f"({listing(map(quote, dims))}); name it in dataset.time",
            )
            found = named or along(name)
            beside = [a for a in axes if a in dataset.variables and along(a) == along(found[0])]
            if self.settings.time != []:
                found = self._time_beside(dataset, beside, name, file) or found
        dim = along(found[0])[0]
        require(
            all(along(axis) == [dim] for axis in found),
            f"{file}: the variables in dataset.time lie along different axes; name fewer",
        )
        stated = self.settings.time != [] and found[0] in dataset.variables
        return dim, found if stated else []

    def _time_beside(self, dataset: xr.Dataset, axes: list[str], name: str, file: str) -> list[str]:
        """As in a table, where no variable is marked as the time."""
        if (key := (file, *axes)) not in self._beside:
            cells = {
                axis: as_column(dataset[axis], file).cells
                for at, axis in enumerate(axes)
                if at < rounds.MOST_COLUMNS or time_search.could_be_time(axis, [])
            }
            variables = [name, *present(self.wanted, axes)]
            self._beside[key] = time_search.find(pd.DataFrame(cells), variables, file)
        return self._beside[key]

    def _times(self, file: str, dim: str, names: list[str]) -> Times:
        flat = _squeezed(self.parts[file], dim)
        if len(names) > 1:
            return date_columns.read([as_column(flat[n], file) for n in names], self.settings)
        if names:
            return netcdf_time.read(flat, names[0], file, self.settings)
        return Times(np.arange(float(flat.sizes[dim])), source=f"{ROW_ORDER} of {file}")

    def _file_places(self, name: str, dim: str, index: pd.Index) -> places.Places:
        """The station or the position that each file states for its one series."""
        stated: list[list[str | float | None]] = []
        for part in (_squeezed(each, dim) for each in self.parts.values()):
            found = [netcdf_space.station(part, (), self.settings.station)]
            found += netcdf_space.position(part, name, set(), dim)
            stated.append([n and as_column(part[n], "").cells.iloc[0] for n in found])
        table = pd.DataFrame(stated, columns=["station", "lat", "lon"]).dropna(axis=1)
        position = ["lat", "lon"] if {"lat", "lon"} <= set(table) else []
        if "station" not in table:
            if not position:
                return None, np.zeros(len(index), np.int64)
            table["station"] = [Path(file).stem for file in self.parts]
            table["station"] = table.groupby(position)["station"].transform("first")
        station, *degrees = (values.Column(table[n], n, self.file) for n in ["station", *position])
        space, cells = places.of_rows(station, degrees, replace(self.settings, station="station"))
        return space, cells[index.codes[0]]

    def _layout(
        self, name: str, axes: Mapping[str, tuple[str, list[str]]], gridded: bool
    ) -> tuple[Rows, Space | None]:
        """The steps of all files as rows, and the places if each file is one."""
        dim = next(iter(axes.values()))[0]
        if (dim, gridded) not in self._rows:
            each = {file: self._times(file, *axis) for file, axis in axes.items()}
            times = appended(list(each.values()), self.file)
            numbers = [pd.Series(0, np.arange(1, len(part) + 1)) for part in each.values()]
            index = (pd.concat(numbers, keys=list(each)) if len(each) > 1 else numbers[0]).index
            space, cells = None, np.zeros(len(times), np.int64)
            if len(each) > 1 and not gridded:
                found = self._file_places(name, dim, index)
                space, cells = places.settled(found, index, times.ticks, self.settings)
            rows = Rows(times, index, cells, self.settings)
            twin = self._rows.get((dim, not gridded))
            if twin:
                rows.times = twin[0].times  # one file's fields need no joining
            self._rows[dim, gridded] = rows, space
            for note in rows.notes:
                self._note(note)
        return self._rows[dim, gridded]

    def _space(self, name: str, axes: Mapping[str, tuple[str, list[str]]]) -> Space | None:
        array = self.dataset[name]
        key = (array.dims, *map(array.attrs.get, ("cell_measures", "grid_mapping")))
        if key not in self._spaces:
            for index, (file, part) in enumerate(self.parts.items()):
                one = part[name].isel({_VERSIONS: 0}, drop=True, missing_dims="ignore")
                own = netcdf_space.space_of(part, one, axes[file][0], file, self.settings.station)
                space = self._spaces[key] if index else self._spaces.setdefault(key, own)
                require(
                    own is space or (own and space and space.is_like(own)),
                    f"{quote(name)} lies on other cells in {file} than in the files before it; "
                    "put them on one grid",
                )
        return self._spaces[key]

    def field(self, name: str, variable: Variable) -> Field:
        axes = {file: self._find_time(part, name, file) for file, part in self.parts.items()}
        grid = self._space(name, axes)
        rows, space = self._layout(name, axes, grid is not None)
        arrays = [part[name] for part in self.parts.values()]
        units = {str(array.attrs.get("units", "")).strip() for array in arrays}
        units -= {"", "-", "1", "no_unit"}
        variable = replace(variable, units=shared_units(units, name, self.file))
        if "flag_meanings" in arrays[0].attrs:
            variable = replace(variable, kind="categorical")
        if any(array.sizes.get(_VERSIONS, 1) > 1 for array in arrays):
            self._note(f"Merged the versions along {_VERSIONS}, the final one first.")
        dims = list(grid.sizes) if grid else []
        stored = [
            _Stored.of(a, [dim, *dims]) for a, (dim, _) in zip(arrays, axes.values(), strict=True)
        ]
        numeric = arrays[0].dtype.kind in "biuf"
        if grid:
            require(numeric, f"{quote(name)} in {self.file} does not hold numbers; name another")
            blocks = _Blocks(stored, grid, rows, variable, self.settings, self.notes)
            return Field(variable, rows.times, grid, blocks.mean, blocks.cell)
        cells = [
            pd.Series(part.read(slice(None))) if numeric else as_column(array, self.file).cells
            for part, array in zip(stored, arrays, strict=True)
        ]
        column = values.Column(pd.concat(cells).set_axis(rows.index), name, self.file)
        return column_field(column, variable, rows, space, self.settings, self.notes)


def _squeezed(dataset: xr.Dataset, time: str) -> xr.Dataset:
    return dataset.squeeze([d for d, size in dataset.sizes.items() if size == 1 and d != time])


def _names(dataset: xr.Dataset) -> list[str]:
    return list(map(str, dict.fromkeys([*dataset.variables, *dataset.dims])))


@dataclass(frozen=True)
class _Stored:
    """One file's part of a variable, not yet read."""

    versions: list[xr.Variable]  # the best first
    dims: list[str]  # time first

    @classmethod
    def of(cls, array: xr.DataArray, dims: list[str]) -> "_Stored":
        versions = [array]
        if _VERSIONS in array.dims:
            versions = [array.isel({_VERSIONS: at}) for at in np.argsort(array[_VERSIONS].values)]
        flat = [one.squeeze([dim for dim in one.dims if dim not in dims]) for one in versions]
        return cls([one.variable for one in flat], dims)

    def __len__(self) -> int:
        return self.versions[0].sizes[self.dims[0]]

    def read(self, *slices: slice) -> Array:
        parts = (one.isel(dict(zip(self.dims, slices, strict=True))) for one in self.versions)
        data, *others = (masked(part).transpose(part.get_axis_num(self.dims)) for part in parts)
        for other in others:
            data = np.where(np.isnan(data), other, data)
        return data


@dataclass
class _Blocks:
    """Reads a variable on a grid a block at a time."""

    parts: Sequence[_Stored]
    space: Space
    rows: Rows
    variable: Variable
    settings: Settings
    notes: list[str]
    found: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        # A block of cells is whole along the last axes, as far as the room goes.
        room, extents = max(BLOCK // len(self.rows.index), 1), []
        for size in reversed(self.space.shape):
            extents.append(min(size, room))
            room = max(room // size, 1)
        self.extents = extents[::-1]
        self._last_block: dict[tuple[int, ...], Array] = {}

    def _block(self, block: tuple[int, ...]) -> Array:
        if block not in self._last_block:
            spans = [slice(b * n, (b + 1) * n) for b, n in zip(block, self.extents, strict=True)]
            data = np.concatenate([part.read(slice(None), *spans) for part in self.parts])
            self._last_block = {block: values.without_codes(data, self.settings, self.found)}
        return self._last_block[block]

    def _series(self, data: Array) -> Array:
        merged = self.rows.merged(data, self.variable.name)
        return self.rows.average(merged, self.variable.kind != "continuous")

    def cell(self, index: int) -> Array:
        block, within = np.divmod(np.unravel_index(index, self.space.shape), self.extents)
        return self._series(self._block(tuple(block))[:, *within])

    def mean(self, allowance: Allowance = "difference") -> Array:
        require(
            self.variable.kind == "continuous",
            f"{quote(self.variable.name)} has categories, which have no mean over a grid; "
            "leave it out, or set dataset.space=cells",
        )
        weights = self.space.weights(self.settings.region).reshape(self.space.shape)
        require(weights.any(), "the region's cells have no area; check dataset.region")
        box = tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(weights))
        weights = weights[box].ravel()
        means, counts = [], np.zeros(len(weights), np.int64)
        for data in self._in_time(box, self.found):
            seen = np.isfinite(data)
            counts += seen.sum(axis=0)
            with np.errstate(invalid="ignore"):
                means.append(np.nan_to_num(data) @ weights / (seen @ weights))
        self.notes += values.codes_note(self.variable.name, self.found)
        plain, used = np.concatenate(means), (counts > 0) & (weights > 0)
        if allowance == "none" or (counts[used] == np.isfinite(plain).sum()).all():
            return self._series(plain)
        from scevae_cli.data.absences import Mean  # SciPy takes a while to import

        mean = Mean(plain, weights[used], self.rows.stamps, allowance == "ratio")
        return self._series(mean.of_blocks(data[:, used] for data in self._in_time(box, Counter())))

    def _in_time(self, box: tuple[slice, ...], found: Counter[str]) -> Iterator[Array]:
        """Successive (step, cell) blocks of a part of the grid."""
        cells = int(np.prod([span.stop - span.start for span in box]))
        steps = max(BLOCK // cells, 1)
        for part in self.parts:
            for start in range(0, len(part), steps):
                data = part.read(slice(start, start + steps), *box).reshape(-1, cells)
                yield values.without_codes(data, self.settings, found)
