"""The places of a netCDF variable, as CF describes them."""

import re

import numpy as np
import xarray as xr

from scevae_cli.data.names import named_like, quote
from scevae_cli.data.netcdf_values import as_column, masked
from scevae_cli.data.series import Array
from scevae_cli.data.space import LATITUDE, LONGITUDE, NOT_SPACE, STATION, Coordinate, Space
from scevae_cli.data.values import as_text
from scevae_cli.errors import UserError, require

_AXES = (("latitude", LATITUDE, "n(orth)?"), ("longitude", LONGITUDE, "e(ast)?"))
_PRESSURE = ("pa", "hpa", "mb", "mbar", "millibar", "millibars", "dbar")


def _attribute(variable: xr.Variable | xr.DataArray, key: str) -> str:
    """xarray moves the attributes that it has acted on to the encoding."""
    return str(variable.attrs.get(key) or variable.encoding.get(key) or "").strip()


def position(dataset: xr.Dataset, name: str, dims: set[str], time: str) -> list[str | None]:
    """A variable's latitude and longitude, which lie along `dims` and perhaps, in WRF, on time."""
    own = _attribute(dataset[name], "coordinates").split()
    along = [
        str(other)
        for other, variable in dataset.variables.items()
        if (set(variable.dims) - {time} <= dims if dims else not variable.dims)
        and (set(variable.dims) & dims or not dims)
        and variable.dtype.kind in "iuf"
    ]
    along.sort(key=lambda other: other not in own)

    def find(standard: str, pattern: str, direction: str) -> str | None:
        stated = [
            other
            for other in along
            if _attribute(dataset[other], "standard_name") == standard
            or re.fullmatch(f"(?i)degrees?[_ ]?{direction}", _attribute(dataset[other], "units"))
        ]
        # A wind direction may be in degrees north too, but it is not named like a latitude.
        stated = [other for other in stated if time not in dataset[other].dims or other in own]
        return next(iter(stated + named_like(pattern, along)), None)

    return [find(*axis) for axis in _AXES]


def station(dataset: xr.Dataset, dims: tuple[str, ...], given: str | None) -> str | None:
    """The variable that names the stations along `dims`, or a file's only station."""
    along = [str(name) for name, variable in dataset.variables.items() if variable.dims == dims]
    stated = [name for name in along if _attribute(dataset[name], "cf_role") == "timeseries_id"]
    texts = [name for name in along if dims and dataset[name].dtype.kind in "OSU"]
    named = named_like(STATION, along)
    found = [given] * (given in along) + [n for n in named if n in texts] + stated + texts + named
    return next(iter(found), None)


def _is_vertical(dataset: xr.Dataset, array: xr.DataArray, dim: str) -> bool:
    if named_like(NOT_SPACE, [dim]) or _attribute(dataset[dim], "units").lower() in _PRESSURE:
        return True
    # Stations have heights too, but an axis of heights has nothing else to it.
    stations = named_like(STATION, [dim]) or station(dataset, (dim,), None)
    coords = [
        c for c in array.coords.values() if c.dims == (dim,) and (c.name == dim or not stations)
    ]
    return any(_attribute(c, "positive") or _attribute(c, "axis") == "Z" for c in coords)


def space_of(
    dataset: xr.Dataset, array: xr.DataArray, time: str, file: str, given: str | None
) -> Space | None:
    """The axes besides time. One of size 1 is kept only if it is a latitude or longitude."""
    others = [str(dim) for dim in array.dims if dim != time]
    fixed = dataset.isel({time: 0}, drop=True)
    place = position(dataset, str(array.name), set(others), time) if others else [None, None]
    mapped = {dim for name in place if name for dim in fixed[name].dims}
    for dim in others:
        if (
            array.sizes[dim] > 1
            and dim not in mapped
            and (mapped or _is_vertical(fixed, array, dim))
        ):
            raise UserError(
                f"{quote(array.name)} in {file} has {array.sizes[dim]} values of {quote(dim)}; "
                f"choose one, as in 'dataset.select={{{dim}:{dataset[dim].values[0]}}}'"
            )
    sizes = {dim: array.sizes[dim] for dim in others if array.sizes[dim] > 1 or dim in mapped}
    if all(size == 1 for size in sizes.values()):
        return None
    label = station(fixed, tuple(sizes), given) if len(sizes) == 1 else None
    own = [str(n) for n, c in array.coords.items() if c.dims and set(c.dims) <= set(sizes)]
    # CF's grid_mapping is a name, or names each followed by a colon and their coordinates.
    mapping = re.findall(r"^[^\s:]+$|[^\s:]+(?=:)", _attribute(array, "grid_mapping"))
    scalars = [name for name in mapping if name in fixed.variables and fixed[name].size == 1]
    coords = {n: _coordinate(fixed[n]) for n in [*own, *filter(None, [*place, label])]}
    coords |= {name: _coordinate(fixed[name].squeeze(drop=True)) for name in scalars}
    north, east = (_bounds(fixed, name) for name in place)
    measure = _measure(fixed, array, sizes, file)
    return Space(sizes, coords, place[0], place[1], label, measure, (north, east))


def _coordinate(array: xr.DataArray) -> Coordinate:
    data = array.values
    if data.dtype.kind in "OS":
        data = as_text(as_column(array, "").cells).to_numpy(str).reshape(array.shape)
    attrs = {key: value for key, value in array.attrs.items() if key != "bounds"}
    return tuple(map(str, array.dims)), data, attrs


def _bounds(dataset: xr.Dataset, name: str | None) -> Array | None:
    """(*the coordinate's dimensions, corner)"""
    bounds = dataset.variables.get(_attribute(dataset[name], "bounds")) if name else None
    if bounds is None or len(set(bounds.dims) - set(dataset[name].dims)) != 1:
        return None
    corners = masked(bounds.transpose(*dataset[name].dims, ...))
    return corners if np.nanmax(np.nan_to_num(np.abs(np.diff(corners)))) > 0 else None


def _measure(
    dataset: xr.Dataset, array: xr.DataArray, sizes: dict[str, int], file: str
) -> Array | None:
    """The areas that `cell_measures` names, unless they are in another file."""
    named = re.search(r"\barea:\s*(\S+)", _attribute(array, "cell_measures"))
    if not named or named[1] not in dataset.variables:
        return None
    stored = dataset.variables[named[1]].squeeze()
    areas = xr.Variable(stored.dims, masked(stored))
    require(
        set(areas.dims) <= set(sizes) and (areas > 0).any(),
        f"{file}: {quote(named[1])} does not give the areas of the cells of {quote(array.name)}; "
        "correct its cell_measures",
    )
    return np.nan_to_num(areas.set_dims(sizes).values.ravel()).clip(0)
