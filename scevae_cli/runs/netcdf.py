"""A result's arrays as a netCDF file that follows the CF conventions, and back."""

import errno
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from scevae_cli.effects.result import FORMAT_VERSION
from scevae_cli.runs.atomic import uninterrupted
from scevae_cli.runs.units import udunits

_AS_GIVEN = "original_units"
_END_TO_END = "place_step"  # the `time` of a stack, which is no time to CF
_CHUNK_STEPS = 1 << 16
_OWN_AXES = ("time", "lag", "dose", "step", "latent")  # others stay as the input has them
_WITH_LEAP_SECONDS = ("standard", "gregorian", "proleptic_gregorian", "julian")


def write_netcdf(path: Path, arrays: xr.Dataset, provenance: Mapping[str, Any]) -> None:
    dataset = arrays.copy().assign_attrs(
        Conventions="CF-1.11",
        title=arrays.attrs.get("title", "Causal effects estimated by scevae"),
        source=f"scevae {provenance['versions']['scevae']}",
        history=provenance["command"],
        format_version=np.int32(FORMAT_VERSION),
    )
    if {"time", "place", "date"} <= dataset.coords.keys():
        dataset = dataset.rename(time=_END_TO_END)
    for name, index in dataset.indexes.items():
        dataset[name].encoding["_FillValue"] = None  # CF allows no missing values on an axis
        if index.inferred_type == "string":
            dataset[name].encoding["dtype"] = "S1"  # nor text, but it takes characters as labels
    projections = [
        str(name) for name, each in dataset.coords.items() if "grid_mapping_name" in each.attrs
    ]
    for name in dataset.coords.keys() - projections:
        dataset[name].attrs.setdefault("long_name", name)
    dates = "date" if _END_TO_END in dataset.dims else "time"
    if dates in dataset.coords and dataset[dates].dtype.kind in "MO":
        _describe_dates(dataset[dates])
    # CF wants other axes before time, as in no released `confounder`, unless time is unlimited.
    unlimited = ["time"] if "time" in dataset.dims else []
    for variable in dataset.variables.values():
        if unlimited and "time" in variable.dims:  # else netCDF stores it a step at a time
            variable.encoding["chunksizes"] = tuple(np.clip(variable.shape, 1, _CHUNK_STEPS))
            variable.encoding["contiguous"] = False
    for name, variable in dataset.variables.items():
        if name in dataset.data_vars or name in _OWN_AXES:
            _conform_units(variable.attrs)
    # xarray waits for ever on its own lock if an exception from a signal handler leaves it held.
    with uninterrupted():
        try:
            dataset.reset_coords(projections).to_netcdf(
                path, engine="netcdf4", unlimited_dims=unlimited
            )
        except RuntimeError as error:
            if "HDF error" not in str(error):
                raise
            raise OSError(errno.EIO, f"writing failed ({error})", str(path)) from error


def read_netcdf(path: Path) -> xr.Dataset:
    with uninterrupted():
        dataset = xr.load_dataset(path, engine="netcdf4", decode_timedelta=False)
    if {_END_TO_END, "place", "date"} <= dataset.coords.keys():
        dataset = dataset.rename({_END_TO_END: "time"})
    for variable in dataset.variables.values():
        if _AS_GIVEN in variable.attrs:
            variable.attrs["units"] = variable.attrs.pop(_AS_GIVEN)
    return dataset.set_coords(
        [name for name, each in dataset.data_vars.items() if "grid_mapping_name" in each.attrs]
    )


def _describe_dates(time: xr.DataArray) -> None:
    time.attrs.pop("units", None)  # xarray writes its own
    time.attrs.update(standard_name="time", axis="T")
    if getattr(time.values[0], "calendar", "standard") in _WITH_LEAP_SECONDS:
        time.attrs["units_metadata"] = "leap_seconds: none"


def _conform_units(attributes: dict[Any, Any]) -> None:
    """Text that is no unit to CF, such as "deaths", stays beside the unit that is."""
    given = attributes.get("units")
    if given is not None and (valid := udunits(str(given))) != given:
        attributes.update({"units": valid, _AS_GIVEN: given})
